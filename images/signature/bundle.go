package signature

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protodsse "github.com/sigstore/protobuf-specs/gen/pb-go/dsse"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/everyarch/everyarch/images/store"
)

const (
	// ImageSignature is the predicate type that makes a statement a signature, and not an attestation.
	ImageSignature = "https://sigstore.dev/cosign/sign/v1"
	// EnvelopeType is the payload type of a statement's DSSE envelope.
	EnvelopeType = "application/vnd.in-toto+json"

	bundleFamily        = "application/vnd.dev.sigstore.bundle"
	bundleMediaType     = bundleFamily + ".v0.3+json"
	emptyMediaType      = "application/vnd.oci.empty.v1+json"
	contentAnnotation   = "dev.sigstore.bundle.content"
	predicateAnnotation = "dev.sigstore.bundle.predicateType"
)

type statement struct {
	Type          string          `json:"_type"`
	Subject       []resource      `json:"subject"`
	PredicateType string          `json:"predicateType"`
	Predicate     json.RawMessage `json:"predicate"`
}

type resource struct {
	Digest map[string]string `json:"digest"`
}

// Statement returns the in-toto statement that says predicate, a JSON object, of a digest.
// It names no repository, so it holds wherever the image is copied.
func Statement(subject v1.Hash, predicateType string, predicate []byte) ([]byte, error) {
	return json.Marshal(statement{
		Type: "https://in-toto.io/Statement/v1", PredicateType: predicateType, Predicate: predicate,
		Subject: []resource{{map[string]string{subject.Algorithm: subject.Hex}}},
	})
}

// EnvelopeMessage returns the bytes that a statement's signature covers: DSSE's pre-authentication encoding.
func EnvelopeMessage(statement []byte) []byte {
	return fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(EnvelopeType), EnvelopeType, len(statement), statement)
}

func (s Seal) bundle(statement []byte) ([]byte, error) {
	spaced, err := protojson.Marshal(&protobundle.Bundle{
		MediaType: bundleMediaType, VerificationMaterial: s.material(),
		Content: &protobundle.Bundle_DsseEnvelope{DsseEnvelope: &protodsse.Envelope{
			Payload: statement, PayloadType: EnvelopeType, Signatures: []*protodsse.Signature{{Sig: s.Signature}},
		}},
	})
	if err != nil {
		return nil, err
	}
	// protojson varies its blanks from build to build.
	var compact bytes.Buffer
	err = json.Compact(&compact, spaced)
	return compact.Bytes(), err
}

// mayBeBundle cannot ask for the bundle's type, because older clients list a referrer under its config's.
func mayBeBundle(entry v1.Descriptor) bool {
	return !entry.MediaType.IsIndex() && (strings.HasPrefix(entry.ArtifactType, bundleFamily) ||
		slices.Contains([]string{"", emptyMediaType, string(types.OCIConfigJSON)}, entry.ArtifactType))
}

// FindBundle looks for a signed statement about the digest with this predicate type.
func (a *Attached) FindBundle(ctx context.Context, verifier Verifier, predicateType string) (search Search, err error) {
	entries, err := a.referrers(ctx)
	if err != nil {
		return search, err
	}
	for _, entry := range entries {
		if !mayBeBundle(entry) {
			continue
		}
		if listed := entry.Annotations[predicateAnnotation]; listed != "" && listed != predicateType {
			search.reject("a bundle", errAttestation)
			continue
		}
		content, err := a.readBundle(ctx, entry)
		switch {
		case isDamage(err):
			search.reject("a bundle", errDamaged)
		case err != nil:
			return search, err
		case content != nil:
			why := judgeBundle(content, verifier, predicateType, a.subject)
			if why == nil {
				return Search{Found: true}, nil
			}
			search.reject("a bundle", why)
		}
	}
	return search, nil
}

// readBundle returns nil for a referrer of another kind.
func (a *Attached) readBundle(ctx context.Context, entry v1.Descriptor) ([]byte, error) {
	referrer, err := readManifest(ctx, a.from, entry)
	if err != nil || !referrer.isBundle() {
		return nil, err
	}
	return store.ReadBlob(ctx, a.from, referrer.layers[0])
}

func judgeBundle(content []byte, verifier Verifier, predicateType string, subject v1.Hash) error {
	var bundle protobundle.Bundle
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(content, &bundle); err != nil {
		return errMalformed
	}
	envelope := bundle.GetDsseEnvelope()
	var said statement
	switch err := json.Unmarshal(envelope.GetPayload(), &said); {
	case err != nil || envelope.GetPayloadType() != EnvelopeType || len(envelope.GetSignatures()) != 1:
		return errMalformed
	case said.PredicateType != predicateType:
		return errAttestation
	case !slices.ContainsFunc(said.Subject, func(r resource) bool { return r.Digest[subject.Algorithm] == subject.Hex }):
		return errOtherDigest
	}
	return verifier.verify(signed{&bundle, EnvelopeMessage(envelope.GetPayload()), envelope.GetSignatures()[0].GetSig()})
}
