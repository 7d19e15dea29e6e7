// Package filetree changes file trees in memory as BuildKit's COPY, ADD and WORKDIR change them on disk.
// A tree holds names and metadata. Contents stay where they are until a layer is written.
package filetree

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
)

// ErrUnsupported marks an operation whose exact result only BuildKit can give.
var ErrUnsupported = errors.New("only BuildKit gives the exact result")

// CapabilityRecord is the only extended attribute that BuildKit writes to a layer.
const CapabilityRecord = "SCHILY.xattr.security.capability"

const (
	modeBits      = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky
	directoryMode = 0o755
)

// Owner is a numeric user and group.
type Owner struct{ UID, GID int }

// Node is a file of any type. Only the Edit that made it may change it, so trees share nodes freely.
type Node struct {
	Mode fs.FileMode
	Owner
	Target       string // of a symbolic link
	Capability   string
	Major, Minor int64
	// Body is a regular file's content. Nodes with the same pointer are hard links.
	Body *Body

	list     func() (map[string]*Node, error)
	children map[string]*Node
	edit     *Edit
}

// Body is the file at Path on this machine, the member of Archive at Position, or else Data.
type Body struct {
	Size int64

	Path string
	// Stamp changes whenever the file at Path does. It is empty where that cannot be promised.
	Stamp string

	Archive  *Archive
	Position int

	// Data may also hold a member, to spare ReadAll the archive.
	Data []byte
}

// Archive is a tar that can only be read from its start: a layer, or a file that ADD unpacks.
type Archive struct {
	// Digest names a layer, and File is the source of any other archive.
	Digest string
	File   *Body
	// Walk visits every member in order.
	Walk func(ctx context.Context, visit Visit) error
}

// Visit receives one member of an archive.
type Visit func(position int, header *tar.Header, content io.Reader) error

// Empty returns a tree with nothing in it.
func Empty() *Node { return &Node{Mode: fs.ModeDir | directoryMode} }

// Inline returns a tree with one file.
func Inline(name, content string) (*Node, error) {
	edit := NewEdit(Empty())
	err := edit.put(Clean(name), &Node{Mode: 0o644, Body: &Body{Size: int64(len(content)), Data: []byte(content)}})
	return edit.Root(), err
}

// Lazy returns the directory with children that are listed on first use.
func (n Node) Lazy(list func() (map[string]*Node, error)) *Node {
	n.list = sync.OnceValues(list)
	return &n
}

// Children returns a directory's entries. The caller must not change the map.
func (n *Node) Children() (map[string]*Node, error) {
	if n.list != nil {
		return n.list()
	}
	return n.children, nil
}

// Open reads a body that is not in an archive.
func (b *Body) Open() (io.ReadCloser, error) {
	if b.Path != "" {
		return os.Open(b.Path)
	}
	return io.NopCloser(bytes.NewReader(b.Data)), nil
}

// ReadAll returns the whole of a body.
func (b *Body) ReadAll(ctx context.Context) (data []byte, err error) {
	if b.Path != "" {
		return os.ReadFile(b.Path)
	}
	if b.Archive == nil || b.Data != nil {
		return b.Data, nil
	}
	err = b.Archive.Walk(ctx, func(position int, _ *tar.Header, content io.Reader) (err error) {
		if position == b.Position {
			data, err = io.ReadAll(content)
		}
		return err
	})
	return data, err
}
