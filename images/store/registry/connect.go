package registry

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/url"
)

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

// pingEither tries the likelier scheme first, and the other where that is allowed.
func (h *host) pingEither(ctx context.Context) (*url.URL, error) {
	first, second := &url.URL{Scheme: "https", Host: h.address}, &url.URL{Scheme: "http", Host: h.address}
	if isLoopback(first) {
		first, second = second, first
	}
	err := h.ping(ctx, first)
	mayFallBack := h.client.isInsecure(first) || isLoopback(first)
	if !mayFallBack || !is[networkError](err) && !isPlainToTLS(err) && (isLoopback(first) || !errors.Is(err, errStalled)) {
		return first, err
	}
	secondErr := h.ping(ctx, second)
	if errors.Is(secondErr, http.ErrSchemeMismatch) || isPlainToTLS(secondErr) {
		return first, err
	}
	return second, secondErr
}

// isPlainToTLS recognises how a TLS server answers plain HTTP.
func isPlainToTLS(err error) bool { return statusOf(err) == http.StatusBadRequest }

func (h *host) ping(ctx context.Context, base *url.URL) error {
	reply, err := h.exchange(ctx, base.JoinPath("v2/"), request{method: http.MethodGet}, "")
	if err != nil {
		return err
	}
	switch reply.StatusCode {
	case http.StatusOK:
		if bytes.HasPrefix(bytes.TrimSpace(reply.discard()), []byte("<")) {
			return errWebPage
		}
	case http.StatusUnauthorized, http.StatusForbidden:
		h.learnChallenge(base, reply)
		reply.discard()
	case http.StatusNotFound:
		reply.discard()
		return refusal("it is not a container registry: /v2/ answers 404; check the host and the port")
	default:
		return reply.failure(login{})
	}
	h.answered.Store(true)
	return nil
}
