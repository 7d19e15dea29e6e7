// Package rootfs merges layer indexes into the file tree that a container sees.
package rootfs

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/executable"
	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/store"
)

// MaxNodes bounds the files and directories of all of an image's layers together.
const MaxNodes = 4_000_000

// Layer is one layer of an image, and where to read more of it than its index holds.
type Layer struct {
	Desc  v1.Descriptor
	Index *layer.Index
	// Step is the Dockerfile step that made it, if the history says.
	Step    string
	Store   store.Reader
	Indexer *layer.Indexer

	// Merge sets these to a path that the layer lists twice, and to a hard link whose
	// file is in a lower layer. Some runtimes refuse to unpack such a layer.
	Repeats, LinksDown string

	completing sync.Mutex
	completed  map[int]*executable.Binary
}

// Node is a file, directory or symbolic link. Hard links are nodes that share an Entry.
type Node struct {
	// Entry holds the content. Its Path is where that was first put, and may differ from the node's.
	*layer.Entry
	// Mode, UID and GID are the node's own: a later hard link can change them.
	Mode     uint16
	UID, GID uint32
	// Implied marks a directory of a lower layer that a higher one writes into without listing it.
	// containerd keeps its owner and mode; podman and Docker make it root's, with mode 0755.
	Implied bool
	// Layer and Position say where Entry is. Layer is nil for the root of an image that never lists it.
	Layer    *Layer
	Position int

	children map[string]*Node
}

// Child returns a directory's entry, or nil.
func (n *Node) Child(name string) *Node { return n.children[name] }

// Children lists a directory by name.
func (n *Node) Children() iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		for _, name := range slices.Sorted(maps.Keys(n.children)) {
			if !yield(name, n.children[name]) {
				return
			}
		}
	}
}

// FS is an image's merged file tree. It is never changed once made.
type FS struct {
	Root   *Node
	Layers []*Layer
}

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
	descs, diffIDs := child.Manifest.Layers, child.Config.RootFS.DiffIDs
	if len(descs) != len(diffIDs) {
		return nil, fmt.Errorf("the image is %w: its manifest has %d layers and its config %d diff IDs", index.ErrMalformed, len(descs), len(diffIDs))
	}
	steps := slices.DeleteFunc(slices.Clone(child.Config.History), func(h v1.History) bool { return h.EmptyLayer })
	layers, failures := make([]*Layer, len(descs)), make([]error, len(descs))
	var group sync.WaitGroup
	for i, desc := range descs {
		l := &Layer{Desc: desc, Store: from, Indexer: indexer}
		if layers[i] = l; len(steps) == len(descs) {
			l.Step = steps[i].CreatedBy
		}
		group.Go(func() {
			if err := l.load(ctx, diffIDs[i]); err != nil {
				failures[i] = &LayerError{l, err}
			}
		})
	}
	group.Wait()
	if err := errors.Join(failures...); err != nil {
		return nil, err
	}
	return Merge(layers)
}

func (l *Layer) load(ctx context.Context, diffID v1.Hash) (err error) {
	switch kind := string(l.Desc.MediaType); {
	case strings.HasSuffix(kind, "+encrypted"):
		return errors.New("it is encrypted")
	case !strings.HasPrefix(kind, "application/vnd.oci.image.layer.") && !strings.HasPrefix(kind, "application/vnd.docker.image.rootfs."):
		return fmt.Errorf("%w: its type is %q", layer.ErrMalformed, kind)
	}
	if l.Index, err = l.Indexer.Index(ctx, l.Store, l.Desc); err == nil && l.Index.DiffID != diffID {
		return fmt.Errorf("%w: it unpacks to %s, and the config's diff ID is %s", store.ErrCorrupt, l.Index.DiffID, diffID)
	}
	return err
}
