package rootfs

import (
	"fmt"
	"path"
	"strings"

	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/store"
)

// unlistedDir stands for a parent directory that no layer lists.
var unlistedDir = &layer.Entry{Kind: layer.Dir, Mode: 0o755}

// merger applies layers as overlayfs stacks them. Each layer is unpacked into a directory of
// its own, so a path follows the links of its own layer only, and its parents hide lower links.
type merger struct {
	fs    *FS
	layer *Layer
	nodes int
	// A tar lists a directory's files together, so the last parent is nearly always the next one.
	lastPath string
	lastDir  *Node
}

// Merge stacks layers that have their indexes, lowest first.
func Merge(layers []*Layer) (*FS, error) {
	m := merger{fs: &FS{Root: &Node{Entry: unlistedDir, Mode: unlistedDir.Mode}, Layers: layers}}
	for _, m.layer = range layers {
		if err := m.apply(); err != nil {
			return nil, &LayerError{m.layer, err}
		}
	}
	return m.fs, nil
}

func (m *merger) apply() error {
	entries := m.layer.Index.Entries
	if m.nodes += len(entries); m.nodes > MaxNodes {
		return errTooManyNodes
	}
	// Whiteouts hide only what is below, wherever they stand in the tar.
	m.lastDir = nil
	for i := range entries {
		if err := m.hide(&entries[i]); err != nil {
			return err
		}
	}
	nodes := make([]Node, len(entries))
	for i := range entries {
		entry := &entries[i]
		if entry.Kind == layer.Whiteout || entry.Kind == layer.Opaque {
			continue
		}
		nodes[i] = Node{Entry: entry, Mode: entry.Mode, UID: entry.UID, GID: entry.GID, Layer: m.layer, Position: i}
		if err := m.add(&nodes[i]); err != nil {
			return err
		}
	}
	return nil
}

var errTooManyNodes = fmt.Errorf("%w: an image's layers may hold %d files and directories", store.ErrLimit, MaxNodes)

func (m *merger) hide(entry *layer.Entry) error {
	if entry.Kind != layer.Whiteout && entry.Kind != layer.Opaque {
		return nil
	}
	parent, name := path.Split(entry.Path)
	if entry.Kind == layer.Opaque {
		parent = entry.Path
	}
	dir, err := m.directory(parent, 0)
	if err != nil {
		return err
	}
	if entry.Kind == layer.Opaque {
		dir.children = nil
	} else {
		delete(dir.children, name)
	}
	return nil
}

func (m *merger) add(node *Node) error {
	parent, name := path.Split(node.Path)
	if name == "" {
		// Runtimes give the root the mode 0755, whatever a layer says.
		return nil
	}
	if m.lastDir == nil || parent != m.lastPath {
		dir, err := m.directory(parent, 0)
		if err != nil {
			return err
		}
		m.lastPath, m.lastDir = parent, dir
	}
	old := m.lastDir.children[name]
	if old != nil && old.Layer == m.layer && old.Path == node.Path {
		m.layer.Repeats = node.Path
	}
	switch node.Kind {
	case layer.HardLink:
		target, err := m.fs.Lstat(node.Link)
		if err != nil || target.Kind == layer.Dir {
			return fmt.Errorf("%w: %s is a hard link to %s, which is not a file of the image", layer.ErrMalformed, node.Path, node.Link)
		}
		if target.Layer != m.layer {
			m.layer.LinksDown = node.Path
		}
		// Unpacking applies the link's header to the file that both names share.
		target.Mode, target.UID, target.GID = node.Mode, node.UID, node.GID
		*node = *target
	case layer.Dir:
		if old != nil {
			node.children = old.children
		}
	}
	m.lastDir.put(name, node)
	return nil
}

// directory returns the directory at an absolute path, and makes what is missing of it.
func (m *merger) directory(dirPath string, links int) (*Node, error) {
	dir, walked := m.fs.Root, 0
	for name := range strings.SplitSeq(dirPath, "/") {
		parent := dirPath[:walked]
		if walked += len(name) + 1; name == "" {
			continue
		}
		child := dir.children[name]
		switch {
		case child != nil && child.Kind == layer.Dir:
			child.Implied = child.Implied || child.Layer != m.layer
		case child == nil || child.Layer != m.layer:
			if m.nodes++; m.nodes > MaxNodes {
				return nil, errTooManyNodes
			}
			child = &Node{Entry: unlistedDir, Mode: unlistedDir.Mode, Layer: m.layer}
			dir.put(name, child)
		case child.Kind == layer.Symlink && links < maxLinks:
			if path.IsAbs(child.Link) {
				parent = "/"
			}
			return m.directory(path.Join(parent, child.Link, dirPath[min(walked, len(dirPath)):]), links+1)
		default:
			return nil, fmt.Errorf("%w: it puts files under %s%s, which it has not made a directory", layer.ErrMalformed, parent, name)
		}
		dir = child
	}
	return dir, nil
}

func (n *Node) put(name string, child *Node) {
	if n.children == nil {
		n.children = map[string]*Node{}
	}
	n.children[name] = child
}
