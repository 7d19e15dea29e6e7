package registry_test

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/store/registry"
	"github.com/everyarch/everyarch/internal/testkit"
)

var stride = flag.Int("stride", 4, "give each fault to every Nth request; 1 tries all pairs")

// together runs subtests all at once, since they mostly wait.
func together(t *testing.T, subtests map[string]func(t *testing.T)) {
	var group sync.WaitGroup
	for name, subtest := range subtests {
		group.Go(func() { t.Run(name, subtest) })
	}
	group.Wait()
}

func TestAnyOneRequestMayFail(t *testing.T) {
	t.Parallel()
	image, _ := bulky(t)
	notes := &store.Memory{}
	note := testkit.AddReferrer(notes, image.Root, "note")
	work := func(t *testing.T, rule testkit.Rule) *testkit.Proxy {
		server := testkit.NewRegistry(t, testkit.RegistryOptions{Auth: testkit.TokenAuth, Immutable: "."})
		proxy := testkit.NewProxy(t, server.Host)
		proxy.Inject(rule)
		options := quick
		options.Environment = []string{testkit.Login(t, proxy.Host)}
		ref := proxy.Host + "/app:v1"
		testkit.Check(t, push(t, options, ref, image))
		testkit.Check(t, store.Copy(t.Context(), writer(t, options, ref), notes, note))
		testkit.Check(t, pull(t, options, ref))
		if tags := server.Tags("app"); len(tags) != 2 || tags["v1"] != image.Root.Digest.String() {
			t.Errorf("tags are %v", tags)
		}
		return proxy
	}
	// A few requests depend on which blob goes first.
	requests := work(t, nil).Count("") - 3
	subtests := map[string]func(*testing.T){}
	for i, fault := range testkit.Faults() {
		for n := 1 + i%*stride; n <= requests; n += *stride {
			subtests[fmt.Sprint(fault, "/", n)] = func(t *testing.T) {
				if proxy := work(t, testkit.Nth(n, fault)); proxy.Injected() != 1 {
					t.Errorf("%d faults were injected", proxy.Injected())
				}
			}
		}
	}
	together(t, subtests)
}

func TestLastingFaultsAreNamed(t *testing.T) {
	t.Parallel()
	subtests := map[string]func(*testing.T){}
	for fault, words := range map[testkit.Fault][]string{
		testkit.Reset:       {"the connection failed", "check the network"},
		testkit.ServerError: {"503", "tried 6 times"},
		testkit.Stall:       {"silent for 1s", "--registry-timeout"},
		testkit.CutBody:     {"unexpected EOF"},
	} {
		subtests[string(fault)] = func(t *testing.T) {
			server := testkit.NewRegistry(t, testkit.RegistryOptions{IgnoreRange: true})
			image, layer := bulky(t)
			server.Put("app:v1", image)
			proxy := testkit.NewProxy(t, server.Host)
			proxy.Inject(testkit.Matching(layer.Digest.Hex, -1, fault))
			wantUnanswered(t, pull(t, quick, proxy.Host+"/app:v1"), append(words, proxy.Host+"/app", "downloading blob")...)
		}
	}
	together(t, subtests)
}

func TestDownloadsResume(t *testing.T) {
	for _, ignoreRange := range []bool{false, true} {
		t.Run(fmt.Sprint("ignoreRange=", ignoreRange), func(t *testing.T) {
			t.Parallel()
			server := testkit.NewRegistry(t, testkit.RegistryOptions{IgnoreRange: ignoreRange})
			image, layer := bulky(t)
			server.Put("app:v1", image)
			proxy := testkit.NewProxy(t, server.Host)
			proxy.Inject(testkit.Matching(layer.Digest.Hex, 3, testkit.CutBody))
			testkit.Check(t, pull(t, quick, proxy.Host+"/app:v1"))
			second := proxy.Requests(layer.Digest.Hex)[1]
			if got, want := second.Header.Get("Range"), fmt.Sprintf("bytes=%d-%d", layer.Size/2, layer.Size-1); got != want {
				t.Errorf("Range is %q, want %q", got, want)
			}
		})
	}
}

func TestATransferThatEndsEarlyAndCleanlyIsNotCorruption(t *testing.T) {
	t.Parallel()
	image, layer := bulky(t)
	for _, desc := range []v1.Descriptor{layer, image.Root} {
		server := testkit.NewRegistry(t, testkit.RegistryOptions{Wrap: intercept(`^GET .*`+desc.Digest.Hex, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			answer := httptest.NewRecorder()
			next.ServeHTTP(answer, req)
			_, _ = w.Write(answer.Body.Next(50))
		})})
		wantUnanswered(t, pull(t, quick, server.Put("app:v1", image)), "unexpected EOF")
	}
}

