package dockerfile_test

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/everyarch/everyarch/build/dockerfile"
	"github.com/everyarch/everyarch/images/cache"
	"github.com/everyarch/everyarch/internal/testkit"
)

const (
	copyAll = "FROM base\nCOPY . /bin/"
	// Only files that have lain still this long are recognised without being read.
	settleTime = 3100 * time.Millisecond
)

// sameAsCold fails unless a build gives the layers, and the bytes, of one with no cache.
func sameAsCold(t *testing.T, warm run) {
	t.Helper()
	cold := warm
	cold.cache = nil
	got, want := warm.build(t), cold.build(t)
	equal(t, got.Manifest, want.Manifest)
	equal(t, got.top(t), want.top(t))
}

func eachFile(t *testing.T, dir string, visit func(path string) error) {
	t.Helper()
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return visit(path)
	}))
}

func TestCacheFollowsEveryChange(t *testing.T) {
	t.Parallel()
	sameSizeEdit := func(path string) error {
		info, err := os.Stat(path)
		check(t, err)
		check(t, os.WriteFile(path, []byte("new"), 0o644))
		return os.Chtimes(path, info.ModTime(), info.ModTime())
	}
	changes := map[string]func(dir string) error{
		"same size and time": func(dir string) error { return sameSizeEdit(filepath.Join(dir, "a")) },
		"mode":               func(dir string) error { return os.Chmod(filepath.Join(dir, "a"), 0o755) },
		"name":               func(dir string) error { return os.Rename(filepath.Join(dir, "a"), filepath.Join(dir, "c")) },
		"replaced":           func(dir string) error { return os.Rename(filepath.Join(dir, "ignored"), filepath.Join(dir, "a")) },
		"ignore file":        func(dir string) error { return os.Remove(filepath.Join(dir, ".dockerignore")) },
	}
	files := map[string]string{"a": "old", "ignored": "two", ".dockerignore": "ignored"}
	settled := map[string]string{}
	for name := range changes {
		settled[name] = directory(t, files)
	}
	time.Sleep(settleTime)
	for name, change := range changes {
		for _, dir := range []string{settled[name], directory(t, files)} {
			warm := run{text: copyAll, Job: dockerfile.Job{Dir: dir}, cache: cache.Open(t.TempDir(), 1<<30)}
			before := warm.build(t)
			sameAsCold(t, warm)
			check(t, change(dir))
			sameAsCold(t, warm)
			if warm.build(t).Manifest.Config.Digest == before.Manifest.Config.Digest {
				t.Errorf("%s: the image is as before", name)
			}
		}
	}
}

func TestCacheFollowsAnArchive(t *testing.T) {
	t.Parallel()
	archive := func(name string) string { return string(testkit.Layer{testkit.File(name, name)}.Tar()) }
	dir := directory(t, map[string]string{"archive": archive("a")})
	time.Sleep(settleTime)
	warm := run{text: "FROM scratch\nADD archive /", Job: dockerfile.Job{Dir: dir}, cache: cache.Open(t.TempDir(), 1<<30)}
	warm.build(t)
	sameAsCold(t, warm)
	check(t, os.WriteFile(filepath.Join(dir, "archive"), []byte(archive("b")), 0o644))
	equal(t, warm.build(t).top(t), []string{"b 755 0:0 b"})
}

func TestCachedLayerIsNotMadeAgain(t *testing.T) {
	cacheDir := t.TempDir()
	blobs := filepath.Join(cacheDir, "everyarch-v1", "layer-blobs")
	for i := range 2 {
		run{text: copyAll, Job: dockerfile.Job{Dir: directory(t, map[string]string{"a": "A"})}, cache: cache.Open(cacheDir, 1<<30)}.build(t)
		made, _ := os.ReadDir(blobs)
		equal(t, len(made), 1-i)
		check(t, os.RemoveAll(blobs))
	}
}

func TestDamagedCacheIsAMiss(t *testing.T) {
	flip := func(path string) error {
		content, err := os.ReadFile(path)
		check(t, err)
		content[len(content)/2] ^= 1
		return os.WriteFile(path, content, 0o600)
	}
	for _, part := range []string{"layer-blobs", "layer-records", "."} {
		for _, damage := range []func(string) error{os.Remove, flip, func(path string) error { return os.Truncate(path, 9) }} {
			dir := t.TempDir()
			warm := run{text: copyAll, Job: dockerfile.Job{Dir: directory(t, map[string]string{"a": "A"})}, cache: cache.Open(dir, 1<<30)}
			warm.build(t)
			eachFile(t, filepath.Join(dir, "everyarch-v1", part), damage)
			sameAsCold(t, warm)
		}
	}
}

func TestUnwritableCache(t *testing.T) {
	dir := directory(t, map[string]string{"a": "A"})
	sameAsCold(t, run{text: copyAll, Job: dockerfile.Job{Dir: dir}, cache: cache.Open(filepath.Join(dir, "a", "below"), 1<<30)})
}

func TestParallelRunsShareACache(t *testing.T) {
	cacheDir, dir := t.TempDir(), directory(t, map[string]string{"a": "A"})
	var group sync.WaitGroup
	results, failures := make([]result, 8), make([]error, 8)
	for i := range results {
		group.Go(func() {
			results[i], failures[i] = run{text: copyAll, Job: dockerfile.Job{Dir: dir}, cache: cache.Open(cacheDir, 1<<30)}.try(t.Context())
		})
	}
	group.Wait()
	check(t, os.RemoveAll(cacheDir))
	for i, built := range results {
		check(t, failures[i])
		equal(t, built.top(t)[2], "usr/bin/a 644 0:0 A")
	}
}

// The digest is written out, so that the test fails on a host that gives another.
func TestDigestIsTheSameEverywhere(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var content strings.Builder
	for content.Len() < 3<<20 {
		content.WriteString(strings.Repeat(string(rune('a'+random.IntN(26))), 1+random.IntN(9)))
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, cores := range []int{1, 8} {
		runtime.GOMAXPROCS(cores)
		dir := directory(t, map[string]string{"large": content.String(), "dir/small": "s"})
		built := run{text: "FROM scratch\nCOPY . /", inputs: []dockerfile.Input{{Path: "x", Source: dir}}}.build(t)
		equal(t, built.Manifest.Layers[0].Digest.Hex, "8a317769209cdb2091b9c3f9aa4b289a738cc3467d8133b5da7da66bdbb7acbe")
	}
}
