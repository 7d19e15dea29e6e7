package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Describe returns the descriptor of content.
func Describe(mediaType types.MediaType, content []byte) v1.Descriptor {
	sum := sha256.Sum256(content)
	digest := v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum[:])}
	return v1.Descriptor{MediaType: mediaType, Size: int64(len(content)), Digest: digest}
}

// ReadBlob returns a whole blob of at most MaxManifestSize bytes, such as a config.
func ReadBlob(ctx context.Context, from Reader, desc v1.Descriptor) ([]byte, error) {
	if desc.Size > MaxManifestSize {
		return nil, fmt.Errorf("%w: %s has %d bytes, and a manifest or config may have %d", ErrLimit, desc.Digest, desc.Size, MaxManifestSize)
	}
	blob, err := from.Blob(ctx, desc)
	if err != nil {
		return nil, err
	}
	defer blob.Close()
	return io.ReadAll(blob)
}

// checkedReader never reads more than one byte past the stated size.
type checkedReader struct {
	io.Closer
	source io.Reader
	want   v1.Descriptor
	hash   hash.Hash
	count  int64
}

// Checked makes source end in ErrCorrupt unless it matches want.
func Checked(source io.ReadCloser, want v1.Descriptor) (io.ReadCloser, error) {
	hasher, err := v1.Hasher(want.Digest.Algorithm)
	if err != nil {
		return nil, errors.Join(err, source.Close())
	}
	return &checkedReader{Closer: source, source: io.LimitReader(source, want.Size+1), want: want, hash: hasher}, nil
}

func (c *checkedReader) Read(p []byte) (int, error) {
	n, err := c.source.Read(p)
	c.hash.Write(p[:n])
	c.count += int64(n)
	// The last bytes of wrong content are held back, so that no destination ever has it whole.
	ended := errors.Is(err, io.EOF) || c.count >= c.want.Size
	if ended && (c.count != c.want.Size || hex.EncodeToString(c.hash.Sum(nil)) != c.want.Digest.Hex) {
		return 0, fmt.Errorf("%s: %w", c.want.Digest, ErrCorrupt)
	}
	return n, err
}

// CheckDigest refuses a digest that is not safe in a path or a URL, such as the empty one of a descriptor that states none.
func CheckDigest(digest v1.Hash) error {
	if _, err := v1.NewHash(digest.String()); err != nil {
		return fmt.Errorf("%q is not a digest", digest)
	}
	return nil
}
