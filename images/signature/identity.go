package signature

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/fulcio/certificate"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/tuf"
	"github.com/sigstore/sigstore-go/pkg/verify"
)

// Root lists the certificate authorities and logs that keyless signatures are checked against.
type Root struct{ *root.TrustedRoot }

// ParseRoot reads a trusted_root.json.
func ParseRoot(data []byte) (*Root, error) {
	trusted, err := root.NewTrustedRootFromJSON(data)
	if err != nil {
		return nil, fmt.Errorf("it is not a trusted_root.json, as `cosign trusted-root create` writes: %w", err)
	}
	if len(trusted.FulcioCertificateAuthorities()) == 0 || len(trusted.RekorLogs()) == 0 {
		return nil, errors.New("a trusted root needs a certificate authority and a transparency log")
	}
	return &Root{trusted}, nil
}

// FetchPublicRoot gets the root of Sigstore's public services through TUF. It keeps TUF's files in dir, unless that is empty.
func FetchPublicRoot(ctx context.Context, dir string) (*Root, error) {
	options := tuf.DefaultOptions().WithContext(ctx).WithCachePath(dir)
	options.DisableLocalCache = dir == ""
	trusted, err := root.FetchTrustedRootWithOptions(options)
	if err != nil {
		return nil, fmt.Errorf("fetching Sigstore's trusted root from %s: %w; without a network, give --trusted-root FILE", options.RepositoryBaseURL, err)
	}
	return &Root{trusted}, nil
}

// Identity is the Verifier for keyless signatures by one signer.
type Identity struct {
	// Name is the certificate's subject, such as a workflow's URL or an email address.
	// A * in it stands for any text.
	Name   string
	Issuer string
	Root   *Root
}

// IdentityOf returns the identity that a new certificate names, if the root vouches for that certificate.
func IdentityOf(leaf *x509.Certificate, trusted *Root) (*Identity, error) {
	summary, err := certificate.SummarizeCertificate(leaf)
	if err != nil {
		return nil, err
	}
	if _, err := verify.VerifyLeafCertificate(leaf.NotBefore.Add(time.Second), leaf, trusted); err != nil {
		return nil, fmt.Errorf("the trusted root does not have its authority: %w", err)
	}
	return &Identity{Name: summary.SubjectAlternativeName, Issuer: summary.Issuer, Root: trusted}, nil
}

func (i *Identity) String() string {
	return fmt.Sprintf("the identity %s from %s", i.Name, i.Issuer)
}

func (i *Identity) verify(s signed) error {
	if material := s.bundle.GetVerificationMaterial(); material.GetCertificate() == nil && material.GetX509CertificateChain() == nil {
		return errors.New("is by a key, not by an identity")
	}
	result, err := i.verifyCertified(s)
	if err != nil {
		return fmt.Errorf("does not verify against the trusted root: %w", err)
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(i.Name), `\*`, ".*") + "$"
	signer := result.Signature.Certificate
	if named, _ := regexp.MatchString(pattern, signer.SubjectAlternativeName); !named || signer.Issuer != i.Issuer {
		return fmt.Errorf("is by %s from %s", signer.SubjectAlternativeName, signer.Issuer)
	}
	return nil
}

// verifyCertified checks everything but whose name is in the certificate, which verify compares.
func (i *Identity) verifyCertified(s signed) (*verify.VerificationResult, error) {
	entity, err := bundle.NewBundle(s.bundle)
	if err != nil {
		return nil, err
	}
	options := []verify.VerifierOption{verify.WithTransparencyLog(1), verify.WithObserverTimestamps(1)}
	// A private deployment may run no certificate log.
	if len(i.Root.CTLogs()) > 0 {
		options = append(options, verify.WithSignedCertificateTimestamps(1))
	}
	verifier, err := verify.NewVerifier(i.Root, options...)
	if err != nil {
		return nil, err
	}
	// An envelope holds its own message, whose subject judgeBundle has checked.
	artifact := verify.WithoutArtifactUnsafe()
	if s.bundle.GetDsseEnvelope() == nil {
		artifact = verify.WithArtifact(bytes.NewReader(s.message))
	}
	return verifier.Verify(entity, verify.NewPolicy(artifact, verify.WithoutIdentitiesUnsafe()))
}
