package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/memo"
)

const (
	// After sharedTokenTries a request gets a token of its own, which no other can have used up.
	sharedTokenTries = 2
	maxTokenTries    = 4
	// maxListBytes and maxPages bound a list of tags or referrers.
	maxListBytes = 64 << 20
	maxPages     = 10_000
)

// repository implements store.Writer. What it has seen, it takes to be still there, tags excepted.
type repository struct {
	host  *host
	name  string
	label string
	scope string

	manifests   memo.Map[v1.Hash, []byte]
	fetched     syncMap[v1.Hash, []byte] // manifests that passed either way
	present     syncMap[v1.Hash, bool]   // manifests
	confirmed   memo.Map[blobKey, struct{}]
	stored      memo.Map[v1.Hash, struct{}] // blobs
	changing    atomic.Bool                 // a blob was new here, so more will be
	referrerAPI atomic.Pointer[bool]
	lists       syncMap[v1.Hash, *referrerList]
}

// send makes one try, with a new token if need be. Any answer but a success is an error.
func (r *repository) send(ctx context.Context, req request) (reply, error) {
	base, err := r.host.connect(ctx)
	if err != nil {
		return reply{}, err
	}
	target, err := (&url.URL{Scheme: base.Scheme, Host: base.Host, Path: "/v2/" + r.name + "/"}).Parse(req.target)
	if err != nil {
		return reply{}, refusal("the registry named an address that is not valid")
	}
	if base.Scheme == "https" && target.Host == base.Host {
		// A registry behind a TLS proxy often names itself with http.
		target.Scheme = base.Scheme
	}
	if err := r.host.client.mayVisit(base, target); err != nil {
		return reply{}, err
	}
	for tries := 1; ; tries++ {
		asked, pass := r.host.challenge.Load(), &grant{}
		if sameOrigin(base, target) {
			if pass, err = r.authorize(ctx, base, req.mountFrom, tries <= sharedTokenTries); err != nil {
				return reply{}, err
			}
		}
		answer, err := r.host.exchange(ctx, target, req, pass.header)
		if err != nil {
			return reply{}, err
		}
		if answer.StatusCode < http.StatusMultipleChoices {
			return answer, nil
		}
		failure := answer.failure(pass.login)
		if !sameOrigin(base, answer.Request.URL) {
			failure.elsewhere = answer.Request.URL.Host
		}
		if failure.status != http.StatusUnauthorized || failure.elsewhere != "" || tries >= maxTokenTries {
			return reply{}, failure
		}
		learned := r.host.learnChallenge(base, answer) && (asked == nil || *asked != *r.host.challenge.Load())
		if pass.renew != nil {
			pass.renew()
		} else if !learned {
			return reply{}, failure
		}
	}
}

// call retries a request until its whole answer is in memory.
func (r *repository) call(ctx context.Context, req request) (answer reply, body []byte, err error) {
	err = r.host.retry(ctx, func() error {
		if answer, err = r.send(ctx, req); err != nil {
			return err
		}
		if req.method == http.MethodGet {
			body, err = answer.read()
		} else {
			answer.discard()
		}
		return err
	})
	return answer, body, err
}

// missing turns the 404 of a read into store.ErrNotFound.
func missing(err error) error {
	if statusOf(err) == http.StatusNotFound {
		return store.ErrNotFound
	}
	return err
}

// pages visits each page of a list.
func (r *repository) pages(ctx context.Context, target string, visit func(answer reply, body []byte) error) error {
	for count, size := 0, 0; target != ""; count++ {
		if count >= maxPages || size > maxListBytes {
			return fmt.Errorf("%w: a list may have %d pages and %d bytes", store.ErrLimit, maxPages, maxListBytes)
		}
		answer, body, err := r.call(ctx, request{method: http.MethodGet, target: target})
		if err != nil && count > 0 {
			// Part of a list must not pass for none.
			return errors.New("page " + fmt.Sprint(count+1) + ": " + err.Error())
		} else if err != nil {
			return err
		}
		if err := visit(answer, body); err != nil {
			return err
		}
		target, size = answer.nextPage(), size+len(body)
	}
	return nil
}

func (r reply) nextPage() string {
	for _, link := range strings.Split(strings.Join(r.Header.Values("Link"), ","), "<") {
		address, parameters, _ := strings.Cut(link, ">")
		if next, err := r.Request.URL.Parse(address); err == nil && strings.Contains(strings.ReplaceAll(parameters, `"`, ""), "rel=next") {
			return next.String()
		}
	}
	return ""
}

// Close implements store.Writer.
func (r *repository) Close() error { return nil }
