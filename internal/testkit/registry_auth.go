package testkit

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Auth is how a Registry wants clients to log in.
type Auth int

// The ways to log in.
const (
	NoAuth Auth = iota
	BasicAuth
	TokenAuth
)

// The one account of every Registry.
const (
	User     = "robot"
	Password = "s3cret:of-the-robot"
	// RefreshToken stands in for both, with TokenAuth.
	RefreshToken = "s3cret-refresh-token"
)

// AuthFile returns the text of a Docker or podman file that holds a login for each host.
func AuthFile(password string, hosts ...string) string {
	var entries []string
	for _, host := range hosts {
		entries = append(entries, fmt.Sprintf(`%q: {"auth": %q}`, host, base64.StdEncoding.EncodeToString([]byte(User+":"+password))))
	}
	return `{"auths": {` + strings.Join(entries, ", ") + `}}`
}

// Login writes Docker's config with the account for each host, and returns DOCKER_CONFIG=DIR.
func Login(t testing.TB, hosts ...string) string {
	t.Helper()
	dir := t.TempDir()
	Check(t, os.WriteFile(filepath.Join(dir, "config.json"), []byte(AuthFile(Password, hosts...)), 0o600))
	return "DOCKER_CONFIG=" + dir
}

type token struct {
	grants []string // "REPO ACTION"
	uses   int
}

func knowsPassword(req *http.Request) bool {
	user, password, _ := req.BasicAuth()
	return user == User && password == Password
}

func (r *Registry) issueToken(w http.ResponseWriter, req *http.Request, body []byte) {
	form, _ := url.ParseQuery(req.URL.RawQuery + "&" + string(body))
	issued, text := &token{}, "token-"+rand.Text()
	if knowsPassword(req) || form.Get("refresh_token") == RefreshToken {
		for scope := range strings.FieldsSeq(strings.Join(form["scope"], " ")) {
			name, actions, _ := strings.Cut(strings.TrimPrefix(scope, "repository:"), ":")
			for action := range strings.SplitSeq(actions, ",") {
				issued.grants = append(issued.grants, name+" "+action)
			}
		}
	} else if req.Header.Get("Authorization") != "" || form.Has("refresh_token") {
		refuse(w, http.StatusUnauthorized, "UNAUTHORIZED", "incorrect username or password")
		return
	}
	r.tokens[text] = issued
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"token": %q, "access_token": %[1]q, "expires_in": 300}`, text)
}

func (r *Registry) tokenOf(req *http.Request) *token {
	return r.tokens[strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")]
}

func (r *Registry) allows(req *http.Request, name, action string) bool {
	if r.options.Auth != TokenAuth {
		return r.options.Auth == NoAuth || knowsPassword(req)
	}
	held := r.tokenOf(req)
	return held != nil && (r.options.TokenUses == 0 || held.uses <= r.options.TokenUses) &&
		(name == "" || slices.Contains(held.grants, name+" "+action))
}

func (r *Registry) admit(w http.ResponseWriter, req *http.Request, name string) bool {
	action := "push"
	if req.Method == http.MethodGet || req.Method == http.MethodHead {
		action = "pull"
	}
	if held := r.tokenOf(req); held != nil {
		held.uses++
	}
	if r.allows(req, name, action) {
		return true
	}
	challenge := `Basic realm="test"`
	if r.options.Auth == TokenAuth {
		scheme := map[bool]string{false: "http", true: "https"}[req.TLS != nil]
		challenge = fmt.Sprintf(`Bearer realm="%s://%s/token",service="test"`, scheme, req.Host)
	}
	w.Header().Set("WWW-Authenticate", challenge)
	refuse(w, http.StatusUnauthorized, "UNAUTHORIZED", "authentication required")
	return false
}
