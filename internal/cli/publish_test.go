package cli

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/signature"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/testkit"
	"github.com/everyarch/everyarch/release/attest"
)

// buildParts builds each platform into a layout of its own, outside the project.
func (r releaser) buildParts() (parts []string) {
	r.T.Helper()
	for _, p := range platform.Default() {
		dir := filepath.Join(r.T.TempDir(), "part")
		r.Must("everyarch", "build", "--platform", p.String(), "--out", dir)
		parts = append(parts, "oci:"+dir+":app")
	}
	return parts
}

func (r releaser) publish(status int, to string, args ...string) testkit.Outcome {
	r.T.Helper()
	r.registry.Forget()
	return r.Want(status, "everyarch", append([]string{"publish", "--to", to}, args...)...)
}

func digestIn(printed string) string {
	_, digest, _ := strings.Cut(lastLine(strings.TrimSpace(printed)), "@")
	return digest
}

// wantAttested checks for provenance on the index, and an SBOM on each child.
func wantAttested(t *testing.T, ref, publicKey string) {
	t.Helper()
	key, err := readPublicKey(publicKey)
	testkit.Check(t, err)
	image := testkit.Find(t, ref)
	graph, err := store.ReadGraph(t.Context(), image.Store, image.Root)
	testkit.Check(t, err)
	for i, node := range graph.Manifests {
		kind := attest.SBOMType
		if i == 0 {
			kind = attest.ProvenanceType
		}
		if search, err := signature.To(node.Desc.Digest, image.Store).FindBundle(t.Context(), key, kind); err != nil || !search.Found {
			t.Errorf("%s has no %s: %v", node.Desc.Digest, kind, err)
		}
	}
}

