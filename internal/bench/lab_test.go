//go:build e2e

package bench

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/everyarch/everyarch/internal/testkit"
)

const farAway = 50 * time.Millisecond

// lab is the directory and the servers of one scenario.
type lab struct {
	*testkit.Shell
	b *testing.B
	// far puts every server 50 ms away.
	far bool
	// rounds is the least number of timed rounds.
	rounds int
	// once times the round that counts requests, and runs no other.
	once bool

	servers map[string]server
	proxied bool
	// words replace their keys, such as {context}, in commands and templates. So do the servers' names.
	words     map[string]string
	templates map[string]string
	// layers holds the digests whose downloads are counted.
	layers map[string]bool
}

type server struct {
	host  string
	proxy *testkit.Proxy
}

// scenario runs a sub-benchmark in a new lab, from which only loopback can be reached.
func scenario(b *testing.B, name string, run func(*lab)) {
	b.Run(name, func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		nowhere := "http://" + testkit.ClosedPort(b)
		shell := testkit.NewShell(b).With("HTTPS_PROXY="+nowhere, "HTTP_PROXY="+nowhere, "https_proxy="+nowhere, "http_proxy="+nowhere,
			"NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1", "TUF_MIRROR="+nowhere, "GOPROXY=off", "COSIGN_PASSWORD=secret")
		run(&lab{
			Shell: shell.With("EVERYARCH_CACHE_DIR=" + filepath.Join(shell.Dir, "cache")), b: b,
			servers: map[string]server{}, words: map[string]string{}, templates: map[string]string{}, layers: map[string]bool{},
		})
	})
}

// nearAndFar runs a scenario on loopback, and again 50 ms away.
func nearAndFar(b *testing.B, name string, run func(*lab)) {
	scenario(b, name+"-loopback", run)
	scenario(b, name+"-50ms", func(l *lab) {
		l.far = true
		run(l)
	})
}

func (l *lab) serve(name, host string) {
	l.servers[name] = server{host, testkit.NewProxy(l.b, host)}
}

// registry starts docker-registry on a directory, unless one of that name runs.
func (l *lab) registry(name, dir string) {
	if _, runs := l.servers[name]; !runs {
		l.serve(name, testkit.StartDockerRegistry(l.b, "REGISTRY_STORAGE_FILESYSTEM_ROOTDIRECTORY="+dir))
	}
}

// destination starts the empty registry {destination}, whose storage is the directory "destination".
func (l *lab) destination() { l.registry("{destination}", l.path("destination")) }

// route leads the servers' names through the proxies or past them, and writes the templates to match.
func (l *lab) route(proxied bool) {
	l.proxied = proxied
	for name, text := range l.templates {
		l.Write(name, l.expand(text))
	}
}

func (l *lab) expand(text string) string {
	for name, s := range l.servers {
		if l.proxied {
			s.host = s.proxy.Host
		}
		text = strings.ReplaceAll(text, name, s.host)
	}
	for name, word := range l.words {
		text = strings.ReplaceAll(text, name, word)
	}
	return text
}

// argv starts a shell only for a command that needs one.
func (l *lab) argv(command string) []string {
	words := strings.Fields(command)
	if strings.ContainsAny(command, "|&;<>'\"$\n") {
		words = []string{"bash", "-eo", "pipefail", "-c", command}
	}
	for i, word := range words {
		words[i] = l.expand(word)
	}
	return words
}

// do runs a command that is not timed, and returns its output.
func (l *lab) do(command string) string {
	l.b.Helper()
	argv := l.argv(command)
	return l.Must(argv[0], argv[1:]...)
}

func (l *lab) path(name string) string { return filepath.Join(l.Dir, name) }

// without returns a step that removes files or directories.
func (l *lab) without(names ...string) func() {
	return func() {
		for _, name := range names {
			testkit.Check(l.b, os.RemoveAll(l.path(name)))
		}
	}
}

// prints returns a check that the output holds a text exactly that many times.
func (l *lab) prints(times int, text string) func(string) {
	return func(output string) {
		if got := strings.Count(output, text); got != times {
			l.b.Fatalf("%q is there %d times, want %d:\n%.2000s", text, got, times, output)
		}
	}
}

// inParallel returns a command that runs a script for each word, four at a time, with the word as $0.
func inParallel(words []string, script string) string {
	return "printf '%s\\n' " + strings.Join(words, " ") + " | xargs -P4 -n1 bash -eo pipefail -c '" + script + "'"
}
