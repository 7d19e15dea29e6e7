package layout_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/store/layout"
	"github.com/everyarch/everyarch/internal/testkit"
)

const refName, containerdName = "org.opencontainers.image.ref.name", "io.containerd.image.name"

func find(t *testing.T, ref string) (store.Image, error) {
	t.Helper()
	return store.Find(t.Context(), layout.Opener{}, testkit.Ref(t, ref))
}

func graphOf(t *testing.T, image store.Image) *store.Graph {
	t.Helper()
	graph, err := store.ReadGraph(t.Context(), image.Store, image.Root)
	testkit.Check(t, err)
	return graph
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", words)
	}
	testkit.Contains(t, err.Error(), words...)
}

func annotated(desc v1.Descriptor, pairs ...string) v1.Descriptor {
	desc.Annotations = map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		desc.Annotations[pair[0]] = pair[1]
	}
	return desc
}

func TestNamesAsOtherToolsWriteThem(t *testing.T) {
	t.Parallel()
	memory := &store.Memory{}
	amd, arm := testkit.Healthy("amd64").AddTo(memory), testkit.Healthy("arm64").AddTo(memory)
	both := testkit.AddIndex(memory, amd, arm)
	note := testkit.AddReferrer(memory, both, "note")
	type list = []v1.Descriptor
	for name, tc := range map[string]struct {
		entries list
		tag     string
		want    v1.Descriptor
		words   string
	}{
		"skopeo":           {entries: list{annotated(amd, refName, "v1"), annotated(arm, refName, "v2")}, tag: "v2", want: arm},
		"podman":           {entries: list{annotated(amd, refName, "localhost/app:v1")}, tag: "v1", want: amd},
		"podman, by name":  {entries: list{annotated(amd, refName, "localhost/app:v1")}, tag: "app:v1", want: amd},
		"containerd":       {entries: list{annotated(amd, refName, "v1", containerdName, "r.example/a:v1"), annotated(arm, refName, "v1", containerdName, "r.example/b:v1")}, tag: "r.example/b:v1", want: arm},
		"ambiguous":        {entries: list{annotated(amd, refName, "v1", containerdName, "r.example/a:v1"), annotated(arm, refName, "v1", containerdName, "r.example/b:v1")}, tag: "v1", words: "r.example/a:v1, r.example/b:v1"},
		"crane":            {entries: list{both}, want: both},
		"two tags, one":    {entries: list{annotated(both, refName, "a"), annotated(both, refName, "b")}, want: both},
		"signed":           {entries: list{annotated(amd, refName, store.ReferrersTag(both.Digest)+".sig"), annotated(both, refName, "v1"), note}, want: both},
		"oras":             {entries: list{amd, arm, annotated(both, refName, "v1")}, want: both},
		"platforms listed": {entries: list{amd, arm}, want: both},
		"several":          {entries: list{annotated(amd, refName, "b"), annotated(arm, refName, "a")}, words: "several images, so name one with :TAG or @DIGEST; it has a, b"},
		"no such tag":      {entries: list{annotated(amd, refName, "v11")}, tag: "1", words: `tag "1": not found; it has v11`},
		"empty":            {words: "holds no image"},
	} {
		t.Run(name, func(t *testing.T) {
			shell := testkit.NewShell(t)
			to, err := layout.Opener{}.Writer(t.Context(), testkit.Ref(t, "oci:"+shell.Dir))
			testkit.Check(t, err)
			testkit.Check(t, store.Copy(t.Context(), to, memory, tc.entries...))
			index, err := json.Marshal(v1.IndexManifest{SchemaVersion: 2, Manifests: tc.entries})
			testkit.Check(t, err)
			shell.Write("index.json", string(index))
			found, err := find(t, "oci:"+shell.Dir+":"+tc.tag)
			if tc.words != "" {
				wantError(t, err, tc.words)
				return
			}
			if testkit.Check(t, err); graphOf(t, found).Manifests[0].Desc.Digest != tc.want.Digest {
				t.Errorf("got %s, want %s", found.Root.Digest, tc.want.Digest)
			}
		})
	}
}

