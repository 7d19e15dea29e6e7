// Package pack turns a step's changes into a layer, and caches it.
package pack

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash"
	"io"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/build/dockerfile/filetree"
	"github.com/everyarch/everyarch/images/cache"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/internal/memo"
)

const (
	recordKind = "layer-records"
	blobKind   = "layer-blobs"
)

// format starts every key. It names what could give other bytes for the same files.
var format = sync.OnceValue(func() string {
	text := "v1 "
	if info, ok := debug.ReadBuildInfo(); ok {
		text += info.GoVersion + " "
		for _, module := range info.Deps {
			if strings.HasPrefix(module.Path, "github.com/klauspost/") {
				text += module.Version + " "
			}
		}
	}
	return text
})

// Packer makes each distinct layer once, for any number of goroutines.
type Packer struct {
	Cache   *cache.Cache
	Indexer *layer.Indexer

	layers memo.Map[string, Layer]
}

// Layer is a gzipped tar.
type Layer struct {
	Descriptor v1.Descriptor
	DiffID     v1.Hash
	// Open reads it, for as long as the process lives.
	Open func() (io.ReadCloser, error)
}

// record is what the cache knows about a layer, whether or not it still has the blob.
type record struct {
	Descriptor v1.Descriptor
	DiffID     v1.Hash
	Checksum   uint32
}

// recipe is everything that a layer is made from.
type recipe struct {
	*Packer
	keys
	changes []filetree.Change
	epoch   time.Time
}

// Pack returns the layer of the changes, with every time set to the epoch.
func (p *Packer) Pack(ctx context.Context, changes []filetree.Change, epoch time.Time) (Layer, error) {
	r := recipe{Packer: p, keys: keysOf(changes, epoch), changes: changes, epoch: epoch}
	return p.layers.Do(ctx, r.source, func() (Layer, error) {
		known, found, err := r.find(ctx)
		if err != nil {
			return Layer{}, err
		}
		// A cached blob is opened and checked only if someone reads it. By then this call's context may have ended.
		content := sync.OnceValues(func() (io.ReaderAt, error) { return r.restore(context.WithoutCancel(ctx), known) })
		if !found {
			var file io.ReaderAt
			if known, file, err = r.make(ctx); err != nil {
				return Layer{}, err
			}
			content = func() (io.ReaderAt, error) { return file, nil }
			r.put(known, known.DiffID.String(), r.shape)
			r.settle(known)
		}
		return Layer{Descriptor: known.Descriptor, DiffID: known.DiffID, Open: func() (io.ReadCloser, error) {
			file, err := content()
			return io.NopCloser(io.NewSectionReader(file, 0, known.Descriptor.Size)), err
		}}, nil
	})
}

// find looks a layer up by its files' stamps, and else by the hash of its tar, which
// is worth working out only if a layer of this shape has been made before.
func (r recipe) find(ctx context.Context) (known record, found bool, err error) {
	known, found = r.get(r.source)
	if found && r.settled {
		return known, true, nil
	}
	_, found = r.get(r.shape)
	if !found {
		return known, false, nil
	}
	sum := sha256.New()
	if err := writeTar(ctx, sum, r.changes, r.epoch); err != nil {
		return known, false, err
	}
	known, found = r.get(digestOf(sum).String())
	if found {
		r.settle(known)
	}
	return known, found, nil
}

// settle lets the next run find the layer without reading its files. If one has changed
// since it was listed, its stamp never occurs again, and the entry is never used.
func (r recipe) settle(known record) {
	if r.settled {
		r.put(known, r.source)
	}
}

func (p *Packer) get(key string) (known record, found bool) {
	stored, found := p.Cache.Get(recordKind, format()+key)
	found = found && json.Unmarshal(stored, &known) == nil
	return known, found
}

func (p *Packer) put(known record, keys ...string) {
	stored, err := json.Marshal(known)
	if err != nil {
		return
	}
	for _, key := range keys {
		p.Cache.Put(recordKind, format()+key, stored)
	}
}

func digestOf(sum hash.Hash) v1.Hash {
	return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum.Sum(nil))}
}
