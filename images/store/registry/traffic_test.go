package registry_test

import (
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/everyarch/everyarch/images/cache"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/store/registry"
	"github.com/everyarch/everyarch/internal/testkit"
)

func TestAPushAsksOnlyWhatItMust(t *testing.T) {
	t.Parallel()
	server := testkit.NewRegistry(t, testkit.RegistryOptions{Auth: testkit.TokenAuth})
	testkit.Check(t, push(t, server.Options(), server.Host+"/app:v1", fourPlatforms()))
	wantCount(t, &server.Log, `^GET /v2/$`, 1)
	wantCount(t, &server.Log, `^GET /token`, 1)
	wantCount(t, &server.Log, `^POST`, 8)
	wantCount(t, &server.Log, `^PUT .*/blobs/`, 8)
	wantCount(t, &server.Log, `^PATCH`, 0)

	server.Forget()
	testkit.Check(t, push(t, server.Options(), server.Host+"/app:v2", fourPlatforms()))
	wantCount(t, &server.Log, `^HEAD .*/blobs/`, 8)
	wantCount(t, &server.Log, `/uploads/`, 0)
}

func TestSmallBlobsGoInOneRequestWhereTheRegistryAllows(t *testing.T) {
	t.Parallel()
	server := testkit.NewRegistry(t, testkit.RegistryOptions{SingleUpload: true})
	testkit.Check(t, push(t, registry.Options{}, server.Host+"/app:v1", fourPlatforms()))
	wantCount(t, &server.Log, `/uploads/`, 8)

	strict := testkit.NewRegistry(t, testkit.RegistryOptions{Wrap: answering(`^POST .*digest=`, http.StatusBadRequest, "")})
	testkit.Check(t, push(t, registry.Options{}, strict.Host+"/app:v1", fourPlatforms()))
}

func TestParallelWritersOfOneBlobShareItsUpload(t *testing.T) {
	t.Parallel()
	server := testkit.NewRegistry(t)
	image, layer := bulky(t)
	to := writer(t, registry.Options{}, server.Host+"/app")
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if err := to.PutBlob(t.Context(), layer, image.Store); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	wantCount(t, &server.Log, `/blobs/`, 3)
}

func TestBlobsAreMountedWithinARegistry(t *testing.T) {
	for name, tc := range map[string]struct {
		options testkit.RegistryOptions
		uploads int
	}{
		"accepted": {testkit.RegistryOptions{Auth: testkit.TokenAuth}, 0},
		"declined": {testkit.RegistryOptions{RefuseMounts: true}, 1},
		"denied":   {testkit.RegistryOptions{Wrap: answering(`mount=`, http.StatusForbidden, "")}, 1},
		"broken":   {testkit.RegistryOptions{Wrap: answering(`mount=`, http.StatusInternalServerError, "")}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testkit.NewRegistry(t, tc.options)
			image, layer := bulky(t)
			stores := testkit.NewOpener(t, server.Options())
			base, err := store.Find(t.Context(), stores, testkit.Ref(t, server.Put("base:v1", image)))
			testkit.Check(t, err)
			built := &store.Memory{}
			built.Link(layer, base.Store)
			to, err := stores.Writer(t.Context(), testkit.Ref(t, server.Host+"/app"))
			testkit.Check(t, err)
			testkit.Check(t, to.PutBlob(t.Context(), layer, built))
			wantCount(t, &server.Log, `^POST .*from=base`, 1)
			wantCount(t, &server.Log, `^PUT`, tc.uploads)
			wantCount(t, &server.Log, `^GET .*/blobs/`, tc.uploads)
			testkit.Check(t, reader(t, server.Options(), server.Host+"/app").Confirm(t.Context(), layer))
		})
	}
}

