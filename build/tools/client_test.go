package tools

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/internal/testkit"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestAFaultOfTheServerIsNoVerdictAndShowsNoSecret(t *testing.T) {
	t.Parallel()
	for want, handler := range map[string]http.HandlerFunc{
		"rate limit is reached (HTTP 429": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) },
		"rate limit is reached (HTTP 403": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"message": "API rate limit exceeded"}`, http.StatusForbidden)
		},
		"access is denied":  func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.String(), http.StatusUnauthorized) },
		"the server failed": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		"network fault: unexpected EOF": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			_, _ = io.WriteString(w, "short")
		},
		"network fault: EOF": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"redirects":          func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.URL.String(), http.StatusFound) },
		"past a limit": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.FormatInt(MaxDownloadSize+1, 10))
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			tool := demoAt(strings.Replace(serve(t, handler), "://", "://secret:secret@", 1))
			tool.URL, tool.Checksums, tool.TokenEnv = tool.URL+"?key=secret", "", "TOKEN"
			report := checked(t, Options{Environment: []string{"TOKEN=secret"}}, tool, s390x)
			text, _ := json.Marshal(report)
			if !report.Incomplete() || len(report.Findings) > 0 || !strings.Contains(told(report), want) || strings.Contains(string(text), "secret") {
				t.Errorf("%s", text)
			}
		})
	}
}

func TestCredentialsStayWithTheirHost(t *testing.T) {
	t.Parallel()
	files := testkit.ServeAssets(t, demoAssets(t))
	elsewhere := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" || strings.Contains(fmt.Sprint(r.Header), "secret") {
			t.Errorf("another server got %v", r.Header)
		}
		// Some servers label a .tar.gz so, and it must not be unpacked on the way.
		if strings.HasSuffix(r.URL.Path, ".gz") {
			w.Header().Set("Content-Encoding", "gzip")
		}
		files.ServeHTTP(w, r)
	})
	origin := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "secret" && r.Header.Get("Authorization") != "Bearer secret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.Redirect(w, r, elsewhere+r.URL.Path, http.StatusFound)
	})
	for address, variable := range map[string]string{origin: "TOKEN", strings.Replace(origin, "://", "://user:secret@", 1): ""} {
		tool := demoAt(address)
		tool.URL, tool.Checksums, tool.TokenEnv = tool.URL+"?key=secret", demoAt(elsewhere).Checksums, variable
		if report := checked(t, Options{Environment: []string{"TOKEN=secret"}}, tool, s390x); !report.OK {
			t.Error(told(report))
		}
	}
}

// inProcess answers every request itself, so that a test can use names that are not loopback.
type inProcess struct{ http.Handler }

func (p inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	p.ServeHTTP(recorder, r)
	response := recorder.Result()
	response.Request = r
	return response, nil
}

func TestPlainHTTPIsNotTrusted(t *testing.T) {
	t.Parallel()
	options := Options{Transport: inProcess{testkit.ServeAssets(t, demoAssets(t))}}
	testkit.Contains(t, told(checked(t, options, demoAt("http://example.test"), s390x)), "warning checksum", "plain HTTP")
	testkit.Contains(t, told(checked(t, options, demoAt("http://user:secret@example.test"), s390x)), "credentials are not sent over plain HTTP")
	options.Transport = inProcess{http.RedirectHandler("http://example.test/", http.StatusFound)}
	testkit.Contains(t, told(checked(t, options, demoAt("https://example.test"), s390x)), "redirects to plain HTTP")
}

func TestAPassingFaultIsTriedAgain(t *testing.T) {
	t.Parallel()
	files := testkit.ServeAssets(t, demoAssets(t))
	var requests atomic.Int32
	flaky := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1)%2 == 0 {
			files.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "short")
	})
	if report := checked(t, Options{}, demoAt(flaky), s390x); !report.OK {
		t.Error(told(report))
	}
}

func TestARateLimitIsNotTakenForAMissingAsset(t *testing.T) {
	t.Parallel()
	tool := demoAt(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "s390x") || strings.HasSuffix(r.URL.Path, ".txt") {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	if _, err := fetcher(t, Options{}).Program(t.Context(), tool, s390x); errors.Is(err, finding.ErrRefused) || !strings.Contains(fmt.Sprint(err), "rate limit") {
		t.Errorf("got %v", err)
	}
}
