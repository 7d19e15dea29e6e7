package signature

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/testkit"
)

type testKey struct {
	*PublicKey
	private ed25519.PrivateKey
}

func newTestKey(seed byte) testKey {
	private := ed25519.NewKeyFromSeed(slices.Repeat([]byte{seed}, ed25519.SeedSize))
	public, _ := NewPublicKey(private.Public())
	return testKey{public, private}
}

func (k testKey) seal(message []byte) Seal {
	return Seal{Signature: ed25519.Sign(k.private, message), Key: k.PublicKey}
}

var ours, theirs = newTestKey(1), newTestKey(2)

// An attacher adds something that is about one digest to the update of another, or of the same.
type attacher func(t *testing.T, update *Update, about v1.Hash)

func legacy(key testKey) attacher {
	return func(t *testing.T, update *Update, about v1.Hash) {
		payload, subject := Payload("example.org/app", about), update.subject.Digest
		update.subject.Digest = about
		testkit.Check(t, update.AddLegacy(payload, key.seal(payload), key))
		update.subject.Digest = subject
	}
}

// bundled labels every statement a signature, so that only what is signed can tell them apart.
func bundled(key testKey, predicateType string) attacher {
	return func(t *testing.T, update *Update, about v1.Hash) {
		statement, err := Statement(about, predicateType, []byte("{}"))
		testkit.Check(t, err)
		content, err := key.seal(EnvelopeMessage(statement)).bundle(statement)
		testkit.Check(t, err)
		update.addReferrer(ImageSignature, content)
	}
}

func forAnotherDigest(attach attacher) attacher {
	return func(t *testing.T, update *Update, _ v1.Hash) { attach(t, update, store.Describe("", nil).Digest) }
}

func both(first, second attacher) attacher {
	return func(t *testing.T, update *Update, about v1.Hash) {
		first(t, update, about)
		second(t, update, about)
	}
}

// signedImage attaches to the index, then to each child in turn.
func signedImage(t *testing.T, attachers ...attacher) (store.Image, []v1.Descriptor) {
	image := testkit.Index(testkit.Healthy("amd64"), testkit.Healthy("arm64"))
	raw, err := image.Store.Manifest(t.Context(), image.Root)
	testkit.Check(t, err)
	links, err := store.ParseLinks(raw)
	testkit.Check(t, err)
	for i, desc := range append([]v1.Descriptor{image.Root}, links.Manifests...) {
		if i < len(attachers) && attachers[i] != nil {
			update := NewUpdate(desc, image.Store.(*store.Memory))
			attachers[i](t, update, desc.Digest)
			testkit.Check(t, errors.Join(update.Upload(t.Context()), update.Write(t.Context())))
		}
	}
	return image, links.Manifests
}

func TestCheck(t *testing.T) {
	t.Parallel()
	all := func(attach attacher) []attacher { return []attacher{attach, attach, attach} }
	bundle := bundled(ours, ImageSignature)
	for name, test := range map[string]struct {
		attachers []attacher
		want      string // each finding as "SEVERITY PLATFORM;"
		reason    string
	}{
		"legacy":                  {attachers: all(legacy(ours))},
		"bundles":                 {attachers: all(bundle)},
		"mixed formats":           {attachers: []attacher{bundle, legacy(ours), bundle}},
		"beside another's bundle": {attachers: all(both(legacy(ours), bundled(theirs, ImageSignature)))},
		"behind another's legacy": {attachers: all(both(legacy(theirs), legacy(ours)))},
		"nothing":                 {nil, "error ;", "the index has no valid signature by the key " + ours.ID()},
		"index alone":             {[]attacher{bundle}, "warning ;", "podman and CRI-O"},
		"children alone":          {[]attacher{nil, bundle, bundle}, "error ;", "the index"},
		"one child left out":      {[]attacher{bundle, bundle}, "error linux/arm64;", "the manifest sha256:"},
		"another key":             {all(legacy(theirs)), "error ;", "a signature that is by another key"},
		"another key's bundle":    {all(bundled(theirs, ImageSignature)), "error ;", "a bundle that is by another key"},
		"another digest":          {all(forAnotherDigest(legacy(ours))), "error ;", "a signature that is for another digest"},
		"another digest's bundle": {all(forAnotherDigest(bundle)), "error ;", "a bundle that is for another digest"},
		"an SBOM is no signature": {all(bundled(ours, "https://spdx.dev/Document")), "error ;", "only an attestation"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			image, children := signedImage(t, test.attachers...)
			findings, err := Check(t.Context(), image, children, ours.PublicKey)
			testkit.Check(t, err)
			var got, messages strings.Builder
			for _, f := range findings {
				fmt.Fprintf(&got, "%s %s;", f.Severity, f.Platform)
				messages.WriteString(f.Message)
			}
			if got.String() != test.want {
				t.Errorf("got %q, want %q", &got, test.want)
			}
			testkit.Contains(t, messages.String(), test.reason)
		})
	}
}

type unreachable struct{ store.Reader }

func (unreachable) Referrers(context.Context, v1.Hash) ([]v1.Descriptor, error) {
	return nil, errors.New("503")
}

func TestWhatCannotBeFetchedIsAnErrorAndNoFinding(t *testing.T) {
	t.Parallel()
	image, children := signedImage(t, legacy(ours))
	image.Store = unreachable{image.Store}
	if findings, err := Check(t.Context(), image, children, ours.PublicKey); err == nil || len(findings) > 0 {
		t.Errorf("got %v and %v", findings, err)
	}
}

func TestCoverage(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		prefix, image string
		want          bool
	}{
		{"ghcr.io/acme", "ghcr.io/acme/app:v1", true},
		{"ghcr.io/acme/", "GHCR.io:443/acme/team/app", true},
		{"ghcr.io/acme/*", "ghcr.io/acme", true},
		{"ghcr.io", "ghcr.io/acme/app", true},
		{"docker.io/library", "nginx:1", true},
		{"docker.io/nginx", "nginx:1", true},
		{"docker.io/acme", "index.docker.io/acme/app", true},
		{"ghcr.io/acme", "ghcr.io/acme-evil/app", false},
		{"ghcr.io", "ghcr.io.example.org/app", false},
		{"localhost:500", "localhost:5000/app", false},
		{"", "ghcr.io/acme/app", false},
		{"ghcr.io", "oci:ghcr.io/acme", false},
	} {
		if got := Coverage(test.prefix, test.image) > 0; got != test.want {
			t.Errorf("%q covers %q: %v", test.prefix, test.image, got)
		}
	}
}

// No change to another key's signature makes it ours.
func FuzzJudge(f *testing.F) {
	subject := store.Describe("", []byte("subject")).Digest
	statement, _ := Statement(subject, ImageSignature, []byte("{}"))
	bundle, _ := theirs.seal(EnvelopeMessage(statement)).bundle(statement)
	payload := Payload("", subject)
	f.Add(bundle, "")
	f.Add(payload, theirs.seal(payload).annotations()[signatureAnnotation])
	f.Add(ours.PEM(), `{"Payload":{"logID":"zz"}}`)
	f.Fuzz(func(t *testing.T, content []byte, annotation string) {
		annotations := map[string]string{signatureAnnotation: annotation, certificateAnnotation: annotation, receiptAnnotation: annotation}
		if judgeBundle(content, ours, ImageSignature, subject) == nil || judgeLegacy(annotations, content, ours, "", subject) == nil {
			t.Error("a signature that our key never made passed")
		}
		if key, err := ParsePublicKey(content); err == nil && key.Signed(content, []byte(annotation)) {
			t.Error("a key signed itself")
		}
	})
}
