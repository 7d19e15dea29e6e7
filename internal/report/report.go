package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/everyarch/everyarch/images/finding"
)

// Options say how a report was judged, and where it is shown. The zero value suits a log.
type Options struct {
	// FailOn is the severity that the report was concluded with.
	FailOn finding.Severity
	// Colour and Width describe a terminal. A Width of 0 is no limit.
	Colour bool
	Width  int
	// Noun is what the rows are, where they are not images.
	Noun string
	// Version is everyarch's own.
	Version string
	// Locate returns a source file's path in the repository, or "" if it is no file there.
	Locate func(file string) string
}

func (o Options) noun() string { return cmp.Or(o.Noun, "image") }

func (o Options) fails(f finding.Finding) bool {
	return f.Severity.AtLeast(cmp.Or(o.FailOn, finding.Error))
}

func (o Options) locate(source *finding.Source) string {
	switch {
	case source == nil:
		return ""
	case o.Locate == nil:
		return source.File
	}
	return o.Locate(source.File)
}

const unreadable = "could not be read"

// withUnreadable returns the findings, after an error for each image that could not be read.
func withUnreadable(r finding.Report) (findings []finding.Finding) {
	for _, image := range r.Images {
		if image.Error != "" {
			findings = append(findings, finding.Finding{
				Severity: finding.Error, Rule: finding.NotChecked, Image: image.Ref, Message: unreadable + ": " + image.Error,
			})
		}
	}
	return append(findings, r.Findings...)
}

// conclusion returns the verdict in a word, and the counts behind it. Each of causes counts once.
func conclusion(r finding.Report, causes []cause, o Options) (verdict, counts string) {
	severities := map[finding.Severity]int{}
	for _, c := range causes {
		severities[c.Severity]++
	}
	unread, skipped := 0, 0
	for _, image := range r.Images {
		if image.Error != "" {
			unread++
		} else if image.Skipped != "" {
			skipped++
		}
	}
	var parts []string
	add := func(count int, noun, suffix string) {
		if count == 1 {
			parts = append(parts, "1 "+noun+suffix)
		} else if count > 1 {
			parts = append(parts, fmt.Sprintf("%d %ss%s", count, noun, suffix))
		}
	}
	add(unread, o.noun(), " "+unreadable)
	add(len(r.Images)-unread-skipped, o.noun(), " checked")
	add(skipped, o.noun(), " skipped")
	add(severities[finding.Error]-unread, "error", "")
	if o.FailOn == finding.Warning {
		add(severities[finding.Warning], "warning", " (--fail-on warning)")
	} else {
		add(severities[finding.Warning], "warning", "")
	}
	add(severities[finding.Note], "note", "")
	counts = cmp.Or(strings.Join(parts, ", "), "no "+o.noun()+"s, no findings")
	switch {
	case unread > 0:
		return "INCOMPLETE", counts
	case !r.OK:
		return "FAILED", counts
	}
	return "OK", counts
}
