package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/everyarch/everyarch/images/cache"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/config"
	"github.com/everyarch/everyarch/internal/report"
)

// app is what the commands of one run share.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	config         *config.Config
	// cache returns nil when there is none.
	cache   func() *cache.Cache
	indexer func() *layer.Indexer
	// stores returns the run's one Opener, so that all its work shares connections and tokens.
	stores   func() (store.Opener, error)
	cleanups []func()
	closing  sync.Mutex
}

var (
	cacheSettings     = []*config.Entry{config.CacheDir.Entry, config.CacheSize.Entry, config.NoCache.Entry}
	judgementSettings = []*config.Entry{config.FailOn.Entry}
)

func newApp() *app {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	a.cache = sync.OnceValue(a.openCache)
	a.indexer = sync.OnceValue(func() *layer.Indexer { return layer.NewIndexer(a.cache()) })
	a.stores = sync.OnceValues(a.openStores)
	return a
}

// action is a command's work, after its settings are loaded.
type action func(ctx context.Context, args []string) error

// reportFormats annotates a command that has all the formats, not only text and JSON.
var reportFormats = map[string]string{"formats": "all"}

// command gives cmd its settings, --format among them, and its action.
func (a *app) command(cmd *cobra.Command, run action, settings ...[]*config.Entry) *cobra.Command {
	config.AddFlags(cmd.Flags(), append(slices.Concat(settings...), config.Format.Entry)...)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if a.config, err = config.Load(cmd.Flags()); err != nil {
			return err
		}
		for _, warning := range a.config.Warnings {
			a.say("warning: %s", warning)
		}
		if format := config.Format.In(a.config); format != "text" && format != "json" && cmd.Annotations["formats"] == "" {
			return fmt.Errorf("%s: %s writes text or json, not %s", a.config.Place(config.Format.Entry), cmd.CommandPath(), format)
		}
		return run(cmd.Context(), args)
	}
	return cmd
}

// onClose runs cleanup when the command has ended, before any that were added earlier.
func (a *app) onClose(cleanup func()) {
	a.closing.Lock()
	defer a.closing.Unlock()
	a.cleanups = append(a.cleanups, cleanup)
}

func (a *app) close() {
	for _, cleanup := range slices.Backward(a.cleanups) {
		cleanup()
	}
}

// say writes a line of progress or advice.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.stderr, report.Lines(fmt.Sprintf(format, args...)))
}

func (a *app) wantsJSON() bool { return config.Format.In(a.config) == "json" }

func (a *app) judgement() finding.Judgement {
	return finding.Judgement{FailOn: config.FailOn.In(a.config), Ignore: config.Ignores.In(a.config)}
}

// verdict returns the error that gives a concluded report's exit status.
func verdict(r finding.Report) error {
	switch {
	case r.Incomplete():
		return errIncomplete
	case !r.OK:
		return errFindings
	}
	return nil
}

func (a *app) openCache() *cache.Cache {
	if config.NoCache.In(a.config) {
		return nil
	}
	c := a.cacheOnDisk()
	a.onClose(c.Trim)
	return c
}

// cacheOnDisk returns nil for a user who has no cache directory.
func (a *app) cacheOnDisk() *cache.Cache {
	dir := config.CacheDir.In(a.config)
	if dir == "" {
		home, err := os.UserCacheDir()
		if err != nil {
			return nil
		}
		dir = filepath.Join(home, "everyarch")
	}
	return cache.Open(dir, config.CacheSize.In(a.config))
}