func TestCachedManifestsAreOnlyConfirmed(t *testing.T) {
	t.Parallel()
	server, image := testkit.NewRegistry(t), fourPlatforms()
	ref, options := server.Put("app:v1", image), registry.Options{Cache: cache.Open(t.TempDir(), 1<<20)}
	testkit.Check(t, pull(t, options, ref))
	wantCount(t, &server.Log, `^GET .*/manifests/sha256`, 5)
	wantCount(t, &server.Log, `^GET .*/manifests/v1`, 0)

	server.Forget()
	testkit.Check(t, pull(t, options, ref))
	wantCount(t, &server.Log, `^GET .*/manifests/`, 0)
	wantCount(t, &server.Log, `^HEAD .*/manifests/`, 5)

	server.Delete(graphOf(t, image).Manifests[3].Desc.Digest)
	if err := pull(t, options, ref); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("with a child deleted: %v", err)
	}
}

func TestSparseAnswersStillResolve(t *testing.T) {
	without := func(name, value string) func(http.Handler) http.Handler {
		return intercept(`^(GET|HEAD) .*/manifests/`, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			answer := httptest.NewRecorder()
			next.ServeHTTP(answer, req)
			maps.Copy(w.Header(), answer.Header())
			w.Header().Set(name, value)
			_, _ = answer.Body.WriteTo(w)
		})
	}
	for name, wrap := range map[string]func(http.Handler) http.Handler{
		"no digest":  without("Docker-Content-Digest", ""),
		"plain type": without("Content-Type", "application/json; charset=utf-8"),
		"no HEAD":    answering(`^HEAD`, http.StatusMethodNotAllowed, ""),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			image := fourPlatforms()
			found := testkit.Find(t, testkit.NewRegistry(t, testkit.RegistryOptions{Wrap: wrap}).Put("app:v1", image))
			if found.Root.Digest != image.Root.Digest || found.Root.MediaType != image.Root.MediaType {
				t.Errorf("got %v, want %v", found.Root, image.Root)
			}
		})
	}
}

func TestMirrorsServeReadersAlone(t *testing.T) {
	t.Parallel()
	origin, mirror := testkit.NewRegistry(t), testkit.NewRegistry(t)
	var options registry.Options
	for _, text := range []string{origin.Host + "=" + mirror.Host + "/all/", origin.Host + "/team=" + mirror.Host + "/ours"} {
		parsed, err := registry.ParseMirror(text)
		testkit.Check(t, err)
		options.Mirrors = append(options.Mirrors, parsed)
	}
	mirror.Put("ours/app:v1", fourPlatforms())
	mirror.Put("all/teammate/app:v1", fourPlatforms())
	origin.Put("only/here:v1", fourPlatforms())
	testkit.Check(t, pull(t, options, origin.Host+"/team/app:v1"))
	testkit.Check(t, pull(t, options, origin.Host+"/teammate/app:v1"))
	err := pull(t, options, origin.Host+"/only/here:v1")
	if !errors.Is(err, store.ErrNotFound) {
		t.Fatalf("what the mirror lacks: %v", err)
	}
	testkit.Contains(t, err.Error(), mirror.Host+"/all/only/here", "mirror of "+origin.Host)
	wantCount(t, &origin.Log, ``, 0)

	mirror.Forget()
	testkit.Check(t, push(t, options, origin.Host+"/team/app:v2", fourPlatforms()))
	wantCount(t, &mirror.Log, ``, 0)
}

func TestWarningsAreShownOnce(t *testing.T) {
	t.Parallel()
	server := testkit.NewRegistry(t, testkit.RegistryOptions{Wrap: intercept(``, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		w.Header().Add("Warning", `299 - "this repository is moving"`)
		w.Header().Add("Warning", `110 cache "stale"`)
		next.ServeHTTP(w, req)
	})})
	var said []string
	testkit.Check(t, pull(t, registry.Options{Warn: func(message string) { said = append(said, message) }}, server.Put("app:v1", fourPlatforms())))
	if want := []string{server.Host + " says: this repository is moving"}; !slices.Equal(said, want) {
		t.Errorf("got %q, want %q", said, want)
	}
}
