// Package sigstore stands in for a CI system's token service, Fulcio and Rekor, on loopback.
package sigstore

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/sigstore/sigstore-go/pkg/root"

	"github.com/everyarch/everyarch/internal/testkit"
)

// The job that the tokens describe.
const (
	Repository = "acme/app"
	workflow   = Repository + "/.github/workflows/release.yaml@refs/tags/v1.0.0"
	Identity   = "https://github.com/" + workflow
)

// Services is one server that plays all three parts.
type Services struct {
	// URL is that of Fulcio and Rekor, and the tokens' issuer.
	URL string
	// Root is the path of a trusted_root.json.
	Root string

	authorityKey, certificateLogKey, logKey *ecdsa.PrivateKey
	authority                               *x509.Certificate

	mu           sync.Mutex
	certificates int
	entries      []logged
}

// Start runs the services until the test ends.
func Start(t testing.TB) *Services {
	t.Helper()
	s := &Services{authorityKey: newKey(), certificateLogKey: newKey(), logKey: newKey()}
	s.authority = newAuthority(s.authorityKey)
	mux := http.NewServeMux()
	mux.Handle("GET /token", answer(s.serveToken))
	mux.Handle("POST /api/v2/signingCert", answer(s.serveCertificate))
	mux.Handle("POST /api/v1/signingCert", answer(s.serveOldCertificate))
	mux.Handle("POST /api/v1/log/entries", answer(s.serveNewEntry))
	mux.Handle("GET /api/v1/log/entries/{uuid}", answer(s.serveEntry))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL, s.Root = server.URL, filepath.Join(t.TempDir(), "trusted_root.json")

	trusted := must(root.NewTrustedRoot(root.TrustedRootMediaType01,
		[]root.CertificateAuthority{&root.FulcioCertificateAuthority{Root: s.authority, URI: s.URL, ValidityPeriodStart: s.authority.NotBefore}},
		s.describeLog(s.certificateLogKey), nil, s.describeLog(s.logKey)))
	testkit.Check(t, os.WriteFile(s.Root, must(trusted.MarshalJSON()), 0o644))
	return s
}

// Flags returns the flags that point everyarch at the services.
func (s *Services) Flags() []string {
	return []string{"--fulcio-url=" + s.URL, "--rekor-url=" + s.URL, "--trusted-root=" + s.Root}
}

// Counts returns how many certificates were issued, and how many entries logged.
func (s *Services) Counts() (certificates, entries int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.certificates, len(s.entries)
}

func (s *Services) describeLog(key *ecdsa.PrivateKey) map[string]*root.TransparencyLog {
	id := logID(key)
	return map[string]*root.TransparencyLog{hex.EncodeToString(id[:]): {
		BaseURL: s.URL, ID: id[:], ValidityPeriodStart: time.Now().Add(-time.Hour),
		HashFunc: crypto.SHA256, SignatureHashFunc: crypto.SHA256, PublicKey: key.Public(),
	}}
}

// answer makes an error a 400.
type answer func(http.ResponseWriter, *http.Request) error

func (a answer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if err := a(w, r); err != nil {
		w.WriteHeader(http.StatusBadRequest)
		_ = json.NewEncoder(w).Encode(map[string]string{"message": err.Error()})
	}
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func logID(key *ecdsa.PrivateKey) [sha256.Size]byte {
	return sha256.Sum256(must(x509.MarshalPKIXPublicKey(key.Public())))
}

func signWith(key *ecdsa.PrivateKey, message []byte) []byte {
	sum := sha256.Sum256(message)
	return must(ecdsa.SignASN1(rand.Reader, key, sum[:]))
}

func signedBy(key *ecdsa.PublicKey, message, signature []byte) bool {
	sum := sha256.Sum256(message)
	return ecdsa.VerifyASN1(key, sum[:], signature)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
