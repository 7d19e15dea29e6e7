package tools

import (
	"debug/buildinfo"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/testkit"
)

// withOldModule returns a shell whose go finds a module that go install refuses, as it does old kustomize.
func withOldModule(t *testing.T) *testkit.Shell {
	t.Helper()
	const goMod = "module example.test/demo\n\ngo 1.22\n\nreplace example.test/api => ../api\n"
	proxy := testkit.NewShell(t)
	for name, content := range map[string]string{
		"list": "v1.2.3\n", "v1.2.3.info": `{"Version": "v1.2.3"}`, "v1.2.3.mod": goMod,
		"v1.2.3.zip": string(testkit.Pack(t, ".zip",
			testkit.Member{Name: "example.test/demo@v1.2.3/go.mod", Content: []byte(goMod)},
			testkit.Member{Name: "example.test/demo@v1.2.3/lib/lib.go", Content: []byte("package lib\n")},
			testkit.Member{Name: "example.test/demo@v1.2.3/main.go", Content: []byte("package main\n\nvar version string\n\nfunc main() { print(version) }\n")},
		)),
	} {
		proxy.Write("example.test/demo/@v/"+name, content)
	}
	modules := t.TempDir()
	// Go makes its module cache read-only.
	t.Cleanup(func() {
		_ = filepath.WalkDir(modules, func(path string, _ os.DirEntry, _ error) error { return os.Chmod(path, 0o700) })
	})
	return proxy.With("GOPROXY=file://"+filepath.ToSlash(proxy.Dir), "GONOPROXY=none", "GOSUMDB=off", "GOMODCACHE="+modules)
}

func TestAMissingAssetIsBuiltFromSource(t *testing.T) {
	t.Parallel()
	shell := withOldModule(t)
	testkit.Contains(t, shell.Want(1, "go", "install", "example.test/demo@v1.2.3").Stderr, "replace directives")

	host := platform.New(runtime.GOOS, runtime.GOARCH, "")
	tool := demoAt(testkit.ServeAssets(t, testkit.AssetsFor(t, "demo", pattern, "linux/riscv64").WithSums(sums)).URL)
	tool.Go, tool.LDFlags = "example.test/demo", "-X main.version={{.Version}}"
	options := Options{Environment: shell.With("GOARCH=mips", "GOFLAGS=-mod=vendor", "GOWORK=/absent/go.work").Env}
	result := fetcher(t, options).Install(t.Context(), []Tool{tool}, Destination{Dir: t.TempDir(), Platform: host})
	if !result.OK || !result.Tools[0].FromSource {
		t.Fatal(told(result.Report))
	}
	testkit.Contains(t, told(result.Report), "note asset-missing", "no asset for "+host.String(), "built from source (example.test/demo@v1.2.3)")
	info, err := buildinfo.ReadFile(result.Tools[0].Path)
	testkit.Check(t, err)
	if said := shell.Want(0, result.Tools[0].Path).Stderr; said != "v1.2.3" || info.Main.Version != "v1.2.3" {
		t.Errorf("the program says %q, and was built from %s", said, info.Main.Version)
	}
	if checked(t, options, tool, host).OK {
		t.Error("the check passed without an asset")
	}
}

func TestSourceIsNoWayAroundAnotherFault(t *testing.T) {
	t.Parallel()
	options := Options{Environment: withOldModule(t).Env}
	assets := demoAssets(t)
	assets[onS390x] = testkit.Static("s390x")
	server := testkit.ServeAssets(t, assets).URL
	for want, change := range map[string]func(*Tool){
		"error checksum": func(*Tool) {},
		"error version-missing: demo has no such version":                           func(tool *Tool) { tool.Version = "v1.9.9" },
		"error version-missing: the Go module of example.test/demo has no such ver": func(tool *Tool) { tool.Version, tool.URL = "1.9.9", "" },
		"error not-a-program: example.test/demo/lib does not build into a program":  func(tool *Tool) { tool.Go, tool.URL = tool.Go+"/lib", "" },
	} {
		tool := demoAt(server)
		tool.Go = "example.test/demo"
		change(&tool)
		result := fetcher(t, options).Install(t.Context(), []Tool{tool}, Destination{Dir: t.TempDir(), Platform: s390x})
		if result.OK || result.Incomplete() || !strings.HasPrefix(told(result.Report), want) {
			t.Errorf("got %q, want %q", told(result.Report), want)
		}
	}
}
