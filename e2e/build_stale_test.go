//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/everyarch/everyarch/internal/testkit"
	"github.com/everyarch/everyarch/internal/testkit/built"
)

var (
	staleSeed   = flag.Uint64("stale-seed", 1, "seed of the changes in TestNoCacheGivesAStaleImage")
	staleRounds = flag.Int("stale-rounds", 1, "how many times TestNoCacheGivesAStaleImage makes each change")
)

// staleProject is released again and again, with one cache and to one repository.
type staleProject struct {
	*testkit.Shell
	t        *testing.T
	random   *rand.Rand
	registry *testkit.Registry
	// goroot is a toolchain that the test may change.
	goroot, keys string
}

func TestNoCacheGivesAStaleImage(t *testing.T) {
	t.Parallel()
	p := &staleProject{Shell: testkit.NewShell(t), t: t, random: rand.New(rand.NewPCG(*staleSeed, 0)), registry: testkit.NewRegistry(t)}
	p.Shell = p.With("COSIGN_PASSWORD=", "EVERYARCH_PLATFORMS=amd64,arm64")
	p.WriteGoModule()
	p.Write("main.go", "package main\n\nimport _ \"embed\"\n\n//go:embed page\nvar page string\nvar version string\n\nfunc main() { println(page, version, text, \"mark-00000\") }\n")
	p.Write("Dockerfile", "FROM "+p.registry.Host+"/base:1\nCOPY shop site /srv/\nENTRYPOINT [\"/srv/shop\"]\n")
	p.Write("site/index.html", "mark-00000")
	newDigest := map[string]func(){
		"source": func() { p.Write("text.go", "package main\n\nconst text = \""+p.word()+"\"\n") }, "an embedded file": func() { p.Write("page", p.word()) },
		"flags": p.changeFlags, "the base tag": p.moveBase, "a file's mode": p.changeMode, "the toolchain": p.changeToolchain,
		"a same-size edit of source": func() { p.disguise("main.go") }, "a same-size edit of the context": func() { p.disguise("site/index.html") },
	}
	sameDigest := map[string]func(){"the key": p.changeKey, "a deleted blob": p.deleteBlob, "a deleted manifest": p.deleteManifest}
	for _, change := range []func(){newDigest["source"], newDigest["an embedded file"], p.changeFlags, p.moveBase, p.changeKey} {
		change()
	}
	changes := maps.Clone(newDigest)
	maps.Copy(changes, sameDigest)

	last := p.release(p.registry)
	for range *staleRounds {
		names := slices.Sorted(maps.Keys(changes))
		p.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		for _, name := range names {
			changes[name]()
			warm := p.release(p.registry)
			if cold := p.release(testkit.NewRegistry(t), "--no-cache"); warm != cold {
				t.Fatalf("after a change of %s: %s with the cache, and %s without", name, warm, cold)
			}
			if _, differs := newDigest[name]; differs == (warm == last) {
				t.Fatalf("a change of %s led from %s to %s", name, last, warm)
			}
			p.Must("everyarch", "verify", "--no-cache", "--public-key", filepath.Join(p.keys, "cosign.pub"), p.ref())
			// This run also lets the caches settle, so that the next change meets them at their most trusting.
			if last = p.release(p.registry); last != warm {
				t.Fatalf("after a change of %s: %s, and then %s", name, warm, last)
			}
		}
	}
}

func (p *staleProject) ref() string  { return p.registry.Host + "/shop:edge" }
func (p *staleProject) word() string { return fmt.Sprintf("mark-%05d", 1+p.random.IntN(99999)) }

// release returns the digest that the tag has afterwards.
func (p *staleProject) release(to *testkit.Registry, flags ...string) string {
	p.t.Helper()
	p.Must("everyarch", append([]string{"release", "--registry", to.Host, "--tag=edge", "--key", filepath.Join(p.keys, "cosign.key")}, flags...)...)
	return to.Tags("shop")["edge"]
}

func (p *staleProject) changeFlags() {
	p.Write("everyarch.yaml", "images: [{name: shop, context: ., go: [{package: ., ldflags: -X main.version="+p.word()+"}]}]\n")
}

func (p *staleProject) moveBase() {
	word := p.word()
	p.registry.Put("base:1", testkit.Index(testkit.Each(func(arch string) testkit.Image {
		base := testkit.StaticBase(arch)
		base.Layers = append(base.Layers, testkit.Layer{testkit.File("/release", word)})
		return base
	})...))
}

func (p *staleProject) changeMode() {
	path := filepath.Join(p.Dir, "site", "index.html")
	info, err := os.Stat(path)
	testkit.Check(p.t, err)
	testkit.Check(p.t, os.Chmod(path, info.Mode()^0o111))
}

// disguise edits a file in place, once it is old enough for its times to be trusted, and keeps its size and modification time.
func (p *staleProject) disguise(name string) {
	time.Sleep(3 * time.Second)
	p.release(p.registry)
	path := filepath.Join(p.Dir, name)
	info, err := os.Stat(path)
	testkit.Check(p.t, err)
	content, err := os.ReadFile(path)
	testkit.Check(p.t, err)
	p.Write(name, regexp.MustCompile(`mark-\d+`).ReplaceAllString(string(content), p.word()))
	testkit.Check(p.t, os.Chtimes(path, info.ModTime(), info.ModTime()))
}

// changeToolchain moves to a copy of Go, and patches its standard library in place. The version stays the same.
func (p *staleProject) changeToolchain() {
	if p.goroot == "" {
		p.goroot = filepath.Join(p.t.TempDir(), "go")
		p.Must("sh", "-c", `cp -Rs "$0" "$1" && cp --remove-destination "$0/bin/go" "$1/bin/go"`, p.Must("go", "env", "GOROOT"), p.goroot)
		p.Shell = p.With("GOROOT=", "PATH="+filepath.Join(p.goroot, "bin")+":"+os.Getenv("PATH"))
		p.release(p.registry)
		p.release(p.registry)
	}
	patch := "package embed\n\nfunc init() { println(\"" + p.word() + "\") }\n"
	testkit.Check(p.t, os.WriteFile(filepath.Join(p.goroot, "src", "embed", "patch.go"), []byte(patch), 0o644))
}

func (p *staleProject) changeKey() {
	keys := *p.Shell
	keys.Dir = p.t.TempDir()
	keys.Must("everyarch", "keygen")
	p.keys = keys.Dir
}

func (p *staleProject) deleteBlob() {
	manifest := built.Open(p.t, p.ref(), "arm64").Manifest
	p.registry.Delete(pick(p.random, manifest.Config, manifest.Layers[len(manifest.Layers)-1]).Digest)
}

func (p *staleProject) deleteManifest() {
	p.registry.Delete(built.Open(p.t, p.ref(), pick(p.random, "amd64", "arm64")).Desc.Digest)
}
