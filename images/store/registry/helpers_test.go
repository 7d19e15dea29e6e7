package registry_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/store/registry"
	"github.com/everyarch/everyarch/internal/testkit"
)

// quick keeps the pauses between tries short, and is still long for a loaded machine.
var quick = registry.Options{Timeout: time.Second}

func fourPlatforms() store.Image { return testkit.Index(testkit.Each(testkit.Healthy)...) }

// bulky returns an image with one layer that is not small, and that layer.
func bulky(t *testing.T) (store.Image, v1.Descriptor) {
	noise := make([]byte, 300<<10)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(noise)
	spec := testkit.Healthy("amd64")
	spec.Layers = []testkit.Layer{{testkit.File("/noise", noise)}}
	image := spec.Bare()
	return image, graphOf(t, image).Blobs[1]
}

func graphOf(t *testing.T, image store.Image) *store.Graph {
	t.Helper()
	graph, err := store.ReadGraph(t.Context(), image.Store, image.Root)
	testkit.Check(t, err)
	return graph
}

func reader(t *testing.T, options registry.Options, ref string) store.Reader {
	t.Helper()
	from, err := testkit.NewOpener(t, options).Reader(t.Context(), testkit.Ref(t, ref))
	testkit.Check(t, err)
	return from
}

func writer(t *testing.T, options registry.Options, ref string) store.Writer {
	t.Helper()
	to, err := testkit.NewOpener(t, options).Writer(t.Context(), testkit.Ref(t, ref))
	testkit.Check(t, err)
	return to
}

func push(t *testing.T, options registry.Options, ref string, image store.Image) error {
	t.Helper()
	return store.Put(t.Context(), testkit.NewOpener(t, options), testkit.Ref(t, ref), image)
}

// pull reads everything that a reference reaches.
func pull(t *testing.T, options registry.Options, ref string) error {
	t.Helper()
	image, err := store.Find(t.Context(), testkit.NewOpener(t, options), testkit.Ref(t, ref))
	if err != nil {
		return err
	}
	graph, err := store.ReadGraph(t.Context(), image.Store, image.Root)
	if err != nil {
		return err
	}
	return store.ForEach(t.Context(), graph.Blobs, func(ctx context.Context, _ int, blob v1.Descriptor) error {
		_, err := store.ReadBlob(ctx, image.Store, blob)
		return err
	})
}

// wantUnanswered fails unless err says that the question could not be answered, in those words.
func wantUnanswered(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil || errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrCorrupt) || errors.Is(err, io.EOF) {
		t.Fatalf("got %v, want a failure to get an answer", err)
	}
	testkit.Contains(t, err.Error(), words...)
}

func wantCount(t *testing.T, log *testkit.Log, pattern string, want int) {
	t.Helper()
	if got := log.Requests(pattern); len(got) != want {
		t.Errorf("%d requests match %q, want %d: %v", len(got), pattern, want, got)
	}
}

// intercept hands the requests that match a pattern to handle, which may pass them on.
func intercept(pattern string, handle func(w http.ResponseWriter, req *http.Request, next http.Handler)) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if (testkit.Request{Method: req.Method, URI: req.URL.RequestURI()}).Matches(pattern) {
				handle(w, req, next)
			} else {
				next.ServeHTTP(w, req)
			}
		})
	}
}

// answering gives a fixed answer to the requests that match a pattern. header holds names and values in turn.
func answering(pattern string, status int, body string, header ...string) func(http.Handler) http.Handler {
	return intercept(pattern, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}
