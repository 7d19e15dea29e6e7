package cli

import (
	"archive/tar"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/testkit"
	"github.com/everyarch/everyarch/internal/testkit/built"
)

// writePrebuilt describes the image app, of programs that need no compiler. More keys of the image may follow.
func writePrebuilt(shell *testkit.Shell, more string) {
	for _, p := range platform.Default() {
		shell.Write("made/"+p.Arch+"/app", string(testkit.Static(p.Arch)))
	}
	shell.Write("everyarch.yaml", "images:\n  - name: app\n    prebuilt: ['made/{{.Arch}}/app']\n"+more)
}

func writeGoreleaserDist(shell *testkit.Shell, dir string, arches ...string) {
	var artifacts []map[string]string
	for _, arch := range arches {
		shell.Write(dir+"/shop_linux_"+arch+"/shop", string(testkit.Static(arch)))
		artifacts = append(artifacts, map[string]string{"name": "shop", "path": "dist/shop_linux_" + arch + "/shop", "goos": "linux", "goarch": arch, "type": "Binary"})
	}
	list, _ := json.Marshal(artifacts)
	shell.Write(dir+"/artifacts.json", string(list))
	shell.Write(dir+"/metadata.json", `{"version": "4.5.6", "commit": "abcdef0123", "date": "2024-01-02T03:04:05+01:00"}`)
}

func builtRef(shell *testkit.Shell, name string) string {
	return "oci:" + filepath.Join(shell.Dir, "dist", "images") + ":" + name
}

