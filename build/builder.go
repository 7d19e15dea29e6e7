package build

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/build/buildx"
	"github.com/everyarch/everyarch/build/dockerfile"
	"github.com/everyarch/everyarch/build/gobuild"
	"github.com/everyarch/everyarch/build/goreleaser"
	"github.com/everyarch/everyarch/build/tools"
	"github.com/everyarch/everyarch/images/cache"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/progress"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/store/registry"
)

// Engine chooses what carries out a Dockerfile.
type Engine string

// The engines. Auto is the embedded one where it gives what BuildKit gives, else buildx.
const (
	Auto     Engine = "auto"
	Embedded Engine = "embedded"
	Buildx   Engine = "buildx"
)

// Builder builds images. Its results can be read until it is closed.
type Builder struct {
	Source Source
	// Stores opens the images that Dockerfiles name.
	Stores store.Opener
	// Indexer learns each new layer as it is made, so the gate should use the same one.
	Indexer *layer.Indexer
	Cache   *cache.Cache
	Engine  Engine
	// Goreleaser, if set, supplies the programs, and nothing is compiled.
	Goreleaser *goreleaser.Dist
	// Tools are those that images may list, and Fetcher gets them.
	Tools   []tools.Tool
	Fetcher *tools.Fetcher
	// Env is the environment of go and buildx.
	Env []string
	// BuildxBuilder names the builder that buildx uses in place of its current one.
	BuildxBuilder string
	// Mirrors are those of Stores, for buildx. Log receives its progress.
	Mirrors []registry.Mirror
	Log     io.Writer
	// Outputs are the layouts and archives that runs write. They never enter a context.
	Outputs []string
	// Keys are the files of private keys, which never enter a context either.
	Keys     []string
	Progress progress.Func
	// Finished, if set, is called from many goroutines at once, as each platform of each
	// image is done. Build waits for it, and fails if it does.
	Finished func(context.Context, Part) error

	embedded *dockerfile.Engine
	buildx   *buildx.Engine
	closers  []func()
	// excluded are the absolute paths of Outputs and the cache.
	excluded []string
}

// Part is one platform of an image.
type Part struct {
	// Image is the manifest, under the image's name, in the store that will hold the index too.
	Image    store.Image
	Platform platform.Platform
	// Blobs are the manifest's config and layers.
	Blobs []v1.Descriptor
}

// Build builds all platforms of the images at once, and returns a result for each image.
// Where an input lacks a platform, the error is a *Refusal.
func (b *Builder) Build(ctx context.Context, images []Image) ([]Result, error) {
	b.embedded = &dockerfile.Engine{Opener: b.Stores, Cache: b.Cache, Indexer: b.Indexer}
	mirror := func(ref store.Ref) store.Ref { return registry.Mirrored(b.Mirrors, ref) }
	b.buildx = &buildx.Engine{Bases: b.embedded, Env: b.Env, Builder: b.BuildxBuilder, Mirror: mirror, Log: b.Log}
	b.excluded = outputsIn(b.Outputs)
	if b.Cache != nil {
		if dir, err := filepath.Abs(b.Cache.Dir()); err == nil {
			b.excluded = append(b.excluded, dir)
		}
	}
	jobs := make([]*job, len(images))
	for i, image := range images {
		j, err := b.prepare(image)
		if err != nil {
			return nil, fmt.Errorf("image %s: %w", image.Name, err)
		}
		jobs[i] = j
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	work, working := errgroup.WithContext(ctx)
	b.compile(working, work, jobs)
	// The bases are read while the compilers run. A lacking one is the better thing to report, so no compile error cuts this short.
	if err := plan(ctx, jobs); err != nil {
		stop()
		_ = work.Wait()
		return nil, err
	}
	results := make([]Result, len(jobs))
	for i, j := range jobs {
		work.Go(func() (err error) {
			results[i], err = j.build(working)
			return j.explain(err)
		})
	}
	return results, work.Wait()
}

// compile starts on each platform's Go programs, those of all images together.
func (b *Builder) compile(ctx context.Context, work *errgroup.Group, jobs []*job) {
	compiler := gobuild.NewCompiler(b.Env, b.Cache, b.excluded)
	b.closers = append(b.closers, compiler.Close)
	waiting := map[platform.Platform][]*target{}
	for _, j := range jobs {
		for _, t := range j.targets {
			if len(j.programs) == 0 {
				close(t.compiled)
			} else {
				waiting[t.platform] = append(waiting[t.platform], t)
			}
		}
	}
	compiler.Platforms = len(waiting)
	for p, targets := range waiting {
		work.Go(func() error {
			var programs []gobuild.Located
			done := make([]func(), len(targets))
			for i, t := range targets {
				programs = append(programs, t.programs...)
				done[i] = b.Progress.Start(t.image.Name, p, "compile")
			}
			paths, err := compiler.Compile(ctx, p, programs, b.Source.values(p))
			if err != nil {
				return err
			}
			for i, t := range targets {
				t.compiledPaths, paths = paths[:len(t.programs)], paths[len(t.programs):]
				done[i]()
				close(t.compiled)
			}
			return nil
		})
	}
}

// Smoke runs an image's smoke command, if it has one, on each platform. A command that fails is a finding.
func (b *Builder) Smoke(ctx context.Context, image Image, result Result) ([]finding.Finding, error) {
	if len(image.Smoke) == 0 {
		return nil, nil
	}
	defer b.Progress.Start(image.Name, platform.Platform{}, "smoke")()
	return b.buildx.Smoke(ctx, result.Image, image.Smoke, image.Targets())
}

// Close removes the temporary files behind the results.
func (b *Builder) Close() {
	for _, release := range b.closers {
		release()
	}
	b.closers = nil
}