func TestMergeGivesTheDigestOfOneJob(t *testing.T) {
	keyless := newReleaser(t, "", "app")
	r, public := keyless.withKey()
	r.Commit("v1.0.0")
	want := digestIn(keyless.Must("everyarch", "release"))

	parts := keyless.buildParts()
	// Two of the jobs use staging tags.
	for i, p := range platform.Default()[:2] {
		keyless.release(0, "--platform", p.String(), "--tag", "staging-"+p.Arch)
		parts[i] = r.registry.Host + "/app:staging-" + p.Arch
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3 {
		random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
		if got := digestIn(r.publish(0, r.registry.Host+"/app:v1.0.0", parts...).Stdout); got != want {
			t.Errorf("%v merge into %s, want %s", parts, got, want)
		}
	}
	r.wantNo(testkit.Writes)
	r.Must("everyarch", "verify", "--public-key", public, r.registry.Host+"/app:v1.0.0")
	wantAttested(t, r.registry.Host+"/app:v1.0.0", public)
}

func TestMergeRefusals(t *testing.T) {
	r := newReleaser(t, "", "app")
	r.Commit()
	parts := r.buildParts()
	r.Write("untracked", "")
	dirty := r.buildParts()
	r.Commit()
	later := r.buildParts()
	_, public := r.withKey()
	// Blobs may travel while the gate reads them, so the gate's own refusals rule out only manifests, and come last.
	const manifests = "^PUT .*/manifests/"
	for _, c := range []struct {
		message, unwanted string
		args              []string
	}{
		{"different commits", testkit.Writes, slices.Concat(parts[:3], later[3:])},
		{"different versions", testkit.Writes, slices.Concat(parts[:3], dirty[3:])},
		{"staging tag", testkit.Writes, append(slices.Clone(parts[:2]), "--platform=amd64,arm64")},
		{string(finding.PlatformDuplicate), testkit.Writes, append(slices.Clone(parts), parts[1])},
		{string(finding.PlatformMissing), manifests, slices.Clone(parts[:3])},
		{string(finding.Unsigned), manifests, append(slices.Clone(parts), "--public-key", public)},
	} {
		printed := r.publish(1, r.registry.Host+"/app:latest", append(c.args, "--no-sign", "--format=json")...)
		testkit.Contains(t, printed.Stdout, c.message)
		if outcomeOf(t, printed).OK {
			t.Errorf("%s: the report is OK", c.message)
		}
		r.wantNo(c.unwanted)
	}
}

func TestMergeTakesOtherBuildersParts(t *testing.T) {
	r := newReleaser(t, "")
	memory := &store.Memory{}
	amd64 := testkit.Healthy("amd64").AddTo(memory)
	attestation := testkit.Image{Platform: platform.Platform{OS: "unknown", Arch: "unknown"}}.AddTo(memory)
	attestation.Annotations = map[string]string{"vnd.docker.reference.type": "attestation-manifest", "vnd.docker.reference.digest": amd64.Digest.String()}
	r.publish(0, r.registry.Host+"/all:edge", "--no-sign", "--platform=amd64,arm64",
		r.registry.Put("a:part", store.Image{Store: memory, Root: testkit.AddIndex(memory, amd64, attestation)}),
		r.registry.Put("b:part", testkit.Healthy("arm64").Bare()))

	merged := testkit.Find(t, r.registry.Host+"/all:edge")
	graph, err := store.ReadGraph(t.Context(), merged.Store, merged.Root)
	testkit.Check(t, err)
	entries := graph.Manifests[0].Links.Manifests
	if len(entries) != 3 || entries[1].Platform.Architecture != "arm64" || entries[2].Annotations["vnd.docker.reference.digest"] != amd64.Digest.String() {
		t.Errorf("the index lists %+v", entries)
	}
}

func TestPromotionCrossesAnAirGap(t *testing.T) {
	keyless := newReleaser(t, "", "app")
	r, public := keyless.withKey()
	r.Must("everyarch", "build")
	from := r.registry.Host + "/staging:edge"
	want := digestIn(r.publish(0, from, "oci:dist/images:app").Stdout)

	beyond := testkit.NewRegistry(t, testkit.RegistryOptions{Referrers: true})
	for _, to := range []string{"oci-archive:gap.tar:app", "oci:inside", beyond.Host + "/app:v1.0.0"} {
		if got := digestIn(keyless.publish(0, to, from, "--no-sign", "--public-key", public).Stdout); got != want {
			t.Errorf("%s has %s, want %s", to, got, want)
		}
		from = to
	}
	wantAttested(t, from, public)
	keyless.Must("everyarch", "verify", "--public-key", public, from)

	testkit.Contains(t, keyless.publish(2, "docker-archive:one.tar", from).Stderr, "choose one with --platform")
	keyless.publish(0, "docker-archive:one.tar", from, "--platform=arm64", "--public-key", public)
	testkit.Contains(t, keyless.Must("everyarch", "verify", "docker-archive:one.tar"), "arm64")
}

func TestPublishChecksEveryPlatformThatItCopies(t *testing.T) {
	r := newReleaser(t, "")
	images := testkit.Each(testkit.Healthy)
	good := r.registry.Put("good:edge", testkit.Index(images...))
	images[3].Layers = testkit.Healthy("amd64").Layers
	bad := r.registry.Put("bad:edge", testkit.Index(images...))

	r.publish(0, r.registry.Host+"/app:edge", good, "--no-sign", "--dry-run")
	r.wantNo(testkit.Writes)
	testkit.Contains(t, r.publish(1, r.registry.Host+"/app:edge", bad, "--no-sign", "--platform=amd64").Stdout, "wrong-arch")
	r.wantNo("^PUT .*/manifests/")

	holed := testkit.Find(t, good)
	graph, err := store.ReadGraph(t.Context(), holed.Store, holed.Root)
	testkit.Check(t, err)
	r.registry.Delete(graph.Manifests[1].Desc.Digest)
	testkit.Contains(t, r.publish(1, r.registry.Host+"/app:edge", good, "--no-sign").Stdout, "content-missing")
	r.wantNo("^PUT .*/manifests/")
}

func TestALayoutWithNoTagKeepsItsPlatforms(t *testing.T) {
	r := newReleaser(t, "")
	whole := r.registry.Put("whole:edge", testkit.Index(testkit.Each(testkit.Healthy)...))
	part := r.registry.Put("part:edge", testkit.Index(testkit.Healthy("amd64")))
	for _, to := range []string{"oci:out", "oci-archive:out.tar"} {
		r.publish(0, to, part, "--no-sign")
		want := digestIn(r.publish(0, to, whole, "--no-sign").Stdout)
		r.publish(0, to, whole, "--no-sign")
		testkit.Contains(t, r.publish(1, to, part, "--no-sign").Stderr, "would lose")
		testkit.Contains(t, r.Must("everyarch", "verify", to, "--format=json"), want)
	}
}
