package report

import (
	"maps"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
)

// tone is how a word is meant. Its value is the terminal's code for it.
type tone string

const (
	plain    tone = ""
	good     tone = "32"
	bad      tone = "1;31"
	doubtful tone = "33"
	faint    tone = "2"
	strong   tone = "1"
)

// cell holds escaped text.
type cell struct {
	text string
	tone tone
}

// target is one platform of an image, or with the zero platform the image as a whole.
type target struct {
	image    string
	platform platform.Platform
}

// table returns a heading and a row for each image: its name, a cell for each
// platform, and a remark on the image as a whole.
func table(r finding.Report, o Options) [][]cell {
	listed, columns := map[target]bool{}, map[platform.Platform]bool{}
	for _, image := range r.Images {
		for _, verdict := range image.Platforms {
			listed[target{image.Ref, verdict.Platform}], columns[verdict.Platform] = true, true
		}
	}
	failed, warned := map[target]bool{}, map[target]bool{}
	for _, f := range r.Findings {
		at := target{f.Image, f.Platform}
		if !listed[at] {
			at = target{image: f.Image}
		}
		failed[at] = failed[at] || o.fails(f)
		warned[at] = warned[at] || f.Severity == finding.Warning
	}
	platforms := slices.SortedFunc(maps.Keys(columns), platform.Compare)
	heading := []cell{{strings.ToUpper(o.noun()), strong}}
	column := map[platform.Platform]int{}
	for _, p := range platforms {
		column[p] = len(heading)
		heading = append(heading, cell{Line(p.String()), strong})
	}
	rows := [][]cell{append(heading, cell{})}
	for _, image := range r.Images {
		row := append([]cell{{Line(image.Ref), plain}}, slices.Repeat([]cell{{"-", faint}}, len(platforms))...)
		for _, verdict := range image.Platforms {
			// Of two entries for one platform, the worse shows.
			if at := (target{image.Ref, verdict.Platform}); row[column[at.platform]].tone != bad {
				row[column[at.platform]] = statusCell(verdict.Status, failed[at], warned[at])
			}
		}
		rows = append(rows, append(row, o.remark(image, failed[target{image: image.Ref}])))
	}
	return rows
}

func statusCell(status finding.Status, failed, warned bool) cell {
	switch {
	case status == finding.StatusFailed:
		return cell{"FAILED", bad}
	case status == finding.StatusMissing && failed:
		return cell{"MISSING", bad}
	case status == finding.StatusOK && warned:
		return cell{"ok, warning", doubtful}
	case status == finding.StatusOK:
		return cell{"ok", good}
	case status == finding.StatusSkipped:
		return cell{"skipped", faint}
	case status == finding.StatusNotChecked:
		return cell{"not checked", doubtful}
	}
	return cell{Line(string(status)), doubtful}
}

func (o Options) remark(image finding.Image, failed bool) cell {
	switch {
	case image.Error != "":
		return cell{"COULD NOT BE READ", bad}
	case failed:
		return cell{o.noun() + " FAILED", bad}
	case image.Skipped != "":
		return cell{"skipped: " + Line(image.Skipped), faint}
	}
	return cell{}
}

// required says which platforms were asked for, and why.
func required(r finding.Report) string {
	if r.Required == nil {
		return ""
	}
	text := "Required: " + platform.Join(r.Required.Platforms)
	if len(r.Required.Platforms) == 0 {
		text = "Required: no platform"
	}
	if r.Required.From != "" {
		text += " (from " + r.Required.From + ")"
	}
	return Line(text)
}
