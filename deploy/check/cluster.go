package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
)

// Cluster is the nodes that images must start on.
type Cluster struct {
	Machines []manifest.Machine
	// From says, for the report, where they come from.
	From string
}

const (
	fromLabels = "the ClusterServiceVersion's arch labels"
	fromImages = "what the images list, so a missing platform only warns"
)

func (c Cluster) isInferred() bool { return c.From == fromImages }

func (c Cluster) platforms() (platforms []platform.Platform) {
	for _, machine := range c.Machines {
		platforms = append(platforms, machine.Platform)
	}
	return sorted(platforms)
}

// require places the uses whose cluster is known before any image is read.
func (r *run) require() {
	for _, s := range r.subjects {
		for _, u := range s.uses {
			var claimed []platform.Platform
			for _, claim := range r.claims[u.Object] {
				claimed = append(claimed, claim.Platform)
			}
			switch {
			case len(r.Cluster.Machines) > 0:
				u.place(r.Cluster)
			case len(claimed) > 0:
				u.place(Cluster{manifest.AnyOf(claimed), fromLabels})
			default:
				u.cluster.From = fromImages
			}
		}
	}
}

// infer places the other uses on the default platforms that any image lists, and returns all that is required.
func (r *run) infer() *finding.Required {
	var listed []platform.Platform
	for _, s := range r.subjects {
		if !s.only(manifest.Data) {
			listed = append(listed, s.listed...)
		}
	}
	listed = onLinux(sorted(listed))
	wanted := slices.DeleteFunc(platform.Default(), func(p platform.Platform) bool { return p.Pick(listed) < 0 })
	if len(wanted) == 0 {
		wanted = listed
	}
	if len(wanted) == 0 {
		wanted = platform.Default()
	}
	required, reasons := r.Cluster.platforms(), []string{r.Cluster.From}
	for _, s := range r.subjects {
		for _, u := range s.uses {
			if u.cluster.isInferred() {
				u.place(Cluster{manifest.AnyOf(wanted), fromImages})
			}
			if len(r.Cluster.Machines) == 0 {
				required, reasons = sorted(append(required, u.cluster.platforms()...)), append(reasons, u.cluster.From)
			}
		}
	}
	slices.Sort(reasons)
	from := strings.TrimPrefix(strings.Join(slices.Compact(reasons), "; elsewhere "), "; elsewhere ")
	return &finding.Required{Platforms: append([]platform.Platform{}, required...), From: from}
}

func (u *use) place(cluster Cluster) {
	u.cluster, u.platforms = cluster, u.Placement.Platforms(cluster.Machines)
	u.homeless = len(u.platforms) == 0
	if u.homeless {
		// A node with the right labels may be added later, as by an autoscaler.
		u.platforms = u.Placement.Platforms(manifest.AnyOf(cluster.platforms()))
	}
	// Nothing says where an operator puts its operands, and few are for Windows.
	if linux := onLinux(u.platforms); u.Placement == nil && len(linux) > 0 {
		u.platforms = linux
	}
}

func onLinux(platforms []platform.Platform) []platform.Platform {
	return slices.DeleteFunc(slices.Clone(platforms), func(p platform.Platform) bool { return p.OS != "linux" })
}

func (r *run) unschedulable() (findings []finding.Finding) {
	named := map[string]bool{}
	for _, s := range r.subjects {
		for _, u := range s.uses {
			if !u.homeless || u.Placement == nil || named[u.Placement.Owner] || r.skipping(s.reference) != "" {
				continue
			}
			named[u.Placement.Owner] = true
			message := fmt.Sprintf("%s cannot be scheduled on %s, so its images were not checked", u.Placement.Owner, platform.Join(u.cluster.platforms()))
			if len(u.platforms) > 0 {
				message = u.Placement.Owner + " cannot be scheduled on any of the nodes, by their names, labels and taints"
			}
			findings = append(findings, finding.Finding{
				Severity: finding.Warning, Rule: finding.Unschedulable, Image: s.reference, Source: &u.Placement.Source,
				Message: message, Hint: "widen its node selector or affinity, or require a platform that it asks for",
			})
		}
	}
	return findings
}
