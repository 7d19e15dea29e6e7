package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/internal/testkit"
	"github.com/everyarch/everyarch/internal/testkit/built"
)

func TestTheOpmImage(t *testing.T) {
	t.Parallel()
	registry, shell := testkit.NewRegistry(t), testkit.NewShell(t)
	for _, name := range []string{"everyarch.yaml", "Dockerfile.opm"} {
		content, err := os.ReadFile(filepath.Join("..", "..", name))
		testkit.Check(t, err)
		shell.Write(name, string(content))
	}
	text, _ := os.ReadFile(filepath.Join(shell.Dir, "Dockerfile.opm"))
	defaults := regexp.MustCompile(`(?m)^ARG \w+_IMAGE=([^/]+)/(\S+:v[\d.]+)$`).FindAllStringSubmatch(string(text), -1)
	registry.Put(defaults[0][2], testkit.Index(testkit.Each(testkit.UpstreamOpm)...))
	registry.Put(defaults[1][2], testkit.Index(testkit.Each(testkit.UpstreamProbe)...))
	shell = shell.With("EVERYARCH_MIRROR=" + defaults[0][1] + "=" + registry.Host + "," + defaults[1][1] + "=" + registry.Host)

	wantEqual(t, "findings", len(buildReport(shell, 0, "opm", "--engine=embedded", "--fail-on=warning").Findings), 0)
	wantEqual(t, "files", built.Open(t, builtRef(shell, "opm"), "s390x").Tree(), testkit.OpmTree)

	bare := registry.Put("opm:bare", testkit.Index(testkit.Each(func(arch string) testkit.Image {
		image := testkit.UpstreamOpm(arch)
		image.Layers = image.Layers[1:]
		return image
	})...))
	buildReport(shell, 0, "opm", "--build-arg", "OPM_IMAGE="+bare)

	narrow := registry.Put("opm:amd64", testkit.UpstreamOpm("amd64").Bare())
	var said []string
	for _, f := range buildReport(shell, 1, "opm", "--build-arg", "OPM_IMAGE="+narrow).Findings {
		said = append(said, f.Message)
	}
	testkit.Contains(t, strings.Join(said, "\n"), narrow+" has no linux/arm64: it has only linux/amd64", "no linux/ppc64le", "no linux/s390x")
}

func TestInitWritesAConfigThatBuilds(t *testing.T) {
	t.Parallel()
	shell := testkit.NewShell(t)
	shell.WriteGoModule("cmd")
	const original = `FROM golang AS builder
RUN CGO_ENABLED=0 GOARCH=${TARGETARCH} go build -a -o manager cmd/main.go
FROM scratch
WORKDIR /
COPY --from=builder /workspace/manager .
USER 65532:65532
ENTRYPOINT ["/manager"]
`
	dockerfile, taken := shell.Write("Dockerfile", original), shell.Write("Dockerfile.everyarch", "# the user's")
	testkit.Contains(t, shell.Must("everyarch", "init"), "wrote Dockerfile.everyarch-2 and everyarch.yaml")
	shell.Must("everyarch", "build", "--platform=arm64", "--engine=embedded")
	image := built.Open(t, builtRef(shell, "shop"), "arm64")
	wantEqual(t, "files", image.Tree(), []string{"/manager 755 0:0"})
	wantEqual(t, "the user", image.Config.Config.User, "65532:65532")

	config := shell.Write("everyarch.yaml", "# the user's\n")
	testkit.Contains(t, shell.Want(2, "everyarch", "init").Stderr, "overwrites nothing")
	for path, want := range map[string]string{dockerfile: original, taken: "# the user's", config: "# the user's\n"} {
		content, _ := os.ReadFile(path)
		wantEqual(t, path, string(content), want)
	}
	testkit.Contains(t, testkit.NewShell(t).Want(2, "everyarch", "init").Stderr, "no Go main package and no Dockerfile")
}
