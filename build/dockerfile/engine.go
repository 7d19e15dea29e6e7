package dockerfile

import (
	"sync"

	"github.com/everyarch/everyarch/build/dockerfile/filetree"
	"github.com/everyarch/everyarch/build/dockerfile/pack"
	"github.com/everyarch/everyarch/images/cache"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/memo"
)

// Engine builds any number of images and platforms at once. It reads each tag and each context
// directory once, and makes each layer once, so a new run needs a new Engine.
type Engine struct {
	Opener store.Opener
	Cache  *cache.Cache
	// Indexer reads the layers of bases, and learns each layer that is made.
	Indexer *layer.Indexer

	once        sync.Once
	packer      *pack.Packer
	archives    *filetree.Archives
	images      memo.Map[string, store.Image]
	bases       memo.Map[baseKey, *base]
	trees       memo.Map[*base, *filetree.Node]
	directories memo.Map[string, *filetree.Node]
}

func (e *Engine) prepare() {
	e.once.Do(func() {
		e.packer, e.archives = &pack.Packer{Cache: e.Cache, Indexer: e.Indexer}, &filetree.Archives{Cache: e.Cache}
	})
}
