// Package store reads and writes images in registries, layouts and archives through one interface.
package store

import (
	"context"
	"errors"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// MaxManifestSize bounds a manifest, an index or a config, in bytes.
const MaxManifestSize = 16 << 20

var (
	// ErrNotFound means that the store answered, and does not have the content.
	ErrNotFound = errors.New("not found")
	// ErrCorrupt means that content was read whole and does not match its digest or size.
	ErrCorrupt = errors.New("content does not match its digest")
	// ErrLimit means that input is past a limit that the docs state.
	ErrLimit = errors.New("past a limit")
	// ErrImmutable means that the registry refused to move a tag that exists.
	ErrImmutable = errors.New("the tag is immutable")
)

// Reader reads one repository, from many goroutines at once. Any error other than
// ErrNotFound and ErrCorrupt means that the question could not be answered.
type Reader interface {
	// Resolve describes the manifest that a tag or digest names. In a layout or an
	// archive, the empty reference names its only image.
	Resolve(ctx context.Context, reference string) (v1.Descriptor, error)
	// Manifest returns a manifest or index that is in the store now, checked against its digest.
	Manifest(ctx context.Context, desc v1.Descriptor) ([]byte, error)
	// Blob streams a blob. Its last Read returns ErrCorrupt in place of io.EOF on a mismatch.
	Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error)
	// Confirm checks, as cheaply as the store allows, that a blob is still there and intact.
	Confirm(ctx context.Context, desc v1.Descriptor) error
	// Referrers lists the manifests whose subject is the digest.
	Referrers(ctx context.Context, subject v1.Hash) ([]v1.Descriptor, error)
	// Tags lists the tags.
	Tags(ctx context.Context) ([]string, error)
}

// Writer also writes to the repository, from many goroutines at once.
type Writer interface {
	Reader
	// PutBlob copies a blob from another store, unless it is already here or can be mounted. A wrapper
	// around from keeps mounts working with an Origin method like Memory's. An archive reads from at Commit.
	PutBlob(ctx context.Context, desc v1.Descriptor, from Reader) error
	// PutManifest stores a manifest by its digest. One with a subject becomes its referrer.
	PutManifest(ctx context.Context, desc v1.Descriptor, manifest []byte) error
	// Tag stores a manifest and points the tag at it, in one step. With the empty tag, a
	// layout or archive lists the manifest without a name.
	Tag(ctx context.Context, tag string, desc v1.Descriptor, manifest []byte) error
	// Commit makes what was written visible, where the store is one file. Close without it loses that.
	// In a registry it restores referrers that a racing writer has dropped.
	Commit(ctx context.Context) error
	// Close releases what the writer holds.
	Close() error
}

// Opener finds the repository behind a reference.
type Opener interface {
	// Reader opens the repository for reading, through a mirror if one is set.
	Reader(ctx context.Context, ref Ref) (Reader, error)
	// Writer opens the repository itself for writing. It creates nothing until the first write.
	Writer(ctx context.Context, ref Ref) (Writer, error)
}

// Image is a manifest or index in a store, with the name that reports give it.
type Image struct {
	Name  string
	Store Reader
	Root  v1.Descriptor
}

// Find opens the repository of ref and resolves its tag or digest.
func Find(ctx context.Context, opener Opener, ref Ref) (Image, error) {
	reader, err := opener.Reader(ctx, ref)
	if err != nil {
		return Image{}, err
	}
	root, err := reader.Resolve(ctx, ref.Reference())
	if errors.Is(err, ErrNotFound) && ref.Kind == Registry && ref.Digest == "" {
		err = fmt.Errorf("%w; check the repository's name and the tag", err)
	}
	return Image{Name: ref.String(), Store: reader, Root: root}, err
}
