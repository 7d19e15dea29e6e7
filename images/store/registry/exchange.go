package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/everyarch/everyarch/images/store"
)

// commitRate is the slowest, in bytes a second, that a registry is expected to store what it has received.
const commitRate = 4 << 20

// request can be sent any number of times.
type request struct {
	method string
	// target is relative to /v2/NAME/, or an address that the registry gave.
	target    string
	header    http.Header
	body      func() (io.ReadCloser, error)
	size      int64
	mountFrom string // a second repository that the token must cover
}

func (r request) with(contentType string, content []byte) request {
	r.header, r.size = http.Header{"Content-Type": {contentType}}, int64(len(content))
	r.body = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
	return r
}

// reply is an answer whose body is still to be read or closed.
type reply struct {
	*http.Response
	authorization string // what was sent, to keep it out of messages
}

// exchange sends a request once, and gives up on it when the other side stays silent.
func (h *host) exchange(ctx context.Context, target *url.URL, r request, authorization string) (reply, error) {
	slots := h.questions
	if r.body != nil {
		slots = h.uploads
	}
	if r.header.Get("Content-Type") != formType {
		// A token is exempt: the uploads that hold every slot may be waiting for it.
		if err := slots.Acquire(ctx, 1); err != nil {
			return reply{}, err
		}
		defer slots.Release(1)
	}
	if err := sleep(ctx, time.Until(time.Unix(0, h.quietUntil.Load()))); err != nil {
		return reply{}, err
	}
	w := newWatch(ctx, h.client.options.Timeout)
	req, err := w.prepare(target, r)
	if err != nil {
		w.end()
		return reply{}, err
	}
	if authorization != "" {
		req.Header.Set("Authorization", authorization)
	}
	w.timer.Reset(w.timeout)
	response, err := h.http.Do(req) //nolint:bodyclose // the reply's user closes it
	w.answered.Store(true)
	w.timer.Stop()
	if err != nil {
		defer w.end()
		return reply{}, w.explain(err)
	}
	h.showWarnings(response.Header)
	response.Body = watchedDownload{response.Body, w}
	return reply{response, authorization}, nil
}

// watch cancels a request that makes no progress. Its timer runs only while the registry is being waited for.
type watch struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	timer    *time.Timer
	timeout  time.Duration
	answered atomic.Bool
}

func newWatch(ctx context.Context, timeout time.Duration) *watch {
	w := &watch{timeout: timeout}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	w.timer = time.AfterFunc(timeout, func() { w.cancel(fmt.Errorf("%w for %s", errStalled, timeout)) })
	w.timer.Stop()
	return w
}

func (w *watch) end() {
	w.timer.Stop()
	w.cancel(nil)
}

func (w *watch) prepare(target *url.URL, r request) (*http.Request, error) {
	req, err := http.NewRequestWithContext(w.ctx, r.method, target.String(), nil)
	if err != nil {
		return nil, refusal("the registry named an address that is not valid")
	}
	maps.Copy(req.Header, r.header)
	req.Header.Set("User-Agent", "everyarch")
	if r.size > 0 {
		req.ContentLength = r.size
		req.GetBody = func() (io.ReadCloser, error) {
			source, err := r.body()
			if err != nil {
				return nil, sourceError{err}
			}
			return watchedUpload{source, w, w.timeout + time.Duration(r.size/commitRate)*time.Second}, nil
		}
		req.Body, err = req.GetBody()
	}
	return req, err
}

// explain finds why a request ended, and drops its URL, whose query may be a signed secret.
func (w *watch) explain(err error) error {
	if cause := context.Cause(w.ctx); cause != nil {
		return cause
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return networkError{err}
}

type watchedUpload struct {
	io.ReadCloser
	watch      *watch
	commitTime time.Duration
}

func (u watchedUpload) Read(p []byte) (int, error) {
	if u.watch.answered.Load() {
		return u.ReadCloser.Read(p)
	}
	u.watch.timer.Stop()
	n, err := u.ReadCloser.Read(p)
	switch {
	case err == nil:
		u.watch.timer.Reset(u.watch.timeout)
	case errors.Is(err, io.EOF):
		u.watch.timer.Reset(u.commitTime)
	default:
		u.watch.cancel(sourceError{err})
	}
	return n, err
}

type watchedDownload struct {
	body  io.ReadCloser
	watch *watch
}

func (d watchedDownload) Read(p []byte) (int, error) {
	d.watch.timer.Reset(d.watch.timeout)
	n, err := d.body.Read(p)
	d.watch.timer.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		err = d.watch.explain(err)
	}
	return n, err
}

func (d watchedDownload) Close() error {
	defer d.watch.end()
	return d.body.Close()
}

// read returns a body no larger than a manifest, and closes it.
func (r reply) read() ([]byte, error) {
	defer r.Body.Close()
	if err := store.CheckManifestSize(r.ContentLength); err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, store.MaxManifestSize+1))
	if err != nil {
		return nil, err
	}
	return body, store.CheckManifestSize(int64(len(body)))
}

// discard returns the start of the body and closes it. Reading a short one lets the connection be reused.
func (r reply) discard() []byte {
	defer r.Body.Close()
	start, _ := io.ReadAll(io.LimitReader(r.Body, 64<<10))
	return start
}

func (r reply) mediaType() string {
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return mediaType
}

func (r reply) isWebPage() bool { return r.mediaType() == "text/html" }
