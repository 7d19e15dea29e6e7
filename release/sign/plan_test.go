package sign_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/everyarch/everyarch/images/signature"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/testkit"
	"github.com/everyarch/everyarch/release/sign"
)

const noteType = "https://example.org/note"

// fixture is an index of four platforms.
var fixture = sync.OnceValue(func() store.Image { return testkit.Index(testkit.Each(testkit.Healthy)...) })

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func digests(t *testing.T) []v1.Descriptor {
	links := must(store.ParseLinks(must(fixture().Store.Manifest(t.Context(), fixture().Root))))
	return append([]v1.Descriptor{fixture().Root}, links.Manifests...)
}

func newSigner() *sign.Signer {
	der := must(x509.MarshalPKCS8PrivateKey(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
	return must(sign.WithKey(sign.KeyOptions{Name: "test", PEM: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})}))
}

func apply(t *testing.T, plan *sign.Plan) error {
	for _, step := range []func(context.Context) error{plan.Upload, plan.Attach, plan.Settle} {
		if err := step(t.Context()); err != nil {
			return err
		}
	}
	return nil
}

// signAt signs the fixture, which is at ref, as a new process would. It copies what from has attached, if from is given.
func signAt(t *testing.T, signer *sign.Signer, ref string, from store.Reader) error {
	job := sign.Job{Ref: testkit.Ref(t, ref)}
	job.To = must(testkit.NewOpener(t).Writer(t.Context(), job.Ref))
	defer job.To.Close()
	for _, desc := range digests(t) {
		note := sign.Attestation{PredicateType: noteType, Predicate: fmt.Appendf(nil, `{"run":%q}`, rand.Text())}
		job.Subjects = append(job.Subjects, sign.Subject{Descriptor: desc, From: from, Attestations: []sign.Attestation{note}})
	}
	plan, err := sign.Prepare(t.Context(), signer, job)
	if err != nil {
		return err
	}
	if err := apply(t, plan); err != nil {
		return err
	}
	return job.To.Commit(t.Context())
}

// wantSigned requires both formats and the attestation on every digest. The legacy signature must name repository.
func wantSigned(t *testing.T, signer *sign.Signer, ref, repository string) {
	t.Helper()
	verifier, from := must(signer.Verifier(t.Context())), testkit.Find(t, ref).Store
	for _, desc := range digests(t) {
		attached := signature.To(desc.Digest, from)
		for what, search := range map[string]signature.Search{
			"legacy signature": must(attached.FindLegacy(t.Context(), verifier, repository)),
			"bundle":           must(attached.FindBundle(t.Context(), verifier, signature.ImageSignature)),
			"attestation":      must(attached.FindBundle(t.Context(), verifier, noteType)),
		} {
			if !search.Found {
				t.Errorf("%s has no %s by %s, only %q", desc.Digest, what, verifier, search.Rejected)
			}
		}
	}
}

func signatureList(t *testing.T, ref string, subject v1.Hash) store.Links {
	from := testkit.Find(t, ref).Store
	return must(store.ParseLinks(must(from.Manifest(t.Context(), must(from.Resolve(t.Context(), "sha256-"+subject.Hex+".sig"))))))
}

func wantCounts(t *testing.T, ref string, signatures, referrers int) {
	t.Helper()
	for _, desc := range digests(t) {
		gotSignatures := len(signatureList(t, ref, desc.Digest).Layers)
		gotReferrers := len(must(testkit.Find(t, ref).Store.Referrers(t.Context(), desc.Digest)))
		if gotSignatures != signatures || gotReferrers != referrers {
			t.Errorf("%s has %d legacy signatures and %d referrers, want %d and %d", desc.Digest, gotSignatures, gotReferrers, signatures, referrers)
		}
	}
}

func eachRegistry(t *testing.T, options testkit.RegistryOptions, test func(*testing.T, *testkit.Registry)) {
	t.Parallel()
	for _, api := range []bool{false, true} {
		t.Run(fmt.Sprint("referrers API ", api), func(t *testing.T) {
			t.Parallel()
			options := options
			options.Referrers = api
			test(t, testkit.NewRegistry(t, options))
		})
	}
}

