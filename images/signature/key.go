package signature

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/everyarch/everyarch/internal/textfile"
)

// PublicKey is an ECDSA, RSA or Ed25519 key. It is a Verifier.
type PublicKey struct {
	key crypto.PublicKey
	der []byte
}

// NewPublicKey wraps a key of the standard library.
func NewPublicKey(key crypto.PublicKey) (*PublicKey, error) {
	switch key.(type) {
	case *ecdsa.PublicKey, *rsa.PublicKey, ed25519.PublicKey:
		der, err := x509.MarshalPKIXPublicKey(key)
		return &PublicKey{key, der}, err
	}
	return nil, errors.New("the key is not ECDSA, RSA or Ed25519")
}

// DecodePEM returns the only block of a key file, however an editor or a CI secret has mangled its blanks.
func DecodePEM(data []byte) (*pem.Block, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	var clean bytes.Buffer
	for line := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '\r' || r == '\n' }) {
		clean.Write(bytes.TrimSpace(line))
		clean.WriteByte('\n')
	}
	block, rest := pem.Decode(clean.Bytes())
	if block != nil && block.Type == "EC PARAMETERS" {
		block, rest = pem.Decode(rest)
	}
	if block == nil {
		return nil, errors.New("it holds no key between a -----BEGIN line and an -----END line")
	}
	if second, _ := pem.Decode(rest); second != nil {
		return nil, errors.New("it holds more than one key; keep each in a file of its own")
	}
	return block, nil
}

// ParsePublicKey reads a file such as cosign.pub.
func ParsePublicKey(data []byte) (*PublicKey, error) {
	block, err := DecodePEM(data)
	if err != nil {
		return nil, err
	}
	if strings.Contains(block.Type, "PRIVATE") {
		return nil, errors.New("it is a private key; give the public one, such as cosign.pub")
	}
	if block.Type != "PUBLIC KEY" {
		return nil, fmt.Errorf("it is a %q, not a PUBLIC KEY", block.Type)
	}
	key, err := x509.ParsePKIXPublicKey(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("its key is damaged: %w", err)
	}
	return NewPublicKey(key)
}

// PEM returns the key as cosign.pub holds it.
func (k *PublicKey) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: k.der})
}

// Equal reports whether both are one key.
func (k *PublicKey) Equal(other *PublicKey) bool { return bytes.Equal(k.der, other.der) }

// ID is the start of the key's SHA-256 fingerprint.
func (k *PublicKey) ID() string {
	sum := sha256.Sum256(k.der)
	return hex.EncodeToString(sum[:8])
}

func (k *PublicKey) String() string { return "the key " + k.ID() }

func (k *PublicKey) hint() string {
	sum := sha256.Sum256(k.der)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (k *PublicKey) verify(s signed) error {
	if !k.Signed(s.message, s.signature) {
		return errors.New("is by another key")
	}
	return nil
}

// Signed reports whether the key made the signature. For P-384, P-521 and Ed25519
// keys the hash depends on the release of cosign, so each of its choices counts.
func (k *PublicKey) Signed(message, signature []byte) bool {
	short := sha256.Sum256(message)
	switch key := k.key.(type) {
	case *rsa.PublicKey:
		return rsa.VerifyPKCS1v15(key, crypto.SHA256, short[:], signature) == nil
	case *ecdsa.PublicKey:
		if ecdsa.VerifyASN1(key, short[:], signature) {
			return true
		}
		switch key.Params().BitSize {
		case 384:
			sum := sha512.Sum384(message)
			return ecdsa.VerifyASN1(key, sum[:], signature)
		case 521:
			sum := sha512.Sum512(message)
			return ecdsa.VerifyASN1(key, sum[:], signature)
		}
	case ed25519.PublicKey:
		sum := sha512.Sum512(message)
		return ed25519.Verify(key, message, signature) ||
			ed25519.VerifyWithOptions(key, sum[:], signature, &ed25519.Options{Hash: crypto.SHA512}) == nil
	}
	return false
}
