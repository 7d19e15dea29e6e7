//go:build e2e

package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/internal/testkit"
)

func BenchmarkStart(b *testing.B) {
	scenario(b, "version", func(l *lab) {
		says := func(output string) {
			if strings.TrimSpace(output) == "" {
				l.b.Fatal("no version")
			}
		}
		ours := &contender{name: "everyarch version", command: "everyarch version", check: says}
		crane := &contender{name: "crane", command: "crane version", check: says}
		ko := &contender{name: "ko", command: "ko version", check: says}
		l.race(ours, crane, ko)
		l.compare(ours, crane, noSlower)
		l.compare(ours, ko, noSlower)
	})
}

func BenchmarkCp(b *testing.B) {
	for _, tree := range []struct {
		name        string
		files, size int
	}{{"300MB-file", 1, 300 * megabyte}, {"10000-files", 10_000, 4000}, {"one-small-file", 1, 4000}} {
		scenario(b, tree.name, func(l *lab) {
			l.rounds, l.words["{tree}"] = 9, l.tree(tree.files, tree.size)
			cp := func(name, program string) *contender {
				return &contender{name: name, command: program + " -r {tree} copy", before: l.without("copy"), check: func(string) { l.do("diff -r {tree} copy") }}
			}
			ours, gnu, busybox := cp("cp -r", "everyarch-cp"), cp("GNU cp", "cp"), cp("busybox cp", "busybox cp")
			l.race(ours, gnu, busybox)
			l.compare(ours, gnu, noSlower)
			l.compare(ours, busybox, noSlower)
		})
	}
}

func BenchmarkTools(b *testing.B) {
	nearAndFar(b, "download", func(l *lab) {
		l.serve("{assets}", strings.TrimPrefix(testkit.ServeAssets(l.b, l.assets()).URL, "http://"))
		l.templates["everyarch.yaml"] = "tools:\n- {name: tool, version: v1, url: 'http://{assets}/tool_{{.OS}}_{{.Arch}}.tar.gz', checksums: 'http://{assets}/checksums.txt',\n" +
			"   platforms: [linux/" + strings.Join(architectures, ", linux/") + "]}\n"
		const download = "mkdir -p curl/$0; cd curl/$0; curl -fsS -O http://{assets}/checksums.txt -O http://{assets}/tool_linux_$0.tar.gz; " +
			"sha256sum -c --ignore-missing checksums.txt; tar -xzf tool_linux_$0.tar.gz"
		curl := func(archs ...string) *contender {
			return &contender{name: "curl, sha256sum, tar", command: inParallel(archs, download), before: l.without("curl"), check: l.prints(len(archs), ": OK")}
		}
		installed := func(string) { l.do("cmp bin/tool programs/arm64") }
		install := &contender{name: "install", command: "everyarch tools install --platform linux/arm64", before: l.without("cache", "bin"), check: installed}
		current := &contender{name: "install, nothing changed", command: install.command, check: installed}
		check := &contender{name: "check, empty cache", command: "everyarch tools check --format json", before: l.without("cache"), check: l.passes(4)}
		recheck := &contender{name: "check, warm cache", command: check.command, check: check.check}
		one, all := curl("arm64"), curl(architectures...)
		l.race(install, current, check, recheck, one, all)
		l.compare(install, one, noSlower)
		l.compare(current, one, noSlower)
		l.compare(check, all, noSlower)
		l.compare(recheck, all, noSlower)
	})
	scenario(b, "assets", func(l *lab) {
		for name, content := range l.assets() {
			l.Write("dist/"+name, string(content))
		}
		ours := &contender{name: "verify --assets", command: "everyarch verify --assets dist --format json", check: l.passes(4)}
		tar := &contender{name: "sha256sum, tar", command: "cd dist; sha256sum -c checksums.txt; " + inParallel(architectures, "tar -tzf tool_linux_$0.tar.gz"), check: l.prints(4, "tool\n")}
		l.race(ours, tar)
		l.compare(ours, tar, noSlower)
	})
}

// assets returns a release of a 12 MB program, and writes each platform's to programs/ARCH.
func (l *lab) assets() testkit.Assets {
	assets := testkit.Assets{}
	for _, arch := range architectures {
		name, content := fmt.Sprintf("tool_linux_%s.tar.gz", arch), program(arch, "", 12*megabyte)
		l.Write("programs/"+arch, string(content))
		assets[name] = testkit.Pack(l.b, name, testkit.Member{Name: "tool", Content: content})
	}
	return assets.WithSums("checksums.txt")
}
