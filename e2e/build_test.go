//go:build e2e

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/internal/testkit"
	"github.com/everyarch/everyarch/internal/testkit/built"
)

func buildOutput(shell *testkit.Shell, name string) string {
	return "oci:" + filepath.Join(shell.Dir, "dist", "images") + ":" + name
}

// buildRunOnArm64 runs a program of an arm64 image, and returns what it printed.
func buildRunOnArm64(shell *testkit.Shell, name, path string) string {
	shell.T.Helper()
	program := filepath.Join(shell.T.TempDir(), "program")
	testkit.Check(shell.T, os.WriteFile(program, []byte(built.Open(shell.T, buildOutput(shell, name), "arm64").Text(path)), 0o755))
	return shell.Want(0, "qemu-aarch64-static", program).Stderr
}

func TestBuildIsReproducible(t *testing.T) {
	t.Parallel()
	registry, here := testkit.NewRegistry(t), testkit.NewShell(t)
	here.WriteGoModule("cmd/app")
	here.Write("conf/app.ini", "text")
	here.Write("Dockerfile", "FROM "+registry.Put("base:1", testkit.Index(testkit.StaticBase("arm64")))+"\nCOPY app /\nCOPY conf /etc/app\nENTRYPOINT [\"/app\"]\n")
	here.Write("everyarch.yaml", `images:
  - name: app
    dockerfile: Dockerfile
    platforms: [arm64]
    files: [conf]
    go: [{package: ./cmd/app, ldflags: "-X main.version={{.Version}},{{.Date}}"}]
`)
	here.Commit("v1.0.0")
	want := here.Must("everyarch", "build", "--format=json")

	// The other user gets a program and caches of their own, and a checkout that only they can read.
	const nobody = 65534
	home := publicDir(t)
	program, err := exec.LookPath("everyarch")
	testkit.Check(t, err)
	here.Must("install", "-m755", program, home)
	here.Must("sh", "-c", `umask 077 && git clone -q . "$0/other place" && find "$0" -exec touch -d 2001-01-01 {} + && chown -R 65534 "$0"`, home)
	there := here.With(slices.Concat(testkit.IsolatedEnv(home), []string{
		"GOCACHE=" + home + "/go-cache", "GOMODCACHE=" + home + "/modules", "GOENV=off", "TZ=Asia/Tokyo", "GOMAXPROCS=1", "GOARM64=v9.0",
	})...)
	there.Dir = filepath.Join(home, "other place")
	cmd := there.Command("sh", "-c", `umask 077 && exec "$0" build --format=json`, filepath.Join(home, "everyarch"))
	var stderr bytes.Buffer
	cmd.Stderr, cmd.SysProcAttr = &stderr, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if got, err := cmd.Output(); err != nil || strings.TrimSpace(string(got)) != want {
		t.Errorf("%v\n%s%s\nwant:\n%s", err, &stderr, got, want)
	}
	if later := here.With("SOURCE_DATE_EPOCH=5").Must("everyarch", "build", "--format=json"); later == want {
		t.Error("SOURCE_DATE_EPOCH changed nothing")
	}
	testkit.Contains(t, buildRunOnArm64(here, "app", "/app"), "v1.0.0,1970-01-01T00:00:05Z")
}

func TestBuildInterruptedStopsTheCompilers(t *testing.T) {
	t.Parallel()
	shell, state := testkit.NewShell(t), t.TempDir()
	shell.WriteGoModule("cmd")
	// Each tool of the build is a process that would outlast the test.
	hang := shell.Write("hang", "#!/bin/sh\ncase $2 in -V*) exec \"$@\";; esac\necho $$ >>"+state+"/pids\nexec sleep 600\n")
	testkit.Check(t, os.Chmod(hang, 0o755))
	shell.Write("everyarch.yaml", "images: [{name: app, base: scratch, go: [{package: ./cmd, flags: [-toolexec="+hang+"]}]}]\n")
	temporary := t.TempDir()
	cmd := shell.With("TMPDIR="+temporary, "GOCACHE="+t.TempDir()).Command("everyarch", "build", "--no-cache")
	testkit.Check(t, cmd.Start())
	compilers := func() []string {
		pids, _ := os.ReadFile(filepath.Join(state, "pids"))
		return slices.DeleteFunc(strings.Fields(string(pids)), func(pid string) bool {
			status, err := os.ReadFile("/proc/" + pid + "/status")
			return err != nil || bytes.Contains(status, []byte("zombie"))
		})
	}
	buildWaitFor(t, "a compiler to start", func() bool { return len(compilers()) > 0 })
	testkit.Check(t, cmd.Process.Signal(os.Interrupt))
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("ended with %v", cmd.ProcessState)
	}
	buildWaitFor(t, "the compilers to end", func() bool { return len(compilers()) == 0 })
	for _, dir := range []string{temporary, filepath.Join(shell.Dir, "dist")} {
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("%s holds %v", dir, left)
		}
	}
}

