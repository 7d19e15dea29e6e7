package cli

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/testkit"
	"github.com/everyarch/everyarch/release"
)

// releaser is a project with a registry of its own.
type releaser struct {
	*testkit.Shell
	registry *testkit.Registry
}

func newReleaser(t *testing.T, config string, names ...string) releaser {
	t.Helper()
	t.Parallel()
	r := releaser{testkit.NewShell(t), testkit.NewRegistry(t)}
	r.WriteProject(config, names...)
	return r
}

// release runs against the registry without signing, and returns all output.
func (r releaser) release(status int, args ...string) string {
	r.T.Helper()
	r.registry.Forget()
	outcome := r.Want(status, "everyarch", append([]string{"release", "--registry", r.registry.Host, "--no-sign"}, args...)...)
	return outcome.Stdout + outcome.Stderr
}

// withKey returns a releaser that signs, and the path of the public key.
func (r releaser) withKey() (releaser, string) {
	r.T.Helper()
	keys := r.With("COSIGN_PASSWORD=secret")
	keys.Dir = r.T.TempDir()
	keys.Must("everyarch", "keygen")
	r.Shell = r.With("COSIGN_PASSWORD=secret", "EVERYARCH_KEY="+filepath.Join(keys.Dir, "cosign.key"))
	return r, filepath.Join(keys.Dir, "cosign.pub")
}

func (r releaser) wantNo(pattern string) {
	r.T.Helper()
	if found := r.registry.Requests(pattern); len(found) > 0 {
		r.T.Errorf("unwanted requests: %v", found)
	}
}

func lastLine(text string) string { return text[strings.LastIndex(text, "\n")+1:] }

func outcomeOf(t *testing.T, printed testkit.Outcome) (outcome release.Outcome) {
	t.Helper()
	testkit.Check(t, json.Unmarshal([]byte(printed.Stdout), &outcome))
	return outcome
}

func TestReleaseWithoutRegistry(t *testing.T) {
	r := newReleaser(t, "", "app", "web")
	r.Commit()
	r.Must("everyarch", "release", "--dry-run")
	if _, err := os.Stat(filepath.Join(r.Dir, "dist")); err == nil {
		t.Error("a dry run made dist")
	}
	first := r.Want(0, "everyarch", "release")
	testkit.Contains(t, first.Stderr, "oci:dist/release", "development key")
	web := testkit.Find(t, "oci:"+filepath.Join(r.Dir, "dist/release")+":web")
	if got := lastLine(strings.TrimSpace(first.Stdout)); got != "oci:dist/release@"+web.Root.Digest.String() {
		t.Errorf("the last line is %q", got)
	}
	if changed := r.Must("git", "status", "--porcelain"); changed != "" {
		t.Errorf("the release changed the tree: %s", changed)
	}
	again := outcomeOf(t, r.Want(0, "everyarch", "release", "--format=json"))
	if !again.OK || len(again.Images) != 2 || again.Published[1].Digest != web.Root.Digest.String() || again.Published[1].Tags[0].Action != "unchanged" {
		t.Errorf("got %+v", again)
	}
}

func TestReleaseSignsBeforeItTagsAndMendsWhatWasDeleted(t *testing.T) {
	r, public := newReleaser(t, "floating-tags: [latest]\n", "app").withKey()
	r.Commit("v1.0.0")
	args := []string{"release", "--registry", r.registry.Host}
	r.With("COSIGN_PASSWORD=wrong").Want(2, "everyarch", args...)
	r.wantNo("^PUT .*/manifests/")

	printed := r.Must("everyarch", args...)
	testkit.Contains(t, printed, "cosign verify")
	writes := r.registry.Requests(testkit.Writes)
	if last := writes[len(writes)-2:]; !last[0].Matches("/manifests/v1.0.0$") || !last[1].Matches("/manifests/latest$") {
		t.Errorf("the last writes are %v", last)
	}
	r.registry.Forget()
	r.Must("everyarch", args...)
	r.wantNo(testkit.Writes)

	image := testkit.Find(t, lastLine(printed))
	graph, err := store.ReadGraph(t.Context(), image.Store, image.Root)
	testkit.Check(t, err)
	child := graph.Manifests[1].Desc.Digest
	signature := testkit.Find(t, r.registry.Host+"/app:"+store.ReferrersTag(child)+".sig").Root.Digest
	for _, digest := range []v1.Hash{graph.Blobs[0].Digest, graph.Blobs[1].Digest, child, signature, image.Root.Digest} {
		r.registry.Delete(digest)
		r.Must("everyarch", args...)
		r.Must("everyarch", "verify", "--no-cache", "--public-key", public, r.registry.Host+"/app:v1.0.0")
		testkit.Find(t, r.registry.Host+"/app:"+store.ReferrersTag(child)+".sig")
	}
}

func TestOneBadImageStopsTheWholeRelease(t *testing.T) {
	r := newReleaser(t, "", "app", "web")
	r.Write("web/arm64", string(testkit.Static("amd64")))
	testkit.Contains(t, r.release(1, "--tag=edge"), "wrong-arch", "nothing was published")
	r.wantNo("^PUT .*/manifests/")
}

func TestReleaseNeedsATagAndASigner(t *testing.T) {
	r := newReleaser(t, "", "app")
	testkit.Contains(t, r.release(2), "needs --tag")
	testkit.Contains(t, r.Want(2, "everyarch", "release", "--registry", r.registry.Host, "--tag=edge").Stderr, "--no-sign")
	testkit.Contains(t, r.release(2, "--tag=v1+b"), "try v1_b")
	testkit.Contains(t, r.release(0, "--tag=edge", "--dry-run"), "create    "+r.registry.Host+"/app:edge")
	r.wantNo(testkit.Writes)
}

