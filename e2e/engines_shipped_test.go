//go:build e2e

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/testkit"
)

// The Dockerfiles in this repository give the same image with plain buildx as with the embedded engine.
func TestShippedDockerfilesBuildWithPlainBuildx(t *testing.T) {
	t.Parallel()
	bench, registry := newEnginesBench(t)
	standIn := func(name, program string, more ...testkit.Entry) string {
		return registry.Put(name+":latest", testkit.Index(testkit.Each(func(arch string) testkit.Image {
			return testkit.Image{Platform: platform.Linux(arch), Layers: []testkit.Layer{append(testkit.Layer{testkit.File(program, testkit.Static(arch))}, more...)}}
		})...))
	}
	bench.args = map[string]string{
		"OPM_IMAGE":               standIn("opm", "bin/opm", testkit.File("etc/ssl/certs/ca-certificates.crt", "roots")),
		"GRPC_HEALTH_PROBE_IMAGE": standIn("probe", "ko-app/grpc-health-probe"),
	}
	for _, program := range []string{"cp", "cpb", "copy-content"} {
		bench.shell.Write("linux/arm64/"+program, string(testkit.Static("arm64")))
	}
	for name, program := range map[string]string{"Dockerfile.util": "/bin/cpb", "Dockerfile.opm": "/bin/opm"} {
		file := filepath.Join(repository, name)
		want, err := bench.buildKit(t, file, "")
		testkit.Check(t, err)
		got, err := bench.embedded(t, file, "")
		testkit.Check(t, err)
		testkit.Contains(t, want.Files[program], "-rwxr-xr-x 0:0")
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-BuildKit +embedded):\n%s", name, diff)
		}
	}
}
