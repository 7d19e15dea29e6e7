//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/program"
	"github.com/everyarch/everyarch/internal/testkit"
)

// startGenerator makes one small amd64 image from a seed. Most of its choices are healthy ones.
type startGenerator struct {
	*rand.Rand
	parts      *startParts
	files, top testkit.Layer
	config     v1.Config
	scripts    int
}

func (g *startGenerator) one(choices ...string) string { return choices[g.IntN(len(choices))] }
func (g *startGenerator) sometimes() bool              { return g.IntN(10) == 0 }

// usually returns the first choice, and sometimes another.
func (g *startGenerator) usually(choices ...string) string {
	if g.sometimes() {
		return g.one(choices[1:]...)
	}
	return choices[0]
}

// add keeps one entry for a path, since podman refuses a layer with two.
func (g *startGenerator) add(entries ...testkit.Entry) {
	for _, entry := range entries {
		g.files = append(slices.DeleteFunc(g.files, func(old testkit.Entry) bool { return old.Name == entry.Name }), entry)
	}
}

func generateStart(parts *startParts, seed uint64) testkit.Image {
	g := &startGenerator{Rand: rand.New(rand.NewPCG(seed, 1)), parts: parts}
	g.config.User = g.usually(g.one("", "1001", "svc", "svc:svc", "1002:2000", "root"), "nobody", "svc:staff", "0:ops", "4000")
	dir := g.one("/srv/app", "/home/svc/bin", "/usr/local/bin")
	g.add(g.owned(testkit.Dir(dir), 0o755, 0o700, 0o750, 0o711, 0o705))
	g.place(dir+"/app", g.program(dir))
	g.cover(dir)

	command := []string{g.reference(dir)}
	for range g.IntN(3) {
		command = g.wrap(command)
	}
	split := g.IntN(len(command) + 1)
	g.config.Entrypoint, g.config.Cmd = command[:split], command[split:]
	layers := slices.DeleteFunc([]testkit.Layer{parts.base, g.files, g.top}, func(l testkit.Layer) bool { return len(l) == 0 })
	return testkit.Image{Platform: platform.Linux("amd64"), Config: g.config, Layers: layers, LayerType: types.OCIUncompressedLayer}
}

func (g *startGenerator) owned(entry testkit.Entry, usual int64, others ...int64) testkit.Entry {
	if g.IntN(7) > 0 {
		return entry.WithMode(usual)
	}
	owner := [][2]int{{0, 0}, {1001, 1001}, {0, 2000}, {1001, 0}}[g.IntN(4)]
	return entry.WithMode(others[g.IntN(len(others))]).WithOwner(owner[0], owner[1])
}

// program returns the content of the program at the end of the chain, and adds its libraries.
func (g *startGenerator) program(dir string) []byte {
	files := g.parts.files
	switch kind := g.usually(g.one("static", "glibc", "musl", "gcc", "gcc", "musl-gcc", "script"), "foreign", "cut", "library", "text"); kind {
	case "gcc", "musl-gcc":
		g.libraries(kind, dir)
		return files[kind+"/"+g.one("app", "app.rpath", "app.runpath")]
	case "script":
		return []byte(g.shebang() + "\nexit 0\n")
	case "foreign":
		return testkit.ProgramFor(g.one("linux/arm64", "linux/s390x", "darwin/arm64", "windows/amd64"))
	case "cut":
		return files["static"][:[]int{3, 40, 200, 5000}[g.IntN(4)]]
	case "library":
		return files["gcc/libinner.so.1"]
	case "text":
		return []byte(g.one("", "exit 0\n", "<!DOCTYPE html>\n<html></html>\n", "version https://git-lfs.github.com/spec/v1\n", "\ufeff#!/bin/sh\nexit 0\n"))
	default:
		return files[kind]
	}
}