func TestVersionTagMovesOnlyWithOverwrite(t *testing.T) {
	r := newReleaser(t, "", "app")
	other := testkit.NewRegistry(t)
	r.release(0, "--tag=v1.0.0", "--tag=edge")
	before := r.registry.Tags("app")["v1.0.0"]
	r.WritePrograms("app", "second")

	testkit.Contains(t, r.release(1, "--tag=edge", "--tag=v1.0.0", "--registry", other.Host), "--overwrite", before)
	r.wantNo(testkit.Writes)
	if other.Count(testkit.Writes) > 0 {
		t.Error("the other registry was written to")
	}
	r.release(0, "--tag=edge", "--tag=v1.0.0", "--registry", other.Host, "--overwrite")
	if tags := r.registry.Tags("app"); tags["v1.0.0"] == before || tags["edge"] != tags["v1.0.0"] || other.Tags("app")["edge"] != tags["edge"] {
		t.Errorf("the tags are %v and %v", tags, other.Tags("app"))
	}
}

func TestTagRulesHoldAgainstARacingJob(t *testing.T) {
	r := newReleaser(t, "", "app")
	rival := testkit.Index(testkit.Each(testkit.Healthy)...)
	race := sync.OnceFunc(func() { r.registry.Put("app:v1.0.0", rival) })
	proxy := testkit.NewProxy(t, r.registry.Host)
	proxy.Inject(func(request testkit.Request) testkit.Fault {
		if request.Matches("^PUT .*/manifests/") {
			race()
		}
		return testkit.Pass
	})
	r.Want(1, "everyarch", "release", "--no-sign", "--registry", proxy.Host, "--tag=v1.0.0", "--floating-tags=latest")
	if tags := r.registry.Tags("app"); tags["v1.0.0"] != rival.Root.Digest.String() || tags["latest"] != "" {
		t.Errorf("the tags are %v", tags)
	}
}

func TestSignaturesOutlastASlowerSigner(t *testing.T) {
	r, public := newReleaser(t, "", "app").withKey()
	// The rival read each list of referrers while it was empty, and its writes land as late as our tag.
	overwrite := sync.OnceFunc(func() {
		for tag := range r.registry.Tags("app") {
			if strings.HasPrefix(tag, "sha256-") && !strings.HasSuffix(tag, ".sig") {
				r.registry.Put("app:"+tag, testkit.Index())
			}
		}
	})
	proxy := testkit.NewProxy(t, r.registry.Host)
	proxy.Inject(func(request testkit.Request) testkit.Fault {
		if request.Matches("^PUT .*/manifests/edge$") {
			overwrite()
		}
		return testkit.Pass
	})
	r.Must("everyarch", "release", "--registry", proxy.Host, "--tag=edge")
	wantAttested(t, r.registry.Host+"/app:edge", public)
}

func TestFloatingTagsFollowTheHighestStableVersion(t *testing.T) {
	r := newReleaser(t, "floating-tags: [latest, major, minor]\n", "app")
	for _, step := range []struct{ version, floats string }{
		{"v1.9.0", "latest v1 v1.9"}, {"v1.10.0", "latest v1 v1.10"}, {"v2.0.0-rc.1", ""},
		{"v2.0.0", "latest v2 v2.0"}, {"v1.9.1", "v1.9"}, {"v1.11.0+b5", "v1 v1.11"},
	} {
		r.Commit(step.version)
		r.release(0)
		tags, own := r.registry.Tags("app"), strings.ReplaceAll(step.version, "+", "_")
		floats := slices.DeleteFunc(slices.Sorted(maps.Keys(tags)), func(tag string) bool { return tag == own || tags[tag] != tags[own] })
		if got := strings.Join(floats, " "); got != step.floats {
			t.Errorf("%s is followed by %q, want %q", step.version, got, step.floats)
		}
	}
}

func TestTagsKeepTheirPlatforms(t *testing.T) {
	r := newReleaser(t, "", "app")
	r.Commit("v1.0.0")
	for _, tag := range [][]string{nil, {"--tag=latest"}, {"--tag=v1"}, {"--tag=v2.0.0", "--overwrite", "--drop-platforms=arm64,ppc64le,s390x"}} {
		testkit.Contains(t, r.release(1, append(tag, "--platform=amd64")...), "staging tag")
		r.wantNo(testkit.Writes)
	}
	r.release(0, "--platform=amd64", "--tag=v1.0.0-amd64")

	r.release(0, "--tag=edge")
	testkit.Contains(t, r.release(1, "--tag=edge", "--platform=amd64,arm64", "--drop-platforms=s390x"), "would lose linux/ppc64le,")
	r.wantNo(testkit.Writes)
	r.release(0, "--tag=edge", "--platform=amd64,arm64", "--drop-platforms=s390x,ppc64le")
}

func TestMatrix(t *testing.T) {
	r := newReleaser(t, "platforms: [s390x, arm64, arm/v7]\n", "app", "web")
	var matrix release.Matrix
	printed := r.Must("everyarch", "matrix")
	testkit.Check(t, json.Unmarshal([]byte(printed), &matrix))
	var got []string
	for _, job := range matrix.Include {
		got = append(got, job.Slug+" "+job.Runner+" "+job.Images)
	}
	want := []string{"linux-arm-v7 ubuntu-24.04 app web", "linux-arm64 ubuntu-24.04-arm app web", "linux-s390x ubuntu-24.04 app web"}
	if !slices.Equal(got, want) || strings.Contains(printed, "\n") {
		t.Errorf("got %s", printed)
	}
}
