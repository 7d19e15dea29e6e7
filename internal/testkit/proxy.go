package testkit

import (
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"
)

// Fault is what a Proxy does to a request.
type Fault string

// The faults.
const (
	Pass        Fault = ""
	Reset       Fault = "reset"        // the connection is reset before the registry hears of the request
	ServerError Fault = "5xx"          // 503, from the proxy
	RateLimit   Fault = "429"          // with Retry-After: 1
	Stall       Fault = "stall"        // silence until the client gives up: use --registry-timeout
	LostReply   Fault = "lost-reply"   // the registry does the work, and the connection is reset
	CutBody     Fault = "cut-body"     // half of the reply's body, then the connection closes
	StalledBody Fault = "stalled-body" // half of the reply's body, then silence
)

// Faults returns every fault.
func Faults() []Fault {
	return []Fault{Reset, ServerError, RateLimit, Stall, LostReply, CutBody, StalledBody}
}

// Rule picks a request's fault. It runs on many goroutines at once, and may block, or kill the client.
type Rule func(Request) Fault

// Nth fails the request with that number, counted from 1.
func Nth(n int, fault Fault) Rule {
	return func(r Request) Fault { return map[bool]Fault{true: fault}[r.N == n] }
}

// Matching fails the first times requests that match a pattern, or all of them if times is negative.
func Matching(pattern string, times int, fault Fault) Rule {
	var seen atomic.Int64
	return func(r Request) Fault {
		return map[bool]Fault{true: fault}[r.Matches(pattern) && (seen.Add(1) <= int64(times) || times < 0)]
	}
}

// Proxy stands on loopback in front of a plain HTTP registry, and makes the network slow or faulty.
type Proxy struct {
	Log
	// Host is 127.0.0.1:PORT, to use in place of the registry's.
	Host string

	forward  http.Handler
	rule     atomic.Pointer[Rule]
	latency  atomic.Int64
	injected atomic.Int64
}

// NewProxy starts a proxy to HOST:PORT that ends with the test. It passes everything on until Inject.
func NewProxy(t testing.TB, registry string) *Proxy {
	t.Helper()
	transport := &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 128}
	t.Cleanup(transport.CloseIdleConnections)
	p := &Proxy{forward: &httputil.ReverseProxy{
		Transport: transport, ErrorLog: quiet(),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: registry})
			// The addresses that the registry hands out then lead back here.
			r.Out.Host = r.In.Host
		},
	}}
	server := newServer(t, p.serve)
	server.Start()
	p.Host = server.Listener.Addr().String()
	return p
}

// Inject replaces the rule, and starts all counts again. nil mends the network.
func (p *Proxy) Inject(rule Rule) {
	p.rule.Store(&rule)
	p.injected.Store(0)
	p.Forget()
}

// Injected returns how many requests have met a fault since Inject.
func (p *Proxy) Injected() int { return int(p.injected.Load()) }

// Delay adds a round trip's time to every request.
func (p *Proxy) Delay(latency time.Duration) { p.latency.Store(int64(latency)) }

func (p *Proxy) serve(w http.ResponseWriter, req *http.Request) {
	request, fault := p.record(req), Pass
	time.Sleep(time.Duration(p.latency.Load()))
	if rule := p.rule.Load(); rule != nil && *rule != nil {
		fault = (*rule)(request)
	}
	if fault == Pass {
		p.forward.ServeHTTP(w, req)
		return
	}
	p.injected.Add(1)
	switch fault {
	case ServerError:
		refuse(w, http.StatusServiceUnavailable, "UNAVAILABLE", "service unavailable")
		return
	case RateLimit:
		w.Header().Set("Retry-After", "1")
		refuse(w, http.StatusTooManyRequests, "TOOMANYREQUESTS", "too many requests")
		return
	case Stall:
		// The server notices that the client has left only once the body is read.
		_, _ = io.Copy(io.Discard, req.Body)
		<-req.Context().Done()
	case LostReply, CutBody, StalledBody:
		answer := httptest.NewRecorder()
		p.forward.ServeHTTP(answer, req)
		if fault != LostReply && answer.Body.Len() > 0 {
			maps.Copy(w.Header(), answer.Header())
			w.WriteHeader(answer.Code)
			_, _ = w.Write(answer.Body.Next(answer.Body.Len() / 2))
			_ = http.NewResponseController(w).Flush()
			if fault == StalledBody {
				<-req.Context().Done()
			}
			panic(http.ErrAbortHandler)
		}
	}
	reset(w)
}

func reset(w http.ResponseWriter) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_ = conn.(*net.TCPConn).SetLinger(0)
		_ = conn.Close()
	}
}
