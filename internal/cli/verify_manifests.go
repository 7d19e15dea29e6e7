package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/everyarch/everyarch/deploy/check"
	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/deploy/olm"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/internal/config"
)

// checkerSettings are those of the commands that check manifests, besides storeSettings and trustSettings.
var checkerSettings = slices.Concat([]*config.Entry{config.Platforms.Entry, config.Nodes.Entry, config.SkipImages.Entry}, judgementSettings)

// manifestCheckFlags are the flags of verify -f.
type manifestCheckFlags struct {
	manifestFlags
	allVersions bool
	shard       string
}

func (m *manifestCheckFlags) addTo(cmd *cobra.Command) {
	m.addFile(cmd)
	m.addAllowEmpty(cmd)
	cmd.Flags().BoolVar(&m.allVersions, "all-versions", false, "with -f, check every bundle of a catalog, not only the channel heads")
	cmd.Flags().StringVar(&m.shard, "shard", "1/1", "with -f, check only part `I/N` of the images")
}

func (a *app) verifyManifests(ctx context.Context, cmd *cobra.Command, flags *manifestCheckFlags, args []string) (report finding.Report, err error) {
	if cmd.Flags().Changed(config.Require.Flag) || cmd.Flags().Changed(config.Contract.Flag) {
		return report, errors.New("--require and --contract go with image references; with -f, the manifests say what must start")
	}
	checker, err := a.checker(&flags.manifestFlags)
	if err != nil {
		return report, err
	}
	if checker.Shard, err = check.ParseShard(flags.shard); err != nil {
		return report, err
	}
	_, survey, err := a.survey(&flags.manifestFlags, args, olm.Versions(flags.allVersions))
	if err != nil {
		return report, err
	}
	report = checker.Verify(ctx, survey)
	if len(survey.Images) == 0 && !flags.allowEmpty {
		// There are only Subscriptions, with no catalog to follow them into.
		for _, subscription := range survey.Subscriptions {
			report.Images = append(report.Images, finding.Image{
				Ref: subscription.String(), Error: "its CatalogSource is not in the input, which names no image",
			})
		}
	}
	return report, nil
}

func (a *app) checker(flags *manifestFlags) (checker check.Checker, err error) {
	checker = check.Checker{Indexer: a.indexer(), Skip: config.SkipImages.In(a.config), Judgement: a.judgement()}
	if config.Nodes.In(a.config) == manifest.Stdin && slices.Contains(flags.paths, manifest.Stdin) {
		return checker, errors.New("--nodes and -f cannot both read standard input")
	}
	if checker.Cluster, err = a.cluster(); err != nil {
		return checker, err
	}
	if checker.Signatures, err = a.signatureCheck(); err != nil {
		return checker, fmt.Errorf("checking signatures: %w", err)
	}
	checker.Stores, err = a.stores()
	return checker, err
}

// cluster prefers --platform, then the nodes, then the config file's platforms.
func (a *app) cluster() (check.Cluster, error) {
	platforms, path := config.Platforms.In(a.config), config.Nodes.In(a.config)
	fromFile := a.config.Origin(config.Platforms.Entry) == config.FromFile
	switch {
	case len(platforms) > 0 && !fromFile:
		return check.Cluster{Machines: manifest.AnyOf(platforms), From: a.config.Place(config.Platforms.Entry)}, nil
	case path != "":
		files, err := manifest.Load([]string{path}, a.stdin)
		if err == nil && len(files) != 1 {
			err = fmt.Errorf("%s is a directory; give --nodes the output of `kubectl get nodes -o json`", path)
		}
		if err != nil {
			return check.Cluster{}, err
		}
		machines, err := manifest.Machines(files[0])
		return check.Cluster{Machines: machines, From: "the nodes in " + path}, err
	case len(platforms) > 0:
		return check.Cluster{Machines: manifest.AnyOf(platforms), From: "the platforms in " + a.config.Path()}, nil
	}
	return check.Cluster{}, nil
}
