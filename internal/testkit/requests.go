package testkit

import (
	"net/http"
	"regexp"
	"slices"
	"sync"
)

// Request is one that a Registry or a Proxy received.
type Request struct {
	// N counts from 1, since the last Forget.
	N      int
	Method string
	// URI is the path and the query.
	URI    string
	Header http.Header
}

// String returns "METHOD URI", which is what patterns are matched against.
func (r Request) String() string { return r.Method + " " + r.URI }

// Matches reports whether a regular expression, such as `^PUT .*/manifests/v1$`, matches the request.
func (r Request) Matches(pattern string) bool {
	return regexp.MustCompile(pattern).MatchString(r.String())
}

// Writes matches the requests that could change a registry.
const Writes = `^(POST|PUT|PATCH|DELETE) /v2/`

// Log records requests in the order of their arrival.
type Log struct {
	mu       sync.Mutex
	requests []Request
}

func (l *Log) record(r *http.Request) Request {
	l.mu.Lock()
	defer l.mu.Unlock()
	request := Request{len(l.requests) + 1, r.Method, r.URL.RequestURI(), r.Header.Clone()}
	l.requests = append(l.requests, request)
	return request
}

// Requests returns those that match a pattern. The empty one matches all.
func (l *Log) Requests(pattern string) []Request {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.requests), func(r Request) bool { return !r.Matches(pattern) })
}

// Count returns how many requests match a pattern.
func (l *Log) Count(pattern string) int { return len(l.Requests(pattern)) }

// Forget empties the log.
func (l *Log) Forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests = nil
}