// buildReport runs build, and returns its report.
func buildReport(shell *testkit.Shell, status int, args ...string) finding.Report {
	shell.T.Helper()
	return testkit.DecodeJSON[finding.Report](shell.T, shell.Want(status, "everyarch", append([]string{"build", "--format=json"}, args...)...).Stdout)
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestBuildAPackageWithNoConfig(t *testing.T) {
	t.Parallel()
	registry, shell := testkit.NewRegistry(t), testkit.NewShell(t)
	base := testkit.Index(testkit.Each(testkit.StaticBase)...)
	registry.Put("distroless/static:nonroot", base)
	shell.WriteGoModule("cmd")
	shell.Commit("v1.2.3")
	shell.Must("git", "remote", "add", "origin", "https://me:hunter2@example.org/acme/shop.git")
	shell = shell.With("SOURCE_DATE_EPOCH=1700000000", "EVERYARCH_MIRROR=gcr.io="+registry.Host, "EVERYARCH_PLATFORMS=amd64,arm64")

	printed := shell.Must("everyarch", "build", "./cmd")
	image, arm64 := testkit.Find(t, builtRef(shell, "shop")), built.Open(t, builtRef(shell, "shop"), "arm64")
	testkit.Contains(t, printed, "oci:dist/images:shop@"+image.Root.Digest.String())
	wantEqual(t, "the entrypoint", arm64.Config.Config.Entrypoint, []string{"/usr/local/bin/shop"})
	wantEqual(t, "the user", arm64.Config.Config.User, "65532")
	wantEqual(t, "the time", arm64.Config.Created.Unix(), 1700000000)
	wantEqual(t, "git status", shell.Must("git", "status", "--porcelain"), "")

	baseDigest := built.Open(t, registry.Host+"/distroless/static:nonroot", "arm64").Desc.Digest
	annotations := map[string]string{
		build.AnnotationCreated: "2023-11-14T22:13:20Z", build.AnnotationRevision: shell.Must("git", "rev-parse", "HEAD"),
		build.AnnotationVersion: "v1.2.3", build.AnnotationSource: "https://example.org/acme/shop", build.AnnotationTitle: "shop",
		build.AnnotationBaseName: build.DefaultBase, build.AnnotationBaseDigest: baseDigest.String(),
	}
	wantEqual(t, "the manifest's annotations", arm64.Manifest.Annotations, annotations)
	content, err := image.Store.Manifest(t.Context(), image.Root)
	testkit.Check(t, err)
	annotations[build.AnnotationBaseDigest] = base.Root.Digest.String()
	wantEqual(t, "the index's annotations", testkit.DecodeJSON[v1.IndexManifest](t, content).Annotations, annotations)

	result, err := build.ReadResult(t.Context(), image)
	testkit.Check(t, err)
	wantEqual(t, "the bases", result.Bases, map[string]v1.Hash{build.DefaultBase: base.Root.Digest})
	testkit.Contains(t, string(result.SBOMs[arm64.Desc.Digest]), "pkg:golang/example.org/acme/shop@v1.2.3", "pkg:golang/stdlib@1.", baseDigest.Hex, "does not cover")

	shell.Must("everyarch", "build", "./cmd", "--base=scratch")
	wantEqual(t, "the user on scratch", built.Open(t, builtRef(shell, "shop"), "amd64").Config.Config.User, "65532:65532")
}

func TestBuildAPackageThatTheConfigDescribes(t *testing.T) {
	t.Parallel()
	shell := testkit.NewShell(t)
	shell.WriteGoModule("cmd/app", "old/app")
	shell.Write("everyarch.yaml", "base: scratch\nplatforms: [amd64]\nimages: [{name: app, go: [./cmd/app], labels: [edition=full]}]\n")
	for pkg, want := range map[string]string{"./cmd/app": "full", "./cmd/...": "full", "./old/app": ""} {
		shell.Must("everyarch", "build", pkg)
		wantEqual(t, pkg, built.Open(t, builtRef(shell, "app"), "amd64").Config.Config.Labels["edition"], want)
	}
}

func TestBuildPartsMergeIntoTheWholeBuild(t *testing.T) {
	t.Parallel()
	registry, shell := testkit.NewRegistry(t), testkit.NewShell(t)
	writePrebuilt(shell, "    base: "+registry.Put("base:1", testkit.Index(testkit.Each(testkit.StaticBase)...))+"\n")
	shell.Commit()
	whole := buildReport(shell, 0).Images[0].Digest
	var parts []string
	for _, p := range slices.Backward(platform.Default()) {
		shell.Must("everyarch", "build", "--platform", p.String(), "--out", "parts/"+p.Arch)
		parts = append(parts, "oci:parts/"+p.Arch+":app")
	}
	testkit.Contains(t, shell.Must("everyarch", slices.Concat([]string{"publish", "--no-sign", "--to", registry.Host + "/app:edge"}, parts)...), whole)
}

func TestBuildRefusesWhatLacksAPlatform(t *testing.T) {
	t.Parallel()
	registry, shell := testkit.NewRegistry(t), testkit.NewShell(t)
	base := registry.Put("base:1", testkit.Index(testkit.StaticBase("amd64"), testkit.StaticBase("arm64")))
	writePrebuilt(shell, "")
	lacking := func(args ...string) (lines []string) {
		for _, f := range buildReport(shell, 1, args...).Findings {
			lines = append(lines, fmt.Sprint(f.Rule, " ", f.Platform, ": ", f.Message))
		}
		return lines
	}
	wantEqual(t, "a base", lacking("--base", base), []string{
		"platform-missing linux/ppc64le: the base image " + base + " has no linux/ppc64le: it has only linux/amd64, linux/arm64",
		"platform-missing linux/s390x: the base image " + base + " has no linux/s390x: it has only linux/amd64, linux/arm64",
	})
	wantEqual(t, "a prebuilt program", lacking("--base=scratch", "--platform=amd64,riscv64"), []string{
		"platform-missing linux/riscv64: the prebuilt program app has no file for linux/riscv64: nothing matches made/riscv64/app",
	})
	shell.Write("everyarch.yaml", "")
	writeGoreleaserDist(shell, "released", "amd64")
	wantEqual(t, "goreleaser", lacking("--base=scratch", "--platform=amd64,arm64", "--from-goreleaser=released"), []string{
		"platform-missing linux/arm64: goreleaser did not build shop for linux/arm64: it built only linux/amd64",
	})
	if _, err := os.Stat(filepath.Join(shell.Dir, "dist")); err == nil {
		t.Error("a refused build wrote something")
	}
}

func TestBuildTagsOnlyWhatPassesTheGate(t *testing.T) {
	t.Parallel()
	shell := testkit.NewShell(t)
	shell.WriteProject("", "good", "bad")
	before := buildReport(shell, 0)
	shell.WritePrograms("good", "second")
	shell.Write("bad/s390x", string(testkit.Static("amd64")))
	after := buildReport(shell, 1)
	wantEqual(t, "the rule", after.Findings[0].Rule, finding.WrongArch)
	wantEqual(t, "good's tag", testkit.Find(t, builtRef(shell, "good")).Root.Digest.String(), after.Images[0].Digest)
	wantEqual(t, "bad's tag", testkit.Find(t, builtRef(shell, "bad")).Root.Digest.String(), before.Images[1].Digest)

	for _, demand := range []string{"contract: olm-util", "require: [/bin/cp]"} {
		writePrebuilt(shell, "    base: scratch\n    "+demand+"\n")
		wantEqual(t, demand, buildReport(shell, 1).Findings[0].Path, "/bin/cp")
	}
}

func TestBuildContext(t *testing.T) {
	t.Parallel()
	shell := testkit.NewShell(t).With("FROM_THE_SHELL=inherited")
	shell.Write("project/made/x86_64-musl/app-1.0", string(testkit.Static("amd64")))
	shell.Write("project/odd/place", string(testkit.Static("arm64")))
	testkit.Check(t, os.Chmod(shell.Write("project/conf/a.ini", "a"), 0o600))
	shell.Write("project/conf/b.txt", "b")
	shell.Write("project/site/index.html", "site")
	shell.Write("project/site/app", "a stale program")
	shell.Write("project/Dockerfile", `FROM scratch AS final
ARG TARGETPLATFORM FROM_THE_SHELL EDITION
COPY $TARGETPLATFORM/app /nested
COPY app /flat
COPY conf index.html /data/
ENV SEEN="$FROM_THE_SHELL $EDITION"
ENTRYPOINT ["/flat"]
FROM scratch
`)
	shell.Write("project/everyarch.yaml", `platforms: [s390x]
build-args: [EDITION=shared]
images:
  - name: app
    dockerfile: Dockerfile
    target: final
    platforms: [amd64, arm64]
    context: site
    files: [conf/*.ini]
    prebuilt:
      - {name: app, path: "made/{{.Arch}}-*/app-*", rename: {amd64: x86_64}, paths: {linux/arm64: odd/place}}
    args: [FROM_THE_SHELL, "EDITION={{.Version}}"]
    labels: [org.opencontainers.image.description=A shop]
`)
	wantEqual(t, "platforms", len(buildReport(shell, 0, "--config=project/everyarch.yaml").Images[0].Platforms), 2)
	for _, arch := range []string{"amd64", "arm64"} {
		image := built.Open(t, builtRef(shell, "app"), arch)
		tree := slices.DeleteFunc(image.Tree(), func(line string) bool { return strings.HasPrefix(line, "/data/index.html") })
		wantEqual(t, "files", tree, []string{"/data 755 0:0", "/data/a.ini 644 0:0", "/flat 755 0:0", "/nested 755 0:0"})
		wantEqual(t, "content", image.Text("/flat")+image.Text("/data/index.html"), string(testkit.Static(arch))+"site")
		wantEqual(t, "arguments", image.Config.Config.Env[1], "SEEN=inherited dev")
		wantEqual(t, "the description", image.Manifest.Annotations["org.opencontainers.image.description"], "A shop")
	}
}

func TestBuildStoresAProgramOnceUnderBothItsPaths(t *testing.T) {
	t.Parallel()
	shell := testkit.NewShell(t)
	writePrebuilt(shell, "    dockerfile: Dockerfile\n")
	shell.Write("Dockerfile", "FROM scratch\nCOPY . /srv\nENTRYPOINT [\"/srv/linux/arm64/app\"]\n")
	shell.Must("everyarch", "build", "--platform=arm64", "--require=/srv/app")
	image, stored := testkit.Find(t, builtRef(shell, "app")), int64(0)
	top := built.Open(t, builtRef(shell, "app"), "arm64").Manifest.Layers[0]
	testkit.Check(t, layer.Walk(t.Context(), image.Store, top, func(_ int, header *tar.Header, _ io.Reader) error {
		stored += header.Size
		return nil
	}))
	wantEqual(t, "the bytes of files", stored, int64(len(testkit.Static("arm64"))))
}

func TestBuildPutsToolsInTheContext(t *testing.T) {
	t.Parallel()
	server := kustomizeRelease(t, "linux/amd64", "linux/arm64")
	shell := toolProject(t, server.URL, "images:\n  - {name: kit, tools: [kustomize], base: scratch}\n")
	shell.Must("everyarch", "build", "--platform=amd64,arm64")
	testkit.Contains(t, strings.Join(built.Open(t, builtRef(shell, "kit"), "arm64").Tree(), "\n"), "/usr/local/bin/kustomize 755")
	testkit.Contains(t, shell.Want(1, "everyarch", "build", "--platform=s390x").Stderr, "linux/s390x")
}

func TestBuildOutputStaysOutOfGitAndContexts(t *testing.T) {
	t.Parallel()
	for out, users := range map[string]string{"dist/images": "", "a/b/c": "", "docs": "docs/page.md", ".": "page.md"} {
		shell := testkit.NewShell(t)
		shell.Write("everyarch.yaml", "images: [{name: all, platforms: [amd64]}]\n")
		shell.Write("Dockerfile", "FROM scratch\nCOPY . /\n")
		shell.Write(".dockerignore", ".git\n")
		if users != "" {
			shell.Write(users, "the user's")
		}
		shell.Commit()
		first := buildReport(shell, 0, "--out", out)
		wantEqual(t, out+": the second digest", buildReport(shell, 0, "--out", out).Images[0].Digest, first.Images[0].Digest)
		wantEqual(t, out+": git status", shell.Must("git", "status", "--porcelain"), "")
		if users != "" {
			shell.Write(users+".new", "")
			testkit.Contains(t, shell.Must("git", "status", "--porcelain"), "page.md.new")
		}
	}
	shell := testkit.NewShell(t)
	shell.WriteProject("", "app")
	own := shell.Write("out/.gitignore", "*.log\n")
	shell.Must("everyarch", "build", "--out=out")
	content, _ := os.ReadFile(own)
	wantEqual(t, "the user's .gitignore", string(content), "*.log\n")
}

func TestKeysAndSecretsStayOutOfContexts(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"context: .", "files: ['*']"} {
		shell := testkit.NewShell(t).With("COSIGN_PASSWORD=")
		shell.Must("everyarch", "keygen", "keys/release")
		shell.Write("cosign.key", "another key")
		shell.Write("token", "a secret")
		shell.Write("Dockerfile", "FROM scratch\nCOPY . /\n")
		shell.Write("everyarch.yaml", "images: [{name: all, platforms: [amd64], secrets: ['id=a,src=token'], "+source+"}]\n")
		shell.Must("everyarch", "release", "--key=keys/release.key")
		var names []string
		for _, line := range built.Open(t, "oci:"+filepath.Join(shell.Dir, localRelease)+":all", "amd64").Tree() {
			names = append(names, strings.Fields(line)[0])
		}
		wantEqual(t, source, names, []string{"/Dockerfile", "/everyarch.yaml", "/keys", "/keys/release.pub"})
	}
}

