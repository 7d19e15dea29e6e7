// Package layout keeps images in files: OCI layouts, and the tar archives of OCI and of Docker.
package layout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
)

const (
	indexFile  = "index.json"
	markerFile = "oci-layout"
	marker     = `{"imageLayoutVersion":"1.0.0"}`
)

// files is a layout's content, in a directory or an archive.
type files interface {
	// index returns index.json as it is now.
	index() (*catalog, error)
	// blob returns a blob's unchecked bytes and its size, or fs.ErrNotExist.
	blob(ctx context.Context, digest v1.Hash) (io.ReadCloser, int64, error)
}

// reader implements store.Reader. It hashes whatever it reads, every time, since files can change.
type reader struct {
	name  string
	files files
	// gathered holds the indexes made up for images whose platforms are listed one by one.
	gathered store.Memory
}

func blobPath(digest v1.Hash) string { return "blobs/" + digest.Algorithm + "/" + digest.Hex }

func (r *reader) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", r.name, err)
}

func (r *reader) open(ctx context.Context, digest v1.Hash) (io.ReadCloser, int64, error) {
	if err := errors.Join(ctx.Err(), store.CheckDigest(digest)); err != nil {
		return nil, 0, r.failed(err)
	}
	if made, err := r.gathered.Resolve(ctx, digest.String()); err == nil {
		content, err := r.gathered.Blob(ctx, made)
		return content, made.Size, err
	}
	content, size, err := r.files.blob(ctx, digest)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s: %w", digest, store.ErrNotFound)
	}
	return content, size, r.failed(err)
}

// Resolve implements store.Reader.
func (r *reader) Resolve(ctx context.Context, reference string) (v1.Descriptor, error) {
	index, err := r.files.index()
	if err != nil {
		return v1.Descriptor{}, r.failed(err)
	}
	if digest, err := v1.NewHash(reference); err == nil {
		return r.describe(ctx, digest)
	}
	entries := index.named(reference)
	if reference == "" {
		entries = r.images(ctx, index)
	}
	distinct := store.Union(nil, entries...)
	switch {
	case len(distinct) == 1 && distinct[0].MediaType == "":
		return r.describe(ctx, distinct[0].Digest)
	case len(distinct) == 1:
		return v1.Descriptor{MediaType: distinct[0].MediaType, Size: distinct[0].Size, Digest: distinct[0].Digest}, nil
	case len(distinct) == 0 && reference == "":
		return v1.Descriptor{}, fmt.Errorf("%s: it holds no image: %w", r.name, store.ErrNotFound)
	case len(distinct) == 0:
		return v1.Descriptor{}, fmt.Errorf("%s: tag %q: %w; it has %s", r.name, reference, store.ErrNotFound, listing(index.entries))
	case arePlatformsOfOne(distinct):
		desc, content, err := store.NewIndex(distinct)
		return r.gathered.Add(desc.MediaType, content), err
	}
	return v1.Descriptor{}, fmt.Errorf("%s holds several images, so name one with :TAG or @DIGEST; it has %s", r.name, listing(entries))
}

// describe finds any manifest by its digest, listed or not.
func (r *reader) describe(ctx context.Context, digest v1.Hash) (v1.Descriptor, error) {
	content, size, err := r.open(ctx, digest)
	if err != nil {
		return v1.Descriptor{}, err
	}
	_ = content.Close()
	desc := v1.Descriptor{Digest: digest, Size: size}
	links, err := r.links(ctx, desc)
	desc.MediaType = links.MediaType
	return desc, err
}

func (r *reader) links(ctx context.Context, desc v1.Descriptor) (store.Links, error) {
	manifest, err := r.Manifest(ctx, desc)
	if err != nil {
		return store.Links{}, err
	}
	links, err := store.ParseLinks(manifest)
	if err != nil {
		return links, fmt.Errorf("%s: %s: %w", r.name, desc.Digest, err)
	}
	return links, nil
}

