package layer

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/executable"
	"github.com/everyarch/everyarch/images/store"
)

// MaxReadBytes bounds the files that one call of Contents returns.
const MaxReadBytes = 1 << 30

// maxPasses is enough for program headers, dynamic segment, version tables and names in any order.
const maxPasses = 4

// Contents returns the files at some positions of a layer. It streams the layer again for those not in the cache.
func (x *Indexer) Contents(ctx context.Context, from store.Reader, desc v1.Descriptor, positions []int) (map[int][]byte, error) {
	key := func(position int) string { return cacheKey(desc, fmt.Sprint("content ", position)) }
	contents, wanted := map[int][]byte{}, map[int]bool{}
	for _, position := range positions {
		if content, found := x.cache.Get(fileKind, key(position)); found {
			contents[position] = content
		} else {
			wanted[position] = true
		}
	}
	if len(wanted) == 0 {
		return contents, nil
	}
	var total int64
	err := x.walk(ctx, from, desc, func(position int, header *tar.Header, content io.Reader) error {
		if !wanted[position] {
			return nil
		}
		if total += header.Size; total > MaxReadBytes {
			return fmt.Errorf("%w: the files read from one layer may total %d MiB", store.ErrLimit, MaxReadBytes>>20)
		}
		contents[position] = make([]byte, header.Size)
		_, err := io.ReadFull(content, contents[position])
		return err
	})
	if err != nil {
		return nil, err
	}
	for position := range wanted {
		x.cache.Put(fileKind, key(position), contents[position])
	}
	return contents, nil
}

// Complete returns the whole facts of the binaries in a layer whose tables lay too far apart
// for the first pass, by position. One that still has Missed parts is made to defeat any pass.
func (x *Indexer) Complete(ctx context.Context, from store.Reader, desc v1.Descriptor, index *Index) (map[int]*executable.Binary, error) {
	key := cacheKey(desc, "binaries")
	if cached := load[map[int]*executable.Binary](x.cache, fileKind, key); cached != nil {
		return *cached, nil
	}
	binaries, keep := map[int]*executable.Binary{}, map[int][]executable.Part{}
	for position := range index.Entries {
		if b := index.Entries[position].Binary; b != nil && len(b.Missed) > 0 {
			keep[position] = slices.Clone(b.Missed)
		}
	}
	for pass := 0; pass < maxPasses && len(keep) > 0; pass++ {
		err := x.walk(ctx, from, desc, func(position int, header *tar.Header, content io.Reader) error {
			if keep[position] == nil {
				return nil
			}
			facts, err := executable.Inspect(content, header.Size, keep[position]...)
			if err != nil || facts.Binary == nil {
				return err
			}
			binaries[position] = facts.Binary
			if keep[position] = append(keep[position], facts.Binary.Missed...); len(facts.Binary.Missed) == 0 {
				delete(keep, position)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	save(x.cache, fileKind, key, &binaries)
	return binaries, nil
}

func (x *Indexer) walk(ctx context.Context, from store.Reader, desc v1.Descriptor, visit Visitor) error {
	return x.throttled(ctx, desc, func() error { return Walk(ctx, from, desc, visit) })
}
