//go:build e2e

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/everyarch/everyarch/internal/testkit"
)

// storeHashedPassword is testkit.Password under bcrypt.
const storeHashedPassword = "$2b$04$ytRtMiv6nyRmDQyuN9uHGucPKpAX0oqvBYqpm868PqXdj8bLXh.3a"

// storeAuthority is one self-signed certificate, for TLS and for signing tokens.
type storeAuthority struct {
	key               *ecdsa.PrivateKey
	certificate       []byte
	certFile, keyFile string
}

func newStoreAuthority(shell *testkit.Shell) storeAuthority {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testkit.Check(shell.T, err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	template.Subject.CommonName = "test"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	testkit.Check(shell.T, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	testkit.Check(shell.T, err)
	write := func(name, kind string, der []byte) string {
		return shell.Write(name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return storeAuthority{key, certificate, write("ca.crt", "CERTIFICATE", certificate), write("ca.key", "PRIVATE KEY", private)}
}

// ServeHTTP is a token service that grants the test account all that it asks for.
func (a storeAuthority) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var access []string
	if _, password, _ := req.BasicAuth(); password == testkit.Password {
		for _, scope := range req.URL.Query()["scope"] {
			parts := strings.Split(scope, ":")
			access = append(access, fmt.Sprintf(`{"type":"repository","name":%q,"actions":["%s"]}`, parts[1], strings.ReplaceAll(parts[2], ",", `","`)))
		}
	}
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode(fmt.Appendf(nil, `{"typ":"JWT","alg":"ES256","x5c":[%q]}`, base64.StdEncoding.EncodeToString(a.certificate))) + "." +
		encode(fmt.Appendf(nil, `{"iss":"test","aud":"test","exp":%d,"access":[%s]}`, time.Now().Add(time.Hour).Unix(), strings.Join(access, ",")))
	sum := sha256.Sum256([]byte(signed))
	r, s, err := ecdsa.Sign(rand.Reader, a.key, sum[:])
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	fmt.Fprintf(w, `{"token":"%s.%s"}`, signed, encode(append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...)))
}

func TestDockerRegistryWithLoginsAndAPrivateCA(t *testing.T) {
	t.Parallel()
	files := testkit.NewShell(t)
	authority := newStoreAuthority(files)
	tokens := httptest.NewServer(authority)
	t.Cleanup(tokens.Close)
	source := testkit.Put(t, "oci:"+t.TempDir()+":v1", testkit.Index(testkit.Each(testkit.Healthy)...))
	for name, auth := range map[string][]string{
		"basic": {"REGISTRY_AUTH_HTPASSWD_REALM=test", "REGISTRY_AUTH_HTPASSWD_PATH=" + files.Write("htpasswd", testkit.User+":"+storeHashedPassword)},
		"token": {
			"REGISTRY_AUTH_TOKEN_REALM=" + tokens.URL, "REGISTRY_AUTH_TOKEN_ROOTCERTBUNDLE=" + authority.certFile,
			"REGISTRY_AUTH_TOKEN_SERVICE=test", "REGISTRY_AUTH_TOKEN_ISSUER=test",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := testkit.StartDockerRegistry(t, append(auth, "REGISTRY_HTTP_TLS_CERTIFICATE="+authority.certFile, "REGISTRY_HTTP_TLS_KEY="+authority.keyFile)...)
			shell := testkit.NewShell(t)
			publish := []string{"publish", source, "--no-sign", "--to", host + "/app:v1"}
			testkit.Contains(t, shell.Want(2, "everyarch", publish...).Stderr, host, "--ca-file")
			shell = shell.With("EVERYARCH_CA_FILE=" + authority.certFile)
			testkit.Contains(t, shell.Want(2, "everyarch", publish...).Stderr, "no credentials", "podman login "+host)

			shell.Must("skopeo", "login", "--tls-verify=false", "-u", testkit.User, "-p", testkit.Password, host)
			shell.Must("everyarch", publish...)
			shell.Must("everyarch", "publish", host+"/app:v1", "--no-sign", "--to", host+"/promoted:v1")
			shell.Must("everyarch", "verify", host+"/promoted:v1")
		})
	}
}