func buildWaitFor(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func TestBuildWithCgo(t *testing.T) {
	t.Parallel()
	shell := testkit.NewShell(t)
	shell.WriteGoModule()
	shell.Write("main.go", "package main\n\n// #cgo LDFLAGS: -L${SRCDIR}/c -lanswer\n// int answer(void);\nimport \"C\"\n\nfunc main() { println(\"C says\", C.answer()) }\n")
	library := func(answer string) {
		shell.Write("c/answer.c", "int answer(void) { return "+answer+"; }\n")
		shell.Must("sh", "-c", "cd c && aarch64-linux-gnu-gcc -c answer.c && aarch64-linux-gnu-ar rcs libanswer.a answer.o")
	}
	library("41")
	shell.Write("everyarch.yaml", `platforms: [arm64]
base: scratch
images:
  - name: dynamic
    go: [{package: ., env: [CGO_ENABLED=1]}]
  - name: static
    go:
      - package: .
        env: [CGO_ENABLED=1]
        ldflags: -extldflags -static
        overrides: [{platform: linux/arm64, env: [CC=aarch64-linux-gnu-gcc]}]
`)
	shell = shell.With("CC=false", "CGO_CFLAGS=-march=nonsense")
	shell.Must("everyarch", "build", "static")
	testkit.Contains(t, buildRunOnArm64(shell, "static", "/usr/local/bin/shop"), "C says 41")
	library("42")
	report := testkit.DecodeJSON[finding.Report](t, shell.Want(1, "everyarch", "build", "--format=json").Stdout)
	if f := report.Findings; len(f) != 1 || f[0].Image != "dynamic" || f[0].Rule != finding.LoaderMissing {
		t.Errorf("got %+v", f)
	}
	testkit.Contains(t, buildRunOnArm64(shell, "static", "/usr/local/bin/shop"), "C says 42")
}

func TestBuildFromRealGoreleaser(t *testing.T) {
	t.Parallel()
	shell := testkit.NewShell(t)
	shell.WriteGoModule("cmd/server")
	shell.Write(".gitignore", "/dist\n")
	shell.Write("Dockerfile", "FROM scratch\nCOPY shopd /usr/bin/\nENTRYPOINT [\"shopd\"]\n")
	shell.Write(".goreleaser.yaml", `version: 2
builds:
  - {main: ./cmd/server, binary: shopd, goos: [linux], goarch: [amd64, arm64], env: [CGO_ENABLED=0], flags: [-trimpath, -gcflags=all=-dwarf=false]}
archives: [{formats: [binary]}]
dockers:
  - {goarch: amd64, image_templates: ["example.org/acme/shop:{{ .Tag }}-amd64"]}
  - {goarch: arm64, image_templates: ["example.org/acme/shop:{{ .Tag }}-arm64"]}
`)
	shell.Commit("v1.2.3")
	shell.Must("git", "remote", "add", "origin", "https://example.org/acme/shop")
	shell.Must("goreleaser", "release", "--skip=publish,announce,docker")

	// As after an artifact's upload and download.
	shell.Must("sh", "-c", "mv dist downloaded && chmod -R a-x+X downloaded")
	shell.Must("everyarch", "build", "--from-goreleaser=downloaded", "--base=scratch", "--platform=amd64,arm64")
	testkit.Contains(t, buildRunOnArm64(shell, "shopd", "/usr/local/bin/shopd"), "this is cmd/server 1.2.3")
	testkit.Contains(t, shell.Want(1, "everyarch", "build", "--from-goreleaser=downloaded", "--base=scratch").Stdout, "did not build shopd", "it built only linux/amd64, linux/arm64")

	// The same project, first with goreleaser's programs and then without goreleaser.
	shell.Must("everyarch", "init")
	registry := testkit.NewRegistry(t)
	shell.Must("everyarch", "release", "--from-goreleaser=downloaded", "--no-sign", "--registry", registry.Host)
	if registry.Tags("shop")["1.2.3"] == "" {
		t.Errorf("tags: %v", registry.Tags("shop"))
	}
	shell.Commit("v1.3.0")
	shell.Must("everyarch", "build")
	testkit.Contains(t, buildRunOnArm64(shell, "shop", "/usr/bin/shopd"), "this is cmd/server 1.3.0")
}

// buildWithPodman returns a shell whose podman has a store of its own, and whose docker has no engine.
func buildWithPodman(t *testing.T, shell *testkit.Shell) *testkit.Shell {
	// podman refuses a long path for its run-time files.
	dir, err := os.MkdirTemp("", "podman")
	testkit.Check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	files := testkit.Shell{T: t, Dir: dir}
	return shell.With(
		"DOCKER_HOST=unix://"+dir+"/absent",
		"CONTAINERS_STORAGE_CONF="+files.Write("storage.conf", "[storage]\ndriver = 'vfs'\ngraphroot = '"+dir+"/root'\nrunroot = '"+dir+"/run'\n"),
		"CONTAINERS_CONF="+files.Write("containers.conf", "[containers]\nnetns = 'none'\ndefault_ulimits = ['nofile=1024:1024', 'nproc=1024:1024']\n"+
			"[engine]\nruntime = 'runc'\ncgroup_manager = 'cgroupfs'\nevents_logger = 'none'\ntmp_dir = '"+dir+"/tmp'\n"),
	)
}

func TestBuildLoadsIntoPodman(t *testing.T) {
	t.Parallel()
	shell := buildWithPodman(t, testkit.NewShell(t)).With("EVERYARCH_BASE=scratch")
	shell.WriteGoModule("cmd/app")
	testkit.Contains(t, shell.Want(2, "everyarch", "build", "--load=docker", "./cmd/app").Stderr, "docker load", "docker-archive:")
	testkit.Contains(t, shell.Want(0, "everyarch", "build", "--load", "./cmd/app").Stderr, "loaded app:latest into podman")
	testkit.Contains(t, shell.Want(0, "podman", "run", "--rm", "--pull=never", "--read-only", "app").Stderr, "this is cmd/app")

	shell.Must("everyarch", "build", "./cmd/app", "--out=docker-archive:app.tar")
	testkit.Contains(t, shell.Must("skopeo", "inspect", "--config", "docker-archive:app.tar:app:latest"), runtime.GOARCH, "/usr/local/bin/app")
}
