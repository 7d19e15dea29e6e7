package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/verify"
	"github.com/everyarch/everyarch/internal/config"
)

// imagesAtOnce hides a distant registry's latency. The indexer bounds the heavy work.
const imagesAtOnce = 32

// gateSettings are those of every command that verifies.
var gateSettings = slices.Concat(
	[]*config.Entry{config.Platforms.Entry, config.Require.Entry, config.Contract.Entry},
	judgementSettings, cacheSettings,
)

func newVerifyCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify REF... | -f PATH... | --assets DIR",
		Short: "Prove that images can start on each platform, without running them",
		Long: `Prove that images can start on each platform, without running them.

A REF is HOST/REPO[:TAG][@DIGEST], oci:DIR[:TAG], oci-archive:FILE[:TAG] or docker-archive:FILE.
The exit status is 0 if all is well, 1 for a finding, and 2 if something could not be checked.`,
		Example: `  everyarch verify ghcr.io/acme/app:v1.2.3
  everyarch verify oci:dist/images:util --contract olm-util
  helm template ./chart | everyarch verify -f - --platform linux/arm64`,
		Annotations: reportFormats,
	}
	var manifests manifestCheckFlags
	manifests.addTo(cmd)
	assets := cmd.Flags().String("assets", "", "check the release archives and programs in `DIR`, such as goreleaser's dist")
	return a.command(cmd, func(ctx context.Context, args []string) (err error) {
		var report finding.Report
		noun := "image"
		switch hasFiles, hasAssets := len(manifests.paths) > 0, *assets != ""; {
		case hasFiles && !hasAssets:
			report, err = a.verifyManifests(ctx, cmd, &manifests, args)
		case hasAssets && !hasFiles && len(args) == 0:
			noun = "product"
			report, err = a.verifyAssets(ctx, cmd, *assets)
		case !hasAssets && len(args) > 0:
			report, err = a.verifyRefs(ctx, args)
		default:
			err = errors.New("give either image references, or -f PATH, or --assets DIR; see everyarch verify --help")
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		report.Conclude(a.judgement())
		if err := a.printReportOf(noun, report); err != nil {
			return err
		}
		return verdict(report)
	}, gateSettings, checkerSettings, storeSettings, trustSettings)
}

func (a *app) verifier() *verify.Verifier { return verify.New(a.indexer()) }

// policy returns what gateSettings ask of an image.
func (a *app) policy() verify.Policy {
	return verify.Policy{
		Platforms: config.Platforms.In(a.config), Require: config.Require.In(a.config),
		Contract: config.Contract.In(a.config), Ignore: config.Ignores.In(a.config),
	}
}

func (a *app) verifyRefs(ctx context.Context, texts []string) (all finding.Report, err error) {
	given, err := parseRefs(texts, sourceRef)
	if err != nil {
		return all, err
	}
	var refs []store.Ref
	for _, ref := range given {
		if !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	stores, err := a.stores()
	if err != nil {
		return all, err
	}
	policy := a.policy()
	if policy.Signatures, err = a.signatureCheck(); err != nil {
		return all, fmt.Errorf("checking signatures: %w", err)
	}
	reports := make([]finding.Report, len(refs))
	var group errgroup.Group
	group.SetLimit(imagesAtOnce)
	for i, ref := range refs {
		group.Go(func() error {
			reports[i] = a.verifier().Ref(ctx, stores, ref, policy)
			return nil
		})
	}
	err = group.Wait()
	for _, report := range reports {
		all.Add(report)
	}
	return all, err
}
