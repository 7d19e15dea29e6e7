package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/build/asset"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
)

// outcome is the result for one tool on one platform.
type outcome struct {
	platform platform.Platform
	sha256   asset.Sum
	findings []finding.Finding
	err      error
}

// Check proves that each tool has a good asset for each platform that platformsOf gives it.
// A tool without a URL is built for each. The report is not concluded.
func (f *Fetcher) Check(ctx context.Context, tools []Tool, platformsOf func(Tool) []platform.Platform) finding.Report {
	outcomes := make([][]outcome, len(tools))
	var group errgroup.Group
	group.SetLimit(parallelDownloads)
	for i, tool := range tools {
		platforms := platformsOf(tool)
		outcomes[i] = make([]outcome, len(platforms))
		for j, p := range platforms {
			group.Go(func() error {
				outcomes[i][j] = f.check(ctx, tool, p)
				return nil
			})
		}
	}
	_ = group.Wait()
	var report finding.Report
	for i, tool := range tools {
		report.Add(reportOf(tool, outcomes[i]...))
	}
	return report
}

// passed is what the cache keeps of an asset, so that it is not downloaded while its ETag stands.
type passed struct {
	ETag     string
	SHA256   asset.Sum
	Findings []finding.Finding
}

func (f *Fetcher) check(ctx context.Context, tool Tool, p platform.Platform) outcome {
	t, err := tool.on(p)
	if err != nil {
		return outcome{platform: p, err: err}
	}
	if t.url == nil {
		program, err := f.obtain(ctx, t)
		return outcome{p, program.SHA256, program.Findings, err}
	}
	want, err := f.expect(ctx, t)
	if err != nil {
		return outcome{platform: p, err: err}
	}
	const kind = "tool-checks"
	key := fmt.Sprint(t.key(), want.sums, want.list.fault)
	var before passed
	if stored, found := f.options.Cache.Get(kind, key); found {
		_ = json.Unmarshal(stored, &before)
	}
	e, err := f.examine(ctx, t, want, before.ETag, io.Discard)
	defer os.Remove(e.file)
	if errors.Is(err, errNotModified) {
		return outcome{p, before.SHA256, t.relocated(before.Findings), nil}
	}
	if _, failed := firstError(e.findings); err == nil && !failed && e.etag != "" {
		stored, _ := json.Marshal(passed{e.etag, e.sha256, e.findings})
		f.options.Cache.Put(kind, key, stored)
	}
	return outcome{p, e.sha256, e.findings, err}
}

// reportOf gives a tool's row. One cause is one finding, so a missing version is told once.
func reportOf(tool Tool, outcomes ...outcome) finding.Report {
	var report finding.Report
	row := finding.Image{Ref: tool.String()}
	for _, o := range outcomes {
		verdict := finding.Verdict{Platform: o.platform, Status: finding.StatusOK}
		if o.err != nil {
			if row.Error == "" {
				row.Error = o.err.Error()
			}
			verdict.Status, o.findings = finding.StatusNotChecked, nil
		} else if o.sha256 != "" {
			verdict.Digest = "sha256:" + string(o.sha256)
		}
		for _, f := range o.findings {
			if isMissing(f) && f.Severity == finding.Error {
				verdict.Status = finding.StatusMissing
			}
			if f.Rule == finding.VersionMissing {
				f.Platform = platform.Platform{}
				if slices.ContainsFunc(report.Findings, func(told finding.Finding) bool { return told.Rule == f.Rule }) {
					continue
				}
			}
			report.Findings = append(report.Findings, f)
		}
		row.Platforms = append(row.Platforms, verdict)
	}
	report.Images = []finding.Image{row}
	return report
}
