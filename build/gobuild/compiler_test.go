package gobuild

import (
	"bytes"
	"cmp"
	"debug/buildinfo"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/images/cache"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/placeholder"
	"github.com/everyarch/everyarch/internal/testkit"
)

const mainText = "package main\n\nvar version = \"unset\"\n\nfunc main() { println(version) }\n"

var amd64, arm64 = platform.Linux("amd64"), platform.Linux("arm64")

// project is a module with a cache of its own.
type project struct {
	*testkit.Shell
	cache *cache.Cache
}

func newProject(t *testing.T) project {
	t.Helper()
	t.Parallel()
	p := project{testkit.NewShell(t), cache.Open(t.TempDir(), 1<<30)}
	p.Write("go.mod", "module example.org/acme/app\n\ngo 1.24\n")
	p.Write("main.go", mainText)
	return p
}

// start compiles as a run does, and leaves the run open.
func (p project) start(target platform.Platform, programs ...Program) (*Compiler, []string, error) {
	compiler := NewCompiler(p.Env, p.cache, []string{filepath.Join(p.Dir, "out")})
	var all []Located
	for _, program := range programs {
		located, err := Locate(p.Dir, program)
		if err != nil {
			return compiler, nil, err
		}
		all = append(all, located...)
	}
	paths, err := compiler.Compile(p.T.Context(), target, all, placeholder.Values{"Version": "v1.2.3's", "Arch": target.Arch})
	return compiler, paths, err
}

func (p project) compile(target platform.Platform, programs ...Program) (contents [][]byte) {
	p.T.Helper()
	compiler, paths, err := p.start(target, programs...)
	testkit.Check(p.T, err)
	defer compiler.Close()
	for _, path := range paths {
		content, err := os.ReadFile(path)
		testkit.Check(p.T, err)
		contents = append(contents, content)
	}
	return contents
}

func settingsOf(t *testing.T, program []byte) string {
	t.Helper()
	info, err := buildinfo.Read(bytes.NewReader(program))
	testkit.Check(t, err)
	return info.String()
}

func wantText(t testing.TB, program []byte, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !bytes.Contains(program, []byte(text)) {
			t.Errorf("the program does not hold %q", text)
		}
	}
}

func TestTheCallersSettingsChangeNothing(t *testing.T) {
	p := newProject(t)
	p.cache = nil
	want := p.compile(amd64, Program{Package: "."})[0]
	testkit.Contains(t, settingsOf(t, want), "GOARCH=amd64", "GOAMD64=v1", "CGO_ENABLED=0", "-trimpath=true")

	hostile := []string{
		"GOOS=windows", "GOARCH=386", "GOAMD64=v4", "GOARM=9", "CGO_ENABLED=1", "GOFLAGS=-tags=debug -race",
		"GOEXPERIMENT=nonsense", "GOFIPS140=latest", "GO111MODULE=off", "CC=false",
	}
	file := filepath.Join(t.TempDir(), "env")
	testkit.Check(t, os.WriteFile(file, []byte(strings.Join(hostile, "\n")+"\n"), 0o644))
	for way, env := range map[string][]string{"exported": hostile, "go env -w": {"GOENV=" + file}} {
		if got := (project{Shell: p.With(env...)}).compile(amd64, Program{Package: "."})[0]; !bytes.Equal(got, want) {
			t.Errorf("%s settings changed the program:\n%s", way, settingsOf(t, got))
		}
	}
}

func TestTheCallersProxySettingsStillCount(t *testing.T) {
	p := newProject(t)
	const sum = " h1:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=\n"
	p.Write("go.mod", "module example.org/acme/app\n\ngo 1.24\n\nrequire example.org/absent v1.0.0\n")
	p.Write("go.sum", "example.org/absent v1.0.0"+sum+"example.org/absent v1.0.0/go.mod"+sum)
	p.Write("uses.go", "package main\n\nimport _ \"example.org/absent\"\n")
	p.Shell = p.With("GOPROXY=", "GOPRIVATE=", "GONOPROXY=", "GOENV="+p.Write("settings", "GOPROXY=file:///the-users-proxy\n"))
	compiler, _, err := p.start(amd64, Program{Package: "."})
	if compiler.Close(); err == nil || !strings.Contains(err.Error(), "the-users-proxy") {
		t.Errorf("got %v", err)
	}
}

func TestOptions(t *testing.T) {
	p := newProject(t)
	p.Write("extra.go", "//go:build extra && more\n\npackage main\n\nfunc init() { println(\"tagged code\") }\n")
	program := Program{
		Package: ".", Options: Options{Ldflags: List{"-X 'main.version=for {{ .Arch }}, {{.Version}}'"}, Tags: List{"extra"}},
		Overrides: []Override{{Platform: "aarch64", Options: Options{Tags: List{"more"}}}},
	}
	plain, overridden := p.compile(amd64, program)[0], p.compile(arm64, program)[0]
	wantText(t, plain, "for amd64, v1.2.3's")
	wantText(t, overridden, "for arm64, v1.2.3's", "tagged code")
	testkit.Contains(t, settingsOf(t, overridden), "GOARCH=arm64", "GOARM64=v8.0", "-tags=extra,more")
	if bytes.Contains(plain, []byte("tagged code")) || bytes.Contains(plain, []byte(".symtab")) {
		t.Error("the program has another platform's tag, or its symbols")
	}
}

func TestLevels(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{
		"amd64/v3": "GOAMD64=v3", "arm": "GOARM=7", "arm/v6": "GOARM=6", "arm/v8": "GOARM=7", "arm64/v9": "GOARM64=v9.0",
		"arm64/v8.2": "GOARM64=v8.2", "ppc64le": "GOPPC64=power8", "386": "GO386=sse2",
	} {
		target, _ := platform.Parse(name)
		if env, err := (Options{}).variables(target); err != nil || !slices.Contains(env, want) {
			t.Errorf("%s: %q, %v", name, env, err)
		}
	}
}