func TestSigningAgainWritesNothing(t *testing.T) {
	eachRegistry(t, testkit.RegistryOptions{}, func(t *testing.T, registry *testkit.Registry) {
		ref, signer := registry.Put("app:v1", fixture()), newSigner()
		testkit.Check(t, signAt(t, signer, ref, nil))
		t.Log("first run:", registry.Count(""), "requests")
		registry.Forget()
		testkit.Check(t, signAt(t, signer, ref, nil))
		if writes := registry.Requests(testkit.Writes); len(writes) > 0 {
			t.Errorf("the second run wrote %v", writes)
		}
		if got, most := registry.Count(""), 9*len(digests(t))+1; got > most {
			t.Errorf("the second run made %d requests, want at most %d", got, most)
		}
		t.Log("second run:", registry.Count(""), "requests")
		wantSigned(t, signer, ref, registry.Host+"/app")
		wantCounts(t, ref, 1, 2)
	})
}

func TestSigningAgainMendsWhatWasDeleted(t *testing.T) {
	eachRegistry(t, testkit.RegistryOptions{}, func(t *testing.T, registry *testkit.Registry) {
		ref, signer := registry.Put("app:v1", fixture()), newSigner()
		testkit.Check(t, signAt(t, signer, ref, nil))
		from, all := testkit.Find(t, ref).Store, digests(t)
		registry.Delete(signatureList(t, ref, all[0].Digest).Layers[0].Digest)
		for _, referrer := range must(from.Referrers(t.Context(), all[1].Digest)) {
			registry.Delete(referrer.Digest)
		}
		for _, referrer := range must(from.Referrers(t.Context(), all[2].Digest)) {
			registry.Delete(must(store.ParseLinks(must(from.Manifest(t.Context(), referrer)))).Layers[0].Digest)
		}
		testkit.Check(t, signAt(t, signer, ref, nil))
		wantSigned(t, signer, ref, registry.Host+"/app")
	})
}

func TestParallelSignersLoseNoSignature(t *testing.T) {
	t.Parallel()
	// The rival's write lands right after ours, and was made from an empty list.
	rival, ours := newSigner(), newSigner()
	memory := &store.Memory{}
	subject := []sign.Subject{{Descriptor: fixture().Root}}
	tag := "sha256-" + fixture().Root.Digest.Hex + ".sig"
	testkit.Check(t, apply(t, must(sign.Prepare(t.Context(), rival, sign.Job{To: memory, Subjects: subject}))))
	theirs := must(memory.Resolve(t.Context(), tag))
	racing := &racingStore{Memory: &store.Memory{}}
	racing.overwrite = sync.OnceFunc(func() {
		testkit.Check(t, store.Copy(t.Context(), racing.Memory, memory, theirs))
		testkit.Check(t, racing.Memory.Tag(t.Context(), tag, theirs, must(memory.Manifest(t.Context(), theirs))))
	})
	testkit.Check(t, apply(t, must(sign.Prepare(t.Context(), ours, sign.Job{To: racing, Subjects: subject}))))
	for _, signer := range []*sign.Signer{rival, ours} {
		if !must(signature.To(fixture().Root.Digest, racing).FindLegacy(t.Context(), must(signer.Verifier(t.Context())), "")).Found {
			t.Error("a signature was lost")
		}
	}
}

type racingStore struct {
	*store.Memory
	overwrite func()
}

func (r *racingStore) Tag(ctx context.Context, tag string, desc v1.Descriptor, manifest []byte) error {
	defer r.overwrite()
	return r.Memory.Tag(ctx, tag, desc, manifest)
}

