package filetree

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"strings"
)

// Edit is one Dockerfile step: it makes a new tree from an old one, and knows what it touched.
// Its methods take paths whose parents are not links.
type Edit struct {
	before, root *Node
	// added holds the files of this machine that Add has placed.
	added    map[addedFile]*Body
	excluded []fs.FileInfo
}

// Change is one entry of a step's layer.
type Change struct {
	Path string // without the leading slash
	*Node
}

// NewEdit starts a step on a tree.
func NewEdit(root *Node) *Edit { return &Edit{before: root, root: root} }

// Root returns the tree as it is now.
func (e *Edit) Root() *Node { return e.root }

// Changes lists what was written and its parents, parents first.
func (e *Edit) Changes() (changes []Change, err error) {
	var walk func(at string, dir *Node) error
	walk = func(at string, dir *Node) error {
		return dir.each(func(name string, child *Node) error {
			if child.edit != e {
				return nil
			}
			if strings.HasPrefix(name, ".wh.") {
				return fmt.Errorf("/%s%s has the name of a whiteout, and there %w", at, name, ErrUnsupported)
			}
			changes = append(changes, Change{Path: at + name, Node: child})
			if !child.Mode.IsDir() {
				return nil
			}
			return walk(at+name+"/", child)
		})
	}
	if e.root.edit == e {
		err = walk("", e.root)
	}
	return changes, err
}

// own returns a directory that this edit may change.
func (e *Edit) own(dir *Node) (*Node, error) {
	if dir.edit == e {
		return dir, nil
	}
	children, err := dir.Children()
	owned := *dir
	owned.list, owned.edit, owned.children = nil, e, make(map[string]*Node, len(children))
	maps.Copy(owned.children, children)
	return &owned, err
}

// open returns an existing directory, ready to be changed.
func (e *Edit) open(name string) (dir *Node, err error) {
	if e.root, err = e.own(e.root); err != nil {
		return nil, err
	}
	dir = e.root
	for part := range elements(name) {
		child := dir.children[part]
		if child == nil || !child.Mode.IsDir() {
			return nil, fmt.Errorf("%s %w", name, errNotDirectory)
		}
		if child.edit != e {
			if child, err = e.own(child); err != nil {
				return nil, err
			}
			dir.children[part] = child
		}
		dir = child
	}
	return dir, nil
}

// put stores the metadata and body of a node. A directory keeps the children that are there.
func (e *Edit) put(name string, node *Node) error {
	dir, base := path.Split(name)
	parent, err := e.open(dir)
	if err != nil {
		return err
	}
	placed := *node
	placed.list, placed.children, placed.edit = nil, nil, e
	if old := parent.children[base]; placed.Mode.IsDir() {
		if old == nil || !old.Mode.IsDir() {
			if lower, _ := e.before.lstat(name); lower != nil && lower.Mode.IsDir() {
				return fmt.Errorf("%s is removed and made again, and there %w", name, ErrUnsupported)
			}
			old = Empty()
		}
		if old, err = e.own(old); err != nil {
			return err
		}
		placed.children = old.children
	}
	parent.children[base] = &placed
	return nil
}

// MakeDir creates a directory and its parents, following links, as WORKDIR does.
func (e *Edit) MakeDir(name string, owner *Owner) error {
	resolved, _, err := e.root.Resolve(name)
	if err != nil {
		return err
	}
	return e.makeAll(resolved, directoryMode, owner)
}

func (e *Edit) makeAll(name string, mode fs.FileMode, owner *Owner) error {
	switch node, err := e.root.lstat(name); {
	case err != nil:
		return err
	case node != nil && node.Mode.IsDir():
		return nil
	case node != nil:
		return fmt.Errorf("%s %w", name, errNotDirectory)
	}
	if err := e.makeAll(path.Dir(name), mode, owner); err != nil {
		return err
	}
	parent, err := e.open(path.Dir(name))
	if err != nil {
		return err
	}
	dir := &Node{Mode: fs.ModeDir | mode}
	if parent.Mode&fs.ModeSetgid != 0 {
		// The kernel hands the bit and the group down to a new directory.
		dir.Mode, dir.GID = dir.Mode|fs.ModeSetgid, parent.GID
	}
	if owner != nil {
		dir.Owner = *owner
	}
	return e.put(name, dir)
}

// Overlay lays another tree over this one as a layer would, without following links.
func (e *Edit) Overlay(upper *Node) error { return e.overlay("/", upper) }

func (e *Edit) overlay(at string, dir *Node) error {
	return dir.each(func(name string, child *Node) error {
		if err := e.put(path.Join(at, name), child); err != nil || !child.Mode.IsDir() {
			return err
		}
		return e.overlay(path.Join(at, name), child)
	})
}
