package filetree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// Directory returns a directory of this machine as BuildKit receives it: owned by root, and
// without what the ignore patterns match. The excluded paths are left out too.
// Each part is read once, when it is first needed.
func Directory(dir string, ignore, excluded []string) (*Node, error) {
	root, err := realPath(dir)
	if err != nil {
		return nil, err
	}
	within, err := newSelection(nil, ignore)
	if err != nil {
		return nil, err
	}
	h := &host{bodies: map[fileID]*Body{}}
	for _, name := range excluded {
		if resolved, err := realPath(name); err == nil {
			h.excluded = append(h.excluded, resolved)
		}
	}
	return Empty().Lazy(h.lister(root, within)), nil
}

func realPath(name string) (string, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

type fileID struct{ device, inode uint64 }

type host struct {
	excluded []string
	// mu guards bodies and the pattern matchers.
	mu     sync.Mutex
	bodies map[fileID]*Body
}

func (h *host) lister(dir string, within selection) func() (map[string]*Node, error) {
	return func() (map[string]*Node, error) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		children := make(map[string]*Node, len(entries))
		for _, entry := range entries {
			h.mu.Lock()
			choice, err := within.enter(entry.Name())
			wanted := choice.selected || entry.IsDir() && choice.mayHoldMore()
			h.mu.Unlock()
			if err != nil {
				return nil, err
			}
			name := filepath.Join(dir, entry.Name())
			if !wanted || slices.Contains(h.excluded, name) {
				continue
			}
			// A file may vanish meanwhile, as an editor's do.
			if node, err := h.node(name, choice); node != nil {
				children[entry.Name()] = node
			} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
		return children, nil
	}
}

// node returns nil for what is not part of the context.
func (h *host) node(name string, choice selection) (*Node, error) {
	info, err := os.Lstat(name)
	if err != nil {
		return nil, err
	}
	node := Node{Mode: info.Mode() & (fs.ModeType | modeBits)}
	if runtime.GOOS == "windows" {
		node.Mode = node.Mode.Type() | (node.Mode|0o111)&0o755
	}
	switch node.Mode.Type() {
	case fs.ModeDir:
		return h.directory(name, node.Lazy(h.lister(name, choice)), choice)
	case fs.ModeSymlink:
		target, err := os.Readlink(name)
		if err != nil {
			return nil, err
		}
		node.Mode, node.Target = fs.ModeSymlink|fs.ModePerm, filepath.ToSlash(target)
	case fs.ModeSocket:
		node.Mode, node.Body = node.Mode&modeBits, &Body{}
	case 0:
		node.Body = h.body(name, info)
	default:
		node.Major, node.Minor = deviceNumbers(info)
	}
	return &node, nil
}

func (h *host) directory(name string, dir *Node, choice selection) (*Node, error) {
	if isOutput(name) {
		return nil, nil
	}
	// A directory that exists only to hold our output would make the second build differ from the first.
	holdsOutput := slices.ContainsFunc(h.excluded, func(output string) bool {
		return strings.HasPrefix(output, name+string(filepath.Separator))
	})
	if choice.selected && !holdsOutput {
		return dir, nil
	}
	children, err := dir.Children()
	if len(children) > 0 || choice.selected && err != nil {
		return dir, nil
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	return nil, err
}

// isOutput recognises a layout that an earlier run wrote to another place than this run does.
func isOutput(dir string) bool {
	if _, err := os.Lstat(filepath.Join(dir, "oci-layout")); err != nil {
		return false
	}
	ignored, _ := os.ReadFile(filepath.Join(dir, ".gitignore"))
	return strings.TrimSpace(string(ignored)) == "*"
}

func (h *host) body(name string, info fs.FileInfo) *Body {
	body := &Body{Size: info.Size(), Path: name, Stamp: stamp(info)}
	id, linked := hardLinkID(info)
	if !linked {
		return body
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.bodies[id] == nil {
		h.bodies[id] = body
	}
	return h.bodies[id]
}
