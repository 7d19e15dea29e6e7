package registry

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
)

func TestWhereARegistryMayPoint(t *testing.T) {
	client := &Client{options: Options{Insecure: []string{"lab.example", "old.example:5000"}}}
	for pair, allowed := range map[string]bool{
		"https://r.example https://auth.example":    true,
		"https://r.example https://10.0.0.7":        true,
		"https://r.example http://lab.example:9000": true,
		"https://r.example http://old.example:5000": true,
		"http://127.0.0.1:1 http://localhost:2":     true,
		"https://r.example http://old.example:5001": false,
		"https://r.example http://r.example":        false,
		"https://r.example http://10.0.0.7":         false,
		"https://r.example https://127.0.0.1":       false,
		"https://r.example https://[fe80::1]":       false,
		"http://127.0.0.1:1 http://storage.example": false,
	} {
		from, to, _ := strings.Cut(pair, " ")
		registry, _ := url.Parse(from)
		target, _ := url.Parse(to)
		if err := client.mayVisit(registry, target); (err == nil) != allowed {
			t.Errorf("%s: %v", pair, err)
		}
	}
}

// Every name is dialled to one loopback server, which speaks plain HTTP.
func TestOnlyLoopbackAndListedHostsSpeakPlainHTTP(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	client, err := NewClient(Options{Insecure: []string{"lab.example"}})
	if err != nil {
		t.Fatal(err)
	}
	for hostName, allowed := range map[string]bool{
		"localhost:5000": true, "127.0.0.2:5000": true, "[::1]:5000": true, "lab.example:5000": true,
		"10.0.0.7:5000": false, "192.168.1.2": false, "registry.local:5000": false, "localhost.example": false,
	} {
		h, err := client.newHost(hostName)
		if err != nil {
			t.Fatal(err)
		}
		h.http.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("tcp", server.Listener.Addr().String())
		}}
		_, err = h.connect(t.Context())
		if advice := (&repository{host: h}).advice(err); (err == nil) != allowed || !allowed && !strings.Contains(advice, "--insecure-registry "+hostName) {
			t.Errorf("%s: %v; %s", hostName, err, advice)
		}
	}
}

func TestAnUnknownHostIsGivenUpEarly(t *testing.T) {
	client, _ := NewClient(Options{Timeout: DefaultTimeout / 10})
	h, _ := client.newHost("absent.example")
	dials := 0
	h.http.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		dials++
		return nil, &net.OpError{Op: "dial", Err: &net.DNSError{Err: "no such host", IsNotFound: true}}
	}}
	_, err := h.connect(t.Context())
	if advice := (&repository{host: h}).advice(err); dials != maxSlowTries || !strings.Contains(advice, "--mirror") {
		t.Errorf("%d dials: %v; %s", dials, err, advice)
	}
}

func TestMirrorsAndDockerHubNames(t *testing.T) {
	hub, err := ParseMirror("index.docker.io=m.example/hub")
	for written, want := range map[string]string{
		"busybox": "m.example/hub/library/busybox", "docker.io/a/b": "m.example/hub/a/b", "docker.io.example/a/b": "",
	} {
		repository, nameErr := name.NewRepository(written)
		if got, _ := mirrored([]Mirror{hub}, repository); got != want || errors.Join(err, nameErr) != nil {
			t.Errorf("%s is read from %q, want %q", written, got, want)
		}
	}
	for _, bad := range []string{"", "quay.io", "quay.io=", "=m.example", "quay.io=https://m.example", "quay.io/a:v1=m.example", "quay.io=mirror", "quay.io=m.example/UP"} {
		if mirror, err := ParseMirror(bad); err == nil {
			t.Errorf("%q is taken as %v", bad, mirror)
		}
	}
	if got := closest(map[string]string{"https://index.docker.io/v1/": "found"}, dockerHub, "library/busybox"); got != "found" {
		t.Errorf("Docker Hub's login is %q", got)
	}
}

func FuzzChallenge(f *testing.F) {
	f.Add(`Basic realm="x", Bearer`, "https://auth.example/token?a=b,c")
	f.Fuzz(func(t *testing.T, noise, realm string) {
		parseChallenge([]string{noise})
		if realm == "" || strings.ContainsAny(realm, `"\`) {
			return
		}
		if got := parseChallenge([]string{`Bearer realm="` + realm + `",service=s`}); got == nil || *got != (challenge{realm, "s"}) {
			t.Errorf("the realm %q is read as %v", realm, got)
		}
	})
}
