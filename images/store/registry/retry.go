package registry

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"time"
)

const (
	maxTries = 6
	// maxSlowTries bounds faults that are unlikely to pass, or costly to wait for.
	maxSlowTries = 3
	// maxToldTries applies while the registry itself says when to come back.
	maxToldTries  = 10
	firstPause    = 200 * time.Millisecond
	maxRetryAfter = 2 * time.Minute
)

// patience counts the failures of one operation.
type patience struct {
	host          *host
	tries, stalls int
	told          time.Duration
}

// retry runs attempt until it succeeds or is not worth repeating.
func (h *host) retry(ctx context.Context, attempt func() error) error {
	p := patience{host: h}
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		if err := p.wait(ctx, err); err != nil {
			return err
		}
	}
}

// wait pauses before another try, or returns the error to give up with.
func (p *patience) wait(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if !isTransient(cause) {
		return cause
	}
	p.tries++
	limit := maxTries
	pause := min(firstPause, p.host.client.options.Timeout/100) << (min(p.tries, maxTries) - 1)
	pause = pause/2 + rand.N(pause+1)
	status, _ := errors.AsType[*statusError](cause)
	switch {
	case errors.Is(cause, errStalled):
		p.stalls++
	case isUnreachable(cause) && !p.host.answered.Load():
		limit = maxSlowTries
	case status != nil && status.retryAfter > 0:
		if p.told += status.retryAfter; p.told > maxRetryAfter {
			return final(cause)
		}
		limit, pause = maxToldTries, status.retryAfter
		p.host.quietUntil.Store(max(p.host.quietUntil.Load(), time.Now().Add(pause).UnixNano()))
	}
	if p.tries >= limit || p.stalls >= maxSlowTries {
		return final(fmt.Errorf("%w (tried %d times)", cause, p.tries))
	}
	return sleep(ctx, pause)
}

// finalError has been retried already, so the operation around it must not start again.
type finalError struct{ error }

func (f finalError) Unwrap() error { return f.error }

func final(err error) error {
	if err == nil {
		return nil
	}
	return finalError{err}
}

func isTransient(err error) bool {
	if is[finalError](err) || is[sourceError](err) || is[refusal](err) || isTLSFault(err) || errors.Is(err, http.ErrSchemeMismatch) {
		return false
	}
	switch status := statusOf(err); status {
	case 0:
		return is[networkError](err) || errors.Is(err, errStalled)
	case http.StatusRequestTimeout, http.StatusTooManyRequests, 499:
		return true
	case http.StatusBadRequest:
		// All that is sent matches its digest. Distribution says these for a moment while another client stores the same blob.
		failure, _ := errors.AsType[*statusError](err)
		return failure.code == "DIGEST_INVALID" || failure.code == "MANIFEST_BLOB_UNKNOWN"
	case http.StatusNotImplemented, http.StatusInsufficientStorage:
		return false
	default:
		return status >= http.StatusInternalServerError
	}
}

func isUnreachable(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && (failed.Op == "dial" || failed.Op == "proxyconnect")
}

func is[T error](err error) bool {
	_, ok := errors.AsType[T](err)
	return ok
}

func sleep(ctx context.Context, pause time.Duration) error {
	if pause <= 0 {
		return nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pause):
		return nil
	}
}
