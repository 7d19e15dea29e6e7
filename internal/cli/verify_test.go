package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/testkit"
)

func TestVerifyWithAWarmCacheStillNoticesLostContent(t *testing.T) {
	t.Parallel()
	shell, registry, image := testkit.NewShell(t), testkit.NewRegistry(t), testkit.Index(testkit.Each(testkit.Healthy)...)
	child, err := index.Select(t.Context(), image, platform.Linux("s390x"))
	testkit.Check(t, err)
	layerDigest := child.Manifest.Layers[0].Digest
	remote, local := registry.Put("app:v1", image), testkit.Put(t, "oci:"+shell.Dir+"/layout:v1", image)
	shell.Must("everyarch", "verify", remote, local)

	blob := filepath.Join(shell.Dir, "layout/blobs/sha256", layerDigest.Hex)
	testkit.Check(t, os.Remove(blob))
	testkit.Check(t, os.WriteFile(blob, make([]byte, child.Manifest.Layers[0].Size), 0o600))
	testkit.Contains(t, shell.Want(1, "everyarch", "verify", local).Stdout, "content-corrupt", "linux/s390x", layerDigest.Hex)

	registry.Delete(layerDigest)
	testkit.Contains(t, shell.Want(1, "everyarch", "verify", remote).Stdout, "content-missing", "linux/s390x", layerDigest.Hex)

	// What cannot be fetched outweighs the findings, and hides none.
	testkit.Contains(t, shell.Want(2, "everyarch", "verify", remote, testkit.ClosedPort(t)+"/app", "--format=json").Stdout, "content-missing", `"error":`)

	testkit.Contains(t, shell.Must("everyarch", "cache"), "layer-indexes")
	if cleaned := shell.Must("everyarch", "cache", "clean"); strings.Contains(cleaned, "entries") {
		t.Error(cleaned)
	}
}
