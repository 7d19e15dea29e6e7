package build

import (
	"math/rand/v2"
	"slices"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/testkit"
)

func TestIndexIsTheSameInAnyOrder(t *testing.T) {
	var sorted []v1.Descriptor
	for _, p := range []platform.Platform{platform.Linux("amd64"), platform.New("linux", "arm", "v6"), platform.Linux("arm"), platform.Linux("s390x"), {OS: "unknown", Arch: "unknown"}} {
		entry := store.Describe("manifest", []byte(p.String()))
		entry.Platform = p.OCI()
		sorted = append(sorted, entry)
	}
	for seed := range uint64(20) {
		shuffled := slices.Clone(sorted)
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		_, content, err := Index(shuffled, nil)
		testkit.Check(t, err)
		if !slices.EqualFunc(testkit.DecodeJSON[v1.IndexManifest](t, content).Manifests, sorted, func(a, b v1.Descriptor) bool { return a.Digest == b.Digest }) {
			t.Errorf("seed %d: %s", seed, content)
		}
	}
}

func TestFullName(t *testing.T) {
	for written, want := range map[string]string{
		"alpine": "docker.io/library/alpine:latest", "acme/app:1": "docker.io/acme/app:1", "example.org:5000/a:b": "example.org:5000/a:b", "oci:/home/base:1": "",
	} {
		if got, _ := fullName(written); got != want {
			t.Errorf("%s: got %q, want %q", written, got, want)
		}
	}
}
