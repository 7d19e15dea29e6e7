package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/deploy/olm"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/internal/report"
)

func newPinCommand(a *app) *cobra.Command {
	var flags manifestFlags
	cmd := &cobra.Command{
		Use:   "pin -f PATH... [-w]",
		Short: "Verify the images in manifests, and add their digests",
		Long: "Verify the images in manifests, and write each reference as name:tag@digest. If any image fails, nothing is written.\n" +
			"Every other byte stays. Without -f it reads standard input, as a Helm post-renderer does.",
		Example: "  everyarch pin -f deploy/ -w --platform linux/amd64,linux/arm64\n" +
			"  helm install app ./chart --post-renderer everyarch --post-renderer-args pin",
	}
	flags.addFile(cmd)
	flags.addWrite(cmd)
	flags.addAllowEmpty(cmd)
	return a.command(cmd, func(ctx context.Context, args []string) error {
		if len(flags.paths)+len(args) == 0 && !isScreen(os.Stdin) {
			flags.paths = []string{manifest.Stdin}
		}
		checker, err := a.checker(&flags)
		if err != nil {
			return err
		}
		files, survey, err := a.survey(&flags, args, olm.AllVersions)
		if err != nil {
			return err
		}
		pins := checker.Pin(ctx, survey)
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := a.printPinReport(pins.Report); err != nil {
			return err
		}
		if !pins.Report.OK {
			a.say("nothing was pinned")
			return verdict(pins.Report)
		}
		for _, line := range pins.Left {
			a.say("warning: %s", line)
		}
		return a.finishEdit(&flags, files, pins.Editor)
	}, checkerSettings, storeSettings, trustSettings)
}

// printPinReport keeps standard output for the manifests, unless JSON was asked for.
func (a *app) printPinReport(r finding.Report) error {
	switch {
	case a.wantsJSON() && !r.OK:
		return a.printReport(r)
	case r.OK && len(r.Findings) == 0:
		return nil
	}
	return report.Text(a.stderr, r, a.reportOptions(os.Stderr))
}
