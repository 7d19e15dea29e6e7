package cli

import (
	"context"
	"errors"
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/everyarch/everyarch/images/cache"
	"github.com/everyarch/everyarch/internal/config"
	"github.com/everyarch/everyarch/internal/report"
)

func newCacheCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:       "cache [show | clean]",
		Short:     "Show the cache's size, or empty it",
		Example:   "  everyarch cache\n  everyarch cache clean",
		ValidArgs: []string{"show", "clean"},
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
	}
	return a.command(cmd, func(_ context.Context, args []string) error {
		c := a.cacheOnDisk()
		if c == nil {
			return errors.New("there is no cache, because the user has no cache directory; set --cache-dir")
		}
		if len(args) > 0 && args[0] == "clean" {
			if err := c.Clean(); err != nil {
				return err
			}
		}
		return a.printCache(c)
	}, []*config.Entry{config.CacheDir.Entry, config.CacheSize.Entry})
}

func (a *app) printCache(c *cache.Cache) error {
	summary := struct {
		Dir   string        `json:"dir"`
		Bytes int64         `json:"bytes"`
		Limit int64         `json:"limit"`
		Kinds []cache.Usage `json:"kinds"`
	}{Dir: c.Dir(), Limit: c.Limit(), Kinds: c.Usage()}
	for _, kind := range summary.Kinds {
		summary.Bytes += kind.Bytes
	}
	if a.wantsJSON() {
		return report.JSON(a.stdout, summary)
	}
	const mebibyte = 1 << 20
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s holds %.1f of at most %d MiB\n", report.Line(summary.Dir), float64(summary.Bytes)/mebibyte, summary.Limit/mebibyte)
	for _, kind := range summary.Kinds {
		fmt.Fprintf(table, "  %s\t%d entries\t%.1f MiB\n", report.Line(kind.Kind), kind.Entries, float64(kind.Bytes)/mebibyte)
	}
	return table.Flush()
}
