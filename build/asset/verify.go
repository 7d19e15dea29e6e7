package asset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
)

// Policy says which platforms a release must have.
type Policy struct {
	Required []platform.Platform
	// Alone leaves the assets of other platforms unread.
	Alone bool
}

// Verify checks the release in a directory. The report has a row for each product, and is not concluded.
func Verify(ctx context.Context, dir string, policy Policy) (finding.Report, error) {
	r, err := readRelease(dir)
	if err != nil {
		return finding.Report{}, err
	}
	var checks []*check
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, it := range r.items {
		c := &check{item: it, row: dir, platforms: it.says.Platforms(), mustBeListed: r.hasSums, policy: policy}
		if it.says.OS != "" {
			c.row = cmp.Or(it.says.Product, dir)
		}
		checks = append(checks, c)
		if !policy.Alone || len(c.platforms) == 0 || slices.ContainsFunc(c.platforms, policy.covers) {
			group.Go(func() error {
				c.err = c.run(ctx)
				return nil
			})
		}
	}
	_ = group.Wait()
	report := tabulate(dir, checks, policy)
	for _, list := range slices.Sorted(maps.Keys(r.unusable)) {
		report.Findings = append(report.Findings, finding.Finding{
			Severity: finding.Error, Rule: finding.Checksum, Image: dir, Path: list,
			Message: fmt.Sprintf("%s cannot be used: %s", list, r.unusable[list]), Hint: "write it with sha256sum",
		})
	}
	if !r.hasSums && len(r.unusable) == 0 && slices.ContainsFunc(checks, (*check).isAsset) {
		report.Findings = append(report.Findings, finding.Finding{
			Severity: finding.Warning, Rule: finding.Checksum, Image: dir,
			Message: "there is no checksums file, so no checksum was compared", Hint: "publish sha256sum's output as checksums.txt",
		})
	}
	return report, ctx.Err()
}

// covers reports whether an asset for p is one that the policy asks about.
func (policy Policy) covers(p platform.Platform) bool {
	return slices.ContainsFunc(policy.Required, func(required platform.Platform) bool { return required.Pick([]platform.Platform{p}) >= 0 })
}

// tabulate collects the checks into rows, and finds the required platforms that a row lacks.
func tabulate(dir string, checks []*check, policy Policy) (report finding.Report) {
	has := map[string][]platform.Platform{}
	gone := map[string][]platform.Platform{}
	errs := map[string]error{}
	var all []platform.Platform
	for _, c := range checks {
		report.Findings = append(report.Findings, c.findings...)
		if c.err != nil {
			errs[c.row], has[c.row] = errors.Join(errs[c.row], fmt.Errorf("%s: %w", c.name, c.err)), has[c.row]
		}
		switch {
		case !c.isAsset():
		case c.file == "":
			gone[c.row], has[c.row] = append(gone[c.row], c.platforms...), has[c.row]
		default:
			has[c.row], all = append(has[c.row], c.platforms...), append(all, c.platforms...)
		}
	}
	if len(has) == 0 {
		has[dir] = nil
	}
	// Rows of other systems, such as a Windows installer, do not owe the required platforms.
	owes := func(row string) bool {
		return !slices.ContainsFunc(all, policy.covers) || slices.ContainsFunc(has[row], policy.covers)
	}
	for _, name := range slices.Sorted(maps.Keys(has)) {
		row := finding.Image{Ref: name}
		if errs[name] != nil {
			row.Error = errs[name].Error()
		}
		present := distinct(has[name])
		for _, p := range distinct(slices.Concat(present, gone[name], policy.Required)) {
			status := finding.StatusMissing
			switch isPresent := slices.Contains(present, p); {
			case policy.Alone && !policy.covers(p):
				continue
			case isPresent && row.Error != "":
				status = finding.StatusNotChecked
			case isPresent:
				status = finding.StatusOK
			case slices.Contains(gone[name], p):
			case p.Pick(present) >= 0 || !owes(name):
				continue
			default:
				report.Findings = append(report.Findings, lacking(name, p, present, p.Pick(all) >= 0))
			}
			row.Platforms = append(row.Platforms, finding.Verdict{Platform: p, Status: status})
		}
		report.Images = append(report.Images, row)
	}
	return report
}

func lacking(product string, p platform.Platform, has []platform.Platform, anotherHasIt bool) finding.Finding {
	f := finding.Finding{
		Severity: finding.Error, Rule: finding.PlatformMissing, Image: product, Platform: p,
		Message: fmt.Sprintf("%s has no asset for %s; it has %s", product, p, platform.Join(has)),
		Hint:    "build that platform too, or name the required ones with --platform",
	}
	if len(has) == 0 {
		f.Message = fmt.Sprintf("%s has no asset for %s, or for any platform", product, p)
		f.Hint = "an archive or program must name its platform, as in app_linux_arm64.tar.gz"
	}
	if anotherHasIt {
		f.Severity = finding.Warning
	}
	return f
}

func distinct(list []platform.Platform) []platform.Platform {
	return slices.Compact(slices.SortedFunc(slices.Values(list), platform.Compare))
}