func TestImmutableTagsAreWrittenOnce(t *testing.T) {
	eachRegistry(t, testkit.RegistryOptions{Immutable: ".*"}, func(t *testing.T, registry *testkit.Registry) {
		ref, signer := registry.Put("app:v1", fixture()), newSigner()
		for range 2 {
			testkit.Check(t, signAt(t, signer, ref, nil))
		}
		promoted := registry.Put("production:v1", fixture())
		second := newSigner()
		testkit.Check(t, signAt(t, second, promoted, testkit.Find(t, ref).Store))
		wantSigned(t, signer, promoted, registry.Host+"/app")
		wantSigned(t, second, promoted, registry.Host+"/production")

		if err := signAt(t, second, ref, nil); !errors.Is(err, store.ErrImmutable) || !strings.Contains(err.Error(), "sha256-*") {
			t.Errorf("a second signer got %v", err)
		}
	})
}

func TestPromotionCarriesEverythingAcrossAnAirGap(t *testing.T) {
	eachRegistry(t, testkit.RegistryOptions{}, func(t *testing.T, registry *testkit.Registry) {
		staging, signer := registry.Put("staging:v1", fixture()), newSigner()
		testkit.Check(t, signAt(t, signer, staging, nil))
		ref := staging
		for _, next := range []string{"oci:" + t.TempDir() + ":v1", "oci-archive:" + filepath.Join(t.TempDir(), "app.tar") + ":v1", registry.Host + "/production:v1"} {
			testkit.Check(t, signAt(t, nil, testkit.Put(t, next, fixture()), testkit.Find(t, ref).Store))
			ref = next
			wantSigned(t, signer, ref, registry.Host+"/staging")
			wantCounts(t, ref, 1, 2)
		}
		// Only the legacy signature names a repository, so only it is made again.
		for range 2 {
			registry.Forget()
			testkit.Check(t, signAt(t, signer, ref, testkit.Find(t, staging).Store))
		}
		if writes := registry.Requests(testkit.Writes); len(writes) > 0 {
			t.Errorf("promoting again wrote %v", writes)
		}
		wantSigned(t, signer, ref, registry.Host+"/production")
		wantCounts(t, ref, 2, 2)
	})
}

func TestPromotionCarriesOthersArtifacts(t *testing.T) {
	eachRegistry(t, testkit.RegistryOptions{}, func(t *testing.T, registry *testkit.Registry) {
		source, root := &store.Memory{}, fixture().Root
		keep := func(desc v1.Descriptor, tag string) v1.Descriptor {
			testkit.Check(t, source.Tag(t.Context(), tag, desc, must(source.Manifest(t.Context(), desc))))
			return desc
		}
		note := keep(testkit.AddReferrer(source, root, "a scan"), "note")
		noteOnNote := keep(testkit.AddReferrer(source, note, "the scan's signature"), "nested")
		tags := map[string]v1.Descriptor{}
		for _, suffix := range []string{".att", ".sbom"} {
			tag := "sha256-" + root.Digest.Hex + suffix
			tags[tag] = keep(testkit.AddJSON(source, types.OCIManifestSchema1, v1.Manifest{
				SchemaVersion: 2, Config: source.Add(types.OCIConfigJSON, []byte("{}")), Layers: []v1.Descriptor{source.Add("text/plain", []byte(suffix))},
			}), tag)
		}
		ref := registry.Put("app:v1", fixture())
		testkit.Check(t, signAt(t, nil, ref, source))

		to := testkit.Find(t, ref).Store
		for subject, want := range map[v1.Hash]v1.Hash{root.Digest: note.Digest, note.Digest: noteOnNote.Digest} {
			if got := must(to.Referrers(t.Context(), subject)); !slices.ContainsFunc(got, func(d v1.Descriptor) bool { return d.Digest == want }) {
				t.Errorf("the referrers of %s are %v, want %s", subject, got, want)
			}
		}
		for tag, want := range tags {
			if got := registry.Tags("app")[tag]; got != want.Digest.String() {
				t.Errorf("%s is %q, want %s", tag, got, want.Digest)
			}
		}
	})
}
