package testkit

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

var listening = regexp.MustCompile(`listening on ([^",]+)[",]`)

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
	log := func() string {
		said, err := os.ReadFile(logPath)
		Check(t, err)
		return string(said)
	}
	startDaemon(t, cmd, func() bool { return listening.MatchString(log()) }, log)
	return listening.FindStringSubmatch(log())[1]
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
