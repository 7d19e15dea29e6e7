package layout

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/everyarch/everyarch/images/store"
)

const (
	maxMembers       = 200_000
	maxMemberName    = 1024
	maxLinkHops      = 16
	maxInflatedBytes = 64 << 30
)

var (
	gzipMagic = []byte{0x1f, 0x8b}
	zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}
)

// tarFile reads the members of a tar where they lie. Their names never become paths on the host.
type tarFile struct {
	file    *os.File
	members map[string]member
	// compressed says that file is a temporary, inflated copy.
	compressed bool
}

type member struct {
	offset, size int64
	link         string
}

func openTar(ctx context.Context, name string) (*tarFile, error) {
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return nil, fmt.Errorf("it is a directory, and an archive is a file; for a layout write oci:%s", name)
	}
	file, _, err := openRegular(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the file does not exist: %w", store.ErrNotFound)
	} else if err != nil {
		return nil, err
	}
	t := &tarFile{file: file, members: map[string]member{}}
	if err = t.inflate(ctx); err == nil {
		err = t.scan(ctx)
	}
	if err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

func (t *tarFile) close() {
	_ = t.file.Close()
	if t.compressed {
		_ = os.Remove(t.file.Name())
	}
}

func startsWith(content io.ReaderAt, magic []byte) bool {
	start := make([]byte, len(magic))
	n, _ := content.ReadAt(start, 0)
	return bytes.Equal(start[:n], magic)
}

// inflate swaps a compressed file, which cannot be entered midway, for a nameless plain copy.
func (t *tarFile) inflate(ctx context.Context) (err error) {
	var plain io.ReadCloser
	switch {
	case startsWith(t.file, gzipMagic):
		plain, err = gzip.NewReader(t.file)
	case startsWith(t.file, zstdMagic):
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(t.file, zstd.WithDecoderMaxWindow(128<<20)); err == nil {
			plain = decoder.IOReadCloser()
		}
	default:
		return nil
	}
	if err != nil {
		return fmt.Errorf("decompressing: %w", err)
	}
	defer plain.Close()
	spool, err := os.CreateTemp("", "everyarch-archive-")
	if err != nil {
		return err
	}
	_ = os.Remove(spool.Name())
	defer t.file.Close()
	t.file, t.compressed = spool, true
	// Reading it as a tar on the way refuses at once what is none.
	limited := &io.LimitedReader{R: interruptible{plain, ctx}, N: maxInflatedBytes}
	err = t.list(ctx, io.TeeReader(limited, spool), func() (int64, error) { return maxInflatedBytes - limited.N, nil })
	if limited.N == 0 {
		return fmt.Errorf("%w: a compressed archive may hold %d GiB; decompress it first", store.ErrLimit, maxInflatedBytes>>30)
	}
	return err
}

func (t *tarFile) scan(ctx context.Context) error {
	if t.compressed {
		return nil
	}
	return t.list(ctx, t.file, func() (int64, error) { return t.file.Seek(0, io.SeekCurrent) })
}

func (t *tarFile) list(ctx context.Context, stream io.Reader, position func() (int64, error)) error {
	archive := tar.NewReader(stream)
	for count := 0; ctx.Err() == nil; count++ {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case is[*fs.PathError](err):
			return err
		case err != nil && count == 0:
			return fmt.Errorf("it is not a tar archive, plain or compressed with gzip or zstd: %w", err)
		case err != nil:
			return fmt.Errorf("the archive is cut short or damaged, so copy or save it again: %w", err)
		case count >= maxMembers || len(header.Name) > maxMemberName || len(header.Linkname) > maxMemberName:
			return fmt.Errorf("%w: an archive may hold %d files, with names of %d bytes", store.ErrLimit, maxMembers, maxMemberName)
		}
		name := path.Join("/", header.Name)
		switch {
		case header.Typeflag == tar.TypeReg:
			offset, err := position()
			if err != nil {
				return err
			}
			t.members[name] = member{offset: offset, size: header.Size}
		case header.Typeflag == tar.TypeSymlink && !path.IsAbs(header.Linkname):
			t.members[name] = member{link: path.Join(path.Dir(name), header.Linkname)}
		case header.Linkname != "":
			t.members[name] = member{link: path.Join("/", header.Linkname)}
		}
	}
	return ctx.Err()
}

func is[T error](err error) bool {
	_, ok := errors.AsType[T](err)
	return ok
}

// open returns a member, or nil. It follows the links with which `docker save` shares layers.
func (t *tarFile) open(name string) *io.SectionReader {
	name = path.Join("/", name)
	for range maxLinkHops {
		found, ok := t.members[name]
		if !ok {
			break
		}
		name = found.link
		if name == "" {
			return io.NewSectionReader(t.file, found.offset, found.size)
		}
	}
	return nil
}
