package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/memo"
)

// realProgress is how many bytes a download must gain for its earlier faults to be forgiven.
const realProgress = 16 << 10

// blobKey includes the size, since two manifests may disagree about it.
type blobKey struct {
	digest v1.Hash
	size   int64
}

// Confirm implements store.Reader.
func (r *repository) Confirm(ctx context.Context, desc v1.Descriptor) error {
	if store.IsManifest(desc.MediaType) {
		_, err := r.Resolve(ctx, desc.Digest.String())
		return err
	}
	err := memo.Run(ctx, &r.confirmed, blobKey{desc.Digest, desc.Size}, func() error { return r.stat(ctx, desc) })
	return r.failed("checking blob "+desc.Digest.String(), err)
}

func (r *repository) stat(ctx context.Context, desc v1.Descriptor) error {
	if err := store.CheckDigest(desc.Digest); err != nil {
		return err
	}
	req := request{method: http.MethodHead, target: "blobs/" + desc.Digest.String()}
	answer, _, err := r.call(ctx, req)
	if refusesHead(err) || statusOf(err) == http.StatusForbidden || err == nil && answer.ContentLength == 0 && desc.Size > 0 {
		// Some storage behind a redirect is signed for GET alone, and some proxies give every HEAD the length 0.
		req.method = http.MethodGet
		err = r.host.retry(ctx, func() error {
			if answer, err = r.send(ctx, req); err != nil {
				return err
			}
			return answer.Body.Close()
		})
	}
	switch {
	case err != nil:
		return final(missing(err))
	case answer.isWebPage() && answer.ContentLength != desc.Size:
		return errWebPage
	case answer.ContentLength >= 0 && answer.ContentLength != desc.Size:
		return fmt.Errorf("it has %d bytes, not %d: %w", answer.ContentLength, desc.Size, store.ErrCorrupt)
	}
	r.host.holders.set(desc.Digest.String(), r.name)
	return nil
}

// Blob implements store.Reader. A broken download goes on where it stopped.
func (r *repository) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	d := &download{ctx: ctx, from: r, desc: desc, patience: patience{host: r.host}}
	if err := store.CheckDigest(desc.Digest); err != nil {
		return nil, d.failed(err)
	}
	if err := d.open(); err != nil {
		return nil, d.failed(err)
	}
	r.host.holders.set(desc.Digest.String(), r.name)
	return store.Checked(d, desc)
}

// download is a blob's bytes, over as many connections as it takes.
type download struct {
	ctx      context.Context
	from     *repository
	desc     v1.Descriptor
	body     io.ReadCloser
	offset   int64
	forgiven int64 // the offset at which patience was last renewed
	patience patience
	noRange  bool
	err      error
}

func (d *download) failed(err error) error {
	return d.from.failed("downloading blob "+d.desc.Digest.String(), err)
}

func (d *download) open() error {
	for {
		err := d.request()
		if err == nil {
			return nil
		}
		if err := d.patience.wait(d.ctx, err); err != nil {
			return err
		}
	}
}

func (d *download) request() error {
	req := request{method: http.MethodGet, target: "blobs/" + d.desc.Digest.String()}
	ranged := d.offset > 0 && !d.noRange
	if ranged {
		// Closed, since not every registry takes an open range.
		req.header = http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", d.offset, d.desc.Size-1)}}
	}
	answer, err := d.from.send(d.ctx, req)
	if ranged && (refusesHead(err) || statusOf(err) == http.StatusRequestedRangeNotSatisfiable) {
		d.noRange = true
		return d.request()
	} else if err != nil {
		return missing(err)
	}
	switch {
	case answer.StatusCode == http.StatusPartialContent:
		if !strings.HasPrefix(answer.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", d.offset)) {
			d.noRange, err = true, networkError{errors.New("the registry sent another range than was asked for")}
		}
	case answer.isWebPage() && answer.ContentLength != d.desc.Size:
		err = errWebPage
	default:
		if _, err = io.CopyN(io.Discard, answer.Body, d.offset); errors.Is(err, io.EOF) {
			err = networkError{io.ErrUnexpectedEOF}
		}
	}
	if err != nil {
		_ = answer.Body.Close()
		return err
	}
	d.body = answer.Body
	return nil
}

func (d *download) Read(p []byte) (int, error) {
	for d.err == nil {
		n, err := d.body.Read(p)
		d.offset += int64(n)
		switch {
		case err == nil:
			return n, nil
		case d.offset >= d.desc.Size:
			d.err = io.EOF
		default:
			d.err = d.failed(d.resume(err))
		}
		if n > 0 {
			return n, d.err
		}
	}
	return 0, d.err
}

func (d *download) resume(cause error) error {
	_ = d.body.Close()
	if errors.Is(cause, io.EOF) {
		// Only the registry's word on the size tells a short blob from a short transfer.
		if err := d.from.stat(d.ctx, d.desc); err != nil {
			return err
		}
		cause = networkError{io.ErrUnexpectedEOF}
	}
	if d.offset-d.forgiven >= realProgress {
		d.forgiven, d.patience = d.offset, patience{host: d.from.host}
	}
	if err := d.patience.wait(d.ctx, cause); err != nil {
		return err
	}
	return d.open()
}

func (d *download) Close() error { return d.body.Close() }
