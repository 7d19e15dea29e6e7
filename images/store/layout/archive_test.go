package layout_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/store/layout"
	"github.com/everyarch/everyarch/internal/testkit"
)

// oldSave returns what `docker save` wrote before version 25, for an image that has one layer twice.
func oldSave(layer, claimed []byte) []byte {
	config := fmt.Sprintf(`{"os":"linux","architecture":"arm64","rootfs":{"type":"layers","diff_ids":[%q,%[1]q]}}`, store.Describe("", claimed).Digest)
	configName, first, second := store.Describe("", []byte(config)).Digest.Hex+".json", strings.Repeat("a", 64), strings.Repeat("b", 64)
	return testkit.Layer{
		testkit.File(first+"/layer.tar", layer),
		testkit.Symlink(second+"/layer.tar", "../"+first+"/layer.tar"),
		testkit.File(configName, config),
		testkit.File("manifest.json", fmt.Sprintf(`[{"Config":%q,"RepoTags":["app:v1"],"Layers":["%s/layer.tar","%s/layer.tar"]}]`, configName, first, second)),
	}.Tar()
}

func TestOldDockerArchives(t *testing.T) {
	t.Parallel()
	shell, layer := testkit.NewShell(t), testkit.Layer{testkit.File("/app", "program")}.Tar()
	for _, outer := range []types.MediaType{types.OCIUncompressedLayer, types.OCILayer, types.OCILayerZStd} {
		for _, inner := range []types.MediaType{types.OCIUncompressedLayer, types.OCILayer} {
			_, stored := testkit.Compress(inner, layer)
			_, archive := testkit.Compress(outer, oldSave(stored, layer))
			for _, tag := range []string{"", ":v1", ":app:v1"} {
				found := testkit.Find(t, "docker-archive:"+shell.Write("saved", string(archive))+tag)
				layers := graphOf(t, found).Manifests[0].Links.Layers
				got, err := store.ReadBlob(t.Context(), found.Store, layers[1])
				if err != nil || layers[1].MediaType != inner || !bytes.Equal(got, stored) {
					t.Errorf("%s in %s: %v, %v", inner, outer, layers, err)
				}
			}
		}
	}
	damaged := testkit.Find(t, "docker-archive:"+shell.Write("damaged", string(oldSave([]byte("other"), layer))))
	if err := damaged.Store.Confirm(t.Context(), graphOf(t, damaged).Blobs[1]); !errors.Is(err, store.ErrCorrupt) {
		t.Errorf("a changed layer: %v", err)
	}
}

func TestDockerArchivesHoldOnePlatform(t *testing.T) {
	t.Parallel()
	path, image := filepath.Join(t.TempDir(), "out.tar"), testkit.Index(testkit.Healthy("arm64"))
	testkit.Put(t, "docker-archive:"+path+":team/app:v1", image)
	testkit.Put(t, "docker-archive:"+path+":other", testkit.Healthy("amd64").Bare())
	for _, tag := range []string{"team/app:v1", "other:latest"} {
		parsed, err := name.NewTag(tag)
		testkit.Check(t, err)
		loaded, err := tarball.ImageFromPath(path, &parsed)
		testkit.Check(t, err)
		testkit.Check(t, validate.Image(loaded))
	}
	if got, want := testkit.Find(t, "docker-archive:"+path+":team/app:v1").Root.Digest, graphOf(t, image).Manifests[1].Desc.Digest; got != want {
		t.Errorf("the digest is %s, want %s", got, want)
	}
	err := store.Put(t.Context(), layout.Opener{}, testkit.Ref(t, "docker-archive:"+path), testkit.Index(testkit.Each(testkit.Healthy)...))
	wantError(t, err, "one platform, and the image has 4", "oci-archive")
}

func TestArchivesAreReproducibleAndDropWhatNoTagReaches(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"out.tar", "out.tar.gz"} {
		fresh, reused := filepath.Join(t.TempDir(), file), filepath.Join(t.TempDir(), file)
		testkit.Put(t, "oci-archive:"+reused+":v1", testkit.Healthy("riscv64").Bare())
		var contents [][]byte
		for _, path := range []string{fresh, reused} {
			testkit.Put(t, "oci-archive:"+path+":v1", testkit.Index(testkit.Each(testkit.Healthy)...))
			content, err := os.ReadFile(path)
			testkit.Check(t, err)
			contents = append(contents, content)
		}
		if !bytes.Equal(contents[0], contents[1]) || (contents[0][0] == 0x1f) != strings.HasSuffix(file, ".gz") {
			t.Errorf("%s has %d and %d bytes, and starts with %q", file, len(contents[0]), len(contents[1]), contents[0][:2])
		}
	}
}

func TestBlobsOutliveAnotherWritersCommit(t *testing.T) {
	t.Parallel()
	place, image := "oci-archive:"+filepath.Join(t.TempDir(), "out.tar"), testkit.Healthy("amd64").Bare()
	to, err := layout.Opener{}.Writer(t.Context(), testkit.Ref(t, testkit.Put(t, place+":old", image)))
	testkit.Check(t, err)
	graph := graphOf(t, image)
	testkit.Check(t, graph.PutBlobs(t.Context(), to))
	testkit.Put(t, place+":old", testkit.Healthy("arm64").Bare())
	testkit.Check(t, errors.Join(to.Tag(t.Context(), "new", image.Root, graph.Manifests[0].Content), to.Commit(t.Context()), to.Close()))
	testkit.Check(t, testkit.Find(t, place+":new").Store.Confirm(t.Context(), graph.Blobs[1]))
}

func FuzzArchive(f *testing.F) {
	f.Add(`[{"Config":"c.json","RepoTags":["a:b"],"Layers":["l","loop"]}]`, `{"manifests":[{"size":1}]}`)
	f.Add(`[{"Config":"c.json","Layers":["l"]}]`, `{"manifests":[]}`)
	path := filepath.Join(f.TempDir(), "fuzz.tar")
	f.Fuzz(func(t *testing.T, saved, index string) {
		testkit.Check(t, os.WriteFile(path, testkit.Layer{
			testkit.File("manifest.json", saved), testkit.File("index.json", index),
			testkit.File("c.json", "{}"), testkit.File("l", "layer"), testkit.Symlink("loop", "loop"),
		}.Tar(), 0o600))
		for _, kind := range []store.Kind{store.OCIArchive, store.DockerArchive} {
			found, err := store.Find(context.Background(), layout.Opener{}, store.Ref{Kind: kind, Repository: path})
			if err != nil {
				continue
			}
			if manifest, err := found.Store.Manifest(t.Context(), found.Root); err == nil && store.Describe("", manifest).Digest != found.Root.Digest {
				t.Errorf("%s does not match %s", manifest, found.Root.Digest)
			}
		}
	})
}
