// Package cli is the command line: it turns flags, variables and the terminal into calls on the libraries.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/internal/config"
	"github.com/everyarch/everyarch/internal/report"
)

// Exit statuses.
const (
	exitFine        = 0
	exitFindings    = 1
	exitCouldNot    = 2
	exitInterrupted = 130
)

// The printed report has already explained these.
var (
	errFindings   = errors.New("the check failed")
	errIncomplete = errors.New("not everything could be checked")
)

// Main runs the process's command line and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// After the first Ctrl-C, which cleans up, a second one kills.
	context.AfterFunc(ctx, stop)

	a := newApp()
	err := newRoot(a).ExecuteContext(ctx)
	a.close()
	switch {
	case err == nil:
		return exitFine
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "everyarch: interrupted")
		return exitInterrupted
	case errors.Is(err, errFindings):
		return exitFindings
	}
	fmt.Fprintln(os.Stderr, "everyarch:", report.Lines(err.Error()))
	if errors.Is(err, finding.ErrRefused) {
		return exitFindings
	}
	return exitCouldNot
}

func newRoot(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:           "everyarch",
		Short:         "Build multi-platform container images, prove that each can start, then sign and publish them",
		Version:       thisBuild().String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.PersistentFlags().String(config.FileFlag, "", "read settings from `FILE` (default "+config.FileName+")")
	root.SetFlagErrorFunc(explainFlagError)
	root.AddCommand(
		newReleaseCommand(a), newBuildCommand(a), newVerifyCommand(a), newPublishCommand(a),
		newListCommand(a), newPinCommand(a), newOLMCommand(a), newToolsCommand(a),
		newInitCommand(a), newMatrixCommand(a), newKeygenCommand(a), newCacheCommand(a), newVersionCommand(a),
	)
	return root
}

func explainFlagError(cmd *cobra.Command, err error) error {
	var unknown *pflag.NotExistError
	if errors.As(err, &unknown) && unknown.GetSpecifiedShortnames() == "" {
		var names []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
		name := unknown.GetSpecifiedName()
		// cosign's --key is --public-key here.
		if at := slices.IndexFunc(names, func(known string) bool { return strings.HasSuffix(known, "-"+name) }); at >= 0 {
			return fmt.Errorf("%w; did you mean --%s?", err, names[at])
		}
		if nearest, distance := config.Nearest(name, names); distance <= min(3, len(name)/2) || strings.HasPrefix(name, nearest) {
			return fmt.Errorf("%w; did you mean --%s?", err, nearest)
		}
	}
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}
