package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/everyarch/everyarch/images/store/internal/once"
)

// Uploads have slots of their own, since each may wait for a download from the same host.
const (
	maxQuestions = 48
	maxUploads   = 24
	maxRedirects = 10
)

// host is what all repositories of one registry share.
type host struct {
	client             *Client
	name               string
	address            string // differs from name for Docker Hub
	http               *http.Client
	questions, uploads *semaphore.Weighted
	base               once.Map[struct{}, *url.URL]

	answered       atomic.Bool  // it was reachable once, so a refused connection may be a restart
	quietUntil     atomic.Int64 // Unix nanoseconds, from Retry-After
	twoStepUploads atomic.Bool  // it does not take a blob in the POST
	challenge      atomic.Pointer[challenge]
	tokens         memo[string, *tokenSlot]
	holders        memo[string, string] // for a digest, a repository to mount it from
}

func (c *Client) newHost(name string) (*host, error) {
	h := &host{
		client: c, name: name, address: name,
		questions: semaphore.NewWeighted(maxQuestions), uploads: semaphore.NewWeighted(maxUploads),
	}
	if name == dockerHub {
		h.address = dockerHubAPI
	}
	config, err := c.tlsConfig(name)
	if err != nil {
		return nil, err
	}
	// HTTP/1.1, so that parallel layers do not share one connection's window.
	verified := &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableCompression: true,
		MaxIdleConnsPerHost: maxQuestions + maxUploads, IdleConnTimeout: time.Minute,
		MaxResponseHeaderBytes: 1 << 20, WriteBufferSize: 64 << 10, ReadBufferSize: 64 << 10,
	}
	unverified := verified.Clone()
	unverified.TLSClientConfig.InsecureSkipVerify = true
	h.http = &http.Client{Transport: byTrust{c, verified, unverified}, CheckRedirect: h.checkRedirect}
	return h, nil
}

// byTrust skips verification for the hosts that the user listed, and not for those they redirect to.
type byTrust struct {
	client               *Client
	verified, unverified http.RoundTripper
}

func (b byTrust) RoundTrip(req *http.Request) (*http.Response, error) {
	if b.client.isInsecure(req.URL) {
		return b.unverified.RoundTrip(req)
	}
	return b.verified.RoundTrip(req)
}

// checkRedirect is stricter than net/http, which passes credentials on to subdomains and other ports.
func (h *host) checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	switch {
	case len(via) >= maxRedirects:
		return refusal("the registry redirects in a circle")
	case next.Method != first.Method:
		// A write that became a GET would seem to have worked.
		return refusal(fmt.Sprintf("the registry redirects a %s to %s as a %s; name the registry by its final address", first.Method, next.URL.Host, next.Method))
	case sameOrigin(first.URL, next.URL):
		return nil
	case first.Header.Get("Content-Type") == formType:
		return refusal("the token service redirects to " + next.URL.Host + ", and credentials go to no other host")
	}
	next.Header.Del("Authorization")
	next.Header.Del("Referer")
	return h.client.mayVisit(first.URL, next.URL)
}

// connect finds out, once, whether the host speaks TLS and how it wants clients to log in.
func (h *host) connect(ctx context.Context) (*url.URL, error) {
	return h.base.Do(ctx, struct{}{}, func() (base *url.URL, err error) {
		err = h.retry(ctx, func() error {
			base, err = h.pingEither(ctx)
			return err
		})
		return base, final(err)
	})
}

func (h *host) pingEither(ctx context.Context) (*url.URL, error) {
	secure, plain := &url.URL{Scheme: "https", Host: h.address}, &url.URL{Scheme: "http", Host: h.address}
	if isLoopback(plain) {
		plainErr := h.ping(ctx, plain)
		if status := statusOf(plainErr); plainErr == nil || errors.Is(plainErr, errStalled) || status != 0 && status != http.StatusBadRequest {
			return plain, plainErr
		}
		err := h.ping(ctx, secure)
		if err != nil && !isTLSFault(err) && statusOf(err) == 0 {
			return plain, plainErr
		}
		return secure, err
	}
	err := h.ping(ctx, secure)
	if err != nil && statusOf(err) == 0 && h.client.isInsecure(plain) {
		return plain, h.ping(ctx, plain)
	}
	return secure, err
}

func (h *host) ping(ctx context.Context, base *url.URL) error {
	reply, err := h.exchange(ctx, base.JoinPath("v2/"), request{method: http.MethodGet}, "")
	if err != nil {
		return err
	}
	if reply.StatusCode == http.StatusUnauthorized || reply.StatusCode == http.StatusForbidden {
		h.learnChallenge(base, reply)
		reply.discard()
	} else if reply.StatusCode == http.StatusNotFound {
		reply.discard()
		return refusal("it is not a container registry: /v2/ answers 404; check the host and the port")
	} else if reply.StatusCode != http.StatusOK {
		return reply.failure(login{})
	} else if body, _ := reply.read(); bytes.HasPrefix(bytes.TrimSpace(body), []byte("<")) {
		return errWebPage
	}
	h.answered.Store(true)
	return nil
}

// showWarnings passes on the warnings that the distribution spec defines: 299 - "text".
func (h *host) showWarnings(header http.Header) {
	for _, warning := range header.Values("Warning") {
		if text, found := strings.CutPrefix(warning, "299 - "); found {
			h.client.warn(fmt.Sprintf("%s says: %s", h.name, excerpt(strings.Trim(text, `"`))))
		}
	}
}

// memo is a typed map for many goroutines. The zero value is empty and ready.
type memo[K comparable, V any] struct{ entries sync.Map }

func (m *memo[K, V]) get(key K) (V, bool) {
	stored, _ := m.entries.Load(key)
	value, found := stored.(V)
	return value, found
}

func (m *memo[K, V]) set(key K, value V) { m.entries.Store(key, value) }

// ensure returns the key's value, which is initial if it had none.
func (m *memo[K, V]) ensure(key K, initial V) V {
	stored, _ := m.entries.LoadOrStore(key, initial)
	return stored.(V)
}

func (m *memo[K, V]) keys() (keys []K) {
	for key := range m.entries.Range {
		keys = append(keys, key.(K))
	}
	return keys
}
