package layer

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"runtime/debug"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/cache"
)

// The kinds of cache entry.
const (
	indexKind = "layer-indexes"
	fileKind  = "layer-files"
)

// indexFormat changes with what Scan or executable.Inspect records.
const indexFormat = 1

// codeVersion keeps each release from trusting another's reading of a layer.
var codeVersion = sync.OnceValue(func() string {
	version := fmt.Sprint(indexFormat)
	if info, ok := debug.ReadBuildInfo(); ok {
		version += " " + info.Main.Version
	}
	return version
})

func cacheKey(desc v1.Descriptor, detail string) string {
	return fmt.Sprintf("%s %s %d %s", codeVersion(), desc.Digest, desc.Size, detail)
}

func loadIndex(c *cache.Cache, desc v1.Descriptor) *Index {
	return load[Index](c, indexKind, cacheKey(desc, ""))
}

func saveIndex(c *cache.Cache, desc v1.Descriptor, index *Index) {
	save(c, indexKind, cacheKey(desc, ""), index)
}

func load[T any](c *cache.Cache, kind, key string) *T {
	var value T
	if data, found := c.Get(kind, key); !found || gob.NewDecoder(bytes.NewReader(data)).Decode(&value) != nil {
		return nil
	}
	return &value
}

func save[T any](c *cache.Cache, kind, key string, value *T) {
	var data bytes.Buffer
	if c != nil && gob.NewEncoder(&data).Encode(value) == nil {
		c.Put(kind, key, data.Bytes())
	}
}
