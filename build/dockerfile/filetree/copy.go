package filetree

import (
	"archive/tar"
	"context"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	symbolic "github.com/tonistiigi/dchapes-mode"
)

// Chmod is the value of --chmod. The zero value changes nothing.
type Chmod struct {
	octal    *fs.FileMode
	symbolic *symbolic.Set
}

// ParseChmod reads an octal or symbolic mode.
func ParseChmod(text string) (Chmod, error) {
	if text == "" {
		return Chmod{}, nil
	}
	if bits, err := strconv.ParseUint(text, 8, 12); err == nil {
		return Chmod{octal: new((&tar.Header{Mode: int64(bits)}).FileInfo().Mode())}, nil
	}
	set, err := symbolic.ParseWithUmask(text, 0)
	if err != nil {
		return Chmod{}, fmt.Errorf("--chmod=%s is neither an octal mode up to 7777 nor a symbolic one such as u+x", text)
	}
	return Chmod{symbolic: &set}, nil
}

func (c Chmod) apply(mode fs.FileMode) fs.FileMode {
	switch {
	case mode&fs.ModeSymlink != 0:
	case c.octal != nil:
		return mode.Type() | *c.octal
	case c.symbolic != nil:
		return mode.Type() | c.symbolic.Apply(mode)&modeBits
	}
	return mode
}

// parents returns the mode of the directories that are created above a destination.
func (c Chmod) parents() fs.FileMode {
	if c.octal != nil {
		return c.octal.Perm()
	}
	return directoryMode
}

// CopyOptions are the flags of COPY and ADD.
type CopyOptions struct {
	Owner            *Owner
	Chmod            Chmod
	Include, Exclude []string
	// Unpack, if set, extracts a source that is a tar archive.
	Unpack *Archives
}

// Copy copies what source names in another tree. A dest that ends in a slash is a directory.
func (e *Edit) Copy(ctx context.Context, from *Node, source, dest string, options CopyOptions) error {
	matches, err := from.Glob(source)
	if err != nil {
		return err
	}
	for _, match := range matches {
		_, node, err := from.Resolve(match)
		if err != nil {
			return err
		}
		if node == nil {
			return notFound(match)
		}
		if options.Unpack != nil && node.Body != nil && isArchive(node.Body) {
			err = e.unpack(ctx, options.Unpack, node.Body, dest, options.Owner)
		} else {
			err = e.copyOne(node, path.Base(match), dest, options)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Edit) copyOne(source *Node, name, dest string, options CopyOptions) error {
	above := path.Dir(dest)
	if strings.HasSuffix(dest, "/") || strings.HasSuffix(dest, "/.") {
		above = dest
	}
	above, _, err := e.root.Resolve(above)
	if err != nil {
		return err
	}
	if err := e.makeAll(above, options.Chmod.parents(), options.Owner); err != nil {
		return err
	}
	target, existing, err := e.root.Resolve(dest)
	if err != nil {
		return err
	}
	// Of a directory only the contents are copied, not its own mode and owner.
	above = target
	if !source.Mode.IsDir() {
		if existing != nil && existing.Mode.IsDir() {
			target = path.Join(target, name)
		}
		above = path.Dir(target)
	}
	if err := e.makeAll(above, options.Chmod.parents(), options.Owner); err != nil {
		return err
	}
	selection, err := newSelection(options.Include, options.Exclude)
	if err != nil {
		return err
	}
	c := copier{Edit: e, CopyOptions: options, bodies: map[*Body]*Body{}}
	if source.Mode.IsDir() {
		return c.contents(source, target, selection, func() error { return nil })
	}
	return c.place(source, target)
}

type copier struct {
	*Edit
	CopyOptions
	// bodies keeps hard links within one copy, and makes none between copies.
	bodies map[*Body]*Body
}

// contents copies the selected children of dir. makeParents creates the directories
// above them that were not selected themselves.
func (c copier) contents(dir *Node, target string, within selection, makeParents func() error) error {
	return dir.each(func(name string, child *Node) error {
		target := strings.TrimSuffix(target, "/") + "/" + name
		choice, err := within.enter(name)
		if err != nil {
			return err
		}
		makeSelf := makeParents
		if choice.selected {
			if err := makeParents(); err != nil {
				return err
			}
			if err := c.place(child, target); err != nil {
				return err
			}
		} else {
			made := false
			makeSelf = func() error {
				if made {
					return nil
				}
				made = true
				if err := makeParents(); err != nil {
					return err
				}
				return c.placeParent(child, target)
			}
		}
		if !child.Mode.IsDir() || !choice.mayHoldMore() {
			return nil
		}
		return c.contents(child, target, choice, makeSelf)
	})
}

func (c copier) place(source *Node, target string) error {
	existing, err := c.root.lstat(target)
	switch {
	case err != nil:
		return err
	case existing == nil || existing.Mode.IsDir() == source.Mode.IsDir():
	case existing.Mode&fs.ModeSymlink != 0:
		return fmt.Errorf("cannot copy a directory onto %s, which is a link to %s; name %[1]s/ as the destination of its contents", target, existing.Target)
	case source.Mode.IsDir():
		return fmt.Errorf("cannot copy a directory onto the file %s", target)
	default:
		return fmt.Errorf("cannot copy a file onto the directory %s", target)
	}
	if source.Mode&fs.ModeIrregular != 0 {
		return fmt.Errorf("%s is a device or a pipe, and there %w", target, ErrUnsupported)
	}
	node := *source
	node.Mode = c.Chmod.apply(node.Mode)
	if c.Owner != nil {
		node.Owner = *c.Owner
	}
	// BuildKit leaves a file that is copied over itself out of the layer.
	if existing != nil && existing.edit != c.Edit && sameFile(existing, &node) {
		return nil
	}
	if source.Body != nil {
		if c.bodies[source.Body] == nil {
			c.bodies[source.Body] = new(*source.Body)
		}
		node.Body = c.bodies[source.Body]
	}
	return c.put(target, &node)
}

func sameFile(a, b *Node) bool {
	if a.Body == nil || b.Body == nil || a.Mode != b.Mode || a.Owner != b.Owner {
		return false
	}
	if a.Body.Archive != nil && b.Body.Archive != nil {
		return a.Body.Archive.Digest != "" && a.Body.Archive.Digest == b.Body.Archive.Digest && a.Body.Position == b.Body.Position
	}
	return a.Body.Path != "" && a.Body.Path == b.Body.Path
}

// placeParent copies a directory that is needed only for what is in it. One that exists takes just the mode.
func (c copier) placeParent(source *Node, target string) error {
	if existing, _ := c.root.lstat(target); existing == nil || !existing.Mode.IsDir() {
		return c.place(source, target)
	}
	dir, err := c.open(target)
	if err == nil {
		dir.Mode = source.Mode
	}
	return err
}
