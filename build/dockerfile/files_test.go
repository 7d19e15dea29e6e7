package dockerfile_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/everyarch/everyarch/build/dockerfile"
	"github.com/everyarch/everyarch/internal/testkit"
)

func TestLayers(t *testing.T) {
	_, archive := testkit.Compress("", testkit.Layer{
		testkit.File("z/last", "1").WithOwner(7, 8), testkit.File("a", "2"), testkit.HardLink("b", "a"),
	}.Tar())
	dir := directory(t, map[string]string{
		"a.txt": "A", "b.txt": "B", "dir/c.md": "C", "dir/sub/d.txt": "D", "link": "-> dir/c.md", "out": "-> ../../a.txt", "archive": string(archive),
	})
	for text, want := range map[string][]string{
		"FROM scratch\nCOPY a.txt /x":                  {"x 644 0:0 A"},
		"FROM scratch\nWORKDIR /w\nCOPY *.txt ./":      {"w/ 755 0:0", "w/a.txt 644 0:0 A", "w/b.txt 644 0:0 B"},
		"FROM scratch\nCOPY link out /":                {"link 644 0:0 C", "out 644 0:0 A"},
		"FROM scratch\nCOPY none* /x/":                 nil,
		"FROM scratch\nCOPY --chmod=4750 a.txt /p/x":   {"p/ 750 0:0", "p/x 4750 0:0 A"},
		"FROM scratch\nCOPY --chmod=u+x,o= a.txt /":    {"a.txt 740 0:0 A"},
		"FROM scratch\nCOPY --exclude=sub dir /":       {"c.md 644 0:0 C"},
		"FROM scratch\nCOPY --parents dir/./*/d.txt /": {"sub/ 755 0:0", "sub/d.txt 644 0:0 D"},
		"FROM scratch\nARG N=1\nCOPY <<E /x\n$N\nE":    {"x 644 0:0 1"},
		"FROM scratch\nCOPY a.txt /\nCOPY *.txt /":     {"b.txt 644 0:0 B"},
		"FROM scratch\nADD archive /":                  {"z/ 755 0:0", "z/last 755 7:8 1", "a 755 0:0 2", "b 755 0:0 a"},

		"FROM base\nCOPY a.txt /bin/":                 {"usr/ 755 0:0", "usr/bin/ 555 0:0", "usr/bin/a.txt 644 0:0 A"},
		"FROM base\nCOPY --link a.txt /bin/":          {"bin/ 755 0:0", "bin/a.txt 644 0:0 A"},
		"FROM base\nCOPY --chown=app a.txt /p/":       {"p/ 755 1001:1002", "p/a.txt 644 1001:1002 A"},
		"FROM base\nCOPY --chown=5:staff a.txt /":     {"a.txt 644 5:50 A"},
		"FROM base\nUSER app\nWORKDIR $HOME":          {"home/ 755 1001:1002", "home/app/ 755 1001:1002"},
		"FROM base\nWORKDIR /shared/x":                {"shared/ 2775 0:50", "shared/x/ 2755 0:50"},
		"FROM scratch\nCOPY --from=base /bin/ /":      {"alias 755 0:0 arm64 cap", "tool 755 0:0 alias cap"},
		"FROM scratch\nCOPY --from=base /usr/bin/* /": {"alias 755 0:0 arm64 cap", "tool 755 0:0 arm64 cap"},

		"FROM --platform=linux/s390x base AS other\nFROM scratch\nCOPY --from=other /bin/tool /":      {"tool 755 0:0 s390x cap"},
		"FROM scratch AS one\nCOPY --chown=3 a.txt /\nFROM x\nRUN x\nFROM scratch\nCOPY --from=0 / /": {"a.txt 644 3:3 A"},
	} {
		t.Run(text, func(t *testing.T) {
			equal(t, run{text: text, Job: dockerfile.Job{Dir: dir}}.build(t).top(t), want)
		})
	}
}

func TestIgnoreFiles(t *testing.T) {
	dir := directory(t, map[string]string{
		".dockerignore": "\ufeff*\r\n!a\r\n!**/keep\r\n", "a": "A", "b": "B", "deep/keep": "K", "deep/drop": "D", "none/drop": "D",
		"Dockerfile": "FROM scratch\nCOPY . /", "other": "FROM scratch\nCOPY . /", "other.dockerignore": "*\r!b",
	})
	for name, want := range map[string][]string{
		"Dockerfile": {"a 644 0:0 A", "deep/ 755 0:0", "deep/keep 644 0:0 K"},
		"other":      {"b 644 0:0 B"},
	} {
		file, err := dockerfile.Read(filepath.Join(dir, name))
		check(t, err)
		equal(t, run{Job: dockerfile.Job{File: file, Dir: dir}}.build(t).top(t), want)
	}
}

func TestExcludedStayOutOfTheContext(t *testing.T) {
	dir := directory(t, map[string]string{"a": "A", "dist/images/blob": "", "old/oci-layout": "", "old/.gitignore": "*\n"})
	job := dockerfile.Job{Dir: dir, Excluded: []string{filepath.Join(dir, "dist/images")}}
	equal(t, run{text: "FROM scratch\nCOPY . /", Job: job}.build(t).top(t), []string{"a 644 0:0 A"})

	dir = directory(t, map[string]string{"a": "A", "dist/images/oci-layout": "", "dist/images/.gitignore": "*\n"})
	equal(t, run{text: "FROM scratch\nCOPY . /", inputs: []dockerfile.Input{{Path: ".", Source: dir}}}.build(t).top(t), []string{"a 644 0:0 A"})
}

func TestInputsHaveFixedModes(t *testing.T) {
	dir := directory(t, map[string]string{"program": "P", "conf/private": "1", "conf/script": "2", "conf/link": "-> script"})
	for name, mode := range map[string]os.FileMode{"program": 0o600, "conf": 0o700, "conf/private": 0o600, "conf/script": 0o700} {
		check(t, os.Chmod(filepath.Join(dir, name), mode))
	}
	built := run{
		text: "FROM scratch\nCOPY . /",
		Job:  dockerfile.Job{Dir: directory(t, map[string]string{".dockerignore": "*\n!kept", "kept": "K"})},
		inputs: []dockerfile.Input{
			{Path: "linux/app", Source: filepath.Join(dir, "program"), Mode: 0o755},
			{Path: "etc", Source: filepath.Join(dir, "conf")},
		},
	}.build(t)
	equal(t, built.top(t), []string{
		"etc/ 755 0:0", "etc/link 777 0:0 script", "etc/private 644 0:0 1", "etc/script 755 0:0 2", "kept 644 0:0 K", "linux/ 755 0:0", "linux/app 755 0:0 P",
	})
}
