package cli

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"

	"github.com/spf13/cobra"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/config"
	"github.com/everyarch/everyarch/release"
	"github.com/everyarch/everyarch/release/version"
)

// localRelease is the layout that takes a release with no registry.
const localRelease = "dist/release"

func newReleaseCommand(a *app) *cobra.Command {
	var flags pipelineFlags
	cmd := &cobra.Command{
		Use:   "release [NAME | ./PKG]...",
		Short: "Build, verify, sign and publish images",
		Long: `Build images for every platform, prove that each can start, push them by digest, sign them,
and only then tag them. If any image fails, no manifest is pushed.

With no registry, the images go to oci:` + localRelease + `:NAME, signed with a development key.`,
		Example: `  everyarch release ./cmd/app
  everyarch release --registry ghcr.io/acme --key cosign.key
  everyarch release util --registry ghcr.io/acme --tag edge --keyless --dry-run`,
	}
	flags.addTo(cmd)
	return a.command(cmd, func(ctx context.Context, args []string) error { return a.release(ctx, args, flags) },
		[]*config.Entry{config.Registries.Entry, config.Tags.Entry}, buildSettings, pipelineSettings)
}

func (a *app) release(ctx context.Context, args []string, flags pipelineFlags) error {
	images, builder, err := a.planBuild(ctx, args)
	if err != nil {
		return err
	}
	var orders []release.Order
	var destinations []store.Ref
	for _, image := range images {
		to, err := a.releaseDestinations(image.Name, builder.Source)
		if err != nil {
			return err
		}
		destinations = append(destinations, to...)
		orders = append(orders, release.Order{
			Image: image, Whole: a.configuredPlatforms(image.Name), To: to,
			Gate: func(ctx context.Context, result build.Result) finding.Report {
				return a.gate(ctx, builder, image, result)
			},
		})
	}
	for _, ref := range destinations {
		if ref.Kind != store.Registry && !slices.Contains(builder.Outputs, ref.Repository) {
			builder.Outputs = append(builder.Outputs, ref.Repository)
		}
	}
	if len(config.Registries.In(a.config)) == 0 {
		a.say("no registry is set, so publishing to oci:%s; give --registry to publish for real", localRelease)
		if len(config.Tags.In(a.config)) > 0 {
			a.say("warning: %s has no effect without a registry, since each image is tagged with its name", a.config.Place(config.Tags.Entry))
		}
	}
	pipeline, err := a.pipeline(ctx, flags, destinations, true)
	if err != nil {
		return err
	}
	outcome, err := pipeline.Release(ctx, builder, orders)
	if _, refused := errors.AsType[*build.Refusal](err); refused {
		return a.buildFailed(err)
	}
	return a.conclude(ctx, pipeline, outcome, err)
}

func (a *app) releaseDestinations(name string, source build.Source) (refs []store.Ref, err error) {
	registries, tags := config.Registries.In(a.config), config.Tags.In(a.config)
	if len(registries) == 0 {
		return []store.Ref{{Kind: store.Layout, Repository: localRelease, Tag: name}}, nil
	}
	if len(tags) == 0 {
		if source.Commit == "" && source.Version == version.Dev {
			if _, err := exec.LookPath("git"); err != nil {
				return nil, errors.New("there is no git command on PATH to tell the version; install git, or give --tag")
			}
			return nil, errors.New("there is no git commit to take a version from, so publishing to a registry needs --tag")
		}
		tags = []string{version.Tag(source.Version)}
	}
	for _, registry := range registries {
		for _, tag := range tags {
			ref, err := store.ParseRef(registry + "/" + name + ":" + tag)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", a.config.Place(config.Registries.Entry), err)
			}
			refs = append(refs, ref)
		}
	}
	return refs, nil
}