func TestBuildFromGoreleaser(t *testing.T) {
	t.Parallel()
	shell := testkit.NewShell(t).With("EVERYARCH_FROM_GORELEASER=moved", "EVERYARCH_PLATFORMS=amd64,s390x")
	writeGoreleaserDist(shell, "moved", "amd64", "s390x")
	shell.Write("Dockerfile", "FROM scratch\nCOPY shop /usr/local/bin/\nENTRYPOINT [\"shop\"]\n")
	for _, config := range []string{"base: scratch", "images: [{name: shop, dockerfile: Dockerfile}]", "images: [{name: shop, base: scratch, go: [./cmd/shop]}]"} {
		shell.Write("everyarch.yaml", config)
		shell.Must("everyarch", "build")
		image := built.Open(t, builtRef(shell, "shop"), "s390x")
		wantEqual(t, "the program", image.Text("/usr/local/bin/shop"), string(testkit.Static("s390x")))
		annotations := image.Manifest.Annotations
		wantEqual(t, "the source", []string{annotations[build.AnnotationVersion], annotations[build.AnnotationRevision], annotations[build.AnnotationCreated]},
			[]string{"4.5.6", "abcdef0123", "2024-01-02T02:04:05Z"})
	}
}

func TestBuildErrorsNameTheCause(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"", "", "there is nothing to build"},
		{"", "cmd", "write ./cmd"},
		{"", "./cmd ./cmd/shop", "two images would be named shop"},
		{"", "./cmd --base=a/B", "the base: reference"},
		{"", "./cmd --platform=darwin/arm64", "everyarch makes Linux images"},
		{"", "./cmd --load=crio", "docker or podman"},
		{"", "./cmd --load --platform=amd64,arm64", "archives hold one"},
		{"", "--from-goreleaser=cmd", "run goreleaser first"},
		{"images: [{name: a}]", "b", "the images are a"},
		{"images: [{name: a}, {name: a}]", "", "a second image is named a"},
		{"images: [{name: A/b}]", "", "everyarch.yaml:1: the image name"},
		{"images: [{name: a, go: [{package: ./cmd, ldflag: x}]}]", "", `did you mean "ldflags"`},
		{"images: [{name: a, go: [{package: ./cmd, ldflags: '{{.Tag}}'}]}]", "", "{{.Tag}} is not known here"},
		{"images: [{name: a, go: [{package: ./cmd, env: [GOARCH=arm]}]}]", "", "env cannot set GOARCH"},
		{"images: [{name: a, go: [./cmd, ./cmd/shop]}]", "", "two programs are named shop"},
		{"images: [{name: a, go: [./cmd], files: [go.mod]}]", "", "files need a dockerfile"},
		{"images: [{name: a, dockerfile: Runs, base: scratch}]", "", "name the base in the FROM line"},
		{"images: [{name: a, dockerfile: Runs, files: [gone]}]", "", "nothing matches gone"},
		{"images: [{name: a, dockerfile: Runs, files: [../up]}]", "", "is not below"},
		{"images: [{name: a, dockerfile: Runs, labels: [bare]}]", "", "is not KEY=VALUE"},
		{"images: [{name: a, dockerfile: Runs, contract: olm}]", "", "unknown contract"},
		{"images: [{name: a, dockerfile: Runs}]", "--engine=embedded", "Runs:2 needs buildx"},
		{"images: [{name: a}]", "", "there is no Dockerfile; dockerfile takes a path"},
		{"images: [{name: a, context: gone}]", "", "context: there is no directory gone"},
		{"images: [{name: a, go: [./cmd], target: last}]", "", "target needs a dockerfile"},
		{"images: [{name: a, go: [{package: ./cmd, flags: -mod vendor}]}]", "", "one flag an entry"},
		{"images: [{name: a, dockerfile: Copies, files: [go.mod]}]", "", "has no Runs: it holds only go.mod"},
		{"", "./cmd --out=go.mod", "go.mod is a file"},
		{"", "./cmd --out=example.org/acme/shop", "looks like a registry"},
		{"", "./cmd --out=localhost:1/shop:v1", "looks like a registry"},
		{"", "./cmd", "image shop: read the base " + build.DefaultBase},
		{"", "./cmd", "scratch needs no registry"},
	} {
		shell := testkit.NewShell(t).With("EVERYARCH_MIRROR=gcr.io=" + testkit.ClosedPort(t))
		shell.WriteGoModule("cmd", "cmd/shop")
		shell.Write("Runs", "FROM scratch\nRUN true\n")
		shell.Write("Copies", "FROM scratch\nCOPY Runs /\n")
		shell.Write("everyarch.yaml", c[0])
		testkit.Contains(t, shell.Want(2, "everyarch", append([]string{"build"}, strings.Fields(c[1])...)...).Stderr, c[2])
	}
}

func TestBuildWithNoGo(t *testing.T) {
	t.Parallel()
	shell := testkit.NewShell(t).With("PATH=" + t.TempDir())
	shell.WriteGoModule("cmd")
	testkit.Contains(t, shell.Want(2, "everyarch", "build", "./cmd", "--base=scratch").Stderr, "there is no go command on PATH")
}
