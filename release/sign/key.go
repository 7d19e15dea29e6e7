package sign

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/secure-systems-lab/go-securesystemslib/encrypted"

	"github.com/everyarch/everyarch/images/cache"
	"github.com/everyarch/everyarch/images/signature"
)

const (
	encryptedKeyType    = "ENCRYPTED SIGSTORE PRIVATE KEY"
	oldEncryptedKeyType = "ENCRYPTED COSIGN PRIVATE KEY"
	publicKeyCache      = "public-keys"

	// decryptAfter spares a release that has nothing to sign the cost of scrypt. One that
	// runs for longer than this has probably compiled something, and decrypts meanwhile.
	decryptAfter = 700 * time.Millisecond
)

// ErrPassword means that a key could not be decrypted.
var ErrPassword = errors.New("wrong password")

// KeyOptions describe a private key.
type KeyOptions struct {
	// Name is where the key came from, for messages.
	Name string
	// PEM is in cosign's format, or is an unencrypted key.
	PEM []byte
	// Password is called before WithKey returns, and only for an encrypted key.
	Password func() ([]byte, error)
	// WrongPassword is the advice that follows ErrPassword.
	WrongPassword string
	// Cache remembers the public half, and nothing secret.
	Cache *cache.Cache
}

// privateKey is a key that is ready to sign.
type privateKey struct {
	crypto.Signer
	public *signature.PublicKey
}

func newPrivateKey(key crypto.Signer) (privateKey, error) {
	public, err := signature.NewPublicKey(key.Public())
	return privateKey{key, public}, err
}

// seal uses no randomness (RFC 6979), so jobs that race with one key write the same bytes.
func (k privateKey) seal(message []byte) (seal signature.Seal, err error) {
	hash := crypto.Hash(0)
	if _, hashesItself := k.Signer.(ed25519.PrivateKey); !hashesItself {
		sum := sha256.Sum256(message)
		message, hash = sum[:], crypto.SHA256
	}
	seal.Key = k.public
	seal.Signature, err = k.Sign(nil, message, hash)
	return seal, err
}

type keyFile struct {
	private func() (privateKey, error)
	// known is the public half, where an earlier run has left it in the cache.
	known *signature.PublicKey
}

// WithKey returns a signer for a private key. Decryption goes on in the background.
func WithKey(options KeyOptions) (*Signer, error) {
	fail := func(err error) error { return fmt.Errorf("the key %s: %w", options.Name, err) }
	block, err := signature.DecodePEM(options.PEM)
	if err != nil {
		return nil, fail(err)
	}
	file := &keyFile{}
	signer := &Signer{name: "the key " + options.Name, method: file}
	if block.Type != encryptedKeyType && block.Type != oldEncryptedKeyType {
		key, err := parsePrivateKey(block)
		if err != nil {
			return nil, fail(err)
		}
		file.private = func() (privateKey, error) { return key, nil }
		return signer, nil
	}
	if !json.Valid(block.Bytes) {
		return nil, fail(errors.New("it is damaged; copy it again"))
	}
	password, err := options.Password()
	if err != nil {
		return nil, fail(err)
	}
	fingerprint := fmt.Sprintf("%x", sha256.Sum256(block.Bytes))
	file.private = sync.OnceValues(func() (privateKey, error) {
		plain, err := encrypted.Decrypt(block.Bytes, password)
		if err != nil {
			return privateKey{}, fail(fmt.Errorf("%w; %s", ErrPassword, options.WrongPassword))
		}
		key, err := parsePrivateKey(&pem.Block{Type: "PRIVATE KEY", Bytes: plain})
		if err != nil {
			return key, fail(err)
		}
		if file.known == nil {
			options.Cache.Put(publicKeyCache, fingerprint, key.public.PEM())
		}
		return key, nil
	})
	var delay time.Duration
	if remembered, found := options.Cache.Get(publicKeyCache, fingerprint); found {
		file.known, _ = signature.ParsePublicKey(remembered)
		delay = decryptAfter
	}
	time.AfterFunc(delay, func() { _, _ = file.private() })
	return signer, nil
}

func parsePrivateKey(block *pem.Block) (privateKey, error) {
	var key crypto.PrivateKey
	var err error
	switch {
	case block.Type == "PRIVATE KEY":
		key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	case block.Type == "EC PRIVATE KEY" && len(block.Headers) == 0:
		key, err = x509.ParseECPrivateKey(block.Bytes)
	case block.Type == "RSA PRIVATE KEY" && len(block.Headers) == 0:
		key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
	case strings.Contains(block.Type, "PUBLIC"):
		err = errors.New("it is a public key; signing takes the private one, such as cosign.key")
	default:
		err = fmt.Errorf("a %q is not in cosign's format; make a key with everyarch keygen", block.Type)
	}
	if err != nil {
		return privateKey{}, err
	}
	signer, ok := key.(crypto.Signer)
	if !ok {
		return privateKey{}, errors.New("it is not a signing key")
	}
	return newPrivateKey(signer)
}

func (f *keyFile) verifier(context.Context) (signature.Verifier, error) {
	if f.known != nil {
		return f.known, nil
	}
	key, err := f.private()
	return key.public, err
}

func (f *keyFile) unlock(context.Context) error {
	_, err := f.private()
	return err
}

func (f *keyFile) sign(_ context.Context, message []byte) (signature.Seal, error) {
	key, err := f.private()
	if err != nil {
		return signature.Seal{}, err
	}
	return key.seal(message)
}
