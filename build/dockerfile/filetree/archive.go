package filetree

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/everyarch/everyarch/images/cache"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/memo"
)

const listingKind = "archive-listings"

// Archives lists the members of each archive once, since that means decompressing all of it.
type Archives struct {
	Cache *cache.Cache

	listings memo.Map[string, []*tar.Header]
}

func (a *Archives) list(ctx context.Context, file *Body) ([]*tar.Header, error) {
	key := fmt.Sprintf("v1 %q %d %s", file.Path, file.Size, file.Stamp)
	return a.listings.Do(ctx, key, func() (headers []*tar.Header, err error) {
		if stored, found := a.Cache.Get(listingKind, key); found && gob.NewDecoder(bytes.NewReader(stored)).Decode(&headers) == nil {
			return headers, nil
		}
		headers = nil
		err = walkFile(ctx, file, func(position int, header *tar.Header, _ io.Reader) error {
			headers = append(headers, header)
			if position >= layer.MaxEntries || len(header.Name) > layer.MaxPathLength {
				return fmt.Errorf("%w: %s may have %d members, with paths of %d bytes", store.ErrLimit, file.Path, layer.MaxEntries, layer.MaxPathLength)
			}
			return nil
		})
		var encoded bytes.Buffer
		if err == nil && file.Stamp != "" && gob.NewEncoder(&encoded).Encode(headers) == nil {
			a.Cache.Put(listingKind, key, encoded.Bytes())
		}
		return headers, err
	})
}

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
