package filetree

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// isArchive reports whether ADD unpacks a file. Its name plays no part.
func isArchive(file *Body) bool {
	found := false
	_ = walkFile(context.Background(), file, func(int, *tar.Header, io.Reader) error {
		found = true
		return fs.SkipAll
	})
	return found
}

func walkFile(ctx context.Context, file *Body, visit Visit) error {
	packed, err := file.Open()
	if err != nil {
		return err
	}
	defer packed.Close()
	plain, err := decompress(bufio.NewReaderSize(packed, 64<<10))
	if err != nil {
		return err
	}
	members := tar.NewReader(plain)
	for position := 0; ctx.Err() == nil; position++ {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("unpack %s: %w", file.Path, err)
		}
		if err := visit(position, header, members); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func decompress(packed *bufio.Reader) (io.Reader, error) {
	magic, _ := packed.Peek(6)
	skippableFrame := len(magic) >= 4 && magic[0]&0xf0 == 0x50 && string(magic[1:4]) == "\x2a\x4d\x18"
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b\x08")):
		return gzip.NewReader(packed)
	case bytes.HasPrefix(magic, []byte("BZh")):
		return bzip2.NewReader(packed), nil
	case bytes.HasPrefix(magic, []byte("\xfd7zXZ\x00")):
		return xz.NewReader(packed)
	case bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")) || skippableFrame:
		// With a concurrency of one there is no goroutine to close.
		return zstd.NewReader(packed, zstd.WithDecoderConcurrency(1))
	}
	return packed, nil
}

// unpack extracts an archive as tar would with dest for its root.
func (e *Edit) unpack(ctx context.Context, file *Body, dest string, owner *Owner) error {
	dest, _, err := e.root.Resolve(dest)
	if err != nil {
		return err
	}
	if err := e.makeAll(dest, directoryMode, owner); err != nil {
		return err
	}
	archive := &Archive{File: file, Walk: func(ctx context.Context, visit Visit) error { return walkFile(ctx, file, visit) }}
	return archive.Walk(ctx, func(position int, header *tar.Header, _ io.Reader) error {
		name := path.Clean(header.Name)
		if header.Typeflag == tar.TypeXGlobalHeader || name == "." {
			return nil
		}
		node := &Node{
			Mode: header.FileInfo().Mode(), Owner: Owner{UID: header.Uid, GID: header.Gid},
			Capability: header.PAXRecords[CapabilityRecord],
		}
		if owner != nil {
			node.Owner = *owner
		}
		unusual := fmt.Errorf("%s holds the unusual member %q, and there %w", file.Path, header.Name, ErrUnsupported)
		switch header.Typeflag {
		case tar.TypeDir, tar.TypeFifo:
		case tar.TypeChar, tar.TypeBlock:
			node.Major, node.Minor = header.Devmajor, header.Devminor
		case tar.TypeReg:
			node.Body = &Body{Size: header.Size, Archive: archive, Position: position}
		case tar.TypeSymlink:
			node.Mode, node.Target = fs.ModeSymlink|fs.ModePerm, header.Linkname
		case tar.TypeLink:
			// A link that differs from its file, or leads out of the archive, would change that file too.
			linked, _ := e.root.lstat(path.Join(dest, Clean(header.Linkname)))
			if linked == nil || linked.Body == nil || linked.Body.Archive != archive ||
				linked.Mode != node.Mode || linked.Owner != node.Owner || linked.Capability != node.Capability {
				return unusual
			}
			node.Body = linked.Body
		default:
			return unusual
		}
		if name == "/" || strings.HasPrefix(name+"/", "../") {
			return unusual
		}
		return e.extract(dest, name, node)
	})
}

func (e *Edit) extract(dest, name string, node *Node) error {
	target := path.Join(dest, name)
	if dest == "/" {
		// Links mean the same inside the archive's root and outside it.
		parent, existing, err := e.root.Resolve(path.Dir(target))
		if err != nil {
			return err
		}
		if existing != nil {
			target = path.Join(parent, path.Base(target))
		}
	}
	if parent, _ := e.root.lstat(path.Dir(target)); parent == nil || !parent.Mode.IsDir() {
		// Directories that the archive only implies belong to root, even under a setgid one.
		if err := e.makeAll(path.Dir(target), directoryMode, &Owner{}); errors.Is(err, errNotDirectory) {
			return fmt.Errorf("the archive writes %s through a link or a file, and there %w", target, ErrUnsupported)
		} else if err != nil {
			return err
		}
	}
	return e.put(target, node)
}
