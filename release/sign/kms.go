package sign

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/everyarch/everyarch/images/signature"
)

// parallelPrograms bounds the cosign processes, which are large.
const parallelPrograms = 4

// kms signs through the cosign program, which has each cloud's SDK.
type kms struct {
	program, uri string
	env          []string
	public       func() (*signature.PublicKey, error)
	tried        func() error
	running      chan struct{}
}

// WithKMS returns a signer for a key URI that cosign knows, such as awskms://... The
// environment is cosign's, and holds its credentials. The public key is fetched in the background.
func WithKMS(ctx context.Context, uri string, env []string) (*Signer, error) {
	program, err := exec.LookPath("cosign")
	if err != nil {
		return nil, fmt.Errorf("the key %s needs the cosign program on PATH: %w", uri, err)
	}
	// As variables, these are ignored by a release of cosign that lacks the flag.
	env = slices.Concat(env, []string{"COSIGN_USE_SIGNING_CONFIG=false", "COSIGN_NEW_BUNDLE_FORMAT=false"})
	k := &kms{program: program, uri: uri, env: env, running: make(chan struct{}, parallelPrograms)}
	k.public = sync.OnceValues(func() (*signature.PublicKey, error) {
		output, err := k.run(ctx, "public-key")
		if err != nil {
			return nil, err
		}
		key, err := signature.ParsePublicKey(output)
		if err != nil {
			return nil, fmt.Errorf("the public key of %s: %w", uri, err)
		}
		return key, nil
	})
	// The right to read a key is not the right to sign with it.
	k.tried = sync.OnceValue(func() error {
		_, err := k.sign(ctx, []byte("everyarch: may this key sign?"))
		return err
	})
	go func() { _, _ = k.public() }()
	return &Signer{name: "the key " + uri, method: k}, nil
}

func (k *kms) run(ctx context.Context, command string, args ...string) ([]byte, error) {
	k.running <- struct{}{}
	defer func() { <-k.running }()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, k.program, append([]string{command, "--key=" + k.uri}, args...)...)
	cmd.Env, cmd.Stderr = k.env, &stderr
	output, err := cmd.Output()
	if err != nil {
		lines := strings.Split(strings.TrimSpace(stderr.String()), "\n")
		return nil, fmt.Errorf("cosign %s with %s: %w: %s", command, k.uri, err, lines[len(lines)-1])
	}
	return output, nil
}

func (k *kms) verifier(context.Context) (signature.Verifier, error) { return k.public() }

func (k *kms) unlock(context.Context) error { return k.tried() }

func (k *kms) sign(ctx context.Context, message []byte) (seal signature.Seal, err error) {
	if seal.Key, err = k.public(); err != nil {
		return seal, err
	}
	dir, err := os.MkdirTemp("", "everyarch-sign")
	if err != nil {
		return seal, err
	}
	defer os.RemoveAll(dir)
	input, output := filepath.Join(dir, "message"), filepath.Join(dir, "bundle")
	if err := os.WriteFile(input, message, 0o600); err != nil {
		return seal, err
	}
	if _, err := k.run(ctx, "sign-blob", "--tlog-upload=false", "--bundle="+output, input); err != nil {
		return seal, err
	}
	written, err := os.ReadFile(output)
	if err != nil {
		return seal, err
	}
	var bundle struct{ Base64Signature []byte }
	if err := json.Unmarshal(written, &bundle); err != nil || !seal.Key.Signed(message, bundle.Base64Signature) {
		return seal, fmt.Errorf("cosign's signature with %s does not verify; use an ECDSA or RSA PKCS #1 key", k.uri)
	}
	seal.Signature = bundle.Base64Signature
	return seal, nil
}
