package signature

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"

	"github.com/everyarch/everyarch/images/store"
)

const (
	payloadMediaType = "application/vnd.dev.cosign.simplesigning.v1+json"
	payloadType      = "cosign container image signature"

	signatureAnnotation   = "dev.cosignproject.cosign/signature"
	certificateAnnotation = "dev.sigstore.cosign/certificate"
	chainAnnotation       = "dev.sigstore.cosign/chain"
	receiptAnnotation     = "dev.sigstore.cosign/bundle"

	// noRepository stands in a payload where the image has no name yet, as in a layout.
	noRepository = "localhost/everyarch/unpublished"
)

type payload struct {
	Critical struct {
		Identity struct {
			Reference string `json:"docker-reference"`
		} `json:"identity"`
		Image struct {
			Digest string `json:"docker-manifest-digest"`
		} `json:"image"`
		Type string `json:"type"`
	} `json:"critical"`
	Optional json.RawMessage `json:"optional"`
}

// Payload returns the bytes that a legacy signature covers. The repository may be empty.
func Payload(repository string, subject v1.Hash) []byte {
	var p payload
	p.Critical.Identity.Reference, p.Critical.Image.Digest, p.Critical.Type = noRepository, subject.String(), payloadType
	if repository != "" {
		p.Critical.Identity.Reference = fullName(repository)
	}
	return encode(p)
}

// fullName spells a reference's repository in one way, with its registry.
func fullName(reference string) string {
	parsed, err := name.ParseReference(reference)
	if err != nil {
		return reference
	}
	return parsed.Context().Name()
}

// receipt is a log entry as a legacy signature carries it.
type receipt struct {
	SignedEntryTimestamp []byte
	Payload              struct {
		Body           []byte `json:"body"`
		IntegratedTime int64  `json:"integratedTime"`
		LogIndex       int64  `json:"logIndex"`
		LogID          string `json:"logID"`
	}
}

func (s Seal) annotations() map[string]string {
	annotations := map[string]string{signatureAnnotation: base64.StdEncoding.EncodeToString(s.Signature)}
	for i, certificate := range s.Chain {
		key := chainAnnotation
		if i == 0 {
			key = certificateAnnotation
		}
		annotations[key] += string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))
	}
	if s.Entry != nil {
		r := receipt{SignedEntryTimestamp: s.Entry.GetInclusionPromise().GetSignedEntryTimestamp()}
		r.Payload.Body, r.Payload.IntegratedTime = s.Entry.GetCanonicalizedBody(), s.Entry.GetIntegratedTime()
		r.Payload.LogIndex, r.Payload.LogID = s.Entry.GetLogIndex(), hex.EncodeToString(s.Entry.GetLogId().GetKeyId())
		annotations[receiptAnnotation] = string(encode(r))
	}
	return annotations
}

// parseLegacy turns a layer's annotations and content into the first version of a bundle, which holds the same.
func parseLegacy(annotations map[string]string, content []byte) (signed, error) {
	var seal Seal
	var err error
	if seal.Signature, err = base64.StdEncoding.DecodeString(annotations[signatureAnnotation]); err != nil {
		return signed{}, errMalformed
	}
	// Only a keyless verifier needs these two, and it says so when one is absent.
	if block, _ := pem.Decode([]byte(annotations[certificateAnnotation])); block != nil {
		seal.Chain = []*x509.Certificate{{Raw: block.Bytes}}
	}
	if r := (receipt{}); json.Unmarshal([]byte(annotations[receiptAnnotation]), &r) == nil {
		logID, _ := hex.DecodeString(r.Payload.LogID)
		seal.Entry = &protorekor.TransparencyLogEntry{
			LogIndex: r.Payload.LogIndex, LogId: &protocommon.LogId{KeyId: logID},
			KindVersion:    &protorekor.KindVersion{Kind: "hashedrekord", Version: "0.0.1"},
			IntegratedTime: r.Payload.IntegratedTime, CanonicalizedBody: r.Payload.Body,
			InclusionPromise: &protorekor.InclusionPromise{SignedEntryTimestamp: r.SignedEntryTimestamp},
		}
	}
	sum := sha256.Sum256(content)
	return signed{message: content, signature: seal.Signature, bundle: &protobundle.Bundle{
		MediaType: bundleFamily + "+json;version=0.1", VerificationMaterial: seal.material(),
		Content: &protobundle.Bundle_MessageSignature{MessageSignature: &protocommon.MessageSignature{
			MessageDigest: &protocommon.HashOutput{Algorithm: protocommon.HashAlgorithm_SHA2_256, Digest: sum[:]},
			Signature:     seal.Signature,
		}},
	}}, nil
}

// FindLegacy looks for a legacy signature of the digest. It must name the repository, unless that is empty.
func (a *Attached) FindLegacy(ctx context.Context, verifier Verifier, repository string) (search Search, err error) {
	list, err := a.tagged(ctx, signatures)
	if err != nil {
		return search, err
	}
	// Signers of one name share one payload.
	contents := map[v1.Hash][]byte{}
	for _, layer := range list.layers {
		if layer.MediaType != payloadMediaType {
			continue
		}
		content, known := contents[layer.Digest]
		if !known {
			if content, err = store.ReadBlob(ctx, a.from, layer); isDamage(err) {
				search.reject("a signature", errDamaged)
				continue
			} else if err != nil {
				return search, err
			}
			contents[layer.Digest] = content
		}
		why := judgeLegacy(layer.Annotations, content, verifier, repository, a.subject)
		if why == nil {
			return Search{Found: true}, nil
		}
		search.reject("a signature", why)
	}
	return search, nil
}

func judgeLegacy(annotations map[string]string, content []byte, verifier Verifier, repository string, subject v1.Hash) error {
	var p payload
	switch err := json.Unmarshal(content, &p); {
	case err != nil || p.Critical.Type != payloadType:
		return errMalformed
	case p.Critical.Image.Digest != subject.String():
		return errOtherDigest
	case repository != "" && fullName(p.Critical.Identity.Reference) != fullName(repository):
		return fmt.Errorf("names the repository %s", p.Critical.Identity.Reference)
	}
	s, err := parseLegacy(annotations, content)
	if err != nil {
		return err
	}
	return verifier.verify(s)
}

// These end the sentence "a signature that ...".
var (
	errMalformed   = errors.New("is malformed")
	errOtherDigest = errors.New("is for another digest")
	errAttestation = errors.New("is only an attestation")
	errDamaged     = errors.New("is gone, corrupt or too large")
)

func isDamage(err error) bool {
	return errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrCorrupt) || errors.Is(err, store.ErrLimit)
}

// encode is for this package's own types, which always marshal.
func encode[T any](value T) []byte {
	data, _ := json.Marshal(value)
	return data
}
