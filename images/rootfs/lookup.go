package rootfs

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/everyarch/everyarch/images/layer"
)

// maxLinks is the kernel's limit on symbolic links in one lookup.
const maxLinks = 40

// Reasons for a failed lookup, besides fs.ErrNotExist and fs.ErrPermission.
var (
	ErrNotDirectory = errors.New("not a directory")
	ErrLoop         = errors.New("too many levels of symbolic links")
	// ErrMounted means that the path leads under a mount, whose content the image does not decide.
	ErrMounted = errors.New("under a mount")
)

// View is how one process sees the tree. The zero value is root's view from /, with nothing mounted.
type View struct {
	// Dir is the working directory, with no symbolic links in it.
	Dir string
	// MaySearch says whether the process may look into a directory.
	MaySearch func(*Node) bool
	// Mounted says what is at a real path in place of the image's file: a node, or
	// nil and true where that is not known. It returns false for the image's own files.
	Mounted func(path string) (*Node, bool)
}

// Trace is the way that a lookup took.
type Trace struct {
	// Path and Node are the real path and the file at the end. After a failure they are
	// the component at fault, with a nil Node if it does not exist.
	Path string
	Node *Node
	// Aliases are the whole paths that the last component's symbolic links led to, in order.
	Aliases []string
	// Link is the last symbolic link that was followed.
	Link *Node
	// Rest is the part of the path that a failed lookup did not reach.
	Rest string
}

// Lookup resolves a path as the kernel does. It follows a symbolic link at the end if follow is set.
func (f *FS) Lookup(view View, name string, follow bool) (Trace, error) {
	t := Trace{Path: "/", Node: f.Root}
	if name == "" {
		return Trace{}, fs.ErrNotExist
	}
	if !path.IsAbs(name) && view.Dir != "" {
		// The way to the working directory needs no permission, and a runtime makes a missing one.
		t.Path, t.Node = view.Dir, f.at(view, view.Dir)
	}
	for links := 0; name != ""; {
		component, rest, more := strings.Cut(name, "/")
		name, t.Rest = rest, name
		switch {
		case t.Node.Kind != layer.Dir:
			return t, ErrNotDirectory
		case component == "":
			continue
		case view.MaySearch != nil && !view.MaySearch(t.Node):
			return t, fs.ErrPermission
		case component == "." || component == "..":
			t.Path = path.Join(t.Path, component)
			t.Node = f.at(view, t.Path)
			continue
		}
		dir, dirPath := t.Node, t.Path
		t.Path, t.Rest = path.Join(dirPath, component), rest
		var mounted bool
		switch t.Node, mounted = view.child(dir, t.Path); {
		case t.Node == nil && mounted:
			return t, ErrMounted
		case t.Node == nil:
			return t, fs.ErrNotExist
		case t.Node.Kind != layer.Symlink || !follow && !more:
			if more && rest == "" && t.Node.Kind != layer.Dir {
				return t, ErrNotDirectory
			}
			continue
		case links == maxLinks:
			return t, ErrLoop
		}
		links++
		t.Link, name = t.Node, t.Node.Link
		if t.Path, t.Node = dirPath, dir; path.IsAbs(name) {
			t.Path, t.Node = "/", f.Root
		}
		if more {
			name += "/" + rest
		} else {
			t.Aliases = append(t.Aliases, path.Join(t.Path, name))
		}
	}
	t.Rest = ""
	return t, nil
}

func (v View) child(dir *Node, childPath string) (node *Node, mounted bool) {
	if v.Mounted != nil {
		if node, mounted = v.Mounted(childPath); mounted {
			return node, true
		}
	}
	return dir.children[path.Base(childPath)], false
}

// at returns the directory at a real path, or an empty one.
func (f *FS) at(view View, dirPath string) *Node {
	node := f.Root
	for end := 1; end <= len(dirPath) && dirPath != "/"; end++ {
		if end == len(dirPath) || dirPath[end] == '/' {
			if node, _ = view.child(node, dirPath[:end]); node == nil {
				node = EmptyDir()
			}
		}
	}
	return node
}

// EmptyDir returns a directory that belongs to no image.
func EmptyDir() *Node { return &Node{Entry: unlistedDir, Mode: unlistedDir.Mode} }

// Stat returns the file at a path, through symbolic links.
func (f *FS) Stat(name string) (*Node, error) { return f.find(name, true) }

// Lstat is Stat that stops at a symbolic link in the last place.
func (f *FS) Lstat(name string) (*Node, error) { return f.find(name, false) }

func (f *FS) find(name string, follow bool) (*Node, error) {
	t, err := f.Lookup(View{}, name, follow)
	if err != nil {
		return nil, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	return t.Node, nil
}

// Resolve returns a path with its symbolic links replaced, as far as it exists, and the rest as written.
func (f *FS) Resolve(name string) (string, error) {
	t, err := f.Lookup(View{}, name, true)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", &fs.PathError{Op: "resolve", Path: name, Err: err}
	}
	return path.Join("/", t.Path, t.Rest), nil
}
