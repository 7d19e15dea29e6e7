package filetree

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
)

const maxLinks = 255

var errNotDirectory = errors.New("is not a directory")

// Clean returns the absolute form of a path, which cannot lead out of the root.
func Clean(name string) string { return path.Join("/", name) }

// Split returns the elements of a path's clean form.
func Split(name string) []string { return slices.Collect(elements(Clean(name))) }

func elements(clean string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for part := range strings.SplitSeq(clean, "/") {
			if part != "" && !yield(part) {
				return
			}
		}
	}
}

// lstat returns the node at a path whose parents are not links, or nil.
func (n *Node) lstat(name string) (*Node, error) {
	for part := range elements(name) {
		if !n.Mode.IsDir() {
			return nil, fmt.Errorf("a parent of %s %w", name, errNotDirectory)
		}
		children, err := n.Children()
		n = children[part]
		if n == nil {
			return nil, err
		}
	}
	return n, nil
}

// Resolve follows every link in a path, inside the tree. The node is nil if nothing is there yet.
func (n *Node) Resolve(name string) (string, *Node, error) {
	resolved, rest, node := "/", Split(name), n
	for links := 0; len(rest) > 0; {
		next := path.Join(resolved, rest[0])
		var err error
		if node, err = n.lstat(next); err != nil {
			return "", nil, err
		}
		rest = rest[1:]
		if node == nil || node.Mode&fs.ModeSymlink == 0 {
			resolved = next
			continue
		}
		if links++; links > maxLinks {
			return "", nil, fmt.Errorf("%s: too many levels of symbolic links", name)
		}
		if strings.Contains(strings.TrimLeft(node.Target, "./")+"/", "/../") {
			return "", nil, fmt.Errorf("%s links to %s, and there %w", next, node.Target, ErrUnsupported)
		}
		if path.IsAbs(node.Target) {
			resolved = "/"
		}
		resolved, rest, node = "/", append(Split(path.Join(resolved, node.Target)), rest...), n
	}
	return resolved, node, nil
}

// HasWildcard reports whether a source is a pattern.
func HasWildcard(name string) bool {
	escaped := false
	for _, r := range name {
		if !escaped && strings.ContainsRune("*?[", r) {
			return true
		}
		escaped = !escaped && r == '\\'
	}
	return false
}

// Glob returns the paths that a source names. Links are followed only before the first wildcard.
func (n *Node) Glob(source string) ([]string, error) {
	parts := Split(source)
	first := slices.IndexFunc(parts, HasWildcard)
	if first < 0 {
		return []string{Clean(source)}, nil
	}
	base := Clean(path.Join(parts[:first]...))
	resolved, dir, err := n.Resolve(base)
	if err != nil {
		return nil, err
	}
	if dir == nil {
		return nil, notFound(base)
	}
	return dir.match(resolved, parts[first:])
}

func (n *Node) match(at string, patterns []string) (matches []string, err error) {
	if len(patterns) == 0 {
		return []string{at}, nil
	}
	err = n.each(func(name string, child *Node) error {
		// To BuildKit, a malformed pattern is one that matches nothing.
		if matched, _ := path.Match(patterns[0], name); !matched {
			return nil
		}
		below, err := child.match(path.Join(at, name), patterns[1:])
		matches = append(matches, below...)
		return err
	})
	return matches, err
}

// each visits the children in the order of their names.
func (n *Node) each(visit func(name string, child *Node) error) error {
	children, err := n.Children()
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(children)) {
		if err := visit(name, children[name]); err != nil {
			return err
		}
	}
	return nil
}

// NotFoundError names a source that is not in its tree.
type NotFoundError struct{ Path string }

func (e *NotFoundError) Error() string { return e.Path + " not found" }

func notFound(name string) error { return &NotFoundError{Path: name} }