func (g *startGenerator) shebang() string {
	return g.usually(
		g.one("#!/bin/sh", "#! /bin/sh -e", "#!/usr/bin/env bash", "#!/bin/bash", "#!/usr/bin/env -S bash -e", "#!/bin/busybox sh"),
		"#!/bin/sh\r", "#!/usr/bin/env bash -e", "#!/bin/zsh", "#!/usr/bin/env zsh", "#!sh", "#!/bin/sh -e\r", "#!/etc/passwd", "#!",
	)
}

func (g *startGenerator) libraries(compiler, appDir string) {
	dirs := []string{appDir + "/lib", "/opt/lib", "/opt/other", "/usr/lib", "/usr/local/lib", hostLibDir, cachedLibDir}
	dir := g.one(append(dirs, "/usr/lib", "/usr/lib")...)
	for _, library := range []string{"libouter", "libinner"} {
		name, variant := "/"+library+".so.1", ".so.1"
		if g.IntN(4) == 0 {
			variant = map[string]string{"libouter": ".runpath", "libinner": ".old"}[library]
		}
		if g.sometimes() {
			dir = g.one(dirs...)
		}
		if decoy := g.one(dirs...); g.IntN(4) == 0 && decoy != dir {
			g.add(testkit.File(decoy+name, [][]byte{testkit.Library("arm64", name[1:]), testkit.Library("386", name[1:]), []byte("text\n")}[g.IntN(3)]))
		}
		g.add(g.owned(testkit.File(dir+name, g.parts.files[compiler+"/"+library+variant]), 0o644, 0o600, 0o640, 0o755))
	}
	if g.IntN(3) > 0 {
		g.config.Env = append(g.config.Env, "LD_LIBRARY_PATH="+g.one(dir, dir, "/nowhere:"+dir, "/opt/other;"+dir, "/opt/other"))
	}
	if g.IntN(2) == 0 {
		g.add(testkit.File("/etc/ld.so.cache", g.parts.files[g.one("new.cache", "compat.cache")]).WithMode(0o644))
	}
	if g.IntN(3) == 0 {
		g.add(testkit.File(g.one("/etc/ld-musl-x86_64.path", "/etc/ld.so.conf"), "/opt/other\n"+g.one(dir, cachedLibDir)+"\n").WithMode(0o644))
	}
}

// place puts the program at name, directly or behind links.
func (g *startGenerator) place(name string, content []byte) {
	file := func(at string) testkit.Entry {
		return g.owned(testkit.File(at, content), 0o755, 0o644, 0o700, 0o711, 0o750, 0o744, 0o055)
	}
	switch g.usually(g.one("file", "file", "relative", "absolute", "hard"), "dangling", "loop", "directory") {
	case "file":
		g.add(file(name))
	case "relative":
		g.add(file(name+"-1.0"), testkit.Symlink(name, "../"+path.Base(path.Dir(name))+"/app-1.0"))
	case "absolute":
		g.add(file("/opt/real/app"), testkit.Symlink("/opt/current", "real"), testkit.Symlink(name, "/opt/current/app"))
	case "hard":
		g.add(file("/opt/real/app"), g.owned(testkit.HardLink(name, "/opt/real/app"), 0o755, 0o644, 0o700))
	case "dangling":
		g.add(testkit.Symlink(name, "/build/app"))
	case "loop":
		g.add(testkit.Symlink(name, "app"))
	case "directory":
		g.add(testkit.Dir(name))
	}
}

// cover adds a layer that removes, hides or replaces something.
func (g *startGenerator) cover(dir string) {
	good, note := testkit.File(dir+"/app", g.parts.files["static"]), testkit.File(dir+"/note", "")
	choices := []testkit.Layer{
		{testkit.Whiteout(dir + "/app")}, {testkit.Whiteout(dir)}, {testkit.Opaque(dir)}, {testkit.Whiteout("/opt")},
		{testkit.Dir(dir), testkit.Opaque(dir), good}, {testkit.Dir(dir), good, testkit.Opaque(dir)}, {good}, {note},
		{testkit.Dir(dir).WithMode(0o700)}, {testkit.Dir("/lib64")}, {testkit.File("/lib/note", "")}, {testkit.File("/bin/note", "")},
		{testkit.Whiteout("/etc/passwd")}, {testkit.Whiteout("/usr/bin/dash")}, {testkit.File("/usr/lib/note", "")},
	}
	if g.IntN(5) == 0 {
		g.top = choices[g.IntN(len(choices))]
	}
}