func TestParallelWritersLoseNothing(t *testing.T) {
	for _, kind := range []string{"oci:", "oci-archive:"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			place, image := kind+filepath.Join(t.TempDir(), "out"), testkit.Healthy("amd64").Bare()
			const writers = 6
			testkit.Check(t, store.ForEach(t.Context(), make([]int, writers), func(ctx context.Context, i, _ int) error {
				ref, memory := testkit.Ref(t, fmt.Sprint(place, ":v", i)), &store.Memory{}
				to, err := layout.Opener{}.Writer(ctx, ref)
				if err != nil {
					return err
				}
				defer to.Close()
				return errors.Join(store.Copy(ctx, to, memory, testkit.AddReferrer(memory, image.Root, ref.Tag)), store.Put(ctx, layout.Opener{}, ref, image), to.Commit(ctx))
			}))
			found := testkit.Find(t, place)
			tags, err := found.Store.Tags(t.Context())
			testkit.Check(t, err)
			referrers, err := found.Store.Referrers(t.Context(), image.Root.Digest)
			if err != nil || len(tags) != writers+1 || len(referrers) != writers {
				t.Errorf("tags %v, %d referrers, %v", tags, len(referrers), err)
			}
		})
	}
}

func TestAReferenceWithoutATagMovesLikeOne(t *testing.T) {
	t.Parallel()
	first, second := testkit.Healthy("amd64").Bare(), testkit.Healthy("arm64").Bare()
	for _, kind := range []string{"oci:", "oci-archive:", "docker-archive:"} {
		place := testkit.Put(t, kind+filepath.Join(t.TempDir(), "out"), first)
		if got := testkit.Find(t, testkit.Put(t, place, second)).Root.Digest; got != second.Root.Digest {
			t.Errorf("%s names %s, want %s", place, got, second.Root.Digest)
		}
		tagged := testkit.Put(t, kind+filepath.Join(t.TempDir(), "out")+":kept", first)
		testkit.Put(t, strings.TrimSuffix(tagged, ":kept"), second)
		if got := testkit.Find(t, tagged).Root.Digest; got != first.Root.Digest {
			t.Errorf("%s names %s, want %s", tagged, got, first.Root.Digest)
		}
	}
}

func TestADamagedBlobIsSeenAndReplaced(t *testing.T) {
	t.Parallel()
	dir, image := t.TempDir(), testkit.Healthy("amd64").Bare()
	found, layer := testkit.Find(t, testkit.Put(t, "oci:"+dir+":v1", image)), graphOf(t, image).Blobs[1]
	testkit.Check(t, found.Store.Confirm(t.Context(), layer))
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "blobs", "sha256", layer.Digest.Hex), make([]byte, layer.Size), 0o644))
	if err := found.Store.Confirm(t.Context(), layer); !errors.Is(err, store.ErrCorrupt) {
		t.Errorf("after the damage: %v", err)
	}
	testkit.Put(t, "oci:"+dir+":v1", image)
	testkit.Check(t, found.Store.Confirm(t.Context(), layer))
}

