package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/config"
	"github.com/everyarch/everyarch/release"
)

func newPublishCommand(a *app) *cobra.Command {
	var flags pipelineFlags
	var to []string
	cmd := &cobra.Command{
		Use:   "publish REF... --to REF",
		Short: "Verify an image and copy it, or merge several into one index",
		Long: `With one source, verify it, then copy the whole index with its digest, signatures and attestations.
With several, merge their platforms into one index, and verify and publish that.

A REF is HOST/REPO[:TAG][@DIGEST], oci:DIR[:TAG], oci-archive:FILE[:TAG] or docker-archive:FILE.`,
		Example: `  everyarch publish oci:dist/images:app --to ghcr.io/acme/app:v1.2.3 --key cosign.key
  everyarch publish ghcr.io/acme/app:v1.2.3 --to oci-archive:app.tar --public-key cosign.pub --no-sign
  everyarch publish oci:amd64:app oci:arm64:app --platform amd64,arm64 --to ghcr.io/acme/app:edge --keyless`,
	}
	cmd.Flags().StringArrayVar(&to, "to", nil, "publish to `REF`; repeatable")
	flags.addTo(cmd)
	return a.command(cmd, func(ctx context.Context, args []string) error { return a.publish(ctx, args, to, flags) },
		gateSettings, trustSettings, pipelineSettings)
}

func (a *app) publish(ctx context.Context, from, to []string, flags pipelineFlags) (err error) {
	if len(from) == 0 || len(to) == 0 {
		return errors.New("give a source and a destination, as in: everyarch publish oci:dist/images:app --to ghcr.io/acme/app:v1.2.3")
	}
	promotion := release.Promotion{Whole: a.configuredPlatforms, Verifier: a.verifier(), Policy: a.policy(), Development: developmentVerifier(ctx)}
	if promotion.From, err = parseRefs(from, sourceRef); err != nil {
		return err
	}
	if promotion.To, err = parseDestinations(to); err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	if len(from) > 1 && a.config.Origin(config.Platforms.Entry) == config.FromFile {
		// An image's own list comes before the file's shared one.
		promotion.Policy.Platforms = nil
	}
	if promotion.Policy.Signatures, err = a.signatureCheck(); err != nil {
		return fmt.Errorf("checking signatures: %w", err)
	}
	// A copy must not gain the development key's signatures, which would travel on with it.
	pipeline, err := a.pipeline(ctx, flags, promotion.To, false)
	if err != nil {
		return err
	}
	outcome, err := pipeline.Publish(ctx, promotion)
	return a.conclude(ctx, pipeline, outcome, err)
}

func parseDestinations(texts []string) ([]store.Ref, error) {
	refs, err := parseRefs(texts, store.ParseRef)
	for i, ref := range refs {
		if ref.Digest == "" {
			refs[i].Tag = ref.Reference()
		}
	}
	if len(refs) > 1 && slices.ContainsFunc(refs, func(ref store.Ref) bool { return ref.Kind == store.DockerArchive }) {
		return nil, errors.New("a docker-archive holds one platform, so it must be the only destination")
	}
	return refs, err
}
