package sigstore

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/json"
	"encoding/pem"
	"errors"
	"math/big"
	"net/http"
	"net/url"
	"strings"
	"time"

	ct "github.com/google/certificate-transparency-go"
	"github.com/google/certificate-transparency-go/tls"
	ctx509 "github.com/google/certificate-transparency-go/x509"
	"github.com/google/certificate-transparency-go/x509util"
	"github.com/sigstore/sigstore-go/pkg/fulcio/certificate"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
)

func newAuthority(key *ecdsa.PrivateKey) *x509.Certificate {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	return must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))))
}

func (s *Services) serveCertificate(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		PublicKeyRequest struct {
			PublicKey         struct{ Content string }
			ProofOfPossession []byte
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return err
	}
	chain, err := s.certify(r, []byte(request.PublicKeyRequest.PublicKey.Content), request.PublicKeyRequest.ProofOfPossession)
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(map[string]map[string]map[string][]string{"signedCertificateEmbeddedSct": {"chain": {"certificates": chain}}})
}

// serveOldCertificate is the API that cosign 2 calls.
func (s *Services) serveOldCertificate(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		PublicKey          struct{ Content []byte }
		SignedEmailAddress []byte
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return err
	}
	chain, err := s.certify(r, request.PublicKey.Content, request.SignedEmailAddress)
	if err != nil {
		return err
	}
	w.WriteHeader(http.StatusCreated)
	_, err = w.Write([]byte(strings.Join(chain, "")))
	return err
}

func (s *Services) certify(r *http.Request, keyPEM, proof []byte) (chain []string, err error) {
	said, err := s.authenticate(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	if err != nil {
		return nil, err
	}
	parsed, _ := cryptoutils.UnmarshalPEMToPublicKey(keyPEM)
	key, ok := parsed.(*ecdsa.PublicKey)
	if !ok || !signedBy(key, []byte(said.Subject), proof) {
		return nil, errors.New("the signature supplied in the request could not be verified")
	}
	for _, der := range [][]byte{s.issue(said, key), s.authority.Raw} {
		chain = append(chain, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	}
	return chain, nil
}

// issue returns a certificate that holds the certificate log's timestamp for it.
func (s *Services) issue(said claims, key *ecdsa.PublicKey) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.certificates++
	now := time.Now()
	template := &x509.Certificate{
		SerialNumber: big.NewInt(int64(s.certificates)), NotBefore: now, NotAfter: now.Add(10 * time.Minute),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning},
		URIs: []*url.URL{must(url.Parse("https://github.com/" + said.Workflow))},
		ExtraExtensions: []pkix.Extension{
			{Id: asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57264, 1, 1}, Value: []byte(said.Issuer)},
			{Id: certificate.OIDIssuerV2, Value: must(asn1.MarshalWithParams(said.Issuer, "utf8"))},
		},
	}
	bare := must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, s.authority, key, s.authorityKey))))

	stamp := ct.SignedCertificateTimestamp{LogID: ct.LogID{KeyID: logID(s.certificateLogKey)}, Timestamp: uint64(now.UnixMilli())}
	entry := ct.LogEntry{Leaf: ct.MerkleTreeLeaf{TimestampedEntry: &ct.TimestampedEntry{
		EntryType:    ct.PrecertLogEntryType,
		PrecertEntry: &ct.PreCert{IssuerKeyHash: logID(s.authorityKey), TBSCertificate: bare.RawTBSCertificate},
	}}}
	stamp.Signature = ct.DigitallySigned{
		Algorithm: tls.SignatureAndHashAlgorithm{Hash: tls.SHA256, Signature: tls.ECDSA},
		Signature: signWith(s.certificateLogKey, must(ct.SerializeSCTSignatureInput(stamp, entry))),
	}
	list := must(tls.Marshal(*must(x509util.MarshalSCTsIntoSCTList([]*ct.SignedCertificateTimestamp{&stamp}))))
	template.ExtraExtensions = append(template.ExtraExtensions, pkix.Extension{Id: asn1.ObjectIdentifier(ctx509.OIDExtensionCTSCT), Value: must(asn1.Marshal(list))})
	return must(x509.CreateCertificate(rand.Reader, template, s.authority, key, s.authorityKey))
}
