// Package layer reads a layer in one pass, without unpacking it, into an index of what it holds.
package layer

import (
	"errors"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/executable"
)

// Limits on one layer, far above real ones.
const (
	MaxEntries       = 2_000_000
	MaxPathLength    = 4096
	MaxUnpackedBytes = 64 << 30
	// MaxIndexBytes bounds the names, link targets and linking facts of all entries together.
	MaxIndexBytes = 256 << 20
	// maxPadding bounds what follows the end of the tar, of which no header gives warning.
	maxPadding    = 64 << 20
	maxZstdWindow = 128 << 20
)

// ErrMalformed means that a layer matches its digest, and that no runtime could unpack it.
var ErrMalformed = errors.New("the layer cannot be unpacked")

// Kind is the type of an entry.
type Kind uint8

// The kinds.
const (
	File Kind = iota
	Dir
	Symlink
	HardLink
	Special  // a device or a named pipe
	Whiteout // removes Path from the layers below
	Opaque   // hides what the layers below have in the directory Path
)

// Entry is one member of a layer's tar.
type Entry struct {
	// Path is clean and absolute.
	Path string
	// Link is a symbolic link's text, or the clean and absolute target of a hard link.
	Link string
	// Body is the content of the small files that a start usually reads, and empty for others.
	Body string
	// Capability is the raw security.capability attribute.
	Capability string
	executable.Facts
	Size     int64
	UID, GID uint32
	// Mode holds the permission, setuid, setgid and sticky bits, as chmod takes them.
	Mode uint16
	Kind Kind
}

// Index lists a layer's entries in the order of its tar. It is shared, and never changed.
type Index struct {
	// DiffID is the digest of the uncompressed tar.
	DiffID  v1.Hash
	Entries []Entry
}
