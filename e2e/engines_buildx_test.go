//go:build e2e

package e2e

import (
	"bufio"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/store/layout"
	"github.com/everyarch/everyarch/internal/testkit"
)

const enginesNative = "--platform=linux/" + runtime.GOARCH

// enginesProject is a directory with one image, "web", and a builder.
type enginesProject struct {
	*testkit.Shell
	registry *testkit.Registry
}

// enginesShellBase serves "shell", whose only real program is this machine's busybox.
func enginesShellBase(t *testing.T) *testkit.Registry {
	path, err := exec.LookPath("busybox")
	testkit.Check(t, err)
	busybox, err := os.ReadFile(path)
	testkit.Check(t, err)
	registry := testkit.NewRegistry(t)
	registry.Put("shell:latest", testkit.Index(testkit.Each(func(arch string) testkit.Image {
		program := testkit.Static(arch)
		if arch == runtime.GOARCH {
			program = busybox
		}
		return testkit.Image{Platform: platform.Linux(arch), Config: v1.Config{Cmd: []string{"/bin/sh"}}, Layers: []testkit.Layer{
			{testkit.Dir("bin"), testkit.File("bin/busybox", program), testkit.Symlink("bin/sh", "busybox")},
		}}
	})...))
	return registry
}

func (p enginesProject) describe(dockerfile string, settings ...string) {
	p.Write("Dockerfile", strings.ReplaceAll(dockerfile, "REGISTRY", p.registry.Host))
	p.Write("everyarch.yaml", "images:\n- name: web\n  dockerfile: Dockerfile\n  "+strings.Join(settings, "\n  ")+"\n")
}

// enginesBuilt returns what `build` wrote, and one platform's files and config.
func enginesBuilt(t *testing.T, dir, name, arch string) (store.Image, enginesImage) {
	t.Helper()
	image, err := store.Find(t.Context(), layout.Opener{}, store.Ref{Kind: store.Layout, Repository: filepath.Join(dir, "dist/images"), Tag: name})
	testkit.Check(t, err)
	child, err := index.Select(t.Context(), image, platform.Linux(arch))
	testkit.Check(t, err)
	return image, enginesRead(t, image.Store, child.Manifest)
}

func TestBuildx(t *testing.T) {
	t.Parallel()
	daemon, registry := testkit.StartBuildKit(t, "aarch64"), enginesShellBase(t)
	for name, test := range map[string]func(*testing.T, enginesProject){
		"settings reach it": buildxSettings, "same digest": buildxSameDigest, "flat programs": buildxFlatPrograms,
		"failures": buildxFailures, "smoke": buildxSmoke, "interrupt": buildxInterrupt, "attestations": buildxAttestations, "emulator": buildxEmulator,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, enginesProject{daemon.Use(testkit.NewShell(t)), registry})
		})
	}
}

func buildxSettings(t *testing.T, p enginesProject) {
	p.describe(`FROM --platform=$BUILDPLATFORM REGISTRY/origin/shell AS work
ARG TOKEN TARGETARCH
RUN --mount=type=secret,id=key,required --mount=type=ssh,required test -S $SSH_AUTH_SOCK && echo $TARGETARCH ${#TOKEN} $(busybox wc -c < /run/secrets/key) > /out; : $TOKEN
FROM REGISTRY/origin/shell AS chosen
COPY --from=work /out /
FROM chosen
RUN false`, "target: chosen", "args: [TOKEN]", "labels: [a=b]", "secrets: ['id=key,src=key']", "ssh: [default=ssh-key]",
		"cache-to: ['type=local,dest=cache']", "cache-from: ['type=local,src=cache']")
	p.Write("key", "12345")
	p.Write("ssh-key", enginesSSHKey(t))
	outcome := p.With("TOKEN=hunter2-token", "BUILDX_BUILDER=absent").Want(0, "everyarch", "build", "--builder", "test",
		"--mirror", p.registry.Host+"/origin="+p.registry.Host)
	if strings.Contains(outcome.Stdout+outcome.Stderr, "hunter2") {
		t.Errorf("an argument's value was printed:\n%s", outcome.Stderr)
	}
	for _, target := range platform.Default() {
		_, image := enginesBuilt(t, p.Dir, "web", target.Arch)
		testkit.Contains(t, image.Files["/out"], target.Arch+" 13 5")
		testkit.Contains(t, fmt.Sprint(image.Config["config"]), "a:b")
	}
	_, err := os.Stat(filepath.Join(p.Dir, "cache/index.json"))
	testkit.Check(t, err)
}

func buildxSameDigest(t *testing.T, p enginesProject) {
	p.describe("FROM REGISTRY/shell\nCOPY . /src\nRUN echo made > /file", "context: .")
	path := p.Write("input", "one")
	digest := func(content string, modified int64) v1.Hash {
		p.Write("input", content)
		testkit.Check(t, os.Chtimes(path, time.Time{}, time.Unix(modified, 0)))
		p.With("SOURCE_DATE_EPOCH=1000").Must("everyarch", "build", enginesNative)
		image, _ := enginesBuilt(t, p.Dir, "web", runtime.GOARCH)
		return image.Root.Digest
	}
	first := digest("one", 5)
	if digest("two", 5) == first {
		t.Error("an edit of the same size and time went unseen")
	}
	if digest("one", 7) != first {
		t.Error("the digest depends on a file's time, the clock or the earlier output")
	}
}

