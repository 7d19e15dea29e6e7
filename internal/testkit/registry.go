package testkit

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/store/opener"
)

// RegistryOptions choose among the ways in which registries differ. The zero value
// is open to all, speaks plain HTTP, and has no referrers API.
type RegistryOptions struct {
	Referrers bool
	Auth      Auth
	// TokenUses makes a token expire after that many requests.
	TokenUses int
	// TLS serves a certificate that only Registry.CAFile vouches for.
	TLS          bool
	RefuseMounts bool
	// SingleUpload takes a whole blob in the POST.
	SingleUpload bool
	IgnoreRange  bool
	// Immutable is a regular expression for the tags that may be written only once.
	Immutable string
	// PageSize splits the lists of tags and referrers.
	PageSize int
	// Wrap puts a handler in front of the registry, behind the log.
	Wrap func(http.Handler) http.Handler
}

// Registry is an in-process registry on loopback. Like a real one, it keeps repositories
// apart, checks digests, and refuses a manifest that lists what it does not hold.
type Registry struct {
	Log
	// Host is 127.0.0.1:PORT.
	Host   string
	CAFile string

	t       testing.TB
	options RegistryOptions

	mu           sync.Mutex
	repositories map[string]*repository
	uploads      map[string][]byte
	tokens       map[string]*token
}

type repository struct {
	blobs     map[string][]byte
	manifests map[string]manifest
	tags      map[string]string
}

type manifest struct {
	desc    v1.Descriptor
	content []byte
}

// NewRegistry starts a registry that ends with the test. It takes one RegistryOptions at most.
func NewRegistry(t testing.TB, options ...RegistryOptions) *Registry {
	t.Helper()
	r := &Registry{t: t, repositories: map[string]*repository{}, uploads: map[string][]byte{}, tokens: map[string]*token{}}
	if len(options) > 0 {
		r.options = options[0]
	}
	var handler http.Handler = http.HandlerFunc(r.serve)
	if r.options.Wrap != nil {
		handler = r.options.Wrap(handler)
	}
	server := newServer(t, func(w http.ResponseWriter, req *http.Request) {
		r.record(req)
		handler.ServeHTTP(w, req)
	})
	if r.Host = server.Listener.Addr().String(); !r.options.TLS {
		server.Start()
		return r
	}
	server.StartTLS()
	r.CAFile = filepath.Join(t.TempDir(), "ca.crt")
	Check(t, os.WriteFile(r.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o644))
	return r
}

func newServer(t testing.TB, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = quiet()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

func quiet() *log.Logger { return slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) }

// Options returns what an opener needs to log in to the registry and to trust it.
func (r *Registry) Options() opener.Options {
	var options opener.Options
	if r.options.Auth != NoAuth {
		options.Environment = []string{Login(r.t, r.Host)}
	}
	if r.options.TLS {
		options.CAFiles = []string{r.CAFile}
	}
	return options
}

// Put stores an image at REPO:TAG, empties the log, and returns the whole reference.
func (r *Registry) Put(path string, image store.Image) string {
	r.t.Helper()
	ref := r.Host + "/" + path
	Check(r.t, store.Put(r.t.Context(), NewOpener(r.t, r.Options()), Ref(r.t, ref), image))
	r.Forget()
	return ref
}

// Tags returns the digest that each of a repository's tags names.
func (r *Registry) Tags(name string) map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	tags := map[string]string{}
	for tag, digest := range r.repository(name).tags {
		tags[tag] = digest
	}
	return tags
}

// Delete removes a blob or a manifest from every repository, as a cleanup job would.
func (r *Registry) Delete(digest v1.Hash) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, repo := range r.repositories {
		delete(repo.blobs, digest.String())
		delete(repo.manifests, digest.String())
	}
}

// Damage makes every repository serve other content for a blob or a manifest.
func (r *Registry) Damage(digest v1.Hash, content []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, repo := range r.repositories {
		if _, found := repo.blobs[digest.String()]; found {
			repo.blobs[digest.String()] = content
		}
		if stored, found := repo.manifests[digest.String()]; found {
			repo.manifests[digest.String()] = manifest{stored.desc, content}
		}
	}
}

func (r *Registry) repository(name string) *repository {
	if r.repositories[name] == nil {
		r.repositories[name] = &repository{map[string][]byte{}, map[string]manifest{}, map[string]string{}}
	}
	return r.repositories[name]
}

var route = regexp.MustCompile(`^/v2/(.+?)/(blobs/uploads|blobs|manifests|referrers|tags)/([^/]*)$`)

func refuse(w http.ResponseWriter, status int, code, format string, args ...any) {
	type problem struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	must(json.NewEncoder(w).Encode(map[string][]problem{"errors": {{code, fmt.Sprintf(format, args...)}}}))
}
