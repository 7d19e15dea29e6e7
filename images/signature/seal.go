// Package signature reads, checks and writes what cosign attaches to a digest, in both of its
// formats: the legacy manifests under sha256-HEX tags, and Sigstore bundles as referrers.
package signature

import (
	"crypto/x509"
	"errors"
	"fmt"

	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"
)

// Seal is a signature over some bytes, with what shows who made it and when.
type Seal struct {
	Signature []byte
	Key       *PublicKey
	// Chain starts with the certificate for Key. Only a keyless signature has one.
	Chain []*x509.Certificate
	// Entry is the transparency log's receipt, or nil.
	Entry *protorekor.TransparencyLogEntry
}

func (s Seal) material() *protobundle.VerificationMaterial {
	material := &protobundle.VerificationMaterial{}
	if len(s.Chain) > 0 {
		material.Content = &protobundle.VerificationMaterial_Certificate{Certificate: &protocommon.X509Certificate{RawBytes: s.Chain[0].Raw}}
	} else if s.Key != nil {
		material.Content = &protobundle.VerificationMaterial_PublicKey{PublicKey: &protocommon.PublicKeyIdentifier{Hint: s.Key.hint()}}
	}
	if s.Entry != nil {
		material.TlogEntries = []*protorekor.TransparencyLogEntry{s.Entry}
	}
	return material
}

// signed is a signature of either format, in the one form that verifiers judge.
type signed struct {
	bundle *protobundle.Bundle
	// message is the bytes that signature covers.
	message, signature []byte
}

// Verifier decides whether a signature is by one signer. It does no I/O.
type Verifier interface {
	fmt.Stringer
	verify(signed) error
}

// Logged returns a Verifier that also wants a signature to carry a log's receipt, which it does not check.
func Logged(verifier Verifier) Verifier { return logged{verifier} }

type logged struct{ Verifier }

func (l logged) verify(s signed) error {
	if len(s.bundle.GetVerificationMaterial().GetTlogEntries()) == 0 {
		return errors.New("is in no transparency log")
	}
	return l.Verifier.verify(s)
}

// Search is the outcome of looking for a valid signature.
type Search struct {
	Found bool
	// Rejected says what was there instead.
	Rejected []string
}

func (s *Search) reject(what string, why error) {
	s.Rejected = append(s.Rejected, what+" that "+why.Error())
}
