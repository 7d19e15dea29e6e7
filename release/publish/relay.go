package publish

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
)

// minPiped is the size below which a blob is held in memory, so that the gate need not wait for its upload to start.
const minPiped = 256 << 10

var errUnread = errors.New("the gate did not read the whole layer")

// Relay is a source that uploads each blob while the gate reads it, so that it is
// downloaded once. It never fails a read over an upload: Push repeats what did not arrive.
type Relay struct {
	store.Reader
	// ctx outlives the reads, because an upload ends after its last byte is read.
	ctx     context.Context
	to      *Target
	started sync.Map
	uploads sync.WaitGroup
}

// Relay returns from, with its layers flowing on into the target. Call Wait when done.
func (t *Target) Relay(ctx context.Context, from store.Reader) *Relay {
	return &Relay{Reader: from, ctx: ctx, to: t}
}

// Wait returns when no upload is running.
func (r *Relay) Wait() { r.uploads.Wait() }

// Blob implements store.Reader.
func (r *Relay) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	if _, again := r.started.LoadOrStore(desc.Digest, true); again {
		return r.Reader.Blob(ctx, desc)
	}
	if desc.Size < minPiped {
		content, err := store.ReadBlob(ctx, r.Reader, desc)
		if err != nil {
			return nil, err
		}
		r.upload(desc, io.NopCloser(bytes.NewReader(content)))
		return io.NopCloser(bytes.NewReader(content)), nil
	}
	output, input := io.Pipe()
	taken, ended := r.upload(desc, output)
	select {
	case <-ended: // the target has the layer, mounted it, or failed
		return r.Reader.Blob(ctx, desc)
	case <-taken:
	}
	blob, err := r.Reader.Blob(ctx, desc)
	if err != nil {
		_ = input.CloseWithError(err)
		return nil, err
	}
	return &tee{blob, input}, nil
}

// upload starts to send a blob, which it reads from stream only if the target needs it.
func (r *Relay) upload(desc v1.Descriptor, stream io.ReadCloser) (taken, ended <-chan struct{}) {
	offer, done := &offer{Reader: r.Reader, stream: stream, taken: make(chan struct{})}, make(chan struct{})
	r.uploads.Go(func() {
		_ = r.to.Upload(r.ctx, offer, desc)
		// An archive reads its blobs later, when it is committed.
		offer.used.Store(true)
		_ = stream.Close()
		close(done)
	})
	return offer.taken, done
}

// offer gives an upload the gate's stream the first time, and the source itself for a retry.
type offer struct {
	store.Reader
	stream io.ReadCloser
	used   atomic.Bool
	taken  chan struct{}
}

func (o *offer) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	if o.used.Swap(true) {
		_ = o.stream.Close()
		return o.Reader.Blob(ctx, desc)
	}
	close(o.taken)
	return o.stream, nil
}

// Origin lets a registry mount the layer.
func (o *offer) Origin(v1.Hash) store.Reader { return o.Reader }

type tee struct {
	source io.ReadCloser
	upload *io.PipeWriter
}

func (t *tee) Read(p []byte) (int, error) {
	n, err := t.source.Read(p)
	if n > 0 && (err == nil || errors.Is(err, io.EOF)) {
		// Once the upload has given up, this returns at once.
		_, _ = t.upload.Write(p[:n])
	}
	if err != nil {
		_ = t.upload.CloseWithError(err)
	}
	return n, err
}

func (t *tee) Close() error {
	_ = t.upload.CloseWithError(errUnread)
	return t.source.Close()
}
