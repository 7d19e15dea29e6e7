package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/everyarch/everyarch/build/asset"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/config"
)

func (a *app) verifyAssets(ctx context.Context, cmd *cobra.Command, dir string) (finding.Report, error) {
	// Passing would claim a check that was never made.
	for _, flag := range []string{"public-key", config.Require.Flag, config.Contract.Flag} {
		if cmd.Flags().Changed(flag) {
			return finding.Report{}, errors.New("--" + flag + " is for images, and cannot be used with --assets")
		}
	}
	required := finding.Required{Platforms: config.Platforms.In(a.config), From: a.config.Place(config.Platforms.Entry)}
	// The config file's platforms are those of the images, and a release has more.
	alone := len(required.Platforms) > 0 && a.config.Origin(config.Platforms.Entry) > config.FromFile
	if len(required.Platforms) == 0 {
		required = finding.Required{Platforms: platform.Default(), From: "the defaults"}
	}
	report, err := asset.Verify(ctx, dir, asset.Policy{Required: required.Platforms, Alone: alone})
	report.Required = &required
	return report, err
}
