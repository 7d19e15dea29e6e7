package dockerfile_test

import (
	"archive/tar"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/build/dockerfile"
	"github.com/everyarch/everyarch/images/cache"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/testkit"
)

const epoch = 1_700_000_000

var arm64 = platform.Linux("arm64")

// images serves each image under its repository's name, as "latest".
type images map[string]store.Image

func (i images) Reader(ctx context.Context, ref store.Ref) (store.Reader, error) {
	return i.Writer(ctx, ref)
}

func (i images) Writer(ctx context.Context, ref store.Ref) (store.Writer, error) {
	image, ok := i[ref.Repository]
	if !ok {
		return nil, store.ErrNotFound
	}
	memory := image.Store.(*store.Memory)
	manifest, err := memory.Manifest(ctx, image.Root)
	if err != nil {
		return nil, err
	}
	return memory, memory.Tag(ctx, "latest", image.Root, manifest)
}

var bases = images{
	"base": testkit.Index(testkit.Each(func(arch string) testkit.Image {
		return testkit.Image{Platform: platform.Linux(arch), Config: v1.Config{Env: []string{"HOME=/home/app"}, Cmd: []string{"sh"}}, Layers: []testkit.Layer{{
			testkit.Dir("usr"), testkit.Dir("usr/bin").WithMode(0o555), testkit.Symlink("bin", "usr/bin"),
			testkit.File("usr/bin/tool", arch).WithXattr("security.capability", "cap"), testkit.HardLink("usr/bin/alias", "usr/bin/tool"),
			testkit.Dir("etc"), testkit.File("etc/passwd", "app:x:1001:1002::/:/bin/sh\n"), testkit.File("etc/group", "staff:x:50:\n"),
			testkit.Dir("shared").WithMode(0o2775).WithOwner(0, 50),
		}}}
	})...),
	"amd64-only": testkit.Healthy("amd64").Bare(),
	"triggers":   testkit.Index(testkit.Image{Platform: arm64, Config: v1.Config{OnBuild: []string{"RUN true"}}}),
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// directory makes a context whose modes do not depend on the umask.
func directory(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		for parent := filepath.Dir(path); parent != dir; parent = filepath.Dir(parent) {
			check(t, os.Chmod(parent, 0o755))
		}
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			check(t, os.Symlink(target, path))
			continue
		}
		check(t, os.WriteFile(path, []byte(content), 0o644))
		check(t, os.Chmod(path, 0o644))
	}
	return dir
}

// run is one build by a new engine, as a new process would do it.
type run struct {
	dockerfile.Job
	text   string
	inputs []dockerfile.Input
	cache  *cache.Cache
}

type result struct {
	*dockerfile.Image
	store *store.Memory
}

func (r run) try(ctx context.Context) (built result, err error) {
	if r.File == nil {
		if r.File, err = dockerfile.Parse("Dockerfile", []byte(r.text)); err != nil {
			return built, err
		}
	}
	r.Epoch = epoch
	engine := &dockerfile.Engine{Opener: bases, Cache: r.cache, Indexer: layer.NewIndexer(r.cache)}
	plan, err := engine.Plan(ctx, r.Job, arm64)
	if err != nil {
		return built, err
	}
	built.store = &store.Memory{}
	built.Image, err = plan.Build(ctx, r.inputs, built.store)
	return built, err
}

func (r run) build(t *testing.T) result {
	t.Helper()
	built, err := r.try(t.Context())
	check(t, err)
	return built
}

func (r result) config(t *testing.T) (config v1.ConfigFile) {
	t.Helper()
	raw, err := store.ReadBlob(t.Context(), r.store, r.Manifest.Config)
	check(t, err)
	check(t, json.Unmarshal(raw, &config))
	return config
}

// top lists the last layer as "NAME MODE UID:GID CONTENT".
func (r result) top(t *testing.T) (lines []string) {
	t.Helper()
	check(t, layer.Walk(t.Context(), r.store, r.Manifest.Layers[len(r.Manifest.Layers)-1], func(_ int, h *tar.Header, content io.Reader) error {
		if h.ModTime.Unix() != epoch {
			t.Errorf("%s has the time %v", h.Name, h.ModTime)
		}
		body, err := io.ReadAll(content)
		line := fmt.Sprintf("%s %o %d:%d %s%s %s", h.Name, h.Mode, h.Uid, h.Gid, body, h.Linkname, h.PAXRecords["SCHILY.xattr.security.capability"])
		lines = append(lines, strings.TrimSpace(line))
		return err
	}))
	return lines
}
