//go:build linux || darwin

package gobuild

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/everyarch/everyarch/internal/testkit"
)

// rest compiles until a run leaves the program untouched, which go build never does, and returns its path.
func (p project) rest(program Program) string {
	p.T.Helper()
	var last stamp
	for range 100 {
		compiler, paths, err := p.start(amd64, program)
		compiler.Close()
		testkit.Check(p.T, err)
		info, err := os.Stat(paths[0])
		testkit.Check(p.T, err)
		if stampOf(info) == last {
			return paths[0]
		}
		last = stampOf(info)
		time.Sleep(30 * time.Millisecond)
	}
	p.T.Fatal("go build runs every time")
	return ""
}

// disguise changes a file and keeps its size and modification time.
func disguise(t testing.TB, path, old, replacement string) {
	t.Helper()
	info, err := os.Stat(path)
	testkit.Check(t, err)
	content, err := os.ReadFile(path)
	testkit.Check(t, err)
	testkit.Check(t, os.WriteFile(path, bytes.ReplaceAll(content, []byte(old), []byte(replacement)), 0))
	testkit.Check(t, os.Chtimes(path, info.ModTime(), info.ModTime()))
}

func TestEveryChangeIsSeenWhenGoIsNotAsked(t *testing.T) {
	top := newProject(t)
	p := project{top.With("GOPROXY=off"), top.cache}
	p.Dir = filepath.Join(top.Dir, "app")
	p.Write("go.mod", "module example.org/app\n\ngo 1.24\n\nrequire example.org/lib v0.0.0\n\nreplace example.org/lib => ../lib\n")
	p.Write("main.go", `package main

import (
	_ "embed"

	"example.org/lib"
)

//go:embed testdata/page
var page string

func main() { println("source-A", page, lib.Text, linked) }
`)
	p.Write("testdata/page", "page-A")
	p.Write("../lib/go.mod", "module example.org/lib\n")
	p.Write("../lib/lib.go", "package lib\n\nconst Text = \"replaced-A\"\n")
	testkit.Check(t, os.Symlink(p.Write("../elsewhere/linked.go", "package main\n\nconst linked = \"linked-A\"\n"), filepath.Join(p.Dir, "linked.go")))
	program := Program{Package: "."}

	for _, c := range [][2]string{{"main.go", "source"}, {"testdata/page", "page"}, {"../lib/lib.go", "replaced"}, {"../elsewhere/linked.go", "linked"}} {
		p.rest(program)
		disguise(t, filepath.Join(p.Dir, c[0]), c[1]+"-A", c[1]+"-B")
		wantText(t, p.compile(amd64, program)[0], c[1]+"-B")
	}

	p.rest(program)
	added := p.Write("added.go", "package main\n\nfunc init() { println(\"a new file\") }\n")
	wantText(t, p.compile(amd64, program)[0], "a new file")
	p.rest(program)
	testkit.Check(t, os.Remove(added))
	want := p.compile(amd64, program)[0]
	if bytes.Contains(want, []byte("a new file")) {
		t.Error("a removed file is still in the program")
	}

	// Go itself would keep a file that is cut short.
	testkit.Check(t, os.Truncate(p.rest(program), int64(len(want)/2)))
	if !bytes.Equal(p.compile(amd64, program)[0], want) {
		t.Error("a damaged program was kept")
	}

	path := p.rest(program)
	before, _ := os.Stat(path)
	p.Write("out/index.json", "{}")
	if after, _ := os.Stat(p.rest(program)); stampOf(before) != stampOf(after) {
		t.Error("writing the output made go build run")
	}
}

func TestAProgramThatStopsBeingMainIsNotKept(t *testing.T) {
	p := newProject(t)
	p.Write("other/main.go", mainText)
	programs := []Program{{Package: "."}, {Package: "./other"}}
	p.compile(amd64, programs...)
	p.Write("other/main.go", "package other\n")
	compiler, _, err := p.start(amd64, programs...)
	if compiler.Close(); err == nil || !strings.Contains(err.Error(), "not a main package") {
		t.Errorf("got %v", err)
	}
}

func TestSurveyGivesUpOnALoop(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testkit.Check(t, os.Symlink(".", filepath.Join(dir, "self")))
	if _, err := (&surveyor{}).walk(dir); err == nil {
		t.Error("a loop of links has a sum")
	}
}
