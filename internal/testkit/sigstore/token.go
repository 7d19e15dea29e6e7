package sigstore

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"
)

const requestToken = "the-runners-request-token"

var (
	base64URL = base64.RawURLEncoding
	// tokenKey is RSA, as GitHub's is, and slow enough to make that all issuers share it.
	tokenKey = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })
)

type claims struct {
	Issuer     string `json:"iss"`
	Subject    string `json:"sub"`
	Audience   string `json:"aud"`
	Expiry     int64  `json:"exp"`
	Repository string `json:"repository"`
	Visibility string `json:"repository_visibility,omitempty"`
	Workflow   string `json:"job_workflow_ref"`
}

// GitHubEnv returns the variables of a GitHub Actions job in a repository of this visibility.
func (s *Services) GitHubEnv(visibility string) []string {
	return []string{"ACTIONS_ID_TOKEN_REQUEST_URL=" + s.URL + "/token?visibility=" + visibility, "ACTIONS_ID_TOKEN_REQUEST_TOKEN=" + requestToken}
}

// Token returns a token for Sigstore, from a repository of this visibility.
func (s *Services) Token(visibility string) string { return s.token("sigstore", visibility) }

func (s *Services) token(audience, visibility string) string {
	said := must(json.Marshal(claims{
		Issuer: s.URL, Subject: "repo:" + Repository + ":ref:refs/tags/v1.0.0", Audience: audience,
		Expiry: time.Now().Add(time.Hour).Unix(), Repository: Repository, Visibility: visibility, Workflow: workflow,
	}))
	text := base64URL.EncodeToString([]byte(`{"alg":"RS256","typ":"JWT"}`)) + "." + base64URL.EncodeToString(said)
	sum := sha256.Sum256([]byte(text))
	return text + "." + base64URL.EncodeToString(must(rsa.SignPKCS1v15(nil, tokenKey(), crypto.SHA256, sum[:])))
}

func (s *Services) serveToken(w http.ResponseWriter, r *http.Request) error {
	if r.Header.Get("Authorization") != "Bearer "+requestToken {
		return errors.New("wrong request token")
	}
	return json.NewEncoder(w).Encode(map[string]string{"value": s.token(r.FormValue("audience"), r.FormValue("visibility"))})
}

func (s *Services) authenticate(token string) (said claims, err error) {
	if parts := strings.Split(token, "."); len(parts) == 3 {
		sum := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
		signature, _ := base64URL.DecodeString(parts[2])
		if rsa.VerifyPKCS1v15(&tokenKey().PublicKey, crypto.SHA256, sum[:], signature) == nil &&
			json.Unmarshal(must(base64URL.DecodeString(parts[1])), &said) == nil && said.Audience == "sigstore" && said.Issuer == s.URL {
			return said, nil
		}
	}
	return said, errors.New("there was an error processing the identity token")
}
