// Package rootfs merges layer indexes into the file tree that a container sees.
package rootfs

import (
	"iter"
	"maps"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/executable"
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
