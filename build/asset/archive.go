package asset

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/everyarch/everyarch/images/store"
)

// The limits on one archive.
const (
	MaxUnpackedSize = 4 << 30
	MaxEntries      = 200_000
	maxWindow       = 256 << 20
)

// ErrDamaged marks an archive that cannot be unpacked.
var ErrDamaged = errors.New("the archive is damaged or cut short")

// Entry is a file or link in an archive. A file that is no archive is its own only entry.
type Entry struct {
	// Name is slash-separated, and empty for a file that is no archive. Nothing is ever written under it.
	Name string
	// Link is the name of the entry that a symbolic or hard link leads to.
	Link string
	Size int64
	// Mode is zero where the format keeps none.
	Mode fs.FileMode
	// special is set for a directory or a device, which only counts towards the limits.
	special bool
}

type visitor func(entry Entry, content io.Reader) error

// walker reads one archive, within the limits.
type walker struct {
	ctx      context.Context
	visit    visitor
	entries  int
	unpacked int64
}

// walk visits a file's entries in order. It goes by the content, since names mislead.
func walk(ctx context.Context, name string, visit visitor) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	err = (&walker{ctx: ctx, visit: visit}).file(file, info.Size())
	var local *fs.PathError
	if err == nil || errors.Is(err, store.ErrLimit) || errors.As(err, &local) || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}

func (w *walker) file(file *os.File, size int64) error {
	raw := bufio.NewReaderSize(file, 64<<10)
	var plain io.Reader
	var err error
	switch {
	case hasMagic(raw, 0, "PK\x03\x04"), hasMagic(raw, 0, "PK\x05\x06"):
		return w.zip(file, size)
	case hasMagic(raw, 0, "\x1f\x8b"):
		plain, err = gzip.NewReader(raw)
	case hasMagic(raw, 0, "\xfd7zXZ\x00"):
		plain, err = xz.NewReader(raw)
	case hasMagic(raw, 0, "BZh"):
		plain = bzip2.NewReader(raw)
	case hasMagic(raw, 0, "\x28\xb5\x2f\xfd"):
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(raw, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow)); err == nil {
			defer decoder.Close()
		}
		plain = decoder
	case isTar(raw):
		plain = raw
	default:
		return w.entry(Entry{Size: size}, raw)
	}
	if err != nil {
		return err
	}
	stream := bufio.NewReaderSize(&boundedReader{ctx: w.ctx, source: plain}, 64<<10)
	if isTar(stream) {
		return w.tar(stream)
	}
	return w.single(stream)
}

func hasMagic(r *bufio.Reader, offset int, magic string) bool {
	start, _ := r.Peek(offset + len(magic))
	return len(start) == offset+len(magic) && bytes.HasSuffix(start, []byte(magic))
}

func isTar(r *bufio.Reader) bool { return hasMagic(r, 257, "ustar") }

func (w *walker) tar(stream io.Reader) error {
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// The compressor's own checksum comes last.
			_, err := io.Copy(io.Discard, stream)
			return err
		} else if err != nil {
			return err
		}
		entry := Entry{Name: clean(header.Name), Size: header.Size, Mode: fs.FileMode(header.Mode).Perm()}
		switch header.Typeflag {
		case tar.TypeReg, tar.TypeGNUSparse:
		case tar.TypeLink:
			entry.Link = clean(header.Linkname)
		case tar.TypeSymlink:
			entry.Link = path.Join(path.Dir(entry.Name), header.Linkname)
		default:
			entry.special = true
		}
		if err := w.entry(entry, archive); err != nil {
			return err
		}
	}
}

func (w *walker) zip(file io.ReaderAt, size int64) error {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return err
	}
	for _, member := range archive.File {
		if !member.Mode().IsDir() {
			if err := w.zipMember(member); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *walker) zipMember(member *zip.File) error {
	content, err := member.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	entry := Entry{Name: clean(member.Name), Size: int64(min(member.UncompressedSize64, MaxUnpackedSize+1))}
	if member.Mode()&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(io.LimitReader(content, 4096))
		if err != nil {
			return err
		}
		entry.Link = path.Join(path.Dir(entry.Name), string(target))
	}
	stream := &boundedReader{ctx: w.ctx, source: content}
	if err := w.entry(entry, stream); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, stream)
	return err
}

// single visits one compressed file, whose size is known only once it is unpacked.
func (w *walker) single(stream io.Reader) error {
	spool, err := os.CreateTemp("", "everyarch-asset-*")
	if err != nil {
		return err
	}
	defer os.Remove(spool.Name())
	defer spool.Close()
	size, err := io.Copy(spool, stream)
	if err != nil {
		return err
	}
	return w.entry(Entry{Size: size}, io.NewSectionReader(spool, 0, size))
}

func (w *walker) entry(entry Entry, content io.Reader) error {
	w.entries++
	w.unpacked += min(entry.Size, MaxUnpackedSize+1)
	switch {
	case w.entries > MaxEntries:
		return fmt.Errorf("%w: an archive may hold %d files", store.ErrLimit, MaxEntries)
	case w.unpacked > MaxUnpackedSize:
		return errTooLarge
	case entry.special:
		return nil
	}
	return w.visit(entry, content)
}

func clean(name string) string { return path.Clean(strings.ReplaceAll(name, `\`, "/")) }

var errTooLarge = fmt.Errorf("%w: an archive may unpack to %d GiB", store.ErrLimit, MaxUnpackedSize>>30)

// boundedReader stops at MaxUnpackedSize, or when the work is cancelled. It repeats
// its error, which bufio drops after a Peek and some decompressors give only once.
type boundedReader struct {
	ctx    context.Context
	source io.Reader
	count  int64
	err    error
}

func (b *boundedReader) Read(p []byte) (n int, err error) {
	if err := cmp.Or(b.err, b.ctx.Err()); err != nil {
		return 0, err
	}
	n, b.err = b.source.Read(p)
	if b.count += int64(n); b.count > MaxUnpackedSize {
		b.err = errTooLarge
	}
	return n, b.err
}
