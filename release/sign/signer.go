// Package sign signs an index and its children in both of cosign's formats, and attaches attestations.
package sign

import (
	"context"

	"github.com/everyarch/everyarch/images/signature"
)

// Signer makes signatures, from many goroutines at once.
type Signer struct {
	name        string
	method      method
	log         *Log
	development bool
}

// method is a way to sign: a key file, a KMS key, or a CI job's identity.
type method interface {
	// verifier recognises the method's signatures. It unlocks nothing that it need not.
	verifier(context.Context) (signature.Verifier, error)
	// unlock does what can fail before the first signature.
	unlock(context.Context) error
	sign(ctx context.Context, message []byte) (signature.Seal, error)
}

// String says who signs, as in "signed with ...".
func (s *Signer) String() string { return s.name }

// WithLog returns a signer that also records each signature in a transparency log.
func (s *Signer) WithLog(log *Log) *Signer { return &Signer{name: s.name, method: s.method, log: log} }

// Logs reports whether signatures go to a transparency log.
func (s *Signer) Logs() bool { return s.log != nil }

// IsStandIn reports whether real signing is still to come: there is no signer, or only the development key.
func (s *Signer) IsStandIn() bool { return s == nil || s.development }

// IsLocal reports whether the signer holds its key itself, and so unlocks without asking any service.
func (s *Signer) IsLocal() bool {
	if s == nil {
		return false
	}
	_, local := s.method.(*keyFile)
	return local
}

// Unlock proves that the signer can sign. A nil Signer does nothing.
func (s *Signer) Unlock(ctx context.Context) error {
	if s == nil {
		return nil
	}
	return s.method.unlock(ctx)
}

// Verifier returns what others check the signatures with: a *signature.PublicKey or a *signature.Identity.
func (s *Signer) Verifier(ctx context.Context) (signature.Verifier, error) {
	return s.method.verifier(ctx)
}

// verifier recognises the signatures that need not be made again.
func (s *Signer) verifier(ctx context.Context) (signature.Verifier, error) {
	verifier, err := s.Verifier(ctx)
	if err == nil && s.Logs() {
		verifier = signature.Logged(verifier)
	}
	return verifier, err
}

func (s *Signer) sealPayload(ctx context.Context, payload []byte) (signature.Seal, error) {
	seal, err := s.method.sign(ctx, payload)
	if err == nil && s.Logs() {
		seal.Entry, err = s.log.recordPayload(ctx, payload, seal)
	}
	return seal, err
}

func (s *Signer) sealStatement(ctx context.Context, statement []byte) (signature.Seal, error) {
	seal, err := s.method.sign(ctx, signature.EnvelopeMessage(statement))
	if err == nil && s.Logs() {
		seal.Entry, err = s.log.recordStatement(ctx, statement, seal)
	}
	return seal, err
}
