package layer

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"weak"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/semaphore"

	"github.com/everyarch/everyarch/images/cache"
	"github.com/everyarch/everyarch/images/store"
)

const (
	// A stream costs its size in MiB, from 1 to largeCost: many small layers hide a
	// registry's latency, and few large ones bound the memory.
	streamBudget = 64
	largeCost    = 8
	// Beyond this many entries, an index stays in memory only while it is in use.
	maxPinnedEntries = 2_000_000
)

// Indexer reads each distinct layer once, however many images and goroutines ask for it.
type Indexer struct {
	cache   *cache.Cache
	streams *semaphore.Weighted
	pinned  atomic.Int64

	mu    sync.Mutex
	slots map[blobKey]*slot
}

// blobKey has the size too: a descriptor with the wrong one is corrupt, whatever is known about its digest.
type blobKey struct {
	digest v1.Hash
	size   int64
}

type slot struct {
	sync.Mutex
	index weak.Pointer[Index]
	pin   *Index
	// seenIn holds the stores known to have the blob. Each is a comparable value, such as a pointer.
	seenIn sync.Map
}

// NewIndexer returns an Indexer that also keeps its answers in c, which may be nil.
func NewIndexer(c *cache.Cache) *Indexer {
	return &Indexer{cache: c, streams: semaphore.NewWeighted(streamBudget), slots: map[blobKey]*slot{}}
}

// Index returns a layer's index, after making sure that the store has the layer intact.
func (x *Indexer) Index(ctx context.Context, from store.Reader, desc v1.Descriptor) (*Index, error) {
	s := x.slot(desc)
	index, err := x.fill(ctx, s, from, desc)
	if err != nil {
		return nil, err
	}
	if _, seen := s.seenIn.Load(from); !seen {
		if err := from.Confirm(ctx, desc); err != nil {
			return nil, err
		}
		s.seenIn.Store(from, true)
	}
	return index, nil
}

// Remember records the index of a layer that the caller has just made and hashed.
func (x *Indexer) Remember(desc v1.Descriptor, index *Index) {
	s := x.slot(desc)
	s.Lock()
	defer s.Unlock()
	x.hold(s, index)
	saveIndex(x.cache, desc, index)
}

func (x *Indexer) fill(ctx context.Context, s *slot, from store.Reader, desc v1.Descriptor) (*Index, error) {
	s.Lock()
	defer s.Unlock()
	if index := s.index.Value(); index != nil {
		return index, nil
	}
	index := loadIndex(x.cache, desc)
	if index == nil {
		err := x.throttled(ctx, desc, func() error {
			return stream(ctx, from, desc, func(plain io.Reader) (err error) {
				index, err = Scan(plain)
				return err
			})
		})
		if err != nil {
			return nil, err
		}
		s.seenIn.Store(from, true)
		saveIndex(x.cache, desc, index)
	}
	x.hold(s, index)
	return index, nil
}

func (x *Indexer) hold(s *slot, index *Index) {
	s.index = weak.Make(index)
	if x.pinned.Add(int64(len(index.Entries))) <= maxPinnedEntries {
		s.pin = index
	}
}

func (x *Indexer) slot(desc v1.Descriptor) *slot {
	x.mu.Lock()
	defer x.mu.Unlock()
	key := blobKey{desc.Digest, desc.Size}
	if x.slots[key] == nil {
		x.slots[key] = &slot{}
	}
	return x.slots[key]
}

func (x *Indexer) throttled(ctx context.Context, desc v1.Descriptor, read func() error) error {
	cost := min(max(desc.Size>>20, 1), largeCost)
	if err := x.streams.Acquire(ctx, cost); err != nil {
		return err
	}
	defer x.streams.Release(cost)
	return read()
}
