//go:build e2e

package e2e

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/testkit"
	"github.com/everyarch/everyarch/internal/testkit/built"
)

func TestBuildOwnDockerfilesWithPlainBuildx(t *testing.T) {
	t.Parallel()
	registry, shell := testkit.NewRegistry(t), testkit.StartBuildKit(t).Use(testkit.NewShell(t))
	for _, p := range platform.Default() {
		for _, name := range []string{"cp", "cpb", "copy-content"} {
			shell.Write("context/"+p.String()+"/"+name, string(testkit.Static(p.Arch)))
		}
	}
	plainly := func(name string, args ...string) string {
		ref := "oci-archive:" + filepath.Join(shell.Dir, name+".tar")
		shell.Must("docker-buildx", slices.Concat([]string{
			"build", "--file", filepath.Join(repository, "Dockerfile."+name), "--platform", strings.ReplaceAll(platform.Join(platform.Default()), " ", ""),
			"--output", "type=oci,dest=" + name + ".tar",
		}, args, []string{"context"})...)
		shell.Must("everyarch", "verify", ref, "--contract=olm-"+name, "--fail-on=warning")
		return ref
	}
	plainly("util")
	opm := plainly("opm",
		"--build-arg=OPM_IMAGE="+registry.Put("opm:1", testkit.Index(testkit.Each(testkit.UpstreamOpm)...)),
		"--build-arg=GRPC_HEALTH_PROBE_IMAGE="+registry.Put("probe:1", testkit.Index(testkit.Each(testkit.UpstreamProbe)...)))
	if tree := built.Open(t, opm, "ppc64le").Tree(); !slices.Equal(tree, testkit.OpmTree) {
		t.Errorf("BuildKit made %q", tree)
	}
}

func TestBuildHandsOverToBuildx(t *testing.T) {
	t.Parallel()
	registry, shell := testkit.NewRegistry(t), testkit.StartBuildKit(t).Use(testkit.NewShell(t))
	registry.Put("base:1", testkit.Index(testkit.StaticBase(runtime.GOARCH)))
	origin := testkit.ClosedPort(t)
	shell = shell.With("EVERYARCH_MIRROR="+origin+"="+registry.Host, "EVERYARCH_PLATFORMS="+runtime.GOARCH)
	shell.WriteGoModule("cmd/app")
	shell.Write("token", "the secret")
	shell.Write("Dockerfile", "FROM "+origin+`/base:1 AS wanted
COPY app /
RUN --mount=type=secret,id=token,required ["/app"]
ENTRYPOINT ["/app"]
FROM scratch
`)
	const image = "images:\n  - {name: app, dockerfile: Dockerfile, target: wanted, go: [./cmd/app], secrets: ['id=token,src=token'], smoke: "
	shell.Write("everyarch.yaml", image+"/absent}\n")
	testkit.Contains(t, shell.Want(1, "everyarch", "build").Stdout, "smoke")
	shell.Write("everyarch.yaml", image+"/app}\n")
	shell.Must("everyarch", "build")
	shell.Must("everyarch", "verify", buildOutput(shell, "app"))
	testkit.Contains(t, shell.Must("grep", "-rh", "SPDXRef", "dist/images/blobs"), "pkg:golang/example.org/acme/shop", origin+"/base:1")
	testkit.Contains(t, shell.Want(1, "everyarch", "build", "--platform=s390x").Stdout, origin+"/base:1 has no linux/s390x")
}
