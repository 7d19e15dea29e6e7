//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/testkit"
)

// releaseKey makes a key outside the shell's directory. It returns a shell that has the password, and the key's path without its extension.
func releaseKey(shell *testkit.Shell) (*testkit.Shell, string) {
	shell.T.Helper()
	shell = shell.With("COSIGN_PASSWORD=secret")
	keys := shell.With()
	keys.Dir = shell.T.TempDir()
	keys.Must("everyarch", "keygen")
	return shell, filepath.Join(keys.Dir, "cosign")
}

// releaseOffline makes any request that would leave loopback fail on a closed port.
func releaseOffline(shell *testkit.Shell) *testkit.Shell {
	closed := "http://" + testkit.ClosedPort(shell.T)
	return shell.With("HTTPS_PROXY="+closed, "HTTP_PROXY="+closed, "NO_PROXY=", "no_proxy=", "GOPROXY=off")
}

// releaseClone commits this checkout's files, as they are now, in the shell's directory.
func releaseClone(shell *testkit.Shell, tags ...string) {
	shell.T.Helper()
	for name := range strings.SplitSeq(shell.Must("git", "-c", "safe.directory=*", "-C", repository, "ls-files", "-z", "--cached", "--others", "--exclude-standard"), "\x00") {
		if content, err := os.ReadFile(filepath.Join(repository, name)); err == nil {
			shell.Write(name, string(content))
		}
	}
	shell.Commit(tags...)
}

func releasedRef(printed string) string { return printed[strings.LastIndex(printed, "\n")+1:] }

func TestMakeReleaseOnACleanClone(t *testing.T) {
	t.Parallel()
	shell := releaseOffline(testkit.NewShell(t))
	releaseClone(shell, "v0.1.0")
	_, digest, _ := strings.Cut(releasedRef(shell.Must("make", "release")), "@")
	image := testkit.Find(t, "oci:"+filepath.Join(shell.Dir, "dist/release")+":util")
	graph, err := store.ReadGraph(t.Context(), image.Store, image.Root)
	testkit.Check(t, err)
	if image.Root.Digest.String() != digest || len(graph.Manifests) != 5 {
		t.Fatalf("printed %s, and the layout has %s with %d manifests", digest, image.Root.Digest, len(graph.Manifests))
	}
	for _, child := range graph.Manifests[1:] {
		var size int64
		for _, layer := range child.Links.Layers {
			size += layer.Size
		}
		if size > 3_500_000 {
			t.Errorf("%s has %d bytes of layers", child.Desc.Platform, size)
		}
	}

	shell, key := releaseKey(shell)
	host := testkit.StartDockerRegistry(t)
	if got := releasedRef(shell.Must("make", "release", "REGISTRY="+host, "KEY="+key+".key")); got != host+"/util@"+digest {
		t.Errorf("published %s, want the digest %s", got, digest)
	}
	shell.Must("crane", "validate", "--remote", host+"/util:v0.1.0")
	copied := filepath.Join(t.TempDir(), "copy")
	shell.Must("skopeo", "--insecure-policy", "copy", "--all", "--preserve-digests", "--src-tls-verify=false", "docker://"+host+"/util:v0.1.0", "oci:"+copied)
	if got := testkit.Find(t, "oci:"+copied).Root.Digest.String(); got != digest {
		t.Errorf("skopeo copied %s, want %s", got, digest)
	}
}

func TestAMergeKeepsBuildKitsAttestations(t *testing.T) {
	t.Parallel()
	shell, host := testkit.StartBuildKit(t).Use(signShell(t)), testkit.StartDockerRegistry(t)
	shell.WriteProject("", "app")
	shell.Must("everyarch", "keygen")
	// One job pushes a staging tag, and the other passes on an archive.
	for arch, output := range map[string]string{"amd64": "type=image,push=true,name=" + host + "/parts:amd64", "arm64": "type=oci,dest=arm64.tar"} {
		shell.Must("docker-buildx", "build", "--platform=linux/"+arch, "--provenance=mode=min", "--output", output, "--file=Dockerfile", "app")
	}
	shell.Must("everyarch", "publish", "oci-archive:arm64.tar", host+"/parts:amd64", "--platform=amd64,arm64", "--to", host+"/staging:v1", "--key=cosign.key")
	ref := host + "/app:v1"
	signRunPrinted(shell, shell.Must("everyarch", "publish", host+"/staging:v1", "--to", ref, "--public-key=cosign.pub", "--key=cosign.key"), "cosign verify")

	inspected := shell.Must("docker-buildx", "imagetools", "inspect", ref, "--format={{json .Provenance}}")
	provenance := testkit.DecodeJSON[map[string]json.RawMessage](t, inspected)
	for _, name := range []string{"linux/amd64", "linux/arm64"} {
		testkit.Contains(t, string(provenance[name]), "buildType")
	}
}

func TestPublishRefusesAForeignBusybox(t *testing.T) {
	t.Parallel()
	shell, host := testkit.NewShell(t), testkit.StartDockerRegistry(t)
	good := testkit.Index(testkit.Each(testkit.Healthy)...)
	tag := testkit.Put(t, host+"/util:latest", good)

	images := testkit.Each(testkit.Healthy)
	busybox := testkit.Layer{testkit.File("/busybox/busybox", testkit.Static("amd64")), testkit.Symlink("/busybox/cp", "busybox"), testkit.Symlink("/bin/cp", "/busybox/cp")}
	images[1].Layers = append(images[1].Layers, busybox)
	bad := testkit.Put(t, "oci:"+filepath.Join(shell.Dir, "bad"), testkit.Index(images...))

	layer := store.Describe(testkit.Compress("", busybox.Tar())).Digest.String()
	for _, args := range [][]string{{"verify", bad}, {"publish", bad, "--to", tag, "--no-sign"}} {
		report := shell.Want(1, "everyarch", append(args, "--format=json")...).Stdout
		testkit.Contains(t, report, `"wrong-arch"`, `"linux/arm64"`, `"/bin/cp"`, `"/busybox/cp"`, `"/busybox/busybox"`, layer)
	}
	if got := shell.Must("crane", "digest", tag); got != good.Root.Digest.String() {
		t.Errorf("the tag moved to %s", got)
	}
}
