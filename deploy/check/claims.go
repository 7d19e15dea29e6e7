package check

import (
	"fmt"
	"slices"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/deploy/olm"
	"github.com/everyarch/everyarch/images/finding"
)

// falseClaims reports each arch label once, however many of the operator's images lack its platform.
func (r *run) falseClaims() (findings []finding.Finding) {
	var claims []olm.Claim
	lacking := map[olm.Claim][]string{}
	for _, s := range r.subjects {
		for _, u := range s.uses {
			for _, claim := range r.claims[u.Object] {
				needed := u.Role == manifest.Runs && slices.Contains(u.platforms, claim.Platform)
				if !needed || !r.lacks(s, claim) || slices.Contains(lacking[claim], s.reference) {
					continue
				}
				if lacking[claim] == nil {
					claims = append(claims, claim)
				}
				lacking[claim] = append(lacking[claim], s.reference)
			}
		}
	}
	for _, claim := range claims {
		images := lacking[claim]
		who := images[0] + " lacks"
		if len(images) > 1 {
			who = fmt.Sprintf("%s and %d more of its images lack", images[0], len(images)-1)
		}
		findings = append(findings, finding.Finding{
			Severity: finding.Error, Rule: finding.ArchLabel, Image: images[0], Platform: claim.Platform, Source: &claim.Source,
			Message: fmt.Sprintf("%s claims %s, which %s", claim.Operator, claim.Platform, who),
			Hint:    "publish the images for it, or remove the label " + claim.Label,
		})
	}
	return findings
}

// lacks leaves out a gap that is ignored, so that one entry is enough for one cause.
func (r *run) lacks(s *subject, claim olm.Claim) bool {
	return slices.ContainsFunc(s.report.Findings, func(f finding.Finding) bool {
		return isGap(f) && f.Platform == claim.Platform && f.Severity == finding.Error &&
			!slices.ContainsFunc(r.Judgement.Ignore, func(ignore finding.Ignore) bool { return ignore.Matches(f) })
	})
}

func isGap(f finding.Finding) bool {
	return f.Rule == finding.PlatformMissing || f.Rule == finding.DigestPinsPlatform
}