func TestAFailedWriteLeavesTheOldTagAndNoLitter(t *testing.T) {
	for _, target := range []string{"oci:%s:v1", "oci-archive:%s/out.tar:v1", "docker-archive:%s/out.tar:app:v1"} {
		dir, old, broken := t.TempDir(), testkit.Healthy("amd64").Bare(), testkit.Healthy("arm64").Bare()
		killed := filepath.Join(dir, ".tmp-123")
		testkit.Check(t, errors.Join(os.WriteFile(killed, nil, 0o600), os.Chtimes(killed, time.Time{}, time.Now().Add(-2*time.Hour))))
		ref := testkit.Put(t, fmt.Sprintf(target, dir), old)
		broken.Store.(*store.Memory).AddStream(graphOf(t, broken).Blobs[1], func() (io.ReadCloser, error) {
			return io.NopCloser(io.MultiReader(strings.NewReader("start"), iotest.ErrReader(errors.New("the source broke")))), nil
		})
		wantError(t, store.Put(t.Context(), layout.Opener{}, testkit.Ref(t, ref), broken), "the source broke")
		if litter, _ := filepath.Glob(filepath.Join(dir, ".*")); len(litter) > 0 || testkit.Find(t, ref).Root.Digest != old.Root.Digest {
			t.Errorf("%s: the tag moved, or %v stayed behind", ref, litter)
		}
	}
}

func TestAWriterCreatesNothingUntilItWrites(t *testing.T) {
	for _, kind := range []string{"oci:", "oci-archive:", "docker-archive:"} {
		dir := t.TempDir()
		to, err := layout.Opener{}.Writer(t.Context(), testkit.Ref(t, kind+filepath.Join(dir, "a", "b")))
		testkit.Check(t, err)
		if _, err := to.Resolve(t.Context(), "v1"); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("%s: %v", kind, err)
		}
		testkit.Check(t, errors.Join(to.Commit(t.Context()), to.Close()))
		if made, _ := os.ReadDir(dir); len(made) > 0 {
			t.Errorf("%s made %v", kind, made)
		}
	}
}

func TestADigestNeverBecomesAnotherPath(t *testing.T) {
	shell := testkit.NewShell(t)
	shell.Write("outside", "x")
	image := testkit.Healthy("amd64").Bare()
	to, err := layout.Opener{}.Writer(t.Context(), testkit.Ref(t, testkit.Put(t, "oci:"+filepath.Join(shell.Dir, "in"), image)))
	testkit.Check(t, err)
	for _, digest := range []v1.Hash{{}, {Algorithm: "sha256", Hex: "../../../outside"}} {
		_, err := to.Blob(t.Context(), v1.Descriptor{Digest: digest, Size: 1})
		wantError(t, err, "is not a digest")
		wantError(t, to.PutBlob(t.Context(), v1.Descriptor{Digest: digest, Size: 1}, image.Store), "is not a digest")
	}
}

func TestWrongPlacesAreExplained(t *testing.T) {
	shell := testkit.NewShell(t)
	image := testkit.Healthy("amd64").Bare()
	whole, err := os.ReadFile(testkit.Ref(t, testkit.Put(t, "oci-archive:"+filepath.Join(shell.Dir, "whole.tar"), image)).Repository)
	testkit.Check(t, err)
	for ref, words := range map[string]string{
		"oci:" + filepath.Join(shell.Dir, "absent"):         "does not exist",
		"oci-archive:" + filepath.Join(shell.Dir, "absent"): "does not exist",
		"oci:" + shell.Dir:                                                                             "not an OCI layout",
		"oci-archive:" + shell.Dir:                                                                     "for a layout write oci:",
		"oci:" + filepath.Join(shell.Dir, "whole.tar"):                                                 "write oci-archive:",
		"oci:" + filepath.Dir(shell.Write("bad/index.json", "{")):                                      "index.json is damaged",
		"oci-archive:" + shell.Write("cut.tar", string(whole[:len(whole)-1600])):                       "cut short",
		"docker-archive:" + shell.Write("notes.txt", "some notes"):                                     "not a tar archive",
		"docker-archive:" + shell.Write("export.tar", string(testkit.Layer{testkit.Dir("bin")}.Tar())): "docker export",
	} {
		_, err := find(t, ref)
		wantError(t, err, ref, words)
	}
	wantError(t, store.Put(t.Context(), layout.Opener{}, testkit.Ref(t, "oci-archive:"+filepath.Join(shell.Dir, "notes.txt")), image), "would lose what is there")
}
