package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/signature"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/config"
	"github.com/everyarch/everyarch/internal/textfile"
	"github.com/everyarch/everyarch/release/sign"
)

// trustSettings say whose signatures an image needs.
var trustSettings = []*config.Entry{
	config.PublicKey.Entry, config.CertificateIdentity.Entry, config.CertificateIssuer.Entry, config.TrustedRoot.Entry,
}

// trustRule names a signer for the images under a prefix, or for all that no prefix covers.
type trustRule struct {
	prefix string
	// signer may need the network, so it waits until an image needs it.
	signer func(context.Context) (signature.Verifier, error)
}

// signatureCheck returns the check for verify.Policy, or nil when no signature is required.
func (a *app) signatureCheck() (func(ctx context.Context, image store.Image, children []v1.Descriptor) ([]finding.Finding, error), error) {
	rules, err := a.trustRules()
	if err != nil || len(rules) == 0 {
		return nil, err
	}
	return func(ctx context.Context, image store.Image, children []v1.Descriptor) ([]finding.Finding, error) {
		var signers []signature.Verifier
		for _, rule := range closest(rules, image.Name) {
			signer, err := rule.signer(ctx)
			if err != nil {
				return nil, err
			}
			signers = append(signers, signer)
		}
		if len(signers) == 0 {
			return nil, nil
		}
		return signature.Check(ctx, image, children, signers...)
	}, nil
}

// closest returns the rules with the longest prefix that covers the image.
func closest(rules []trustRule, image string) (found []trustRule) {
	best := 0
	for _, rule := range rules {
		switch coverage := signature.Coverage(rule.prefix, image); {
		case coverage > best:
			best, found = coverage, []trustRule{rule}
		case coverage == best && (coverage > 0 || rule.prefix == ""):
			found = append(found, rule)
		}
	}
	return found
}

func (a *app) trustRules() (rules []trustRule, err error) {
	general := config.Trust{Identity: config.CertificateIdentity.In(a.config), Issuer: config.CertificateIssuer.In(a.config)}
	chosen, err := a.strongest(map[*config.Entry]bool{
		config.PublicKey.Entry:           config.PublicKey.In(a.config) != "",
		config.CertificateIdentity.Entry: general.Identity != "",
	})
	if err != nil {
		return nil, err
	}
	if chosen == config.PublicKey.Entry {
		general = config.Trust{PublicKey: a.keyPlace(config.PublicKey)}
	} else if (general.Identity == "") != (general.Issuer == "") {
		return nil, errors.New("--certificate-identity and --certificate-oidc-issuer work only together")
	}
	if chosen != nil {
		signer, err := a.trustedSigner(general)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", a.config.Place(chosen), err)
		}
		rules = append(rules, trustRule{signer: signer})
		if a.config.Origin(chosen) > config.FromFile {
			return rules, nil
		}
	}
	for i, trust := range config.Trusts.In(a.config) {
		trust.PublicKey = a.besideConfig(trust.PublicKey)
		signer, err := a.trustedSigner(trust)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", a.config.Path(), config.Trusts.Line(a.config, i), err)
		}
		rules = append(rules, trustRule{trust.Prefix, signer})
	}
	return rules, nil
}

// trustedSigner reads files now, so that a wrong path is a usage error.
func (a *app) trustedSigner(trust config.Trust) (func(context.Context) (signature.Verifier, error), error) {
	switch {
	case trust.PublicKey == "":
		root, err := a.trustedRoot()
		return func(ctx context.Context) (signature.Verifier, error) {
			trusted, err := root(ctx)
			return &signature.Identity{Name: trust.Identity, Issuer: trust.Issuer, Root: trusted}, err
		}, err
	case isKMS(trust.PublicKey):
		return loadOnce(func(ctx context.Context) (signature.Verifier, error) {
			signer, err := sign.WithKMS(ctx, trust.PublicKey, os.Environ())
			if err != nil {
				return nil, err
			}
			return signer.Verifier(ctx)
		}), nil
	}
	key, err := readPublicKey(trust.PublicKey)
	return func(context.Context) (signature.Verifier, error) { return key, nil }, err
}

func readPublicKey(place string) (*signature.PublicKey, error) {
	data, err := readKey(place)
	if err != nil {
		return nil, err
	}
	key, err := signature.ParsePublicKey(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", place, err)
	}
	return key, nil
}

// trustedRoot reads the user's root now, or else fetches the public one when it is first needed.
func (a *app) trustedRoot() (func(context.Context) (*signature.Root, error), error) {
	path := config.TrustedRoot.In(a.config)
	if path == "" {
		return loadOnce(func(ctx context.Context) (*signature.Root, error) {
			dir, _ := a.cache().Path("tuf", "sigstore")
			return signature.FetchPublicRoot(ctx, dir)
		}), nil
	}
	data, err := readKey(path)
	if err == nil {
		data, err = textfile.Decode(data)
	}
	if err != nil {
		return nil, fmt.Errorf("the trusted root: %w", err)
	}
	root, err := signature.ParseRoot(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return func(context.Context) (*signature.Root, error) { return root, nil }, nil
}

// loadOnce gives every caller the first one's result.
func loadOnce[T any](load func(context.Context) (T, error)) func(context.Context) (T, error) {
	var once sync.Once
	var value T
	var err error
	return func(ctx context.Context) (T, error) {
		once.Do(func() { value, err = load(ctx) })
		return value, err
	}
}
