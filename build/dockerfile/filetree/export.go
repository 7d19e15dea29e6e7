package filetree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

var errAnywhere = errors.New("a pattern can lead anywhere")

// Only returns a tree that holds at least what the patterns match.
func (n *Node) Only(patterns []string) (*Node, error) {
	lists := make([][]string, len(patterns))
	for i, pattern := range patterns {
		lists[i] = Split(pattern)
		if strings.Contains(pattern, "**") {
			return n, nil
		}
	}
	pruned, err := n.only(lists)
	if errors.Is(err, errAnywhere) {
		return n, nil
	}
	return pruned, err
}

func (n *Node) only(patterns [][]string) (*Node, error) {
	if n.Mode&fs.ModeSymlink != 0 {
		return nil, errAnywhere
	}
	pruned := &Node{Mode: n.Mode, children: map[string]*Node{}}
	// Even below a directory that is kept whole, another pattern may lead through a link.
	err := n.each(func(name string, child *Node) (err error) {
		var rests [][]string
		for _, pattern := range patterns {
			if len(pattern) == 0 {
				continue
			}
			if matched, _ := path.Match(pattern[0], name); matched {
				rests = append(rests, pattern[1:])
			}
		}
		if rests != nil {
			pruned.children[name], err = child.only(rests)
		}
		return err
	})
	if !n.Mode.IsDir() || slices.ContainsFunc(patterns, func(pattern []string) bool { return len(pattern) == 0 }) {
		return n, err
	}
	return pruned, err
}

// Export copies a tree of this machine's files into an existing directory.
func (n *Node) Export(ctx context.Context, dir string) error {
	return n.export(ctx, dir, map[*Body]string{})
}

func (n *Node) export(ctx context.Context, dir string, written map[*Body]string) error {
	return n.each(func(name string, child *Node) (err error) {
		target := filepath.Join(dir, name)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case child.Mode&fs.ModeSymlink != 0:
			return os.Symlink(child.Target, target)
		case child.Mode.IsDir():
			if err = os.Mkdir(target, 0o700); err == nil {
				err = child.export(ctx, target, written)
			}
		case child.Body == nil:
			return fmt.Errorf("%s is a device or a pipe; list it in .dockerignore", name)
		case written[child.Body] != "":
			return os.Link(written[child.Body], target)
		default:
			written[child.Body], err = target, child.Body.export(target)
		}
		if err != nil {
			return err
		}
		return os.Chmod(target, child.Mode)
	})
}

func (b *Body) export(target string) error {
	source, err := b.Open()
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	return errors.Join(err, file.Close())
}
