package sign

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/signature"
)

// renewBefore leaves time to get a signature into the log while its certificate, which lasts ten minutes, is valid.
const renewBefore = 2 * time.Minute

// KeylessOptions say how to sign as a CI job.
type KeylessOptions struct {
	Token  TokenSource
	Fulcio *url.URL
	Log    *Log
	// Root gives the trusted root, against which each signature is checked before it is written.
	Root func(context.Context) (*signature.Root, error)
	// AllowPrivate lets the name of a repository that is not known to be public reach the log.
	AllowPrivate bool
}

type keyless struct {
	KeylessOptions

	mu       sync.Mutex
	key      privateKey
	chain    []*x509.Certificate
	renewAt  time.Time
	identity *signature.Identity
}

// Keyless returns a signer whose certificate names the CI job. It checks the
// job's token now, and asks for a certificate only when that is first needed.
func Keyless(ctx context.Context, options KeylessOptions) (*Signer, error) {
	method := &keyless{KeylessOptions: options}
	token, err := method.token(ctx)
	if err != nil {
		return nil, err
	}
	return &Signer{name: "the identity " + token.holder() + " from " + token.Issuer, method: method, log: options.Log}, nil
}

func (k *keyless) token(ctx context.Context) (token, error) {
	raw, err := k.Token(ctx)
	if err != nil {
		return token{}, fmt.Errorf("getting the job's OIDC token: %w", err)
	}
	parsed, err := parseToken(raw)
	if err == nil && !k.AllowPrivate && !parsed.isPublic() {
		err = finding.Refuse("keyless signing writes %q to the transparency log %s for good, and that is not known to be a public repository; "+
			"allow it with --transparency-log, or sign with --key", parsed.holder(), k.Log.URL.Host)
	}
	return parsed, err
}

// certified returns a key and its certificate, which all signatures share until it runs out.
func (k *keyless) certified(ctx context.Context) (privateKey, []*x509.Certificate, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Now().Before(k.renewAt) {
		return k.key, k.chain, nil
	}
	root, err := k.Root(ctx)
	if err != nil {
		return privateKey{}, nil, err
	}
	token, err := k.token(ctx)
	if err != nil {
		return privateKey{}, nil, err
	}
	key, _, err := generate()
	if err != nil {
		return privateKey{}, nil, err
	}
	chain, err := certify(ctx, k.Fulcio, token, key)
	if err != nil {
		return privateKey{}, nil, fmt.Errorf("getting a signing certificate: %w", err)
	}
	identity, err := signature.IdentityOf(chain[0], root)
	if err != nil {
		return privateKey{}, nil, fmt.Errorf("the certificate from %s: %w", k.Fulcio.Host, err)
	}
	life := chain[0].NotAfter.Sub(chain[0].NotBefore)
	k.key, k.chain, k.identity, k.renewAt = key, chain, identity, time.Now().Add(max(life-renewBefore, life/2))
	return key, chain, nil
}

func certify(ctx context.Context, fulcio *url.URL, token token, key privateKey) (chain []*x509.Certificate, err error) {
	proof, err := key.seal([]byte(token.challenge()))
	if err != nil {
		return nil, err
	}
	type keyRequest struct {
		PublicKey map[string]string `json:"publicKey"`
		Proof     []byte            `json:"proofOfPossession"`
	}
	body, err := json.Marshal(map[string]keyRequest{
		"publicKeyRequest": {map[string]string{"algorithm": "ECDSA", "content": string(key.public.PEM())}, proof.Signature},
	})
	if err != nil {
		return nil, err
	}
	type issued struct {
		Chain struct{ Certificates []string }
	}
	reply, err := call[struct{ SignedCertificateEmbeddedSct, SignedCertificateDetachedSct issued }](ctx,
		request{url: fulcio.JoinPath("api/v2/signingCert"), bearer: token.raw, body: body})
	if err != nil {
		return nil, err
	}
	for _, text := range slices.Concat(reply.SignedCertificateEmbeddedSct.Chain.Certificates, reply.SignedCertificateDetachedSct.Chain.Certificates) {
		if block, _ := pem.Decode([]byte(text)); block != nil {
			certificate, err := x509.ParseCertificate(block.Bytes)
			if err != nil {
				return nil, err
			}
			chain = append(chain, certificate)
		}
	}
	if len(chain) == 0 {
		return nil, fmt.Errorf("%s answered without a certificate", fulcio.Host)
	}
	return chain, nil
}

func (k *keyless) verifier(ctx context.Context) (signature.Verifier, error) {
	k.mu.Lock()
	identity := k.identity
	k.mu.Unlock()
	if identity != nil {
		return identity, nil
	}
	// How a token's claims become a name is the authority's business, so read it from a certificate.
	if err := k.unlock(ctx); err != nil {
		return nil, err
	}
	return k.verifier(ctx)
}

func (k *keyless) unlock(ctx context.Context) error {
	_, _, err := k.certified(ctx)
	return err
}

func (k *keyless) sign(ctx context.Context, message []byte) (signature.Seal, error) {
	key, chain, err := k.certified(ctx)
	if err != nil {
		return signature.Seal{}, err
	}
	seal, err := key.seal(message)
	seal.Chain = chain
	return seal, err
}
