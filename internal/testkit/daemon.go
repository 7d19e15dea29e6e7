package testkit

import (
	"os/exec"
	"testing"
	"time"
)

// startDaemon starts a command that ends with the test, and waits until it is ready. If it ends first, its log is shown.
func startDaemon(t testing.TB, daemon *exec.Cmd, ready func() bool, log func() string) {
	t.Helper()
	if err := daemon.Start(); err != nil {
		t.Fatalf("%v (.ci/install installs the programs that the tests need)", err)
	}
	ended := make(chan struct{})
	go func() {
		_ = daemon.Wait()
		close(ended)
	}()
	t.Cleanup(func() { <-ended })
	for !ready() {
		select {
		case <-ended:
			t.Fatalf("%s ended:\n%s", daemon.Path, log())
		case <-time.After(10 * time.Millisecond):
		}
	}
}