// reference returns how the program is called, and sets PATH and the working directory.
func (g *startGenerator) reference(dir string) string {
	reference := g.one(dir+"/app", dir+"/app", "app", "./app")
	if reference == "app" {
		g.config.Env = append(g.config.Env, "PATH="+g.usually(program.DefaultPath+":"+dir, program.DefaultPath, "/opt/decoy:"+dir+"/:/usr/bin"))
		g.add(testkit.File("/opt/decoy/app", "").WithMode(0o644))
	}
	if reference == "./app" || g.sometimes() {
		g.config.WorkingDir = g.usually(dir, "/", "/new/dir", "/etc/passwd")
	}
	return reference
}

// wrap puts a wrapper, a shell or a script before a command.
func (g *startGenerator) wrap(command []string) []string {
	var quoted []string
	for _, word := range command {
		quoted = append(quoted, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
	}
	line := strings.Join(quoted, " ")
	switch g.IntN(6) {
	case 0:
		return append(strings.Fields(g.one("tini -s --", "/usr/bin/tini -s -g --", "env A=b", "env -u A", "nice -n 1", "busybox env")), command...)
	case 1:
		return append(strings.Fields(g.one("sh -c", "/bin/sh -ec", "bash -c", "busybox sh -c")), g.script(line))
	}
	g.scripts++
	name, text := fmt.Sprint("/entry", g.scripts), g.shebang()+"\n"+g.script(`"$@"`)+"\n"
	if g.IntN(25) == 0 {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	g.add(g.owned(testkit.File(name, text), 0o755, 0o644, 0o711, 0o750))
	return append(strings.Fields(g.usually(name, "sh "+name, "bash "+name)), command...)
}

// script returns some lines of preparation, then one that runs the command.
func (g *startGenerator) script(command string) string {
	var lines []string
	for range g.IntN(4) {
		tool := g.usually("/opt/tools/helper", "/opt/tools/absent", "absent", "helper", "/opt/tools/foreign", "prepare")
		lines = append(lines, strings.ReplaceAll(g.one(
			"set -e", "set -e", "set -eu", "set +e", "TOOL", "TOOL || true", "TOOL || exit 1", "TOOL &", "TOOL | TOOL", "x=$(TOOL)", "(TOOL)", "! TOOL",
			`if [ -n "${DEBUG:-}" ]; then exec absent; fi`, "if [ -x TOOL ]; then TOOL; fi", "if ! TOOL; then exit 3; fi", "command -v TOOL >/dev/null || exit 1",
			`[ "$(id -u)" = 0 ] && TOOL`, "for i in 1 2; do TOOL; done", "case ${MODE:-a} in a) TOOL;; *) absent;; esac", "f() { TOOL; return; }; f",
			". /opt/tools/env.sh", "source /opt/tools/env.sh", ". /opt/tools/absent.sh", `export PATH="/opt/tools:$PATH"`, "PATH=/usr/bin",
			"cd /", "cd /opt/tools", "cd /nowhere", "mkdir -p /tmp/work; cd /tmp/work", `cd "$(dirname "$0")"`,
			"cp /opt/tools/helper /tmp/made; /tmp/made", "while false; do absent; done", "t=TOOL; $t", "eval TOOL",
		), "TOOL", tool))
	}
	last := g.one("exec CMD", "exec CMD", "CMD", "CMD; exit $?", "true && CMD", "CMD || exit 1", "main() { exec CMD; }; main \"$@\"", "CMD &\nwait $!", "if true; then exec CMD; fi")
	return strings.Join(append(lines, strings.ReplaceAll(last, "CMD", command)), "\n")
}
