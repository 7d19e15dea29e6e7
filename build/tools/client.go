package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/everyarch/everyarch/images/store"
)

const (
	maxRedirects = 10
	attempts     = 3
	firstPause   = 200 * time.Millisecond
	// stallLimit is how long a server may send nothing.
	stallLimit = time.Minute
)

var (
	errNotModified = errors.New("not modified")
	errStalled     = fmt.Errorf("the server sent nothing for %s", stallLimit)
)

// transient marks a fault that another attempt may not meet.
type transient struct{ error }

func (t transient) Unwrap() error { return t.error }

// request is one GET.
type request struct {
	url    *url.URL
	token  string
	header map[string]string
}

// get passes a successful response to read, which starts afresh on each call. A missing file
// gives store.ErrNotFound. No error holds a password, a token or a query.
func (f *Fetcher) get(ctx context.Context, r request, read func(*http.Response) error) error {
	err := f.attempt(ctx, r, read)
	for try, pause := 1, firstPause; try < attempts && errors.As(err, new(transient)); try, pause = try+1, pause*4 {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		err = f.attempt(ctx, r, read)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", shown(r.url), err)
	}
	return nil
}

func (f *Fetcher) attempt(ctx context.Context, r request, read func(*http.Response) error) error {
	if (r.token != "" || r.url.User != nil) && isExposed(r.url) {
		return errors.New("credentials are not sent over plain HTTP; use https://")
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(stallLimit, func() { cancel(errStalled) })
	defer watchdog.Stop()

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url.String(), nil)
	if err != nil {
		return networkFault(err)
	}
	req.Header.Set("User-Agent", "everyarch")
	// Otherwise Go unpacks a .tar.gz that a server labels as gzip-encoded, and its checksum differs.
	req.Header.Set("Accept-Encoding", "identity")
	if r.token != "" {
		req.Header.Set("Authorization", "Bearer "+r.token)
	}
	for name, value := range r.header {
		req.Header.Set(name, value)
	}
	response, err := (&http.Client{Transport: f.options.Transport, CheckRedirect: checkRedirect}).Do(req)
	if err != nil {
		return networkFault(err)
	}
	defer response.Body.Close()
	response.Body = watchedBody{response.Body, watchdog}
	if err := statusError(response); err != nil {
		return err
	}
	return read(response)
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	// Go keeps credentials for a subdomain or another port, and puts the query in Referer.
	next.Header.Del("Referer")
	if !sameOrigin(next.URL, earlier[0].URL) {
		next.Header.Del("Authorization")
	}
	switch {
	case len(earlier) >= maxRedirects:
		return fmt.Errorf("more than %d redirects", maxRedirects)
	case isExposed(next.URL) && !isExposed(earlier[0].URL):
		return fmt.Errorf("it redirects to plain HTTP on %s", next.URL.Host)
	}
	return nil
}

func networkFault(err error) error {
	// This wrapper repeats the address, query and all.
	if wrapper, found := errors.AsType[*url.Error](err); found {
		err = wrapper.Err
	}
	err = fmt.Errorf("network fault: %w", err)
	if errors.As(err, new(*net.OpError)) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return transient{err}
	}
	return err
}

func statusError(response *http.Response) error {
	code := response.StatusCode
	status := fmt.Sprintf("HTTP %d %s", code, http.StatusText(code))
	switch {
	case code == http.StatusOK || code == http.StatusPartialContent && response.Request.Header.Get("Range") != "":
		return nil
	case code == http.StatusNotModified && response.Request.Header.Get("If-None-Match") != "":
		return errNotModified
	case code == http.StatusNotFound || code == http.StatusGone:
		return store.ErrNotFound
	case isRateLimit(response):
		return fmt.Errorf("the server's rate limit is reached (%s); try again later, or name a token's variable in the tool's token-env", status)
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return fmt.Errorf("access is denied (%s); check the address, and the token that the tool's token-env names", status)
	case code >= http.StatusInternalServerError:
		return transient{fmt.Errorf("the server failed (%s); try again later", status)}
	}
	return fmt.Errorf("unexpected answer (%s)", status)
}

// isRateLimit knows that GitHub also says it with 403.
func isRateLimit(response *http.Response) bool {
	if response.StatusCode != http.StatusForbidden {
		return response.StatusCode == http.StatusTooManyRequests
	}
	start, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
	return response.Header.Get("X-RateLimit-Remaining") == "0" || response.Header.Get("Retry-After") != "" ||
		strings.Contains(strings.ToLower(string(start)), "rate limit")
}

// watchedBody holds off the watchdog while bytes arrive.
type watchedBody struct {
	io.ReadCloser
	watchdog *time.Timer
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.watchdog.Reset(stallLimit)
	if err != nil && !errors.Is(err, io.EOF) {
		err = networkFault(err)
	}
	return n, err
}

// shown returns an address without the parts that can be secret.
func shown(address *url.URL) string {
	return address.Scheme + "://" + address.Host + address.EscapedPath()
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host) }

// isExposed reports whether others on the network can read and change the traffic.
func isExposed(address *url.URL) bool {
	host := address.Hostname()
	return address.Scheme != "https" && host != "localhost" && !net.ParseIP(host).IsLoopback()
}