func buildxFlatPrograms(t *testing.T, p enginesProject) {
	p.describe("FROM scratch\nCOPY app /\nENTRYPOINT [\"/app\"]", "prebuilt: [{name: app, path: 'out/{{.Arch}}'}]", "cache-to: ['type=local,dest=cache']")
	for _, target := range platform.Default() {
		p.Write("out/"+target.Arch, string(testkit.Static(target.Arch)))
	}
	p.Must("everyarch", "build", "--engine", "embedded")
	_, want := enginesBuilt(t, p.Dir, "web", "s390x")
	p.Must("everyarch", "build", "--engine", "buildx")
	_, got := enginesBuilt(t, p.Dir, "web", "s390x")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-embedded +buildx):\n%s", diff)
	}
	_, err := os.Stat(filepath.Join(p.Dir, "cache/linux-s390x/index.json"))
	testkit.Check(t, err)
}

func buildxFailures(t *testing.T, p enginesProject) {
	p.describe("FROM REGISTRY/shell\n\nRUN echo the cause; exit 3")
	fails := func(shell *testkit.Shell, status int, flag string, parts ...string) {
		t.Helper()
		outcome := shell.Want(status, "everyarch", "build", flag)
		_, message, _ := strings.Cut(outcome.Stderr, "everyarch: ")
		testkit.Contains(t, outcome.Stdout+message, parts...)
	}
	fails(p.Shell, 2, enginesNative, "Dockerfile:3: buildx failed", "exit code: 3", "the cause")
	fails(p.Shell, 2, "--platform=linux/s390x", "Dockerfile:3: RUN needs an emulator for linux/s390x")
	fails(p.Shell, 1, "--platform=linux/riscv64", "/shell", "linux/riscv64", "linux/ppc64le")
	fails(p.Shell, 2, "--builder=absent", "Dockerfile:3 needs buildx", "docker buildx create --use")
	fails(p.With("BUILDX_BUILDER=default"), 2, enginesNative, "Dockerfile:3 needs buildx", "docker buildx create --use")
	fails(p.With("PATH="), 2, enginesNative, "Dockerfile:3 needs buildx", "install buildx")

	// What buildx builds passes the same gate.
	p.describe("FROM REGISTRY/shell\nRUN busybox rm /bin/sh")
	fails(p.Shell, 1, enginesNative, "not-found", "/bin/sh")
}

func buildxSmoke(t *testing.T, p enginesProject) {
	const dockerfile = "FROM REGISTRY/shell\nUSER 12\nENV A=b\nONBUILD RUN false\nENTRYPOINT [\"/bin/busybox\", \"false\"]"
	p.describe(dockerfile, `smoke: test $A$(busybox id -u) = b12`)
	p.Must("everyarch", "build", enginesNative)
	testkit.Contains(t, p.Want(2, "everyarch", "build", "--platform=linux/s390x").Stdout, "smoke needs an emulator for linux/s390x")
	p.describe(dockerfile, "smoke: [busybox, ls, /absent]")
	testkit.Contains(t, p.Want(1, "everyarch", "build", enginesNative, "--format=json").Stdout, `"smoke"`, "/absent: No such file")
}

func buildxEmulator(t *testing.T, p enginesProject) {
	// The program exits with its number of arguments.
	p.Write("count.S", ".globl _start\n_start: ldr x0, [sp]\n sub x0, x0, 1\n mov x8, 93\n svc 0\n")
	p.Must("aarch64-linux-gnu-gcc", "-static", "-nostdlib", "-o", "count", "count.S")
	const dockerfile = "FROM scratch\nCOPY count /\nRUN [\"/count\"]\nENTRYPOINT [\"/count\"]"
	p.describe(dockerfile, "files: [count]", "smoke: /count")
	p.Must("everyarch", "build", "--platform=linux/arm64")
	p.describe(dockerfile, "files: [count]", "smoke: /count 'one word' two")
	testkit.Contains(t, p.Want(1, "everyarch", "build", "--platform=linux/arm64").Stdout, "smoke", "linux/arm64", "exit code: 2")
}

func buildxInterrupt(t *testing.T, p enginesProject) {
	p.describe("FROM REGISTRY/shell\nRUN echo started-$((1+1)); busybox sleep 600")
	temporary := t.TempDir()
	cmd := p.With("TMPDIR="+temporary).Command("everyarch", "build", enginesNative)
	stderr, err := cmd.StderrPipe()
	testkit.Check(t, err)
	testkit.Check(t, cmd.Start())
	interrupted := false
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if !interrupted && strings.Contains(lines.Text(), "started-2") {
			interrupted = cmd.Process.Signal(os.Interrupt) == nil
		}
	}
	if err := cmd.Wait(); err == nil || !interrupted {
		t.Fatalf("interrupted: %t, %v", interrupted, err)
	}
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func buildxAttestations(t *testing.T, p enginesProject) {
	p.describe("FROM REGISTRY/shell\nRUN true", "args: [BUILDKIT_ATTEST_PROVENANCE=mode=min]")
	p.Must("everyarch", "build", enginesNative)
	image, _ := enginesBuilt(t, p.Dir, "web", runtime.GOARCH)
	children, err := index.Read(t.Context(), image)
	testkit.Check(t, err)
	if len(children) != 2 || children[1].Desc.Annotations["vnd.docker.reference.digest"] != children[0].Desc.Digest.String() {
		t.Errorf("want an image and its attestation, got %d entries", len(children))
	}
}

func enginesSSHKey(t *testing.T) string {
	_, key, err := ed25519.GenerateKey(nil)
	testkit.Check(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	testkit.Check(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}
