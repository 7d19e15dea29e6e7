package check

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
)

// maxKept bounds the compressed layers that are held in memory for one image.
const maxKept = 64 << 20

// keeper fetches a layer once for its two passes: one to index it, and one for its files.
type keeper struct {
	store.Reader
	kept map[v1.Hash]*keptLayer
}

type keptLayer struct {
	once    sync.Once
	content []byte
	err     error
}

// keepLayers prefers the upper layers, where a catalog's files are.
func keepLayers(from store.Reader, layers []v1.Descriptor) *keeper {
	k, room := &keeper{from, map[v1.Hash]*keptLayer{}}, int64(maxKept)
	for _, desc := range slices.Backward(layers) {
		if desc.Size >= 0 && desc.Size <= room {
			k.kept[desc.Digest] = &keptLayer{}
			room -= desc.Size
		}
	}
	return k
}

func (k *keeper) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	kept := k.kept[desc.Digest]
	if kept == nil {
		return k.Reader.Blob(ctx, desc)
	}
	kept.once.Do(func() {
		var blob io.ReadCloser
		if blob, kept.err = k.Reader.Blob(ctx, desc); kept.err == nil {
			defer blob.Close()
			kept.content, kept.err = io.ReadAll(blob)
		}
	})
	return io.NopCloser(bytes.NewReader(kept.content)), kept.err
}
