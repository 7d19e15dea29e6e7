package tools

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/everyarch/everyarch/images/cache"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/progress"
	"github.com/everyarch/everyarch/internal/memo"
)

const parallelDownloads = 8

// Options may be left empty.
type Options struct {
	Cache *cache.Cache
	// Environment is given to go, and holds the tools' tokens.
	Environment []string
	Transport   http.RoundTripper
	Progress    progress.Func
}

// Fetcher gets tools, for many goroutines at once.
type Fetcher struct {
	options  Options
	listings memo.Map[string, listing]
	releases memo.Map[string, []platform.Platform]
	modules  memo.Map[string, string]
	programs memo.Map[string, Program]

	tempDir   func() (string, error)
	tempFiles atomic.Int64
}

// New returns a Fetcher, which the caller closes.
func New(options Options) *Fetcher {
	return &Fetcher{options: options, tempDir: sync.OnceValues(func() (string, error) { return os.MkdirTemp("", "everyarch-tools-*") })}
}

// Close removes the temporary files. The programs that the Fetcher returned may be among them.
func (f *Fetcher) Close() {
	if f.tempFiles.Load() == 0 {
		return
	}
	if dir, err := f.tempDir(); err == nil {
		_ = os.RemoveAll(dir)
	}
}

// tempPath returns a free name for a file or directory.
func (f *Fetcher) tempPath() (string, error) {
	name := strconv.FormatInt(f.tempFiles.Add(1), 10)
	dir, err := f.tempDir()
	return filepath.Join(dir, name), err
}

// Select returns the tools with the given names, in that order.
func Select(declared []Tool, names []string) (chosen []Tool, err error) {
	known := make([]string, len(declared))
	for i, tool := range declared {
		known[i] = tool.Name
	}
	for i, name := range names {
		at := slices.Index(known, name)
		switch {
		case len(known) == 0:
			return nil, fmt.Errorf("there is no tool %q: the config file has no tools: section", name)
		case at < 0:
			return nil, fmt.Errorf("there is no tool %q; the config file has %s", name, abridged(known))
		case slices.Contains(known[at+1:], name):
			return nil, errors.New("the config file has two tools named " + name)
		case !slices.Contains(names[:i], name):
			chosen = append(chosen, declared[at])
		}
	}
	return chosen, nil
}

// finding returns an error about the target.
func (t target) finding(rule finding.Rule, message, hint string) finding.Finding {
	return finding.Finding{
		Severity: finding.Error, Rule: rule, Image: t.tool.String(), Platform: t.platform,
		Message: message, Hint: hint, Source: t.tool.Source,
	}
}

// relocated gives stored findings the entry's present line.
func (t target) relocated(findings []finding.Finding) []finding.Finding {
	for i := range findings {
		findings[i].Source = t.tool.Source
	}
	return findings
}

func firstError(findings []finding.Finding) (finding.Finding, bool) {
	at := slices.IndexFunc(findings, func(f finding.Finding) bool { return f.Severity == finding.Error })
	if at < 0 {
		return finding.Finding{}, false
	}
	return findings[at], true
}

func isMissing(f finding.Finding) bool {
	return f.Rule == finding.AssetMissing || f.Rule == finding.VersionMissing
}
