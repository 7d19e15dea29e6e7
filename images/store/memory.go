package store

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Memory is a repository that lives as long as the process. Its large blobs can stay
// where they are: in a file, or in another store. The zero value is empty and ready.
type Memory struct {
	mu        sync.RWMutex
	content   map[v1.Hash]held
	tags      map[string]v1.Descriptor
	referrers map[v1.Hash][]v1.Descriptor
}

// held is a blob or manifest. Either open or origin supplies it.
type held struct {
	desc   v1.Descriptor
	open   func() (io.ReadCloser, error)
	origin Reader
}

// Add stores content and returns its descriptor.
func (m *Memory) Add(mediaType types.MediaType, content []byte) v1.Descriptor {
	desc := Describe(mediaType, content)
	m.AddAs(desc, content)
	return desc
}

// AddAs stores content under a descriptor, against which it is checked when it is read.
func (m *Memory) AddAs(desc v1.Descriptor, content []byte) {
	m.AddStream(desc, func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil })
}

// AddStream stores a blob that open supplies, from the start, each time it is read.
func (m *Memory) AddStream(desc v1.Descriptor, open func() (io.ReadCloser, error)) {
	m.hold(held{desc: desc, open: open})
}

// Link makes a blob of another store readable here, without copying it.
func (m *Memory) Link(desc v1.Descriptor, origin Reader) { m.hold(held{desc: desc, origin: origin}) }

// Origin returns the store that a blob was linked from, or nil. Registries mount from there.
func (m *Memory) Origin(digest v1.Hash) Reader {
	blob, _ := m.find(digest)
	return blob.origin
}

func (m *Memory) hold(blob held) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.content == nil {
		m.content, m.tags, m.referrers = map[v1.Hash]held{}, map[string]v1.Descriptor{}, map[v1.Hash][]v1.Descriptor{}
	}
	m.content[blob.desc.Digest] = blob
}

func (m *Memory) find(digest v1.Hash) (held, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	blob, ok := m.content[digest]
	if !ok {
		return held{}, fmt.Errorf("%s: %w", digest, ErrNotFound)
	}
	return blob, nil
}

// Resolve implements Reader.
func (m *Memory) Resolve(_ context.Context, reference string) (v1.Descriptor, error) {
	if digest, err := v1.NewHash(reference); err == nil {
		blob, err := m.find(digest)
		return blob.desc, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	desc, ok := m.tags[reference]
	if !ok {
		return desc, fmt.Errorf("tag %q: %w", reference, ErrNotFound)
	}
	return desc, nil
}

// Manifest implements Reader.
func (m *Memory) Manifest(ctx context.Context, desc v1.Descriptor) ([]byte, error) {
	return ReadBlob(ctx, m, desc)
}

// Blob implements Reader.
func (m *Memory) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	blob, err := m.find(desc.Digest)
	if err != nil {
		return nil, err
	}
	if blob.origin != nil {
		return blob.origin.Blob(ctx, desc)
	}
	content, err := blob.open()
	if err != nil {
		return nil, err
	}
	return Checked(content, desc)
}

// Confirm implements Reader.
func (m *Memory) Confirm(ctx context.Context, desc v1.Descriptor) error {
	blob, err := m.find(desc.Digest)
	if blob.origin != nil {
		return blob.origin.Confirm(ctx, desc)
	}
	return err
}

// Referrers implements Reader.
func (m *Memory) Referrers(_ context.Context, subject v1.Hash) ([]v1.Descriptor, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Clone(m.referrers[subject]), nil
}

// Tags implements Reader.
func (m *Memory) Tags(context.Context) ([]string, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Sorted(maps.Keys(m.tags)), nil
}

// PutBlob implements Writer by linking.
func (m *Memory) PutBlob(_ context.Context, desc v1.Descriptor, from Reader) error {
	if _, err := m.find(desc.Digest); err != nil {
		m.Link(desc, from)
	}
	return nil
}

// PutManifest implements Writer.
func (m *Memory) PutManifest(_ context.Context, desc v1.Descriptor, manifest []byte) error {
	subject, entry, err := ReferrerOf(m.Add(desc.MediaType, manifest), manifest)
	if subject == nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.ContainsFunc(m.referrers[*subject], func(d v1.Descriptor) bool { return d.Digest == entry.Digest }) {
		m.referrers[*subject] = append(m.referrers[*subject], entry)
	}
	return nil
}

// Tag implements Writer.
func (m *Memory) Tag(ctx context.Context, tag string, desc v1.Descriptor, manifest []byte) error {
	if err := m.PutManifest(ctx, desc, manifest); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tags[tag] = desc
	return nil
}

// Commit implements Writer.
func (m *Memory) Commit(context.Context) error { return nil }

// Close implements Writer.
func (m *Memory) Close() error { return nil }
