package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/deploy/olm"
	"github.com/everyarch/everyarch/internal/config"
)

func newOLMCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "olm",
		Short: "Edit the manifests of Operator Lifecycle Manager and of operators",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newOLMConfigureCommand(a), newRelatedImagesCommand(a))
	return cmd
}

func newOLMConfigureCommand(a *app) *cobra.Command {
	var flags manifestFlags
	cmd := &cobra.Command{
		Use:   "configure -f PATH [-w]",
		Short: "Set OLM's util image, opm image and global catalog namespace",
		Long:  "Set OLM's helper images and its global catalog namespace, in the form that its version takes.\nEvery other byte of the manifests stays. No network is used.",
		Example: "  everyarch olm configure -f olm.yaml --opm-image quay.io/operator-framework/opm:latest -w\n" +
			"  everyarch olm configure -f olm.yaml --catalog-namespace catalogs | kubectl apply -f -",
	}
	flags.addFile(cmd)
	flags.addWrite(cmd)
	return a.command(cmd, func(_ context.Context, args []string) error {
		settings := olm.Settings{
			UtilImage: config.UtilImage.In(a.config), OpmImage: config.OpmImage.In(a.config), CatalogNamespace: config.CatalogNamespace.In(a.config),
		}
		if settings == (olm.Settings{}) {
			return errors.New("nothing to set; give --util-image, --opm-image or --catalog-namespace")
		}
		files, err := a.loadManifests(&flags, args)
		if err != nil {
			return err
		}
		editor, err := olm.Configure(files, settings)
		if err != nil {
			return err
		}
		return a.finishEdit(&flags, files, editor)
	}, []*config.Entry{config.UtilImage.Entry, config.OpmImage.Entry, config.CatalogNamespace.Entry})
}

func newRelatedImagesCommand(a *app) *cobra.Command {
	var flags manifestFlags
	var basePath string
	cmd := &cobra.Command{
		Use:   "related-images CSV [--base CSV] [-w]",
		Short: "Merge RELATED_IMAGE_ variables and the base's entries into a ClusterServiceVersion",
		Long: "Make spec.relatedImages hold every entry of the base ClusterServiceVersion, and the image of every RELATED_IMAGE_ variable.\n" +
			"Run it after `operator-sdk generate bundle`, which drops the base's entries. No network is used.",
		Example: "  everyarch olm related-images bundle/manifests/memcached.clusterserviceversion.yaml -w",
		Args:    cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&basePath, "base", "", "keep the entries of this `CSV` (default: the one in "+olm.BaseDir+")")
	flags.addWrite(cmd)
	return a.command(cmd, func(_ context.Context, args []string) error {
		flags.paths = args
		file, csv, err := a.loadCSV(&flags)
		if err != nil {
			return err
		}
		var base *manifest.Node
		if basePath != "" {
			_, base, err = a.loadCSV(&manifestFlags{paths: []string{basePath}})
		} else {
			base, err = olm.FindBase(csv)
		}
		switch {
		case err != nil:
			return err
		case base == nil:
			a.say("used no base: there is none under %s; name one with --base", olm.BaseDir)
		default:
			a.say("base: %s", base.Source().File)
		}
		editor, err := olm.MergeRelatedImages(csv, base)
		if err != nil {
			return err
		}
		return a.finishEdit(&flags, []*manifest.File{file}, editor)
	})
}

func (a *app) loadCSV(flags *manifestFlags) (*manifest.File, *manifest.Node, error) {
	files, err := a.loadManifests(flags, nil)
	if err != nil {
		return nil, nil, err
	}
	if len(files) != 1 {
		return nil, nil, fmt.Errorf("%s is a directory; name the ClusterServiceVersion's file", flags.paths[0])
	}
	csv, err := olm.OnlyCSV(files[0])
	return files[0], csv, err
}
