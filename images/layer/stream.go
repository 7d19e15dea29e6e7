package layer

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/everyarch/everyarch/images/store"
)

// Walk streams a layer's members. What visit has read is known to be right only once Walk returns nil.
func Walk(ctx context.Context, from store.Reader, desc v1.Descriptor, visit Visitor) error {
	var visitErr error
	err := stream(ctx, from, desc, func(plain io.Reader) error {
		return walkTar(plain, func(position int, header *tar.Header, content io.Reader) error {
			watched := &watchedReader{ctx: ctx, source: content}
			err := visit(position, header, watched)
			if watched.err == nil {
				visitErr = err
			}
			return err
		})
	})
	if visitErr != nil {
		return visitErr
	}
	return err
}

// stream gives consume the uncompressed layer, and names the true cause of a failure.
func stream(ctx context.Context, from store.Reader, desc v1.Descriptor, consume func(plain io.Reader) error) error {
	blob, err := from.Blob(ctx, desc)
	if err != nil {
		return err
	}
	defer blob.Close()
	source := &watchedReader{ctx: ctx, source: blob}
	err = decompress(source, consume)
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		err = fmt.Errorf("%w: a zstd window may have %d MiB", store.ErrLimit, maxZstdWindow>>20)
	}
	if errors.Is(err, store.ErrLimit) {
		return err
	}
	// Only the blob's end tells a damaged transfer from a layer that was made wrong.
	if _, _ = io.Copy(io.Discard, source); source.err != nil {
		return source.err
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return nil
}

// decompress goes by the first bytes and not by the media type, as runtimes do.
func decompress(packed io.Reader, consume func(plain io.Reader) error) error {
	buffered := bufio.NewReaderSize(packed, 64<<10)
	var plain io.Reader = buffered
	magic, _ := buffered.Peek(4)
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b\x08")):
		inflater, err := gzip.NewReader(buffered)
		if err != nil {
			return err
		}
		plain = inflater
	case string(magic) == "\x28\xb5\x2f\xfd" || len(magic) == 4 && magic[0]&0xf0 == 0x50 && string(magic[1:]) == "\x2a\x4d\x18":
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return err
		}
		defer decoder.Close()
		plain = decoder
	}
	ahead := readAhead(plain)
	defer ahead.stop()
	return consume(ahead)
}

// watchedReader remembers the first failure of its source, and stops with its context.
type watchedReader struct {
	ctx    context.Context
	source io.Reader
	err    error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	if w.err == nil {
		w.err = w.ctx.Err()
	}
	if w.err != nil {
		return 0, w.err
	}
	n, err := w.source.Read(p)
	if err != io.EOF {
		w.err = err
	}
	return n, err
}
