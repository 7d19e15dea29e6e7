package pack

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/pgzip"

	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/internal/atomicfile"
)

const (
	gzipLevel = 2
	// blockSize decides the compressed bytes. The number of blocks in work at once does not.
	blockSize = 1 << 20
)

// compressing bounds memory, and the number of threads that compete.
var compressing = make(chan struct{}, runtime.GOMAXPROCS(0))

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// make writes the layer to the cache or, failing that, to a file that has no name. The file
// stays open, so it can be read even after another process has trimmed the cache.
func (r recipe) make(ctx context.Context) (record, io.ReaderAt, error) {
	select {
	case compressing <- struct{}{}:
		defer func() { <-compressing }()
	case <-ctx.Done():
		return record{}, nil, ctx.Err()
	}
	if sibling, ok := r.Cache.Path(blobKind, ""); ok {
		made, file, err := r.makeIn(ctx, filepath.Dir(sibling), true)
		if _, unwritable := errors.AsType[*fs.PathError](err); !unwritable {
			return made, file, err
		}
	}
	return r.makeIn(ctx, os.TempDir(), false)
}

func (r recipe) makeIn(ctx context.Context, dir string, keep bool) (record, io.ReaderAt, error) {
	// Through a Root, even Windows renames and removes a file that is open.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return record{}, nil, err
	}
	defer root.Close()
	name := atomicfile.TempPrefix + rand.Text()
	file, err := root.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return record{}, nil, err
	}
	defer func() { _ = root.Remove(name) }()
	made, err := r.compress(ctx, file)
	if err != nil {
		return record{}, nil, errors.Join(err, file.Close())
	}
	if path, ok := r.Cache.Path(blobKind, made.Descriptor.Digest.Hex); ok && keep {
		_ = root.Rename(name, filepath.Base(path))
	}
	return made, file, nil
}

// compress reads each file once, for the tar, both digests and the index.
func (r recipe) compress(ctx context.Context, file *os.File) (record, error) {
	digest, checksum := sha256.New(), crc32.New(castagnoli)
	zipper, err := pgzip.NewWriterLevel(io.MultiWriter(file, digest, checksum), gzipLevel)
	if err != nil {
		return record{}, err
	}
	if err := zipper.SetConcurrency(blockSize, min(runtime.GOMAXPROCS(0), 8, int(r.size/blockSize))+1); err != nil {
		return record{}, err
	}
	plain, toScanner := io.Pipe()
	written := make(chan error, 1)
	go func() {
		buffered := bufio.NewWriterSize(io.MultiWriter(zipper, toScanner), 256<<10)
		err := writeTar(ctx, buffered, r.changes, r.epoch)
		err = cmp.Or(err, buffered.Flush(), zipper.Close())
		toScanner.CloseWithError(err)
		written <- err
	}()
	index, err := layer.Scan(plain)
	plain.CloseWithError(err)
	if err := cmp.Or(<-written, err); err != nil {
		return record{}, err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	desc := v1.Descriptor{MediaType: types.OCILayer, Size: size, Digest: digestOf(digest)}
	if err != nil {
		return record{}, err
	}
	r.Indexer.Remember(desc, index)
	return record{Descriptor: desc, DiffID: index.DiffID, Checksum: checksum.Sum32()}, nil
}

// restore opens a cached blob, or makes it again if it is gone or damaged.
func (r recipe) restore(ctx context.Context, known record) (io.ReaderAt, error) {
	if path, ok := r.Cache.Path(blobKind, known.Descriptor.Digest.Hex); ok {
		if file, err := os.Open(path); err == nil {
			checksum := crc32.New(castagnoli)
			if size, err := io.Copy(checksum, file); err == nil && size == known.Descriptor.Size && checksum.Sum32() == known.Checksum {
				return file, nil
			}
			_ = file.Close()
		}
	}
	made, file, err := r.make(ctx)
	if err == nil && made.Descriptor.Digest != known.Descriptor.Digest {
		return nil, fmt.Errorf("a file of the layer %s %w", known.Descriptor.Digest, errChanged)
	}
	return file, err
}
