// Package index finds the images under an index, as a runtime does.
package index

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
)

// Limits on one image, far above real ones.
const (
	MaxNesting = 8
	MaxEntries = 1024
	MaxLayers  = 1024
)

// ErrMalformed means that a manifest or config matches its digest, and that no runtime could use it.
var ErrMalformed = errors.New("not valid")

// Entry is a manifest under an index, or the bare manifest itself.
type Entry struct {
	Desc v1.Descriptor
	// Platform is what the index says, or else the config. It is zero for an artifact, or if neither could be read.
	Platform platform.Platform
	// Err says why a nested index, or the config of an entry with no platform, could not be read.
	Err error

	loaded *Child
}

// Attestation reports whether the entry describes another one and is no platform itself.
func (e Entry) Attestation() bool {
	return e.Platform.OS == "unknown" && e.Platform.Arch == "unknown" ||
		e.Desc.Annotations["vnd.docker.reference.type"] == "attestation-manifest"
}

// Entries lists the manifests under an image, through nested indexes and in their order.
func Entries(ctx context.Context, image store.Image) ([]Entry, error) {
	w := walker{from: image.Store}
	if err := w.walk(ctx, image.Root, 0); err != nil {
		return nil, err
	}
	var group sync.WaitGroup
	for i := range w.entries {
		if entry := &w.entries[i]; entry.Err == nil && entry.Platform == (platform.Platform{}) {
			group.Go(func() {
				if entry.loaded, entry.Err = entry.Load(ctx, image.Store); entry.Err == nil {
					entry.Platform = entry.loaded.Platform
				}
			})
		}
	}
	group.Wait()
	return w.entries, nil
}

type walker struct {
	from    store.Reader
	entries []Entry
	visited int
}

func (w *walker) walk(ctx context.Context, desc v1.Descriptor, depth int) error {
	if w.visited++; w.visited > MaxEntries {
		return fmt.Errorf("%w: an image may list %d manifests", store.ErrLimit, MaxEntries)
	}
	entry := Entry{Desc: desc}
	if p := desc.Platform; p != nil && p.Architecture != "" && depth > 0 {
		entry.Platform = platform.FromOCI(*p)
	}
	if !desc.MediaType.IsIndex() {
		w.entries = append(w.entries, entry)
		return nil
	}
	if depth >= MaxNesting {
		return fmt.Errorf("%w: indexes may nest %d deep", store.ErrLimit, MaxNesting)
	}
	var index v1.IndexManifest
	if entry.Err = readManifest(ctx, w.from, desc, &index); entry.Err != nil {
		if depth == 0 {
			return entry.Err
		}
		w.entries = append(w.entries, entry)
	}
	for _, child := range index.Manifests {
		if err := w.walk(ctx, child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func readManifest[T any](ctx context.Context, from store.Reader, desc v1.Descriptor, into *T) error {
	content, err := from.Manifest(ctx, desc)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(content, into); err != nil {
		return fmt.Errorf("manifest %s is %w: %w", desc.Digest, ErrMalformed, err)
	}
	return nil
}

// Platforms returns the platforms of the entries that are images, sorted and without repeats.
func Platforms(entries []Entry) []platform.Platform {
	var list []platform.Platform
	for _, entry := range entries {
		if !entry.Attestation() && entry.Platform != (platform.Platform{}) {
			list = append(list, entry.Platform)
		}
	}
	slices.SortFunc(list, platform.Compare)
	return slices.Compact(list)
}
