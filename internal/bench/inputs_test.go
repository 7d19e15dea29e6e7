//go:build e2e

package bench

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/testkit"
)

const megabyte = 1_000_000

var architectures = []string{"amd64", "arm64", "ppc64le", "s390x"}

// kept returns a path that outlasts the run. Raise the number when an input changes.
func (l *lab) kept(name string) string {
	cache, err := os.UserCacheDir()
	testkit.Check(l.b, err)
	dir := filepath.Join(cache, "everyarch-bench", "1")
	testkit.Check(l.b, os.MkdirAll(dir, 0o755))
	return filepath.Join(dir, name)
}

// keptDir returns a directory that fill has filled, in this run or an earlier one. The shell is free to use the network.
func (l *lab) keptDir(name string, fill func(*testkit.Shell)) string {
	dir := l.kept(name)
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	draft, err := os.MkdirTemp(filepath.Dir(dir), "draft")
	testkit.Check(l.b, err)
	defer os.RemoveAll(draft)
	fill(&testkit.Shell{T: l.b, Dir: draft, Env: os.Environ()})
	testkit.Check(l.b, os.Rename(draft, dir))
	return dir
}

// tree returns a directory of files of one size, a hundred to a subdirectory.
func (l *lab) tree(files, size int) string {
	return l.keptDir(fmt.Sprintf("tree-%dx%d", files, size), func(shell *testkit.Shell) {
		for n := range files {
			shell.Write(fmt.Sprintf("%d/%d", n/100, n), string(filler(fmt.Sprint(n), size)))
		}
	})
}

// input is an image in the registry {source}, whose storage is kept.
type input struct {
	ref      string
	digest   string
	children []*index.Child
}

// image returns the input of that name, and makes it if the registry lacks it.
func (l *lab) image(name string, create func() store.Image) input {
	l.registry("{source}", l.kept("registry"))
	in := input{ref: "{source}/" + name + ":v1"}
	ref := l.expand(in.ref)
	if _, err := store.Find(l.b.Context(), testkit.NewOpener(l.b), testkit.Ref(l.b, ref)); err != nil {
		testkit.Put(l.b, ref, create())
	}
	image := testkit.Find(l.b, ref)
	in.digest, in.children = image.Root.Digest.String(), l.children(image)
	for _, child := range in.children {
		for _, layer := range child.Manifest.Layers {
			l.layers[layer.Digest.String()] = true
		}
	}
	return in
}

func (l *lab) children(image store.Image) (children []*index.Child) {
	entries, err := index.Entries(l.b.Context(), image)
	testkit.Check(l.b, err)
	for _, entry := range entries {
		child, err := entry.Load(l.b.Context(), image.Store)
		testkit.Check(l.b, err)
		children = append(children, child)
	}
	return children
}

// synthetic returns an image that has the given layers, and then a small program.
func (l *lab) synthetic(name string, archs []string, layers func(arch string) []testkit.Layer) input {
	return l.image(name, func() store.Image {
		var images []testkit.Image
		for _, arch := range archs {
			image := testkit.Healthy(arch)
			image.Layers = append(layers(arch), image.Layers...)
			images = append(images, image)
		}
		return testkit.Index(images...)
	})
}

// base returns a stand-in for distroless's static image, of about its size.
func (l *lab) base() input {
	return l.image("base", func() store.Image {
		return testkit.Index(testkit.Each(func(arch string) testkit.Image {
			image := testkit.StaticBase(arch)
			image.Layers = append(image.Layers, testkit.Layer{testkit.File("/zoneinfo", filler(arch, 2*megabyte)).WithMode(0o644)})
			return image
		})...)
	})
}

// large returns four Debian roots, of about 1 GB unpacked in all.
func (l *lab) large() input {
	if *largeFlag != "" {
		given := testkit.Find(l.b, *largeFlag)
		return l.image("large-"+given.Root.Digest.Hex[:12], func() store.Image { return given })
	}
	return l.image("large", func() store.Image {
		memory := &store.Memory{}
		var entries []v1.Descriptor
		for _, arch := range architectures {
			entries = append(entries, l.debian(memory, arch))
		}
		return store.Image{Name: "large", Store: memory, Root: testkit.AddIndex(memory, entries...)}
	})
}

func (l *lab) debian(memory *store.Memory, arch string) v1.Descriptor {
	shell := &testkit.Shell{T: l.b, Dir: l.Dir, Env: os.Environ()}
	mirror, _, _ := strings.Cut(shell.Must("apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"), "\n")
	if mirror == "" {
		l.b.Fatal("apt knows no Debian mirror: run apt-get update, or give an image with -large")
	}
	shell.Must("mmdebstrap", "--quiet", "--variant=extract", "--architectures="+strings.Replace(arch, "ppc64le", "ppc64el", 1),
		"--include=base-files,base-passwd,bash,ca-certificates,coreutils,curl,dash,git,gosu,nginx-light,python3,tini",
		"bookworm", arch+".tar", "deb "+mirror+" bookworm main")
	shell.Must("gzip", "--keep", "--no-name", arch+".tar")
	plain, err := os.ReadFile(l.path(arch + ".tar"))
	testkit.Check(l.b, err)
	packed, err := os.ReadFile(l.path(arch + ".tar.gz"))
	testkit.Check(l.b, err)
	config := v1.ConfigFile{
		OS: "linux", Architecture: arch,
		Config: v1.Config{Entrypoint: []string{"/usr/bin/tini", "--"}, Cmd: []string{"python3", "-V"}},
		RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{store.Describe("", plain).Digest}},
	}
	entry := testkit.AddJSON(memory, types.OCIManifestSchema1, v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1,
		Config: testkit.AddJSON(memory, types.OCIConfigJSON, config), Layers: []v1.Descriptor{memory.Add(types.OCILayer, packed)},
	})
	entry.Platform = config.Platform()
	return entry
}

// program returns a static program of about that size.
func program(arch, seed string, size int) []byte {
	return slices.Concat(testkit.Static(arch), filler(arch+seed, size))
}

// filler returns bytes that depend on the seed alone, and that gzip shrinks about as much as it does programs.
func filler(seed string, size int) []byte {
	random := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(seed))), 0))
	phrases := make([]byte, min(size, 4096)+32)
	for i := range phrases {
		phrases[i] = byte(random.Uint32() & random.Uint32())
	}
	content := make([]byte, 0, size+32)
	for len(content) < size {
		content = append(content, phrases[random.IntN(len(phrases)-32):][:4+random.IntN(16)]...)
	}
	return content[:size]
}
