// Package buildx builds what the embedded engine cannot, through the docker buildx program.
package buildx

import (
	"context"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/build/dockerfile"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
)

// Engine runs buildx. It is safe for parallel use.
type Engine struct {
	// Bases reads the bases and the context, so that both engines see the same ones.
	Bases *dockerfile.Engine
	// Env is the whole environment of buildx.
	Env []string
	// Builder names a buildx builder. The default is the current one.
	Builder string
	// Mirror, if set, says where an image is read from.
	Mirror func(store.Ref) store.Ref
	// Log, if set, receives the progress of buildx in whole lines.
	Log io.Writer

	state
}

// Options are flags of buildx that the embedded engine has no use for.
type Options struct {
	Secrets, SSH, CacheFrom, CacheTo []string
	// Dir is what the paths in them are relative to.
	Dir string
	// Why, if set, is the reason that the embedded engine gave, for the message that buildx is missing.
	Why *dockerfile.HandOver
}

// part is one platform of a build.
type part struct {
	platform platform.Platform
	inputs   []dockerfile.Input
	outline  *dockerfile.Outline
	bases    []dockerfile.Base
}

// Build builds the platforms that inputs has keys for, and returns them sorted. If a base
// lacks one, the error wraps an *index.MissingPlatformError.
func (e *Engine) Build(ctx context.Context, job dockerfile.Job, options Options, inputs map[platform.Platform][]dockerfile.Input, into *store.Memory) ([]*dockerfile.Image, error) {
	parts := make([]part, len(inputs))
	err := store.ForEach(ctx, slices.SortedFunc(maps.Keys(inputs), platform.Compare), func(ctx context.Context, i int, p platform.Platform) (err error) {
		parts[i] = part{platform: p, inputs: inputs[p]}
		if parts[i].outline, err = job.Outline(p); err == nil {
			parts[i].bases, err = e.Bases.Bases(ctx, job.File, parts[i].outline.Images)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	// One run serves all platforms, unless they need different files at one path.
	batches := [][]part{parts}
	if _, agree := sharedInputs(parts); !agree {
		batches = slices.Collect(slices.Chunk(parts, 1))
	}
	images := make([][]*dockerfile.Image, len(batches))
	group, ctx := errgroup.WithContext(ctx)
	for i, batch := range batches {
		b := build{Engine: e, Job: job, Options: options, parts: batch}
		if len(batches) > 1 {
			b.CacheFrom, b.CacheTo = cachesOf(batch[0].platform, b.CacheFrom), cachesOf(batch[0].platform, b.CacheTo)
		}
		group.Go(func() (err error) {
			images[i], err = b.run(ctx, into)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(images...), nil
}

// build is one run of buildx.
type build struct {
	*Engine
	dockerfile.Job
	Options
	parts []part
}

func (b build) run(ctx context.Context, into *store.Memory) ([]*dockerfile.Image, error) {
	if _, err := b.program(ctx); err != nil {
		return nil, b.explain(ctx, err)
	}
	contexts, text, err := b.pinBases()
	if err != nil {
		return nil, err
	}
	work, err := newWorkspace(text)
	if err != nil {
		return nil, err
	}
	defer work.remove()
	if err := b.stage(ctx, work.context); err != nil {
		return nil, fmt.Errorf("copy the context for buildx: %w", err)
	}
	result := filepath.Join(work.dir, "result")
	if err := b.execute(ctx, b.Options.Dir, newRedactor(b.Args), work.command(b.flags(result, contexts)...)); err != nil {
		return nil, b.explain(ctx, err)
	}
	images, err := b.readResult(ctx, result, into)
	if err != nil {
		return nil, fmt.Errorf("read what buildx built: %w", err)
	}
	return images, nil
}

func (b build) flags(result string, contexts []string) []string {
	var platforms []string
	for _, p := range b.parts {
		platforms = append(platforms, p.platform.String())
	}
	flags := []string{
		"--platform=" + strings.Join(platforms, ","),
		"--output=" + joinCSV("type=oci", "tar=false", "rewrite-timestamp=true", "dest="+result),
		"--target=" + b.Target,
	}
	args := b.BuildArgs()
	for _, name := range slices.Sorted(maps.Keys(args)) {
		// A value that came from the environment stays off the command line, which other users can read.
		if pair := name + "=" + args[name]; b.lookUp(name) == pair {
			flags = append(flags, "--build-arg="+name)
		} else {
			flags = append(flags, "--build-arg="+pair)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.Labels)) {
		flags = append(flags, "--label="+name+"="+b.Labels[name])
	}
	for _, flag := range []struct {
		name   string
		values []string
	}{{"secret", b.Secrets}, {"ssh", b.SSH}, {"cache-from", b.CacheFrom}, {"cache-to", b.CacheTo}, {"build-context", contexts}} {
		for _, value := range flag.values {
			flags = append(flags, "--"+flag.name+"="+value)
		}
	}
	return flags
}

// lookUp returns the entry of the environment that is in force for a name.
func (e *Engine) lookUp(name string) string {
	for _, pair := range slices.Backward(e.Env) {
		if strings.HasPrefix(pair, name+"=") {
			return pair
		}
	}
	return ""
}
