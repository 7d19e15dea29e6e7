package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
)

// maxStep is how many characters of a Dockerfile step are shown. A RUN can fill pages.
const maxStep = 200

// cause is one finding with every platform that has it. Its text is already escaped.
type cause struct {
	finding.Finding
	// alike holds the finding of each platform, as it was given.
	alike []finding.Finding
}

func newCause(f finding.Finding) cause {
	c := cause{finding.Finding{
		Severity: f.Severity, Rule: f.Rule, Source: f.Source,
		Image: Line(f.Image), Path: Line(f.Path), Message: Line(f.Message), Hint: Line(f.Hint),
		Step: Line(strings.Join(strings.Fields(f.Step), " ")),
	}, []finding.Finding{f}}
	for _, link := range f.Chain {
		c.Chain = append(c.Chain, Line(link))
	}
	if step := []rune(c.Step); len(step) > maxStep {
		c.Step = string(step[:maxStep]) + "..."
	}
	return c
}

// ownCPU stands for the platform's own architecture. Escaped text cannot hold it.
const ownCPU = "\x00"

// causes merges the findings that differ only in their platform, and puts the worst first.
func causes(findings []finding.Finding) []cause {
	all := make([]cause, len(findings))
	for i, f := range findings {
		all[i] = newCause(f)
	}
	// Those with the very same words go first, since a path may name an architecture too.
	all = merge(all)
	for i, c := range all {
		if len(c.alike) == 1 {
			all[i].replace(cpu(c.alike[0].Platform), ownCPU)
		}
	}
	all = merge(all)
	for i, c := range all {
		names := unique(c.alike, func(f finding.Finding) string { return cpu(f.Platform) })
		if len(names) > 1 {
			all[i].replace(ownCPU, "{"+strings.Join(names, ",")+"}")
		} else {
			all[i].replace(ownCPU, strings.Join(names, ""))
		}
	}
	severities := []finding.Severity{finding.Error, finding.Warning, finding.Note}
	slices.SortStableFunc(all, func(a, b cause) int {
		return cmp.Compare(slices.Index(severities, a.Severity), slices.Index(severities, b.Severity))
	})
	return all
}

func merge(all []cause) (merged []cause) {
	places := map[string]int{}
	for _, c := range all {
		key := strings.Join(append([]string{string(c.Severity), string(c.Rule), c.Image, c.Path, c.Message, c.Hint, c.Step, c.place()}, c.Chain...), "\n")
		if at, found := places[key]; found {
			merged[at].alike = append(merged[at].alike, c.alike...)
		} else {
			places[key] = len(merged)
			merged = append(merged, c)
		}
	}
	return merged
}

func (c *cause) replace(old, with string) {
	if old == "" {
		return
	}
	for _, text := range []*string{&c.Message, &c.Hint, &c.Step} {
		// Text from several fields meets here, so it may not form a log command either.
		*text = inText.Replace(strings.ReplaceAll(*text, old, with))
	}
}

func cpu(p platform.Platform) string { return Line(strings.TrimSuffix(p.Arch+"/"+p.Variant, "/")) }

// unique returns the distinct values that are not empty, in order.
func unique(findings []finding.Finding, value func(finding.Finding) string) (values []string) {
	seen := map[string]bool{"": true}
	for _, f := range findings {
		if v := value(f); !seen[v] {
			seen[v] = true
			values = append(values, v)
		}
	}
	return values
}

func (c cause) place() string {
	switch {
	case c.Source == nil:
		return ""
	case c.Source.Line > 0:
		return fmt.Sprintf("%s:%d", Line(c.Source.File), c.Source.Line)
	}
	return Line(c.Source.File)
}

// subject names the image and its platforms.
func (c cause) subject() string {
	platforms := strings.Join(unique(c.alike, func(f finding.Finding) string { return Line(f.Platform.String()) }), ", ")
	if c.Image == "" || platforms == "" {
		return c.Image + platforms
	}
	return c.Image + " on " + platforms
}

type detail struct{ label, text string }

// details returns what follows the message: where the fault is, where it came from, and the fix.
func (c cause) details() []detail {
	details := []detail{{"at", c.place()}}
	if !slices.Contains(c.Chain, c.Path) && !strings.Contains(c.Message, c.Path) {
		details = append(details, detail{"path", c.Path})
	}
	if len(c.Chain) > 1 || len(c.Chain) == 1 && !strings.Contains(c.Message, c.Chain[0]) {
		details = append(details, detail{"chain", strings.Join(c.Chain, " -> ")})
	}
	layers := unique(c.alike, func(f finding.Finding) string { return Line(f.Layer) })
	if len(layers) > 1 {
		layers = unique(c.alike, func(f finding.Finding) string {
			return Line(cmp.Or(f.Layer, "none") + " (" + f.Platform.String() + ")")
		})
	}
	for _, layer := range layers {
		details = append(details, detail{"layer", layer})
	}
	details = append(details, detail{"step", c.Step}, detail{"fix", c.Hint})
	return slices.DeleteFunc(details, func(d detail) bool { return d.text == "" })
}

// explanation is the cause as plain lines, for formats that carry its severity and rule themselves.
func (c cause) explanation() string {
	lines := []string{c.Message}
	if subject := c.subject(); subject != "" {
		lines[0] = Line(subject + ": " + c.Message)
	}
	for _, d := range c.details() {
		lines = append(lines, d.label+": "+d.text)
	}
	return strings.Join(lines, "\n")
}
