package testkit

import (
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/store/opener"
)

// Ref parses a reference.
func Ref(t testing.TB, text string) store.Ref {
	t.Helper()
	ref, err := store.ParseRef(text)
	Check(t, err)
	return ref
}

// NewOpener returns an Opener that is anonymous and has no cache, unless one Options says otherwise.
func NewOpener(t testing.TB, options ...opener.Options) store.Opener {
	t.Helper()
	stores, err := opener.New(append(options, opener.Options{})[0])
	Check(t, err)
	return stores
}

// Put stores an image at any reference, and returns that reference. Paths should be absolute.
func Put(t testing.TB, ref string, image store.Image) string {
	t.Helper()
	Check(t, store.Put(t.Context(), NewOpener(t), Ref(t, ref), image))
	return ref
}

// Find returns the image at any reference.
func Find(t testing.TB, ref string) store.Image {
	t.Helper()
	image, err := store.Find(t.Context(), NewOpener(t), Ref(t, ref))
	Check(t, err)
	return image
}

// NoteType is the artifact type of what AddReferrer makes.
const NoteType = "application/vnd.example.note"

// AddReferrer stores an artifact that holds text and refers to subject.
func AddReferrer(memory *store.Memory, subject v1.Descriptor, text string) v1.Descriptor {
	return AddJSON(memory, types.OCIManifestSchema1, v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1, ArtifactType: NoteType, Subject: &subject,
		Config: memory.Add("application/vnd.oci.empty.v1+json", []byte("{}")),
		Layers: []v1.Descriptor{memory.Add("text/plain", []byte(text))},
	})
}
