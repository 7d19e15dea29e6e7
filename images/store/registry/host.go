package registry

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/everyarch/everyarch/internal/memo"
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
	base               memo.Map[struct{}, *url.URL]

	answered       atomic.Bool  // it was reachable once, so a refused connection may be a restart
	quietUntil     atomic.Int64 // Unix nanoseconds, from Retry-After
	twoStepUploads atomic.Bool  // it does not take a blob in the POST
	challenge      atomic.Pointer[challenge]
	tokens         syncMap[string, *tokenSlot]
	holders        syncMap[string, string] // for a digest, a repository to mount it from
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

// showWarnings passes on the warnings that the distribution spec defines: 299 - "text".
func (h *host) showWarnings(header http.Header) {
	for _, warning := range header.Values("Warning") {
		if text, found := strings.CutPrefix(warning, "299 - "); found {
			h.client.warn(fmt.Sprintf("%s says: %s", h.name, excerpt(strings.Trim(text, `"`))))
		}
	}
}