func TestNamesakesAndPatterns(t *testing.T) {
	p := newProject(t)
	for _, dir := range []string{"a/server", "b/server", "b/tool/v2"} {
		p.Write(dir+"/main.go", strings.Replace(mainText, "unset", "made from "+dir, 1))
	}
	got := p.compile(amd64, Program{Package: "./a/server"}, Program{Package: "./b/..."}, Program{Package: "example.org/acme/app/a/server"})
	for i, dir := range []string{"a/server", "b/server", "b/tool/v2", "a/server"} {
		wantText(t, got[i], "made from "+dir)
	}
}

func TestNames(t *testing.T) {
	p := newProject(t)
	p.Write("nested/go.mod", "module example.org/Nested/v3\n")
	for pkg, want := range map[string]string{".": "app", "./cmd": "app", "./cmd/x/": "x", "./nested": "Nested", "./nested/cmd": "Nested"} {
		p.Write(pkg+"/main.go", mainText)
		if located, err := Locate(p.Dir, Program{Package: pkg}); err != nil || located[0].Name != want {
			t.Errorf("%s: %+v, %v; want %s", pkg, located, err, want)
		}
	}
}

func TestWorkspaceAndVendoring(t *testing.T) {
	p := newProject(t)
	p.Write("lib/go.mod", "module example.org/lib\n\ngo 1.24\n")
	p.Write("lib/lib.go", "package lib\n\nconst Text = \"from the workspace\"\n")
	p.Write("main.go", "package main\n\nimport \"example.org/lib\"\n\nfunc main() { println(lib.Text) }\n")
	p.Write("go.work", "go 1.24\n\nuse (\n\t.\n\t./lib\n)\n")
	wantText(t, p.compile(amd64, Program{Package: "."})[0], "from the workspace")

	testkit.Check(t, os.Remove(filepath.Join(p.Dir, "go.work")))
	p.Write("go.mod", "module example.org/acme/app\n\ngo 1.24\n\nrequire example.org/lib v1.0.0\n")
	p.Write("vendor/modules.txt", "# example.org/lib v1.0.0\n## explicit; go 1.24\nexample.org/lib\n")
	p.Write("vendor/example.org/lib/lib.go", "package lib\n\nconst Text = \"from vendor\"\n")
	wantText(t, p.compile(amd64, Program{Package: "."})[0], "from vendor")
}

func TestThreadsAreLimitedOnlyWhenEveryCoreHasABuild(t *testing.T) {
	for machine, limited := range map[[2]int]bool{{0, 1}: false, {1, 2}: false, {2, 2}: true, {4, 4}: true, {4, 16}: false} {
		if _, env := sharing(machine[0], machine[1]); (env != nil) != limited {
			t.Errorf("%d builds on %d cores get %q", machine[0], machine[1], env)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	p := newProject(t)
	p.Write("lib/lib.go", "package lib\n")
	p.Write("broken/main.go", "package main\n\nfunc main() { undefined() }\n")
	p.Write("empty/README", "")
	p.Write("c/main.go", "package main\n\nimport \"C\"\n\nfunc main() {}\n")
	for _, c := range []struct {
		programs []Program
		target   platform.Platform
		want     string
	}{
		{programs: []Program{{Package: "./lib"}}, want: "./lib is package lib, not a main package; the module's programs are ., ./broken, ./c"},
		{programs: []Program{{Package: "."}, {Package: "./lib"}}, want: "./lib is package lib, not a main package"},
		{programs: []Program{{Package: "./broken"}}, want: "main.go:3:15: undefined: undefined"},
		{programs: []Program{{Package: "./empty"}}, want: "it has no Go files"},
		{programs: []Program{{Package: "./c"}}, want: "CGO_ENABLED=1"},
		{programs: []Program{{Package: "./gone"}}, want: "there is no directory"},
		{programs: []Program{{Package: "./main.go"}}, want: "is a file"},
		{programs: []Program{{Package: "lib"}}, want: "write ./lib"},
		{programs: []Program{{Package: "./empty/..."}}, want: "no main package below"},
		{programs: []Program{{Package: t.TempDir()}}, want: "no go.mod"},
		{[]Program{{Package: "./c", Options: Options{Env: List{"CGO_ENABLED=1"}}}}, platform.Linux("mips"), "install mips-linux-gnu-gcc"},
	} {
		compiler, _, err := p.start(cmp.Or(c.target, amd64), c.programs...)
		if compiler.Close(); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %s", c.programs, err, c.want)
		}
	}
}

func TestRunsAtOnceKeepTheirOwnPrograms(t *testing.T) {
	p := newProject(t)
	first, paths, err := p.start(amd64, Program{Package: "."})
	testkit.Check(t, err)
	defer first.Close()
	before, err := os.ReadFile(paths[0])
	testkit.Check(t, err)
	p.Write("more.go", "package main\n\nfunc init() { println(\"the second run\") }\n")
	wantText(t, p.compile(amd64, Program{Package: "."})[0], "the second run")
	if after, _ := os.ReadFile(paths[0]); !bytes.Equal(before, after) {
		t.Error("the second run changed the first one's program")
	}
}

func TestACacheThatCannotBeWritten(t *testing.T) {
	p := newProject(t)
	p.cache = cache.Open(filepath.Join(p.Dir, "go.mod", "cache"), 1<<30)
	compiler, paths, err := p.start(amd64, Program{Package: "."})
	testkit.Check(t, err)
	if compiler.Close(); exists(paths[0]) {
		t.Errorf("%s is left behind", paths[0])
	}
}
