package asset

import (
	"cmp"
	"context"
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
	// Beside a usable list, an asset that only this one covers is an error of its own.
	severity := finding.Error
	if r.hasSums {
		severity = finding.Warning
	}
	for _, list := range slices.Sorted(maps.Keys(r.unusable)) {
		report.Findings = append(report.Findings, finding.Finding{
			Severity: severity, Rule: finding.Checksum, Image: dir, Path: list,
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

// product is the files that share a row.
type product struct {
	present, gone []platform.Platform
	err           error
}

// tabulate collects the checks into rows.
func tabulate(dir string, checks []*check, policy Policy) (report finding.Report) {
	products := map[string]product{}
	var all []platform.Platform
	for _, c := range checks {
		report.Findings = append(report.Findings, c.findings...)
		p := products[c.row]
		switch {
		case c.isAsset() && c.file == "":
			p.gone = append(p.gone, c.platforms...)
		case c.isAsset():
			p.present, all = append(p.present, c.platforms...), append(all, c.platforms...)
		case c.err == nil:
			continue
		}
		if c.err != nil && p.err == nil {
			p.err = fmt.Errorf("%s: %w", c.name, c.err)
		}
		products[c.row] = p
	}
	if len(products) == 0 {
		products[dir] = product{}
	}
	all = distinct(all)
	for _, name := range slices.Sorted(maps.Keys(products)) {
		report.Add(products[name].row(name, all, policy))
	}
	return report
}

// row finds the required platforms that a product lacks. All are those of the whole release.
func (product product) row(name string, all []platform.Platform, policy Policy) (report finding.Report) {
	row := finding.Image{Ref: name}
	if product.err != nil {
		row.Error = product.err.Error()
	}
	present := distinct(product.present)
	// A product for other systems, such as a Windows installer, does not owe the required platforms.
	isExempt := slices.ContainsFunc(all, policy.covers) && !slices.ContainsFunc(present, policy.covers)
	for _, p := range distinct(slices.Concat(present, product.gone, policy.Required)) {
		status := finding.StatusMissing
		switch isPresent := slices.Contains(present, p); {
		case policy.Alone && !policy.covers(p):
			continue
		case isPresent && row.Error != "":
			status = finding.StatusNotChecked
		case isPresent:
			status = finding.StatusOK
		case slices.Contains(product.gone, p):
		case p.Pick(present) >= 0 || isExempt:
			continue
		default:
			report.Findings = append(report.Findings, lacking(name, p, present, p.Pick(all) >= 0))
		}
		row.Platforms = append(row.Platforms, finding.Verdict{Platform: p, Status: status})
	}
	if len(row.Platforms) > 0 || row.Error != "" {
		report.Images = []finding.Image{row}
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
