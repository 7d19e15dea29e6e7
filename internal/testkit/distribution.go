package testkit

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// StartDockerRegistry runs the real docker-registry, which has no referrers API, until the
// test ends, and returns 127.0.0.1:PORT. Each of env, such as REGISTRY_AUTH=htpasswd, changes its configuration.
func StartDockerRegistry(t testing.TB, env ...string) string {
	t.Helper()
	shell := NewShell(t).With(env...)
	logPath := filepath.Join(shell.Dir, "log")
	output, err := os.Create(logPath)
	Check(t, err)
	defer output.Close()
	cmd := shell.Command("docker-registry", "serve", shell.Write("config.yml", fmt.Sprintf(`version: 0.1
log: {level: info, accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: %q}, delete: {enabled: true}}
http: {addr: "127.0.0.1:0", secret: test}
validation: {disabled: true}
`, filepath.Join(shell.Dir, "data"))))
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v (.ci/install installs the programs that the tests need)", err)
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	t.Cleanup(func() { <-ended })
	for {
		said, err := os.ReadFile(logPath)
		Check(t, err)
		if _, rest, found := strings.Cut(string(said), "listening on "); found && strings.Contains(rest, "\n") {
			return rest[:strings.IndexAny(rest, `",`)]
		}
		select {
		case <-ended:
			t.Fatalf("docker-registry ended:\n%s", said)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// ClosedPort returns a loopback address that refuses connections while the test runs.
func ClosedPort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	defer listener.Close()
	// An open connection keeps the port from being handed to another test.
	client, err := net.Dial("tcp", listener.Addr().String())
	Check(t, err)
	server, err := listener.Accept()
	Check(t, err)
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return listener.Addr().String()
}
