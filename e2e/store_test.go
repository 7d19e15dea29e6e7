//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/testkit"
)

// storeReadAll reads and checks all that a reference reaches.
func storeReadAll(t *testing.T, ref string) *store.Graph {
	t.Helper()
	image := testkit.Find(t, ref)
	graph, err := store.ReadGraph(t.Context(), image.Store, image.Root)
	testkit.Check(t, err)
	for _, blob := range graph.Blobs {
		_, err := store.ReadBlob(t.Context(), image.Store, blob)
		testkit.Check(t, err)
	}
	return graph
}

func storePodman(shell *testkit.Shell, args ...string) string {
	shell.T.Helper()
	// podman refuses a long run root.
	run, err := os.MkdirTemp("", "run")
	testkit.Check(shell.T, err)
	shell.T.Cleanup(func() { _ = os.RemoveAll(run) })
	return shell.Must("podman", append([]string{"--root", filepath.Join(shell.Dir, "podman"), "--runroot", run, "--storage-driver=vfs", "--events-backend=none"}, args...)...)
}

func TestOtherToolsReadWhatTheStoresWrite(t *testing.T) {
	t.Parallel()
	shell, host := testkit.NewShell(t), testkit.StartDockerRegistry(t)
	image, notes := testkit.Index(testkit.Each(testkit.Healthy)...), &store.Memory{}
	want := image.Root.Digest.String()
	for i, ref := range []string{host + "/app:v1", "oci:" + shell.Dir + "/layout:v1", "oci-archive:" + shell.Dir + "/a.tar:v1", "oci-archive:" + shell.Dir + "/a.tar.gz:v1"} {
		to, err := testkit.NewOpener(t).Writer(t.Context(), testkit.Ref(t, testkit.Put(t, ref, image)))
		testkit.Check(t, err)
		testkit.Check(t, store.Copy(t.Context(), to, notes, testkit.AddReferrer(notes, image.Root, "a"), testkit.AddReferrer(notes, image.Root, "b")))
		testkit.Check(t, to.Commit(t.Context()))
		testkit.Check(t, to.Close())

		if i == 0 {
			ref = "docker://" + ref
		}
		copied := fmt.Sprint(host, "/copy:", i)
		shell.Must("skopeo", "--insecure-policy", "copy", "--all", "--preserve-digests", "--src-tls-verify=false", "--dest-tls-verify=false", ref, "docker://"+copied)
		if got := shell.Must("crane", "digest", copied); got != want {
			t.Errorf("skopeo reads %s as %s, want %s", ref, got, want)
		}
	}
	shell.Must("crane", "validate", "--remote", host+"/app:v1")
	if list := shell.Must("crane", "manifest", host+"/app:"+store.ReferrersTag(image.Root.Digest)); strings.Count(list, testkit.NoteType) != 2 {
		t.Errorf("the list of referrers is %s", list)
	}
	testkit.Put(t, "oci:"+shell.Dir+"/plain:v1", image)
	testkit.Contains(t, shell.Must("crane", "push", "plain", host+"/pushed:v1"), want)

	one := testkit.Index(testkit.Healthy("arm64"))
	docker := testkit.Put(t, "docker-archive:"+shell.Dir+"/docker.tar:example.org/app:v1", one)
	shell.Must("crane", "validate", "--tarball", "docker.tar")
	testkit.Contains(t, shell.Must("skopeo", "inspect", docker), `"Architecture": "arm64"`)
	testkit.Contains(t, storePodman(shell, "load", "-i", "docker.tar"), "example.org/app:v1")
}

func TestTheStoresReadWhatOtherToolsWrite(t *testing.T) {
	t.Parallel()
	shell, host := testkit.NewShell(t), testkit.StartDockerRegistry(t)
	image := testkit.Index(testkit.Each(testkit.Healthy)...)
	ref := testkit.Put(t, host+"/app:v1", image)
	skopeo := []string{"--insecure-policy", "--override-arch=arm64", "copy", "--src-tls-verify=false", "docker://" + ref}
	shell.Must("skopeo", append(skopeo, "--all", "oci:skopeo:v1")...)
	shell.Must("skopeo", append(skopeo, "--all", "oci-archive:skopeo.tar:v1")...)
	shell.Must("skopeo", append(skopeo, "docker-archive:skopeo-docker.tar:app:v1")...)
	shell.Must("crane", "pull", "--format=oci", "--annotate-ref", ref, "crane")
	shell.Must("crane", "pull", "--platform=linux/arm64", ref, "crane.tar")
	shell.Must("crane", "pull", "--platform=linux/arm64", "--format=legacy", ref, "legacy.tar")
	for written, blobs := range map[string]int{
		"oci:skopeo": 8, "oci-archive:skopeo.tar": 8, "oci:crane": 8,
		"docker-archive:skopeo-docker.tar": 2, "docker-archive:crane.tar": 2, "docker-archive:legacy.tar": 2,
	} {
		for _, tag := range []string{"", ":v1"} {
			if graph := storeReadAll(t, strings.Replace(written, ":", ":"+shell.Dir+"/", 1)+tag); len(graph.Blobs) != blobs {
				t.Errorf("%s%s has %d blobs, want %d", written, tag, len(graph.Blobs), blobs)
			}
		}
	}
}

func TestDockerRegistryUnderFaults(t *testing.T) {
	t.Parallel()
	host := testkit.StartDockerRegistry(t)
	image := testkit.Index(testkit.Healthy("arm64"))
	for _, fault := range []testkit.Fault{testkit.Reset, testkit.LostReply, testkit.CutBody} {
		proxy := testkit.NewProxy(t, host)
		for i, pattern := range []string{`^POST`, `^PUT .*/blobs/`, `^PUT .*/manifests/`, `^GET .*/blobs/`} {
			proxy.Inject(testkit.Matching(pattern, 1, fault))
			ref := testkit.Put(t, fmt.Sprint(proxy.Host, "/", fault, i, ":v1"), image)
			if graph := storeReadAll(t, ref); graph.Manifests[0].Desc.Digest != image.Root.Digest || proxy.Injected() != 1 {
				t.Errorf("%s on %s: %d faults, and the tag names %s", fault, pattern, proxy.Injected(), graph.Manifests[0].Desc.Digest)
			}
		}
	}
}
