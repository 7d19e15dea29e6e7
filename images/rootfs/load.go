package rootfs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/store"
)

// LayerError says which layer could not be read or unpacked.
type LayerError struct {
	Layer *Layer
	Err   error
}

func (e *LayerError) Error() string { return fmt.Sprintf("layer %s: %v", e.Layer.Desc.Digest, e.Err) }
func (e *LayerError) Unwrap() error { return e.Err }

// Load reads a child's layers in parallel, checks their diff IDs and merges them.
// Its error joins a *LayerError for each layer at fault.
func Load(ctx context.Context, indexer *layer.Indexer, from store.Reader, child *index.Child) (*FS, error) {
	if child.Config == nil {
		return nil, fmt.Errorf("%s is an artifact of type %s, not an image", child.Desc.Digest, child.Manifest.Config.MediaType)
	}
	loading := Loading{Indexer: indexer, Store: from}
	defer loading.Stop()
	loading.Begin(ctx, child.Manifest.Layers)
	return loading.Finish(child.Config)
}

// Loading is Load in two steps, for a caller that has the manifest and not yet the config.
type Loading struct {
	Indexer *layer.Indexer
	Store   store.Reader

	layers   []*Layer
	failures []error
	cancel   context.CancelFunc
	reads    sync.WaitGroup
}

// Begin starts to read the layers.
func (g *Loading) Begin(ctx context.Context, descs []v1.Descriptor) {
	ctx, g.cancel = context.WithCancel(ctx)
	g.layers, g.failures = make([]*Layer, len(descs)), make([]error, len(descs))
	for i, desc := range descs {
		g.layers[i] = &Layer{Desc: desc, Store: g.Store, Indexer: g.Indexer}
		g.reads.Go(func() { g.failures[i] = g.layers[i].read(ctx) })
	}
}

// Stop ends the reads that still run.
func (g *Loading) Stop() {
	if g.cancel != nil {
		g.cancel()
	}
	g.reads.Wait()
}

// Finish waits for the layers, holds them to the config, and merges them.
func (g *Loading) Finish(config *v1.ConfigFile) (*FS, error) {
	diffIDs := config.RootFS.DiffIDs
	if len(g.layers) != len(diffIDs) {
		return nil, fmt.Errorf("the image is %w: its manifest has %d layers and its config %d diff IDs", index.ErrMalformed, len(g.layers), len(diffIDs))
	}
	g.reads.Wait()
	steps := slices.DeleteFunc(slices.Clone(config.History), func(h v1.History) bool { return h.EmptyLayer })
	var failures []error
	for i, l := range g.layers {
		if len(steps) == len(g.layers) {
			l.Step = steps[i].CreatedBy
		}
		err := g.failures[i]
		if err == nil && l.Index.DiffID != diffIDs[i] {
			err = fmt.Errorf("%w: it unpacks to %s, and the config's diff ID is %s", store.ErrCorrupt, l.Index.DiffID, diffIDs[i])
		}
		if err != nil {
			failures = append(failures, &LayerError{l, err})
		}
	}
	if len(failures) > 0 {
		return nil, errors.Join(failures...)
	}
	return Merge(g.layers)
}

func (l *Layer) read(ctx context.Context) (err error) {
	switch kind := string(l.Desc.MediaType); {
	case strings.HasSuffix(kind, "+encrypted"):
		return errors.New("it is encrypted")
	case !strings.HasPrefix(kind, "application/vnd.oci.image.layer.") && !strings.HasPrefix(kind, "application/vnd.docker.image.rootfs."):
		return fmt.Errorf("%w: its type is %q", layer.ErrMalformed, kind)
	}
	l.Index, err = l.Indexer.Index(ctx, l.Store, l.Desc)
	return err
}
