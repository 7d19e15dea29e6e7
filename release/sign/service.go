package sign

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

const (
	serviceTimeout  = time.Minute
	serviceAttempts = 4
	maxReply        = 1 << 20
)

// client follows no redirect, so that a token reaches only the host that it is meant for.
var client = &http.Client{
	Timeout:       serviceTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// ParseServiceURL accepts HTTPS, and plain HTTP on loopback.
func ParseServiceURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" {
		return nil, errors.New("it is not a URL such as https://HOST")
	}
	address, _ := netip.ParseAddr(parsed.Hostname())
	loopback := address.IsLoopback() || parsed.Hostname() == "localhost"
	if parsed.Scheme != "https" && (parsed.Scheme != "http" || !loopback) {
		return nil, fmt.Errorf("%s must be reached by https", parsed.Host)
	}
	return parsed, nil
}

// request is a call to a JSON service: a POST if it has a body, else a GET.
type request struct {
	url    *url.URL
	bearer string
	body   []byte
}

// refusal is a reply that is not a success.
type refusal struct {
	host, text, location string
	status               int
}

func (r *refusal) Error() string {
	return fmt.Sprintf("%s answered %d %s: %.300s", r.host, r.status, http.StatusText(r.status), r.text)
}

// call makes the request, again after a passing fault, and decodes the reply.
func call[T any](ctx context.Context, r request) (reply T, err error) {
	for attempt := 1; ; attempt++ {
		body, err := r.send(ctx)
		if err == nil {
			if err := json.Unmarshal(body, &reply); err != nil {
				return reply, fmt.Errorf("%s did not answer with the expected JSON: %w", r.url.Host, err)
			}
			return reply, nil
		}
		refused, answered := errors.AsType[*refusal](err)
		lasting := answered && refused.status < http.StatusInternalServerError && refused.status != http.StatusTooManyRequests
		if lasting || attempt == serviceAttempts {
			return reply, err
		}
		select {
		case <-ctx.Done():
			return reply, ctx.Err()
		case <-time.After(time.Duration(attempt*attempt) * 100 * time.Millisecond):
		}
	}
}

func (r request) send(ctx context.Context) ([]byte, error) {
	method := http.MethodGet
	if r.body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, r.url.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "everyarch")
	if r.bearer != "" {
		req.Header.Set("Authorization", "Bearer "+r.bearer)
	}
	response, err := client.Do(req)
	if err != nil {
		// The outer error quotes the whole URL, whose query may be secret.
		return nil, fmt.Errorf("%s: %w", r.url.Host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if err != nil || response.StatusCode/100 == 2 {
		return body, err
	}
	text := strings.Join(strings.Fields(string(body)), " ")
	if r.bearer != "" {
		text = strings.ReplaceAll(text, r.bearer, "[token]")
	}
	return nil, &refusal{host: r.url.Host, status: response.StatusCode, text: text, location: response.Header.Get("Location")}
}
