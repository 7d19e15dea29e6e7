package store_test

import (
	"errors"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/testkit"
)

func TestBlobsGoFirstAndChildrenBeforeParents(t *testing.T) {
	memory := &store.Memory{}
	amd, arm := testkit.Healthy("amd64").AddTo(memory), testkit.Healthy("arm64").AddTo(memory)
	// amd is both a child of the root and a grandchild. The registry refuses a parent that comes early.
	root := testkit.AddIndex(memory, testkit.AddIndex(memory, amd, arm), amd, amd)
	registry := testkit.NewRegistry(t)
	to, err := testkit.NewOpener(t).Writer(t.Context(), testkit.Ref(t, registry.Host+"/app"))
	testkit.Check(t, err)
	graph, err := store.ReadGraph(t.Context(), memory, root)
	testkit.Check(t, err)

	testkit.Check(t, graph.PutBlobs(t.Context(), to))
	if blobs, manifests := registry.Count(`^PUT .*/blobs/`), registry.Count(`/manifests/`); blobs != 4 || manifests != 0 {
		t.Errorf("%d blobs and %d manifests went first, want 4 and 0", blobs, manifests)
	}
	testkit.Check(t, graph.PutManifests(t.Context(), to))
	if manifests := registry.Count(`/manifests/`); manifests != 4 || len(registry.Tags("app")) > 0 {
		t.Errorf("%d manifests went, want 4; the tags are %v", manifests, registry.Tags("app"))
	}
}

func TestForeignLayersStayBehind(t *testing.T) {
	memory := &store.Memory{}
	withURL := func(desc v1.Descriptor) v1.Descriptor {
		desc.URLs = []string{"https://layers.example/" + desc.Digest.Hex}
		return desc
	}
	licensed := withURL(memory.Add(types.DockerForeignLayer, []byte("licensed")))
	elsewhere := withURL(store.Describe(types.OCILayer, []byte("elsewhere")))
	held := withURL(memory.Add(types.OCILayer, []byte("held")))
	root := testkit.AddJSON(memory, types.OCIManifestSchema1, v1.Manifest{
		SchemaVersion: 2, Config: memory.Add(types.OCIConfigJSON, []byte("{}")), Layers: []v1.Descriptor{licensed, elsewhere, held},
	})
	copied := testkit.Find(t, testkit.Put(t, "oci:"+t.TempDir(), store.Image{Store: memory, Root: root}))
	testkit.Check(t, copied.Store.Confirm(t.Context(), held))
	if err := copied.Store.Confirm(t.Context(), licensed); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("the licensed layer: %v", err)
	}
}

func TestDeepNestingIsRefused(t *testing.T) {
	memory := &store.Memory{}
	root := testkit.Healthy("amd64").AddTo(memory)
	for range store.MaxGraphDepth {
		root = testkit.AddIndex(memory, root, root)
	}
	_, err := store.ReadGraph(t.Context(), memory, root)
	testkit.Check(t, err)
	if _, err := store.ReadGraph(t.Context(), memory, testkit.AddIndex(memory, root)); !errors.Is(err, store.ErrLimit) {
		t.Errorf("one deeper: %v", err)
	}
}
