//go:build e2e

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/images/signature"
	"github.com/everyarch/everyarch/internal/testkit"
	"github.com/everyarch/everyarch/internal/testkit/sigstore"
)

func TestCosignAcceptsKeylessSignatures(t *testing.T) {
	t.Parallel()
	services := sigstore.Start(t)
	shell, ref := signShell(t).With(services.GitHubEnv("public")...), testkit.StartDockerRegistry(t)+"/app:v1"
	printed := shell.Must("everyarch", append([]string{"publish", "oci:source:v1", "--to", ref, "--keyless"}, services.Flags()...)...)
	signRunPrinted(shell, printed, "cosign verify")

	trust := []string{"--trusted-root", services.Root, "--certificate-oidc-issuer", services.URL, "--certificate-identity"}
	for _, format := range []string{signLegacy, signBundle} {
		repository := signIsolate(t, ref, format)
		shell.Must("everyarch", slices.Concat([]string{"verify", repository + ":v1", "--fail-on=warning"}, trust, []string{sigstore.Identity})...)
		for _, cosign := range signCosigns {
			for _, desc := range signDigests(t, ref)[:2] {
				signAccepts(shell, cosign, format, repository+"@"+desc.Digest.String(), append(trust, sigstore.Identity)...)
			}
			if shell.Run(cosign, slices.Concat([]string{"verify", repository + ":v1"}, trust, []string{"someone@example.org"})...).Status == 0 {
				t.Errorf("%s accepts another identity", cosign)
			}
		}
	}
}

func TestAKeylessReleaseIsAttestedOnce(t *testing.T) {
	t.Parallel()
	services, host := sigstore.Start(t), testkit.StartDockerRegistry(t)
	shell := signShell(t).With(services.GitHubEnv("public")...)
	shell.WriteProject("platforms: [amd64, arm64]\n", "app")
	release := append([]string{"release", "--registry", host, "--tag=v1", "--keyless"}, services.Flags()...)
	shell.Must("everyarch", append(release, "--dry-run")...)
	if certificates, entries := services.Counts(); certificates+entries > 0 {
		t.Errorf("a dry run got %d certificates and logged %d entries", certificates, entries)
	}
	for range 2 {
		signRunPrinted(shell, shell.Must("everyarch", release...), "cosign verify")
	}
	// Each of three digests has two signatures and an attestation.
	if _, entries := services.Counts(); entries != 9 {
		t.Errorf("two runs logged %d entries", entries)
	}
	digests := signDigests(t, host+"/app:v1")
	for _, cosign := range signCosigns {
		for i, kind := range []string{"slsaprovenance1", "spdxjson"} {
			shell.Must(cosign, "verify-attestation", "--type", kind, host+"/app@"+digests[i].Digest.String(),
				"--trusted-root", services.Root, "--certificate-oidc-issuer", services.URL, "--certificate-identity", sigstore.Identity)
		}
	}
}

func TestKeylessSignaturesOfCosignVerify(t *testing.T) {
	t.Parallel()
	services, host := sigstore.Start(t), testkit.StartDockerRegistry(t)
	shell := signShell(t)
	shell.Must("cosign", "signing-config", "create", "--out", "services.json",
		"--fulcio", "url="+services.URL+",api-version=1,start-time=2020-01-01T00:00:00Z,operator=test",
		"--rekor", "url="+services.URL+",api-version=1,start-time=2020-01-01T00:00:00Z,operator=test", "--rekor-config", "ANY")
	for _, cosign := range signCosigns {
		ref := testkit.Put(t, host+"/"+cosign+":v1", signFixture())
		// Each release writes its default format.
		flags := []string{"--signing-config", "services.json", "--trusted-root", services.Root}
		if cosign == "cosign2" {
			flags = []string{"--fulcio-url", services.URL, "--rekor-url", services.URL, "--insecure-skip-verify"}
		}
		shell.Must(cosign, append([]string{"sign", ref, "--yes", "--recursive", "--identity-token", services.Token("public")}, flags...)...)
		verify := []string{"verify", ref, "--fail-on=warning", "--trusted-root", services.Root, "--certificate-oidc-issuer", services.URL, "--certificate-identity"}
		shell.Must("everyarch", append(verify, sigstore.Identity)...)
		testkit.Contains(t, shell.Want(1, "everyarch", append(verify, "someone@example.org")...).Stdout, "unsigned")
	}
}

// signVault stands in for Vault's transit engine, and lets only the token "signer" sign.
func signVault(t *testing.T) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testkit.Check(t, err)
	public, err := signature.NewPublicKey(key.Public())
	testkit.Check(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Input []byte }
		switch {
		case strings.HasSuffix(r.URL.Path, "/transit/keys/release"):
			fmt.Fprintf(w, `{"data": {"type": "ecdsa-p256", "latest_version": 1, "keys": {"1": {"name": "P-256", "public_key": %q}}}}`, public.PEM())
		case r.Header.Get("X-Vault-Token") == "signer" && json.NewDecoder(r.Body).Decode(&request) == nil:
			signed, _ := ecdsa.SignASN1(rand.Reader, key, request.Input)
			fmt.Fprintf(w, `{"data": {"signature": "vault:v1:%s"}}`, base64.StdEncoding.EncodeToString(signed))
		default:
			http.Error(w, `{"errors": ["permission denied"]}`, http.StatusForbidden)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAKMSKeySignsThroughCosign(t *testing.T) {
	t.Parallel()
	for _, cosign := range signCosigns {
		t.Run(cosign, func(t *testing.T) {
			t.Parallel()
			program, err := exec.LookPath(cosign)
			testkit.Check(t, err)
			bin, registry := t.TempDir(), testkit.NewRegistry(t)
			testkit.Check(t, os.Symlink(program, filepath.Join(bin, "cosign")))
			shell := signShell(t).With("VAULT_ADDR="+signVault(t), "VAULT_TOKEN=reader", "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
			ref, key := registry.Host+"/app:v1", "hashivault://release"
			publish := []string{"publish", "oci:source:v1", "--to", ref, "--key", key}

			testkit.Contains(t, shell.Want(2, "everyarch", publish...).Stderr, key, "permission denied")
			if pushed := registry.Requests("^PUT .*/manifests/"); len(pushed) > 0 {
				t.Errorf("a key that may not sign pushed %v", pushed)
			}
			shell.With("VAULT_TOKEN=signer").Must("everyarch", publish...)
			shell.Must("everyarch", publish...)
			shell.Must("everyarch", "verify", ref, "--public-key", key, "--fail-on=warning")
			shell.Must("cosign", "public-key", "--key", key, "--outfile", "kms.pub")
			for _, format := range []string{signLegacy, signBundle} {
				signAccepts(shell, cosign, format, signIsolate(t, ref, format)+":v1", signKeyFlags("kms.pub")...)
			}
		})
	}
}
