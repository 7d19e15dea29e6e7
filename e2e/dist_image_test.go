//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/internal/testkit"
)

func TestOwnImageVerifiesAsNonRootOnAReadOnlyRoot(t *testing.T) {
	t.Parallel()
	// The image can reach this registry only through the certificates that its base brings.
	secure := testkit.NewRegistry(t, testkit.RegistryOptions{TLS: true})
	certificates, err := os.ReadFile(secure.CAFile)
	testkit.Check(t, err)
	mirror := testkit.NewRegistry(t)
	mirror.Put("distroless/static:nonroot", testkit.Index(testkit.Each(func(arch string) testkit.Image {
		base := testkit.Healthy(arch)
		base.Config, base.Layers = v1.Config{User: "65532"}, []testkit.Layer{{testkit.File("/etc/ssl/certs/ca-certificates.crt", certificates)}}
		return base
	})...))
	images := testkit.Each(testkit.Healthy)
	good := secure.Put("app:good", testkit.Index(images...))
	images[1].Layers = images[0].Layers
	bad := secure.Put("app:bad", testkit.Index(images...))

	shell := distCheckout(t, func(*testkit.Shell) {})
	shell.Must("everyarch", "release", "everyarch", "--platform", runtime.GOARCH, "--mirror", "gcr.io="+mirror.Host)

	// podman refuses a long run root.
	state, err := os.MkdirTemp("", "run")
	testkit.Check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(state) })
	podman := func(status int, args ...string) string {
		t.Helper()
		options := "--storage-driver=vfs --runtime=runc --cgroup-manager=cgroupfs --events-backend=none --runroot=" + state + " --root=" + filepath.Join(state, "root")
		return strings.TrimSpace(shell.Want(status, "podman", append(strings.Fields(options), args...)...).Stdout)
	}
	image := podman(0, "pull", "-q", "oci:dist/release:everyarch")
	if user := podman(0, "inspect", "--format={{.Config.User}}", image); user != "65532" {
		t.Errorf("the image runs as %q", user)
	}
	run := func(status int, args ...string) string {
		t.Helper()
		options := "run --rm --read-only --read-only-tmpfs=false --cap-drop=all --network=host --http-proxy=false --ulimit=nofile=1024 --ulimit=nproc=1024 " + image
		return podman(status, append(strings.Fields(options), args...)...)
	}
	testkit.Contains(t, run(0, "version"), "everyarch "+distVersion+" (")
	testkit.Contains(t, run(0, "verify", good), "linux/s390x", "OK")
	testkit.Contains(t, run(1, "verify", bad), "wrong-arch", "linux/arm64")
}
