package cli

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/everyarch/everyarch/internal/report"
)

// stampedVersion is set by .goreleaser.yaml, with the linker's -X.
var stampedVersion string

// ownBuild says which everyarch this is.
type ownBuild struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func newVersionCommand(a *app) *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "version",
		Short:   "Print everyarch's own version",
		Example: "  everyarch version\n  everyarch version --format json | jq -r .version",
		Args:    cobra.NoArgs,
	}, func(context.Context, []string) error {
		if a.wantsJSON() {
			return report.JSON(a.stdout, thisBuild())
		}
		_, err := fmt.Fprintln(a.stdout, "everyarch", thisBuild())
		return err
	})
}

func thisBuild() ownBuild {
	info, found := debug.ReadBuildInfo()
	if !found {
		info = &debug.BuildInfo{}
	}
	return describeBuild(stampedVersion, info)
}

// describeBuild prefers the release's stamp to what Go recorded from the module or the checkout.
func describeBuild(stamp string, info *debug.BuildInfo) ownBuild {
	build := ownBuild{
		Version:  cmp.Or(stamp, strings.TrimPrefix(info.Main.Version, "(devel)"), "dev"),
		Go:       runtime.Version(),
		Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			build.Commit = setting.Value
		}
	}
	return build
}

func (b ownBuild) String() string {
	if b.Commit == "" {
		return fmt.Sprintf("%s (%s, %s)", b.Version, b.Go, b.Platform)
	}
	return fmt.Sprintf("%s (commit %.12s, %s, %s)", b.Version, b.Commit, b.Go, b.Platform)
}
