package testkit

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// BuildKit is a buildkitd of the test's own. It needs root.
type BuildKit struct {
	// Address is what `docker buildx create --driver remote` takes.
	Address string
}

// StartBuildKit runs buildkitd until the test ends. Emulators are QEMU's names of CPUs, such as
// aarch64. With no binfmt handler, they can run a step's command but not that command's children.
func StartBuildKit(t testing.TB, emulators ...string) BuildKit {
	t.Helper()
	// Not t.TempDir, whose path can be too long for a socket.
	dir, err := os.MkdirTemp("", "buildkit")
	Check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	for _, cpu := range emulators {
		qemu, err := exec.LookPath("qemu-" + cpu + "-static")
		Check(t, err)
		program, err := os.ReadFile(qemu)
		Check(t, err)
		Check(t, os.WriteFile(filepath.Join(dir, "buildkit-qemu-"+cpu), program, 0o755))
	}
	socket, config := filepath.Join(dir, "socket"), filepath.Join(dir, "buildkitd.toml")
	Check(t, os.WriteFile(config, nil, 0o644))
	daemon := exec.CommandContext(t.Context(), "buildkitd", "--addr", "unix://"+socket, "--root", filepath.Join(dir, "root"), "--config", config,
		"--otel-socket-path", filepath.Join(dir, "otel"), "--oci-worker-net=host", "--containerd-worker=false")
	var log bytes.Buffer
	daemon.Env = append(inherited(), "PATH="+dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	daemon.Stdout, daemon.Stderr, daemon.WaitDelay = &log, &log, 20*time.Second
	daemon.Cancel = func() error { return daemon.Process.Signal(syscall.SIGTERM) }
	startDaemon(t, daemon, func() bool {
		connection, err := (&net.Dialer{}).DialContext(t.Context(), "unix", socket)
		return err == nil && connection.Close() == nil
	}, log.String)
	return BuildKit{Address: "unix://" + socket}
}

// Use returns a copy of the shell in which buildx has this daemon as its builder, and no Docker engine.
func (b BuildKit) Use(shell *Shell) *Shell {
	shell.T.Helper()
	state := shell.T.TempDir()
	shell = shell.With("BUILDX_CONFIG="+state, "BUILDX_BUILDER=test", "DOCKER_HOST=unix://"+filepath.Join(state, "absent"))
	shell.Must("docker-buildx", "create", "--name", "test", "--driver", "remote", b.Address)
	return shell
}
