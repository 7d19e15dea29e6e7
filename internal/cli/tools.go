package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"github.com/everyarch/everyarch/build/tools"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store/registry"
	"github.com/everyarch/everyarch/internal/config"
	"github.com/everyarch/everyarch/internal/report"
)

func newToolsCommand(a *app) *cobra.Command {
	group := &cobra.Command{
		Use:   "tools",
		Short: "Check and install the tools that everyarch.yaml pins",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("tools needs a command: check or install")
		},
	}
	shared := slices.Concat(cacheSettings, judgementSettings, []*config.Entry{config.Platforms.Entry, config.CAFiles.Entry})
	check := a.command(&cobra.Command{
		Use:   "check [NAME...]",
		Short: "Prove that each tool has a good asset for every platform",
		Long: `Check downloads each tool's asset for each platform, compares its checksum, and reads the
program inside. By default the platforms are those of the images, and both of macOS's.`,
		Example: "  everyarch tools check\n  everyarch tools check kustomize --platform darwin/arm64,windows/amd64",
	}, a.checkTools, shared)
	install := a.command(&cobra.Command{
		Use:   "install [NAME...]",
		Short: "Put each tool's checked program in bin/",
		Long: `Install puts each tool's checked program in bin/, unless it is current. Where a release has no
asset for the platform and the tool has go:, it builds that version from source.`,
		Example: "  everyarch tools install\n  everyarch tools install kustomize --platform linux/s390x --bin-dir out",
	}, a.installTools, shared, []*config.Entry{config.BinDir.Entry})
	install.Flags().Lookup(config.Platforms.Flag).Usage = "install for this `PLATFORM` (default: this machine's)"
	group.AddCommand(check, install)
	return group
}

// declaredTools returns the config file's tools, with their places.
func (a *app) declaredTools() []tools.Tool {
	declared := config.Tools.In(a.config)
	for i := range declared {
		declared[i].Source = &finding.Source{File: a.config.Path(), Line: config.Tools.Line(a.config, i)}
	}
	return declared
}

func (a *app) chosenTools(names []string) ([]tools.Tool, error) {
	declared := a.declaredTools()
	if len(declared) == 0 {
		return nil, fmt.Errorf("there are no tools: list them under tools: in %s, each with a name, a version and a url", config.FileName)
	}
	if len(names) == 0 {
		for _, tool := range declared {
			names = append(names, tool.Name)
		}
	}
	return tools.Select(declared, names)
}

// toolFetcher returns a Fetcher that is closed with the command.
func (a *app) toolFetcher() (*tools.Fetcher, error) {
	options := tools.Options{Cache: a.cache(), Environment: os.Environ(), Progress: a.progress()}
	if roots, err := registry.Roots(config.CAFiles.In(a.config)); err != nil {
		return nil, err
	} else if roots != nil {
		options.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: roots}}
	}
	fetcher := tools.New(options)
	a.onClose(fetcher.Close)
	return fetcher, nil
}

func (a *app) checkTools(ctx context.Context, names []string) error {
	chosen, err := a.chosenTools(names)
	if err != nil {
		return err
	}
	fetcher, err := a.toolFetcher()
	if err != nil {
		return err
	}
	result := fetcher.Check(ctx, chosen, a.platformsOfTool)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	result.Conclude(a.judgement())
	return errors.Join(a.printReportOf("tool", result), verdict(result))
}

// platformsOfTool takes the config file's platforms for those of the images, which a Mac builds too.
func (a *app) platformsOfTool(tool tools.Tool) []platform.Platform {
	own, _ := platform.ParseList(tool.Platforms)
	switch set := config.Platforms.In(a.config); {
	case len(set) > 0 && a.config.Origin(config.Platforms.Entry) > config.FromFile:
		return set
	case len(own) > 0:
		return own
	case len(set) > 0:
		return tools.DefaultPlatforms(set)
	}
	return tools.DefaultPlatforms(platform.Default())
}

func (a *app) installTools(ctx context.Context, names []string) error {
	chosen, err := a.chosenTools(names)
	if err != nil {
		return err
	}
	to := tools.Destination{Dir: config.BinDir.In(a.config), Platform: platform.New(runtime.GOOS, runtime.GOARCH, ""), Judgement: a.judgement()}
	if to.Dir == "" {
		to.Dir = filepath.Join(a.config.Dir(), "bin")
	}
	// The variable and the key are for images, and must not put a foreign program in bin.
	if a.config.Origin(config.Platforms.Entry) == config.FromFlag {
		set := config.Platforms.In(a.config)
		if len(set) != 1 {
			return errors.New("--platform: a directory holds the tools of one platform; install each with its own --bin-dir")
		}
		to.Platform = set[0]
	}
	fetcher, err := a.toolFetcher()
	if err != nil {
		return err
	}
	result := fetcher.Install(ctx, chosen, to)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return errors.Join(a.printInstallation(result), verdict(result.Report))
}

func (a *app) printInstallation(result tools.Installation) error {
	if a.wantsJSON() {
		return report.JSON(a.stdout, result)
	}
	if !result.OK {
		if err := a.printReportOf("tool", result.Report); err != nil {
			return err
		}
	}
	for _, tool := range result.Tools {
		for _, f := range result.Findings {
			if result.OK && f.Image == tool.Name+"@"+tool.Version && (f.Severity != finding.Note || !tool.Current) {
				a.say("%s: %s\n%s", f.Severity, f.Message, f.Hint)
			}
		}
		line := fmt.Sprintf("installed %s %s for %s as %s", tool.Name, tool.Version, tool.Platform, tool.Path)
		if tool.Current {
			line = fmt.Sprintf("%s is current: %s %s for %s", tool.Path, tool.Name, tool.Version, tool.Platform)
		}
		if tool.FromSource {
			line += ", built from source"
		}
		if _, err := fmt.Fprintln(a.stdout, report.Line(line)); err != nil {
			return err
		}
	}
	return nil
}
