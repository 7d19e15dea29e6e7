package sign_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/everyarch/everyarch/images/cache"
	"github.com/everyarch/everyarch/internal/testkit"
	"github.com/everyarch/everyarch/release/sign"
)

func TestWrongPasswordShowsBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	dir, registry := t.TempDir(), testkit.NewRegistry(t)
	private := filepath.Join(dir, "cosign.key")
	must(sign.WriteKeyPair(private, filepath.Join(dir, "cosign.pub"), []byte("right")))
	remembered := cache.Open(filepath.Join(dir, "cache"), 1<<20)
	open := func(password string) *sign.Signer {
		// As a Windows editor saves it.
		saved := append([]byte("\ufeff"), bytes.ReplaceAll(must(os.ReadFile(private)), []byte("\n"), []byte(" \r\n"))...)
		return must(sign.WithKey(sign.KeyOptions{PEM: saved, Cache: remembered, Password: func() ([]byte, error) { return []byte(password), nil }}))
	}
	signed, unsigned := registry.Put("signed:v1", fixture()), registry.Put("unsigned:v1", fixture())
	testkit.Check(t, signAt(t, open("right"), signed, nil))

	registry.Forget()
	wrong := open("wrong")
	if err := signAt(t, wrong, signed, nil); err != nil {
		t.Errorf("with nothing to sign, the key was decrypted: %v", err)
	}
	if err := signAt(t, wrong, unsigned, nil); !errors.Is(err, sign.ErrPassword) {
		t.Errorf("got %v, want a wrong password", err)
	}
	if writes := registry.Requests(testkit.Writes); len(writes) > 0 {
		t.Errorf("wrote %v", writes)
	}
}

func TestUnusableKeysAreExplained(t *testing.T) {
	t.Parallel()
	block := func(kind string) string { return "-----BEGIN " + kind + "-----\nAAAA\n-----END " + kind + "-----\n" }
	for content, want := range map[string]string{
		"":                                      "holds no key",
		block("PUBLIC KEY"):                     "it is a public key",
		block("OPENSSH PRIVATE KEY"):            "not in cosign's format",
		block("ENCRYPTED SIGSTORE PRIVATE KEY"): "damaged",
		strings.Repeat(block("PRIVATE KEY"), 2): "more than one key",
	} {
		if _, err := sign.WithKey(sign.KeyOptions{Name: "k.pem", PEM: []byte(content)}); err == nil {
			t.Errorf("%q was accepted", content)
		} else {
			testkit.Contains(t, err.Error(), "k.pem", want)
		}
	}
}

func TestKeyPairOverwritesNothing(t *testing.T) {
	t.Parallel()
	shell := testkit.NewShell(t)
	public := shell.Write("cosign.pub", "mine")
	if _, err := sign.WriteKeyPair(filepath.Join(shell.Dir, "cosign.key"), public, nil); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
	if files := must(os.ReadDir(shell.Dir)); len(files) != 1 || string(must(os.ReadFile(public))) != "mine" {
		t.Errorf("the directory now holds %v", files)
	}
}

func TestFirstRunsAgreeOnOneDevelopmentKey(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "new", "development.key")
	names := make([]string, 16)
	var runs sync.WaitGroup
	for i := range names {
		runs.Go(func() { names[i] = must(must(sign.Development(path)).Verifier(t.Context())).String() })
	}
	runs.Wait()
	for _, name := range names {
		if name != names[0] {
			t.Fatalf("the runs used %s and %s", names[0], name)
		}
	}
}
