//go:build e2e

package e2e

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/everyarch/everyarch/build/dockerfile"
	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/store/opener"
	"github.com/everyarch/everyarch/internal/testkit"
)

const enginesEpoch = 1_000_000_000

// enginesImage is what two engines must agree on.
type enginesImage struct {
	Files  map[string]string
	Config map[string]any
}

// enginesRead applies an image's layers with none of the code that the embedded engine merges them with.
func enginesRead(t *testing.T, from store.Reader, manifest v1.Manifest) enginesImage {
	t.Helper()
	files := map[string]*string{}
	remove := func(prefix string) {
		maps.DeleteFunc(files, func(name string, _ *string) bool { return strings.HasPrefix(name, prefix) })
	}
	for _, desc := range manifest.Layers {
		testkit.Check(t, layer.Walk(t.Context(), from, desc, func(_ int, h *tar.Header, content io.Reader) error {
			name := path.Join("/", h.Name)
			dir, base := path.Split(name)
			body, err := io.ReadAll(content)
			if hidden, isWhiteout := strings.CutPrefix(base, ".wh."); base == ".wh..wh..opq" {
				remove(dir)
			} else if isWhiteout {
				delete(files, dir+hidden)
				remove(dir + hidden + "/")
			} else if h.Typeflag == tar.TypeLink {
				files[name] = files[path.Join("/", h.Linkname)]
			} else {
				if h.Typeflag != tar.TypeDir {
					remove(name + "/")
				}
				files[name] = new(fmt.Sprintf("%s %d:%d %d,%d %q %q %q", h.FileInfo().Mode(), h.Uid, h.Gid, h.Devmajor, h.Devminor,
					h.Linkname, h.PAXRecords["SCHILY.xattr.security.capability"], body))
			}
			return err
		}))
	}
	image, firstName := enginesImage{Files: map[string]string{}}, map[*string]string{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if first, linked := firstName[files[name]]; linked {
			image.Files[name] = "hard link to " + first
		} else {
			image.Files[name], firstName[files[name]] = *files[name], name
		}
	}
	raw, err := store.ReadBlob(t.Context(), from, manifest.Config)
	testkit.Check(t, err)
	// The embedded engine keeps the caller's values out of the history.
	testkit.Check(t, json.Unmarshal([]byte(strings.ReplaceAll(string(raw), "GIVEN=by-the-caller", "GIVEN")), &image.Config))
	maps.DeleteFunc(image.Config, func(_ string, value any) bool { return value == nil })
	image.Config["rootfs"] = len(manifest.Layers)
	return image
}

// enginesBench builds one context with both engines.
type enginesBench struct {
	shell  *testkit.Shell
	opener store.Opener
	target platform.Platform
	args   map[string]string
}

func (b enginesBench) embedded(t *testing.T, file, stage string) (image enginesImage, err error) {
	job := dockerfile.Job{
		Dir: b.shell.Dir, Target: stage, Epoch: enginesEpoch,
		Args: b.args, Labels: map[string]string{"given": "by the caller"},
	}
	if job.File, err = dockerfile.Read(file); err != nil {
		return image, err
	}
	plan, err := (&dockerfile.Engine{Opener: b.opener, Indexer: layer.NewIndexer(nil)}).Plan(t.Context(), job, b.target)
	if err != nil {
		return image, err
	}
	memory := &store.Memory{}
	built, err := plan.Build(t.Context(), nil, memory)
	if err != nil {
		return image, err
	}
	return enginesRead(t, memory, built.Manifest), nil
}

func (b enginesBench) buildKit(t *testing.T, file, stage string) (enginesImage, error) {
	shell, out := *b.shell, t.TempDir()
	shell.T = t
	args := []string{
		"build", "--file", file, "--target", stage, "--platform", b.target.String(), "--provenance=false", "--label", "given=by the caller",
		"--build-arg", fmt.Sprint("SOURCE_DATE_EPOCH=", enginesEpoch), "--output", "type=oci,tar=false,dest=" + out, ".",
	}
	for name, value := range b.args {
		args = append(args, "--build-arg", name+"="+value)
	}
	outcome := shell.Run("docker-buildx", args...)
	if outcome.Status != 0 {
		return enginesImage{}, errors.New(outcome.Stderr[max(0, strings.LastIndex(outcome.Stderr, "ERROR:")):])
	}
	image, err := store.Find(t.Context(), b.opener, store.Ref{Kind: store.Layout, Repository: out})
	testkit.Check(t, err)
	children, err := index.Read(t.Context(), image)
	testkit.Check(t, err)
	return enginesRead(t, image.Store, children[0].Manifest), nil
}

func newEnginesBench(t *testing.T) (enginesBench, *testkit.Registry) {
	registry := enginesRegistry(t)
	stores, err := opener.New(registry.Options())
	testkit.Check(t, err)
	bench := enginesBench{shell: testkit.StartBuildKit(t).Use(testkit.NewShell(t)), opener: stores, target: platform.Linux("arm64")}
	bench.args = map[string]string{"GIVEN": "by-the-caller"}
	enginesContext(t, bench.shell)
	return bench, registry
}

func TestEmbeddedEngineMatchesBuildKit(t *testing.T) {
	t.Parallel()
	bench, registry := newEnginesBench(t)
	corpus, err := txtar.ParseFile("testdata/dockerfiles.txtar")
	testkit.Check(t, err)
	for _, entry := range corpus.Files {
		t.Run(entry.Name, func(t *testing.T) {
			t.Parallel()
			file, stage := filepath.Join(t.TempDir(), "Dockerfile"), map[string]string{"target": "chosen"}[entry.Name]
			testkit.Check(t, os.WriteFile(file, []byte(strings.ReplaceAll(string(entry.Data), "REGISTRY", registry.Host)), 0o644))
			if entry.Name == "own-ignore-file" {
				testkit.Check(t, os.WriteFile(file+".dockerignore", []byte("**\n!**/*.md\n!secret.log\n"), 0o644))
			}
			got, err := bench.embedded(t, file, stage)
			if _, handedOver := errors.AsType[*dockerfile.HandOver](err); handedOver != strings.HasPrefix(entry.Name, "buildx/") {
				t.Fatalf("handed over: %t, %v", handedOver, err)
			} else if handedOver {
				return
			}
			want, wantErr := bench.buildKit(t, file, stage)
			if fails := strings.HasPrefix(entry.Name, "fails/"); fails != (err != nil) || fails != (wantErr != nil) {
				t.Fatalf("embedded: %v\nBuildKit: %v", err, wantErr)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-BuildKit +embedded):\n%s", diff)
			}
		})
	}
}