// images returns the entries that are neither attached to another nor a nameless part of one.
func (r *reader) images(ctx context.Context, index *catalog) []v1.Descriptor {
	entries := slices.DeleteFunc(slices.Clone(index.entries), isAttachment)
	if len(entries) == 1 {
		return entries
	}
	parts := map[v1.Hash]bool{}
	for _, entry := range entries {
		// An entry that cannot be read stays, and whoever reads it next reports why.
		links, _ := r.links(ctx, entry)
		parts[entry.Digest] = parts[entry.Digest] || links.Subject != nil
		for _, child := range links.Manifests {
			parts[child.Digest] = true
		}
	}
	return slices.DeleteFunc(entries, func(entry v1.Descriptor) bool { return parts[entry.Digest] && nameOf(entry) == "" })
}

// Manifest implements store.Reader.
func (r *reader) Manifest(ctx context.Context, desc v1.Descriptor) ([]byte, error) {
	return store.ReadBlob(ctx, r, desc)
}

// Blob implements store.Reader.
func (r *reader) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	content, _, err := r.open(ctx, desc.Digest)
	if err != nil {
		return nil, err
	}
	return store.Checked(interruptible{content, ctx}, desc)
}

// Confirm implements store.Reader.
func (r *reader) Confirm(ctx context.Context, desc v1.Descriptor) error {
	return copyBlob(ctx, io.Discard, r, desc)
}

// Referrers implements store.Reader. It reads the fallback tag, and the nameless entries that oras writes.
func (r *reader) Referrers(ctx context.Context, subject v1.Hash) (referrers []v1.Descriptor, err error) {
	index, err := r.files.index()
	if err != nil {
		return nil, r.failed(err)
	}
	listed, err := r.listedReferrers(ctx, index, subject)
	if err != nil {
		return nil, err
	}
	for _, candidate := range store.Union(nil, slices.Concat(listed, index.nameless())...) {
		manifest, err := r.Manifest(ctx, candidate)
		if err != nil && !isDamage(err) {
			return nil, err
		}
		if stated, entry, _ := store.ReferrerOf(candidate, manifest); stated != nil && *stated == subject {
			referrers = append(referrers, entry)
		}
	}
	return referrers, nil
}

// listedReferrers takes a damaged list for an empty one, so that signing again repairs it.
func (r *reader) listedReferrers(ctx context.Context, index *catalog, subject v1.Hash) (listed []v1.Descriptor, err error) {
	for _, entry := range index.named(store.ReferrersTag(subject)) {
		links, err := r.links(ctx, entry)
		if err != nil && !isDamage(err) {
			return nil, err
		}
		listed = append(listed, links.Manifests...)
	}
	return listed, nil
}

// Tags implements store.Reader.
func (r *reader) Tags(context.Context) ([]string, error) {
	index, err := r.files.index()
	if err != nil {
		return nil, r.failed(err)
	}
	var tags []string
	for _, entry := range index.entries {
		if name := nameOf(entry); name != "" {
			tags = append(tags, name)
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags), nil
}

func isDamage(err error) bool {
	return errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrCorrupt)
}

// copyBlob writes a whole, checked blob.
func copyBlob(ctx context.Context, to io.Writer, from store.Reader, desc v1.Descriptor) error {
	content, err := from.Blob(ctx, desc)
	if err != nil {
		return err
	}
	defer content.Close()
	// The wrapper hides ReadFrom, which would bring a much smaller buffer.
	_, err = io.CopyBuffer(struct{ io.Writer }{to}, interruptible{content, ctx}, make([]byte, min(max(desc.Size, 0), 256<<10)+1))
	return err
}

// interruptible ends a long read when the context does.
type interruptible struct {
	io.ReadCloser
	ctx context.Context
}

func (i interruptible) Read(p []byte) (int, error) {
	if err := i.ctx.Err(); err != nil {
		return 0, err
	}
	return i.ReadCloser.Read(p)
}
