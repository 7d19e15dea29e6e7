package layer

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/executable"
	"github.com/everyarch/everyarch/images/store"
)

const (
	whiteoutPrefix = ".wh."
	opaqueName     = ".wh..wh..opq"

	// Files beyond these sizes are read from the layer again in the rare case that a start needs them.
	maxScriptBody = 32 << 10
	maxSystemBody = 1 << 20
	maxBodies     = 16 << 20
)

// Visitor receives each member of a tar, with its position in Index.Entries.
type Visitor func(position int, header *tar.Header, content io.Reader) error

// Scan indexes an uncompressed tar, and reads it to its very end.
func Scan(plain io.Reader) (*Index, error) {
	hash := sha256.New()
	s := scanner{buffer: make([]byte, maxScriptBody)}
	if err := walkTar(io.TeeReader(plain, hash), s.add); err != nil {
		return nil, err
	}
	return &Index{DiffID: v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(hash.Sum(nil))}, Entries: s.entries}, nil
}

func walkTar(plain io.Reader, visit Visitor) error {
	tooLarge := fmt.Errorf("%w: a layer may unpack to %d GiB", store.ErrLimit, MaxUnpackedBytes>>30)
	limited := &io.LimitedReader{R: plain, N: MaxUnpackedBytes}
	archive := tar.NewReader(limited)
	var unpacked int64
	for position := 0; ; position++ {
		header, err := archive.Next()
		switch {
		case limited.N == 0:
			return tooLarge
		case errors.Is(err, io.EOF):
			return readPadding(plain)
		case errors.Is(err, tar.ErrFieldTooLong):
			return fmt.Errorf("%w: the header of an entry may have 1 MiB", store.ErrLimit)
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return err
		case position >= MaxEntries:
			return fmt.Errorf("%w: a layer may have %d entries", store.ErrLimit, MaxEntries)
		case max(len(header.Name), len(header.Linkname)) > MaxPathLength:
			return fmt.Errorf("%w: the path or link of %.60q... is longer than %d bytes", store.ErrLimit, header.Name, MaxPathLength)
		case header.Size > MaxUnpackedBytes-unpacked:
			return tooLarge
		case header.Typeflag == tar.TypeXGlobalHeader:
			position--
			continue
		}
		unpacked += max(0, header.Size)
		if err := visit(position, header, archive); err != nil {
			return err
		}
	}
}

// readPadding reads what follows the tar, which belongs to the diff ID.
func readPadding(rest io.Reader) error {
	size, err := io.Copy(io.Discard, io.LimitReader(rest, maxPadding+1))
	if size > maxPadding {
		return fmt.Errorf("%w: a layer may have %d MiB after the end of its tar", store.ErrLimit, maxPadding>>20)
	}
	return err
}

type scanner struct {
	entries            []Entry
	buffer             []byte
	indexed, bodyBytes int
}

func (s *scanner) add(_ int, header *tar.Header, content io.Reader) error {
	entry := Entry{
		Path: absolute(header.Name), Mode: uint16(header.Mode & 0o7777), UID: uint32(header.Uid), GID: uint32(header.Gid),
		// A copy, since a record shares the memory of its whole header.
		Capability: strings.Clone(header.PAXRecords["SCHILY.xattr.security.capability"]),
	}
	dir, name := path.Split(entry.Path)
	switch {
	case name == opaqueName:
		entry.Kind, entry.Path = Opaque, path.Clean(dir)
	case strings.HasPrefix(name, whiteoutPrefix):
		entry.Kind, entry.Path = Whiteout, dir+strings.TrimPrefix(name, whiteoutPrefix)
	case header.Typeflag == tar.TypeDir:
		entry.Kind = Dir
	case header.Typeflag == tar.TypeSymlink:
		entry.Kind, entry.Link = Symlink, strings.Clone(header.Linkname)
	case header.Typeflag == tar.TypeLink:
		entry.Kind, entry.Link = HardLink, absolute(header.Linkname)
	case header.Typeflag == tar.TypeChar, header.Typeflag == tar.TypeBlock, header.Typeflag == tar.TypeFifo:
		entry.Kind = Special
	default:
		entry.Size = header.Size
		if err := s.readFile(&entry, content); err != nil {
			return err
		}
	}
	s.indexed += len(entry.Path) + len(entry.Link) + len(entry.Capability) + len(entry.Shebang)
	if b := entry.Binary; b != nil {
		s.indexed += len(b.Interp) + len(b.GoVersion) + len(b.GoModules)
		if b.Linking != nil {
			s.indexed += b.Linking.Size()
		}
	}
	if s.indexed > MaxIndexBytes {
		return fmt.Errorf("%w: the paths and library names in a layer may total %d MiB", store.ErrLimit, MaxIndexBytes>>20)
	}
	s.entries = append(s.entries, entry)
	return nil
}

func (s *scanner) readFile(entry *Entry, content io.Reader) error {
	system := entry.Size <= maxSystemBody && isSystemFile(entry.Path)
	mayBeScript := entry.Size <= maxScriptBody && (entry.Mode&0o111 != 0 || strings.HasSuffix(entry.Path, ".sh"))
	var body []byte
	if (system || mayBeScript) && s.bodyBytes < maxBodies {
		if body = s.buffer; entry.Size > maxScriptBody {
			body = make([]byte, entry.Size)
		}
		body = body[:entry.Size]
		if _, err := io.ReadFull(content, body); err != nil {
			return err
		}
		content = bytes.NewReader(body)
	}
	facts, err := executable.Inspect(content, entry.Size)
	if err != nil {
		return err
	}
	entry.Facts = *facts
	if system || mayBeShell(entry) {
		entry.Body = string(body)
		s.bodyBytes += len(body)
	}
	return nil
}

// isSystemFile reports whether the runtime or the loader reads the file.
func isSystemFile(file string) bool {
	dir, name := path.Split(file)
	return strings.HasSuffix(dir, "/etc/") &&
		(name == "passwd" || name == "group" || name == "nsswitch.conf" || strings.HasPrefix(name, "ld.so.") || strings.HasPrefix(name, "ld-musl-"))
}

func mayBeShell(entry *Entry) bool {
	if entry.Format == executable.Script {
		return strings.Contains(entry.Shebang, "sh")
	}
	extension := path.Ext(entry.Path)
	return (entry.Format == executable.Text || entry.Format == executable.BOMScript) && (extension == "" || extension == ".sh")
}

func absolute(name string) string { return path.Clean("/" + name) }
