package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/config"
)

const anyRuntime = "auto"

var startsWithHost = regexp.MustCompile(`^([\w.-]+:\d+|([\w-]+\.)+[a-z]{2,})/`)

func newBuildCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "build [NAME | ./PKG]...",
		Short: "Build images and check that each platform can start",
		Long: "Build images and check that each platform can start. A NAME is an image of " + config.FileName + ", and none means all;\n" +
			"./PKG is a Go main package, which needs no config file. An image that passes is written to oci:dist/images:NAME.",
		Example: `  everyarch build
  everyarch build ./cmd/server --base scratch
  everyarch build web --platform linux/arm64 --out parts/arm64
  everyarch build --from-goreleaser dist
  everyarch build --load web && docker run web
  everyarch build web --out docker-archive:web.tar && kind load image-archive web.tar`,
	}
	load := cmd.Flags().String("load", "", "build for this machine alone, and put the image into Docker or podman as NAME:latest; --load=`RUNTIME` chooses one")
	cmd.Flag("load").NoOptDefVal = anyRuntime
	return a.command(cmd, func(ctx context.Context, args []string) error {
		return a.build(ctx, args, *load)
	}, buildSettings, []*config.Entry{config.Out.Entry})
}

func (a *app) build(ctx context.Context, args []string, load string) error {
	if load != "" && load != anyRuntime && !slices.Contains(build.Runtimes, load) {
		return fmt.Errorf("--load takes docker or podman, not %q; an image's name follows it after a space", load)
	}
	images, builder, err := a.planBuild(ctx, args)
	if err != nil {
		return err
	}
	out := outRef(config.Out.In(a.config))
	if err := checkOut(out, len(images)); err != nil {
		return err
	}
	if load != "" || out.Kind == store.DockerArchive {
		if err := a.narrowToOnePlatform(images); err != nil {
			return err
		}
	}
	results, err := builder.Build(ctx, images)
	if err != nil {
		return a.buildFailed(err)
	}
	reports := make([]finding.Report, len(images))
	_ = store.ForEach(ctx, images, func(ctx context.Context, i int, image build.Image) error {
		reports[i] = a.gate(ctx, builder, image, results[i])
		return nil
	})
	if err := ctx.Err(); err != nil {
		return err
	}
	var all finding.Report
	var written []store.Ref
	for i, report := range reports {
		all.Add(report)
		report.Conclude(a.judgement())
		if !report.OK {
			a.say("%s is not written, since it did not pass", images[i].Name)
			continue
		}
		ref, err := a.keep(ctx, builder.Stores, out, results[i])
		if err == nil && load != "" {
			err = a.load(ctx, builder.Stores, results[i].Image, load)
		}
		if err != nil {
			return err
		}
		written = append(written, ref)
	}
	all.Conclude(a.judgement())
	if err := a.printReport(all); err != nil {
		return err
	}
	for _, ref := range written {
		if !a.wantsJSON() {
			fmt.Fprintln(a.stdout, ref)
		}
	}
	return verdict(all)
}

// outRef reads --out, which is a directory unless it starts as the reference of an archive does.
func outRef(out string) store.Ref {
	if ref, err := store.ParseRef(out); err == nil && ref.Kind != store.Registry {
		return ref
	}
	return store.Ref{Kind: store.Layout, Repository: out}
}

// checkOut refuses, before anything is compiled, a place that cannot be what the user meant.
func checkOut(out store.Ref, images int) error {
	if out.Kind != store.Layout {
		if images > 1 {
			return errors.New("an archive holds one image; name the one to build")
		}
		return nil
	}
	if info, err := os.Stat(out.Repository); err == nil && !info.IsDir() {
		return fmt.Errorf("--out %s is a file; name a directory, or write oci-archive:%[1]s for an archive", out.Repository)
	} else if err != nil && startsWithHost.MatchString(out.Repository) {
		return fmt.Errorf("--out %s looks like a registry, where everyarch release publishes; for a directory, write ./%[1]s", out.Repository)
	}
	return nil
}

// narrowToOnePlatform leaves each image the platform that --platform names, or this machine's.
func (a *app) narrowToOnePlatform(images []build.Image) error {
	for i, image := range images {
		switch targets := image.Targets(); {
		case a.config.Origin(config.Platforms.Entry) <= config.FromFile:
			images[i] = image.For([]platform.Platform{platform.Linux(runtime.GOARCH)})
		case len(targets) > 1:
			return fmt.Errorf("%s names %d platforms, and Docker's archives hold one", a.config.Place(config.Platforms.Entry), len(targets))
		}
	}
	return nil
}

// keep writes a checked image, with its SBOMs where they fit, and tags it last.
func (a *app) keep(ctx context.Context, stores store.Opener, out store.Ref, result build.Result) (ref store.Ref, err error) {
	ref = out
	ref.Tag = cmp.Or(out.Tag, result.Image.Name)
	if ref.Kind == store.DockerArchive {
		ref.Tag = cmp.Or(out.Tag, result.Image.Name+":latest")
		return out, store.Put(ctx, stores, ref, result.Image)
	}
	if ref.Kind == store.Layout {
		if err := build.PrepareOutput(ref.Repository); err != nil {
			return ref, fmt.Errorf("the output directory: %w", err)
		}
	}
	err = result.Save(ctx, stores, ref)
	ref.Digest = result.Image.Root.Digest.String()
	return ref, err
}

func (a *app) load(ctx context.Context, stores store.Opener, image store.Image, chosen string) error {
	dir, err := os.MkdirTemp("", "everyarch-load-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	archive := store.Ref{Kind: store.DockerArchive, Repository: filepath.Join(dir, "image.tar"), Tag: image.Name + ":latest"}
	if err := store.Put(ctx, stores, archive, image); err != nil {
		return err
	}
	runtimes := build.Runtimes
	if chosen != anyRuntime {
		runtimes = []string{chosen}
	}
	used, err := build.Load(ctx, archive.Repository, runtimes, os.Environ())
	if err == nil {
		a.say("loaded %s into %s", archive.Tag, used)
	}
	return err
}
