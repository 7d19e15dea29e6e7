package sign

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/secure-systems-lab/go-securesystemslib/encrypted"

	"github.com/everyarch/everyarch/images/signature"
	"github.com/everyarch/everyarch/internal/atomicfile"
)

// generate returns a new key of cosign's default kind, and its PKCS #8 form.
func generate() (privateKey, []byte, error) {
	curveKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return privateKey{}, nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(curveKey)
	if err != nil {
		return privateKey{}, nil, err
	}
	key, err := newPrivateKey(curveKey)
	return key, der, err
}

// WriteKeyPair writes a new key pair in cosign's format. If either file exists, it leaves both as they were.
func WriteKeyPair(privatePath, publicPath string, password []byte) (*signature.PublicKey, error) {
	key, der, err := generate()
	if err != nil {
		return nil, err
	}
	sealed, err := encrypted.Encrypt(der, password)
	if err != nil {
		return nil, err
	}
	if err := create(privatePath, 0o600, pem.EncodeToMemory(&pem.Block{Type: encryptedKeyType, Bytes: sealed})); err != nil {
		return nil, err
	}
	if err := create(publicPath, 0o644, key.public.PEM()); err != nil {
		return nil, errors.Join(err, os.Remove(privatePath))
	}
	return key.public, nil
}

// Development returns a signer for the unencrypted key at path, which it makes on first use.
func Development(path string) (*Signer, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		// Of several first runs at once, one makes the key and all use it.
		if err = createDevelopmentKey(path); err == nil || errors.Is(err, fs.ErrExist) {
			data, err = os.ReadFile(path)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the development key: %w; give --key FILE or --no-sign instead", err)
	}
	signer, err := WithKey(KeyOptions{Name: path, PEM: data, Password: func() ([]byte, error) {
		return nil, errors.New("it is encrypted")
	}})
	if err != nil {
		return nil, fmt.Errorf("%w; delete it to get a new development key", err)
	}
	signer.name, signer.development = "the development key "+path, true
	return signer, nil
}

func createDevelopmentKey(path string) error {
	_, der, err := generate()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return create(path, 0o600, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// create makes path appear whole, or fails with fs.ErrExist.
func create(path string, mode fs.FileMode, data []byte) error {
	file, err := atomicfile.Create(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer file.Discard()
	_, err = file.Write(data)
	if err := errors.Join(err, file.Chmod(mode), file.Sync()); err != nil {
		return err
	}
	if err = os.Link(file.Name(), path); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	// Some file systems have no hard links. There, claim the name first.
	claim, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	return errors.Join(claim.Close(), file.Commit(path, mode))
}
