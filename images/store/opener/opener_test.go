package opener_test

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/store/opener"
	"github.com/everyarch/everyarch/internal/testkit"
)

// place is a repository that does not exist yet, and the way to reach it.
type place struct {
	repository string
	options    opener.Options
}

func places() map[string]func(t *testing.T) place {
	all := map[string]func(t *testing.T) place{}
	for name, options := range map[string]testkit.RegistryOptions{
		"registry":        {},
		"referrers":       {Referrers: true, SingleUpload: true},
		"paged":           {Referrers: true, PageSize: 1},
		"basic":           {Auth: testkit.BasicAuth},
		"token":           {Auth: testkit.TokenAuth, TLS: true},
		"expiring tokens": {Auth: testkit.TokenAuth, TokenUses: 3},
	} {
		all[name] = func(t *testing.T) place {
			registry := testkit.NewRegistry(t, options)
			return place{registry.Host + "/team/app", registry.Options()}
		}
	}
	for _, kind := range []store.Kind{store.Layout, store.OCIArchive} {
		all[string(kind)] = func(t *testing.T) place {
			return place{repository: string(kind) + ":" + filepath.Join(t.TempDir(), "new", "app")}
		}
	}
	return all
}

func TestEveryStoreKeepsImagesTagsAndReferrers(t *testing.T) {
	for name, newPlace := range places() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, at := t.Context(), newPlace(t)
			image, other := testkit.Index(testkit.Each(testkit.Healthy)...), testkit.Healthy("arm64").Bare()
			testkit.Check(t, store.Put(ctx, testkit.NewOpener(t, at.options), testkit.Ref(t, at.repository+":v1"), image))
			testkit.Check(t, store.Put(ctx, testkit.NewOpener(t, at.options), testkit.Ref(t, at.repository+":v2"), other))

			to, err := testkit.NewOpener(t, at.options).Writer(ctx, testkit.Ref(t, at.repository))
			testkit.Check(t, err)
			notes := &store.Memory{}
			var written []v1.Descriptor
			for _, text := range []string{"a", "b", "c", "d"} {
				written = append(written, testkit.AddReferrer(notes, image.Root, text))
			}
			testkit.Check(t, store.Copy(ctx, to, notes, written...))
			testkit.Check(t, errors.Join(to.Commit(ctx), to.Close()))

			found, err := store.Find(ctx, testkit.NewOpener(t, at.options), testkit.Ref(t, at.repository+":v1"))
			testkit.Check(t, err)
			if found.Root.Digest != image.Root.Digest || found.Root.Size != image.Root.Size || found.Root.MediaType != image.Root.MediaType {
				t.Errorf("v1 is %v, want %v", found.Root, image.Root)
			}
			graph, err := store.ReadGraph(ctx, found.Store, found.Root)
			testkit.Check(t, err)
			if len(graph.Manifests) != 5 || len(graph.Blobs) != 8 {
				t.Errorf("%d manifests and %d blobs, want 5 and 8", len(graph.Manifests), len(graph.Blobs))
			}
			for _, blob := range graph.Blobs {
				_, err := store.ReadBlob(ctx, found.Store, blob)
				testkit.Check(t, errors.Join(err, found.Store.Confirm(ctx, blob)))
			}
			child := graph.Manifests[2].Desc
			if got, err := found.Store.Resolve(ctx, child.Digest.String()); err != nil || got.Size != child.Size || got.MediaType != child.MediaType {
				t.Errorf("a child by its digest is %v, %v", got, err)
			}
			if tags, err := found.Store.Tags(ctx); err != nil || !slices.Contains(tags, "v1") || !slices.Contains(tags, "v2") {
				t.Errorf("tags are %v, %v", tags, err)
			}
			referrers, err := found.Store.Referrers(ctx, image.Root.Digest)
			if err != nil || len(referrers) != len(written) || referrers[0].ArtifactType != testkit.NoteType {
				t.Errorf("referrers are %v, %v", referrers, err)
			}
			if referrers, err := found.Store.Referrers(ctx, child.Digest); err != nil || len(referrers) != 0 {
				t.Errorf("a child's referrers are %v, %v", referrers, err)
			}

			absent := store.Describe("", []byte("absent"))
			_, tagErr := found.Store.Resolve(ctx, "v3")
			_, manifestErr := found.Store.Manifest(ctx, absent)
			_, blobErr := found.Store.Blob(ctx, absent)
			for i, err := range []error{tagErr, manifestErr, blobErr, found.Store.Confirm(ctx, absent)} {
				if !errors.Is(err, store.ErrNotFound) {
					t.Errorf("question %d about what is absent: %v", i, err)
				}
			}
		})
	}
}
