package tools

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/atomicfile"
)

// Installed is a program that is in place.
type Installed struct {
	Name     string            `json:"name"`
	Version  string            `json:"version"`
	Platform platform.Platform `json:"platform"`
	Path     string            `json:"path"`
	// Current means that it was there already.
	Current    bool `json:"current"`
	FromSource bool `json:"fromSource"`
}

// Installation is a concluded report, with the tools that passed.
type Installation struct {
	finding.Report
	Tools []Installed `json:"tools"`
}

// Destination says where programs go, for which platform, and which findings keep one out.
type Destination struct {
	Dir       string
	Platform  platform.Platform
	Judgement finding.Judgement
}

// receipt lies beside a program, and says which entry of the config file it answers.
type receipt struct {
	Entry string `json:"entry"`
	Program
}

// Install puts each tool's checked program in place. A tool that fails leaves what was there.
func (f *Fetcher) Install(ctx context.Context, tools []Tool, to Destination) Installation {
	reports := make([]finding.Report, len(tools))
	installed := make([]Installed, len(tools))
	var group errgroup.Group
	group.SetLimit(parallelDownloads)
	for i, tool := range tools {
		group.Go(func() error {
			installed[i], reports[i] = f.install(ctx, tool, to)
			return nil
		})
	}
	_ = group.Wait()
	result := Installation{Tools: []Installed{}}
	for i, report := range reports {
		if result.Add(report); report.OK {
			result.Tools = append(result.Tools, installed[i])
		}
	}
	result.Conclude(finding.Judgement{FailOn: to.Judgement.FailOn})
	return result
}

func (f *Fetcher) install(ctx context.Context, tool Tool, to Destination) (Installed, finding.Report) {
	path := filepath.Join(to.Dir, tool.FileName(to.Platform))
	t, err := tool.on(to.Platform)
	program, current := t.installedAt(path)
	if err == nil && !current {
		program, err = f.obtain(ctx, t)
	}
	report := to.judge(tool, program, err)
	if report.OK && !current {
		report = to.judge(tool, program, t.place(program, path))
	}
	return Installed{tool.Name, tool.Version, to.Platform, path, current, program.FromSource}, report
}

// judge lets no ignore entry excuse an error, since there is then no program to install.
func (d Destination) judge(tool Tool, program Program, err error) finding.Report {
	if _, failed := firstError(program.Findings); failed {
		d.Judgement.Ignore = nil
	}
	report := reportOf(tool, outcome{d.Platform, program.SHA256, slices.Clone(program.Findings), err})
	report.Conclude(d.Judgement)
	return report
}

func receiptPath(program string) string {
	return filepath.Join(filepath.Dir(program), "."+filepath.Base(program)+".everyarch")
}

func (t target) entry() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(t.key()))) }

// installedAt reports whether path holds the very program that this entry last gave.
func (t target) installedAt(path string) (Program, bool) {
	var r receipt
	stored, err := os.ReadFile(receiptPath(path))
	if err != nil || json.Unmarshal(stored, &r) != nil || r.Entry != t.entry() {
		return Program{}, false
	}
	info, err := os.Stat(path)
	if err != nil || info.Mode()&0o100 == 0 && runtime.GOOS != "windows" || !holds(path, r.SHA256) {
		return Program{}, false
	}
	r.Findings = t.relocated(r.Findings)
	return r.Program, true
}

func (t target) place(program Program, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := atomicfile.Write(path, 0o755, copyFrom(program.Path)); err != nil {
		return err
	}
	stored, _ := json.Marshal(receipt{t.entry(), program})
	return atomicfile.WriteBytes(receiptPath(path), 0o644, append(stored, '\n'))
}
