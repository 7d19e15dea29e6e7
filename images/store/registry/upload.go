package registry

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/memo"
)

const (
	// smallBlob is the size up to which sending a blob twice costs less than a round trip.
	smallBlob   = 64 << 10
	octetStream = "application/octet-stream"
	uploadsPath = "blobs/uploads/"
)

// PutBlob implements store.Writer.
func (r *repository) PutBlob(ctx context.Context, desc v1.Descriptor, from store.Reader) error {
	err := memo.Run(ctx, &r.stored, desc.Digest, func() error {
		if err := store.CheckDigest(desc.Digest); err != nil {
			return err
		}
		if !r.isLikelyNew(desc) {
			if err := r.stat(ctx, desc); !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrCorrupt) {
				return err
			}
		}
		r.changing.Store(true)
		if err := r.upload(ctx, desc, from); err != nil {
			return err
		}
		r.host.holders.set(desc.Digest.String(), r.name)
		return nil
	})
	return r.failed("uploading blob "+desc.Digest.String(), err)
}

// isLikelyNew saves asking about the configs and signatures that follow new content. Layers and the empty config are shared.
func (r *repository) isLikelyNew(desc v1.Descriptor) bool {
	return r.changing.Load() && desc.Size > int64(len("{}")) && desc.Size <= smallBlob && !strings.Contains(string(desc.MediaType), "tar")
}

// mountSource names another repository of this registry that holds the blob.
func (r *repository) mountSource(digest v1.Hash, from store.Reader) string {
	switch from := from.(type) {
	case *repository:
		if from.host == r.host && from.name != r.name {
			return from.name
		}
	case interface{ Origin(v1.Hash) store.Reader }:
		return r.mountSource(digest, from.Origin(digest))
	}
	if holder, _ := r.host.holders.get(digest.String()); holder != r.name {
		return holder
	}
	return ""
}

func (r *repository) upload(ctx context.Context, desc v1.Descriptor, from store.Reader) error {
	content := request{
		header: http.Header{"Content-Type": {octetStream}}, size: desc.Size,
		body: func() (io.ReadCloser, error) { return from.Blob(ctx, desc) },
	}
	source := r.mountSource(desc.Digest, from)
	if source == "" && desc.Size <= smallBlob {
		whole, err := store.ReadBlob(ctx, from, desc)
		if err != nil {
			return sourceError{err}
		}
		content = request{}.with(octetStream, whole)
	}
	shortcut, sent := r.shortcut(desc, source, content), false
	return r.host.retry(ctx, func() error {
		if sent && desc.Size > smallBlob && r.stat(ctx, desc) == nil {
			return nil // only the reply was lost
		}
		opening := request{method: http.MethodPost, target: uploadsPath}
		if shortcut != nil {
			opening = *shortcut
		}
		answer, err := r.send(ctx, opening)
		if shortcut != nil && err != nil && statusOf(err) != http.StatusTooManyRequests {
			shortcut = nil
			if !isTransient(err) {
				answer, err = r.send(ctx, request{method: http.MethodPost, target: uploadsPath})
			}
		}
		if err != nil {
			return err
		}
		answer.discard()
		if shortcut != nil && answer.StatusCode == http.StatusCreated {
			return nil
		} else if shortcut != nil && source == "" {
			r.host.twoStepUploads.Store(true)
		}
		sent = true
		err = r.finish(ctx, answer, desc, content)
		status := statusOf(err)
		if status == http.StatusNotFound || status == http.StatusRequestedRangeNotSatisfiable || status == http.StatusBadRequest && shortcut != nil {
			// The session was lost, or kept part of an earlier try. A new one starts clean.
			err = networkError{errors.New(err.Error())}
		}
		shortcut = nil
		return err
	})
}

// shortcut returns a POST that may store the blob at once. A registry that declines opens an upload instead.
func (r *repository) shortcut(desc v1.Descriptor, source string, content request) *request {
	switch {
	case source != "":
		query := url.Values{"mount": {desc.Digest.String()}, "from": {source}}
		return &request{method: http.MethodPost, target: uploadsPath + "?" + query.Encode(), mountFrom: source}
	case desc.Size <= smallBlob && !r.host.twoStepUploads.Load():
		content.method, content.target = http.MethodPost, uploadsPath+"?digest="+url.QueryEscape(desc.Digest.String())
		return &content
	}
	return nil
}

// finish sends the whole blob to the upload that opened.
func (r *repository) finish(ctx context.Context, opened reply, desc v1.Descriptor, content request) error {
	location, err := opened.Location()
	if err != nil {
		return refusal("the answer names no place to upload to; check whether a proxy is in the way")
	}
	// The rest of the query may be signed, so it stays as it came.
	if !location.Query().Has("digest") {
		location.RawQuery = strings.TrimPrefix(location.RawQuery+"&digest="+url.QueryEscape(desc.Digest.String()), "&")
	}
	content.method, content.target = http.MethodPut, location.String()
	answer, err := r.send(ctx, content)
	if err == nil {
		answer.discard()
	}
	return err
}
