package goreleaser

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/testkit"
)

const artifacts = `[
{"type": "Binary", "name": "bin/app", "path": "out/dist/v3/app", "goos": "linux", "goarch": "amd64", "goamd64": "v3"},
{"type": "Binary", "name": "bin/app", "path": "out/dist/v1/app", "goos": "linux", "goarch": "amd64", "goamd64": "v1"},
{"type": "Binary", "name": "app_1_linux", "path": "out/dist/v1/app", "goos": "linux", "goarch": "amd64", "goamd64": "v1", "extra": {"Binary": "app"}},
{"type": "Binary", "name": "app", "path": "C:\\src\\dist\\arm64\\app", "goos": "linux", "goarch": "arm64", "goarm64": "v8.0,lse"},
{"type": "Binary", "name": "app", "path": "dist/arm6/app", "goos": "linux", "goarch": "arm", "goarm": "6"},
{"type": "Binary", "name": "app", "path": "dist/power9/app", "goos": "linux", "goarch": "ppc64le", "goppc64": "power9"},
{"type": "Binary", "name": "app", "path": "dist/gone/app", "goos": "linux", "goarch": "386"},
{"type": "Binary", "name": "app", "path": "dist/../outside", "goos": "linux", "goarch": "loong64"},
{"type": "Binary", "name": "app", "path": "dist/one/app", "goos": "linux", "goarch": "riscv64", "extra": {"ID": "one"}},
{"type": "Binary", "name": "app", "path": "dist/two/app", "goos": "linux", "goarch": "riscv64", "extra": {"ID": "two"}},
{"type": "Binary", "name": "app", "path": "dist/mac/app", "goos": "darwin", "goarch": "s390x"},
{"type": "Archive", "name": "app", "path": "dist/app.tar.gz", "goos": "linux", "goarch": "s390x"}
]`

func TestFind(t *testing.T) {
	shell := testkit.NewShell(t)
	for _, name := range []string{"v1/app", "v3/app", "arm64/app", "arm6/app", "power9/app", "app", "../outside"} {
		shell.Write("moved/"+name, "")
	}
	shell.Write("moved/artifacts.json", "\ufeff"+artifacts)
	shell.Write("moved/metadata.json", `{"version": "1.0.0"}`)
	dist, err := Read(filepath.Join(shell.Dir, "moved"))
	testkit.Check(t, err)
	for name, want := range map[string]string{
		"amd64": "v1/app", "amd64/v3": "v3/app", "arm64": "arm64/app", "arm/v7": "arm6/app", "ppc64le": "power9/app", "s390x": "",
		"386": "which is not in", "loong64": "which is not in", "riscv64": "builds one and two both make app",
	} {
		target, _ := platform.Parse(name)
		got, err := dist.Find("app", target)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(filepath.ToSlash(got), want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestReadNamesTheCause(t *testing.T) {
	for _, c := range [][3]string{
		{"[", "{}", "artifacts.json: unexpected end"},
		{artifacts, "{}", "names no version"},
		{"[]", `{"version": "1"}`, "lists no program for Linux"},
	} {
		shell := testkit.NewShell(t)
		shell.Write("artifacts.json", c[0])
		shell.Write("metadata.json", c[1])
		if _, err := Read(shell.Dir); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("got %v, want %s", err, c[2])
		}
	}
}