func TestDamageIsCorruption(t *testing.T) {
	image, layer := bulky(t)
	for name, damage := range map[string]func(*testkit.Registry){
		"changed":  func(r *testkit.Registry) { r.Damage(layer.Digest, make([]byte, layer.Size)) },
		"short":    func(r *testkit.Registry) { r.Damage(layer.Digest, make([]byte, 10)) },
		"empty":    func(r *testkit.Registry) { r.Damage(layer.Digest, nil) },
		"long":     func(r *testkit.Registry) { r.Damage(layer.Digest, make([]byte, layer.Size+10)) },
		"manifest": func(r *testkit.Registry) { r.Damage(image.Root.Digest, []byte(`{"manifests":[]}`)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testkit.NewRegistry(t)
			ref := server.Put("app:v1", image)
			damage(server)
			if err := pull(t, quick, ref); !errors.Is(err, store.ErrCorrupt) {
				t.Errorf("pulling: %v", err)
			}
			elsewhere := testkit.NewRegistry(t)
			if err := push(t, quick, elsewhere.Host+"/app:v1", testkit.Find(t, ref)); !errors.Is(err, store.ErrCorrupt) || len(elsewhere.Tags("app")) > 0 {
				t.Errorf("copying: %v, and the tags are %v", err, elsewhere.Tags("app"))
			}
		})
	}
}

func TestRetryAfterIsObeyed(t *testing.T) {
	t.Parallel()
	var first atomic.Pointer[time.Time]
	server := testkit.NewRegistry(t, testkit.RegistryOptions{Wrap: intercept(`^HEAD .*/v1$`, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if first.CompareAndSwap(nil, new(time.Now())); time.Since(*first.Load()) >= time.Second {
			next.ServeHTTP(w, req)
			return
		}
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	})})
	testkit.Check(t, pull(t, quick, server.Put("app:v1", fourPlatforms())))
	wantCount(t, &server.Log, `/v1$`, 2)
}

func TestWrongAnswersGetClearErrors(t *testing.T) {
	const page, manifests = "<html><body>Sign in</body></html>", `^(GET|HEAD) .*/manifests/`
	for name, tc := range map[string]struct {
		wrap  func(http.Handler) http.Handler
		words string
	}{
		"portal":        {answering(``, http.StatusOK, page), "a web page"},
		"web server":    {answering(``, http.StatusNotFound, page), "not a container registry"},
		"manifest page": {answering(manifests, http.StatusOK, page), "a web page"},
		"blob page":     {answering(`^GET .*/blobs/`, http.StatusOK, page), "a web page"},
		"schema 1":      {answering(manifests, http.StatusOK, `{"schemaVersion":1,"fsLayers":[]}`), "schema 1"},
		"too large":     {answering(manifests, http.StatusOK, strings.Repeat(" ", store.MaxManifestSize+1)), "past a limit"},
		"long wait":     {answering(manifests, http.StatusTooManyRequests, "", "Retry-After", "21600"), "rate limit, and the registry asks to wait 6h"},
		"circle":        {answering(manifests, http.StatusFound, "", "Location", "v1"), "in a circle"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var wrong atomic.Bool
			server := testkit.NewRegistry(t, testkit.RegistryOptions{Wrap: intercept(``, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
				if wrong.Load() {
					next = tc.wrap(next)
				}
				next.ServeHTTP(w, req)
			})})
			ref := server.Put("app:v1", fourPlatforms())
			wrong.Store(true)
			wantUnanswered(t, pull(t, registry.Options{}, ref), server.Host, tc.words)
		})
	}
}

func TestAClosedPortIsGivenUpEarly(t *testing.T) {
	t.Parallel()
	wantUnanswered(t, pull(t, quick, testkit.ClosedPort(t)+"/app:v1"), "refused", "tried 3 times", "check the host and the port")
}

func TestAWriteThatIsRedirectedToAReadFails(t *testing.T) {
	t.Parallel()
	server := testkit.NewRegistry(t, testkit.RegistryOptions{Wrap: answering(`^PUT .*/v1$`, http.StatusMovedPermanently, "", "Location", "/v2/")})
	wantUnanswered(t, push(t, quick, server.Host+"/app:v1", fourPlatforms()), "pushing tag v1", "redirects a PUT")
}

func TestAMissingRepositoryIsNotMissingContent(t *testing.T) {
	t.Parallel()
	server := testkit.NewRegistry(t, testkit.RegistryOptions{Wrap: answering(`^POST`, http.StatusNotFound, `{"errors":[{"code":"NAME_UNKNOWN"}]}`)})
	wantUnanswered(t, push(t, quick, server.Host+"/app:v1", fourPlatforms()), "NAME_UNKNOWN", "created before the first push")
}

func TestAManifestIsPushedAgainWhileAnotherClientStoresItsBlob(t *testing.T) {
	t.Parallel()
	var refusals atomic.Int32
	server := testkit.NewRegistry(t, testkit.RegistryOptions{Wrap: intercept(`^PUT .*/v1$`, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if refusals.Add(1) <= 2 {
			next = answering(``, http.StatusBadRequest, `{"errors":[{"code":"DIGEST_INVALID"}]}`)(next)
		}
		next.ServeHTTP(w, req)
	})})
	testkit.Check(t, push(t, quick, server.Host+"/app:v1", fourPlatforms()))
}

func TestImmutableTags(t *testing.T) {
	t.Parallel()
	server := testkit.NewRegistry(t, testkit.RegistryOptions{Immutable: `^v`})
	ref := server.Put("app:v1", fourPlatforms())
	testkit.Check(t, push(t, quick, ref, fourPlatforms()))
	if err := push(t, quick, ref, testkit.Healthy("amd64").Bare()); !errors.Is(err, store.ErrImmutable) {
		t.Errorf("moving it: %v", err)
	}
}
