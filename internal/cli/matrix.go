package cli

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/internal/config"
	"github.com/everyarch/everyarch/release"
)

func newMatrixCommand(a *app) *cobra.Command {
	return a.command(&cobra.Command{
		Use:   "matrix [NAME | ./PKG]...",
		Short: "Print a GitHub Actions matrix with a job for each platform",
		Long: `Print a GitHub Actions matrix, as one line of JSON, with a job for each platform.
Each job has a platform, arch, slug, runner, native and images.`,
		Example: `  echo "matrix=$(everyarch matrix)" >>"$GITHUB_OUTPUT"`,
	}, a.matrix, []*config.Entry{config.Platforms.Entry})
}

func (a *app) matrix(_ context.Context, args []string) (err error) {
	// With no images to go by, the jobs are those of a nameless one.
	images := []build.Image{build.Image{}.For(config.Platforms.In(a.config))}
	if len(args)+len(config.Images.In(a.config)) > 0 {
		if images, err = a.imagesNamed(args); err != nil {
			return err
		}
	}
	if a.config.Origin(config.Platforms.Entry) > config.FromFile {
		for i := range images {
			images[i] = images[i].For(config.Platforms.In(a.config))
		}
	}
	return json.NewEncoder(a.stdout).Encode(release.NewMatrix(images))
}
