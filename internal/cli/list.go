package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/deploy/olm"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/internal/report"
)

// listed is a reference with the first place that names it, and any others.
type listed struct {
	Image string `json:"image"`
	listedPlace
	Also []listedPlace `json:"also,omitempty"`
}

type listedPlace struct {
	finding.Source
	Via  manifest.Via `json:"via"`
	Name string       `json:"name,omitempty"`
}

func newListCommand(a *app) *cobra.Command {
	var flags manifestFlags
	cmd := &cobra.Command{
		Use:   "list -f PATH...",
		Short: "Print the image references in manifests, one a line",
		Long: "Print each image reference in Kubernetes manifests, operator catalogs and Compose files once, as it is written.\n" +
			"Images in flags, variables and ConfigMaps count, and so do OLM's built-in defaults. No network is used.",
		Example: "  everyarch list -f olm.yaml\n  helm template ./chart | everyarch list -f - --format json",
	}
	flags.addFile(cmd)
	flags.addAllowEmpty(cmd)
	return a.command(cmd, func(_ context.Context, args []string) error {
		_, survey, err := a.survey(&flags, args, olm.AllVersions)
		if err != nil {
			return err
		}
		for _, subscription := range survey.Subscriptions {
			a.say("note: the images of %s are in a catalog; `everyarch verify -f` follows it", subscription)
		}
		a.sayUnchecked(survey)
		if len(survey.Images) == 0 && !flags.allowEmpty {
			return errNoImages
		}
		if a.wantsJSON() {
			return report.JSON(a.stdout, listOnce(survey.Images))
		}
		return printReferences(a.stdout, survey.Images)
	})
}

func printReferences(w io.Writer, images []manifest.Image) error {
	references := make([]string, len(images))
	for i, image := range images {
		references[i] = image.Reference
	}
	slices.Sort(references)
	out := bufio.NewWriter(w)
	for _, reference := range slices.Compact(references) {
		fmt.Fprintln(out, report.Line(reference))
	}
	return out.Flush()
}

func listOnce(images []manifest.Image) []listed {
	list, position := []listed{}, map[string]int{}
	for _, image := range images {
		place := listedPlace{image.Source, image.Via, image.Name}
		if at, seen := position[image.Reference]; seen {
			list[at].Also = append(list[at].Also, place)
			continue
		}
		position[image.Reference] = len(list)
		list = append(list, listed{Image: image.Reference, listedPlace: place})
	}
	slices.SortFunc(list, func(a, b listed) int { return strings.Compare(a.Image, b.Image) })
	return list
}
