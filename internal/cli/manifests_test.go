package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/testkit"
)

// olmStandIn has programs by name, and a /bin/cp that leads to a busybox. The foreign one is for amd64 everywhere.
func olmStandIn(foreign bool, programs ...string) store.Image {
	return testkit.Index(testkit.Each(func(arch string) testkit.Image {
		image, busybox := testkit.Healthy(arch), arch
		if foreign {
			busybox = "amd64"
		}
		own := testkit.Layer{testkit.Symlink("/bin/cp", "/busybox/cp")}
		for _, name := range programs {
			own = append(own, testkit.File("/bin/"+name, testkit.Static(arch)))
		}
		image.Config = v1.Config{Entrypoint: []string{"/bin/" + programs[0]}, User: "1001"}
		image.Layers = []testkit.Layer{{testkit.File("/busybox/cp", testkit.Static(busybox))}, own}
		return image
	})...)
}

// olmWorld mirrors quay.io to stand-ins, with the faults that OLM's releases had.
func olmWorld(t *testing.T) *testkit.Shell {
	t.Parallel()
	registry := testkit.NewRegistry(t)
	for _, version := range []string{"v0.22.0", "v0.24.0", "v0.25.0", "v0.28.0", "v0.46.0"} {
		registry.Put("operator-framework/olm:"+version, olmStandIn(version == "v0.22.0", "olm", "catalog", "package-server", "cpb"))
	}
	opm := olmStandIn(false, "opm", "grpc_health_probe")
	registry.Put("operator-framework/opm:latest", opm)
	registry.Put("operatorhubio/catalog:latest", opm)
	registry.Put("operator-framework/upstream-opm-builder:latest", testkit.Healthy("amd64").Bare())
	registry.Put("operator-framework/configmap-operator-registry:latest", testkit.Healthy("amd64").Bare())
	return testkit.NewShell(t).With("EVERYARCH_MIRROR=quay.io="+registry.Host, "EVERYARCH_PLATFORM=linux/arm64")
}

// olmErrors verifies olm.yaml, and returns its errors.
func olmErrors(shell *testkit.Shell, status int) []finding.Finding {
	shell.T.Helper()
	var report finding.Report
	testkit.Check(shell.T, json.Unmarshal([]byte(shell.Want(status, "everyarch", "verify", "-f", "olm.yaml", "--format", "json").Stdout), &report))
	return slices.DeleteFunc(report.Findings, func(f finding.Finding) bool { return f.Severity != finding.Error })
}

func TestOLMWithAForeignBusybox(t *testing.T) {
	shell := olmWorld(t)
	shell.Write("olm.yaml", testkit.OLM("v0.22.0"))
	f := olmErrors(shell, 1)[0]
	if f.Rule != finding.WrongArch || f.Path != "/bin/cp" || f.Source.Line != 26 || !slices.Equal(f.Chain, []string{"/bin/cp", "/busybox/cp"}) {
		t.Errorf("got %+v at %v", f, f.Source)
	}
	testkit.Contains(t, shell.Want(1, "everyarch", "verify", "-f", "olm.yaml", "--format", "github").Stdout, "::error file=olm.yaml,line=26,")
	testkit.Contains(t, shell.Want(1, "everyarch", "verify", "-f", "olm.yaml", "--format", "sarif").Stdout, `"startLine": 26`)
}

func TestOLMWithAnOpmImageThatNoManifestNames(t *testing.T) {
	shell := olmWorld(t)
	shell.Write("olm.yaml", testkit.OLM("v0.24.0"))
	errs := olmErrors(shell, 1)
	if len(errs) != 1 || errs[0].Rule != finding.PlatformMissing || !strings.Contains(errs[0].Image, "upstream-opm-builder") {
		t.Fatalf("got %+v", errs)
	}
	fix := strings.Fields(strings.Split(errs[0].Hint, "`")[1])
	shell.Must(fix[0], fix[1:]...)
	olmErrors(shell, 0)

	shell.Write("olm.yaml", testkit.OLM("v0.25.0"))
	olmErrors(shell, 0)
}

func TestOLMNeedsCopyContentByVersion(t *testing.T) {
	shell := olmWorld(t)
	shell.Write("olm.yaml", testkit.OLM("v0.28.0"))
	olmErrors(shell, 0)
	for _, text := range []string{testkit.OLM("v0.46.0"), testkit.OLM("v0.28.0") + "  grpcPodConfig: {extractContent: {catalogDir: /configs}}\n"} {
		shell.Write("olm.yaml", text)
		if errs := olmErrors(shell, 1); len(errs) != 1 || errs[0].Path != "/bin/copy-content" {
			t.Errorf("got %+v", errs)
		}
	}
}

func TestOLMWithTwoCatalogNamespaces(t *testing.T) {
	shell := olmWorld(t)
	shell.Write("olm.yaml", strings.Replace(testkit.OLM("v0.25.0"), "          args:", "          env: [{name: GLOBAL_CATALOG_NAMESPACE, value: cats}]\n          args:", 1))
	errs := olmErrors(shell, 1)
	if len(errs) != 1 || errs[0].Rule != finding.OLMNamespace {
		t.Fatalf("got %+v", errs)
	}
	fix := strings.Fields(strings.Split(errs[0].Hint, "`")[1])
	shell.Must(fix[0], fix[1:]...)
	olmErrors(shell, 0)
}

func TestPinAsAPostRenderer(t *testing.T) {
	shell := olmWorld(t)
	shell.Stdin = testkit.OLM("v0.25.0") + "---\nkind: Secret\nstringData: {password: hunter2}\n"
	pinned := shell.Want(0, "everyarch", "pin")
	testkit.Contains(t, pinned.Stdout, "-  quay.io/operator-framework/olm:v0.25.0@sha256:", "hunter2")
	testkit.Contains(t, pinned.Stderr, "opm:latest is not pinned: it is a default of OLM's")
	if reports := pinned.Stderr + shell.Must("everyarch", "pin", "--format", "json"); strings.Contains(reports, "hunter2") {
		t.Errorf("a Secret is in %s", reports)
	}

	shell.Stdin = testkit.OLM("v0.22.0")
	path := shell.Write("olm.yaml", shell.Stdin)
	refused := shell.Want(1, "everyarch", "pin")
	testkit.Contains(t, refused.Stderr, "wrong-arch")
	shell.Want(1, "everyarch", "pin", "-f", filepath.Base(path), "-w")
	if after, _ := os.ReadFile(path); refused.Stdout != "" || string(after) != shell.Stdin {
		t.Errorf("something was written: %s%s", refused.Stdout, after)
	}
}
