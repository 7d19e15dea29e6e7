package report

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/everyarch/everyarch/images/finding"
)

const gap = 2

var (
	severityTones = map[finding.Severity]tone{finding.Error: bad, finding.Warning: doubtful, finding.Note: faint}
	longDigest    = regexp.MustCompile(`(@sha256:[0-9a-f]{12})[0-9a-f]{52}$`)
)

// Text writes the table of images by platforms, each finding, and the verdict.
func Text(w io.Writer, r finding.Report, o Options) error {
	var blocks []string
	if len(r.Images) > 0 {
		blocks = o.tables(table(r, o))
	}
	if line := required(r); line != "" {
		blocks = append(blocks, line+"\n")
	}
	found := causes(withUnreadable(r))
	for _, c := range found {
		blocks = append(blocks, o.block(c))
	}
	verdict, counts := conclusion(r, found, o)
	verdictTone := bad
	if verdict == "OK" {
		verdictTone = good
	}
	blocks = append(blocks, o.paint(verdictTone, verdict)+": "+counts+"\n")
	_, err := io.WriteString(w, strings.Join(blocks, "\n"))
	return err
}

func (o Options) paint(t tone, text string) string {
	if !o.Colour || t == plain || text == "" {
		return text
	}
	return "\x1b[" + string(t) + "m" + text + "\x1b[0m"
}

func (o Options) block(c cause) string {
	var block strings.Builder
	block.WriteString(o.paint(severityTones[c.Severity], Line(string(c.Severity)+" "+string(c.Rule))))
	if subject := c.subject(); subject != "" {
		block.WriteString(": " + o.paint(strong, subject))
	}
	block.WriteString("\n  " + Line(c.Message) + "\n")
	for _, d := range c.details() {
		fmt.Fprintf(&block, "  %s %s\n", o.paint(faint, fmt.Sprintf("%-6s", d.label+":")), d.text)
	}
	return block.String()
}

// tables lays out the rows. In a terminal that is too narrow, it shortens digests,
// and then continues with the remaining platforms in another table.
func (o Options) tables(rows [][]cell) (tables []string) {
	widths := columnWidths(rows)
	remarks := len(widths) - 1
	fits := func(from, to int) bool {
		total := widths[0]
		for _, width := range widths[from:to] {
			total += gap + width
		}
		return o.Width == 0 || total <= o.Width
	}
	if !fits(1, remarks) {
		for _, row := range rows {
			row[0].text = longDigest.ReplaceAllString(row[0].text, "$1...")
		}
		widths = columnWidths(rows)
	}
	for from := 1; from == 1 || from < remarks; {
		to := from + 1
		for to < remarks && (fits(from, to+1) || !fits(from, from+1)) {
			to++
		}
		var table strings.Builder
		for _, row := range rows {
			end := min(to, remarks)
			table.WriteString(o.row(slices.Concat(row[:1], row[from:end], row[remarks:]), slices.Concat(widths[:1], widths[from:end], widths[remarks:])))
		}
		tables, from = append(tables, table.String()), to
	}
	return tables
}

func (o Options) row(cells []cell, widths []int) string {
	var line strings.Builder
	for i, c := range cells {
		line.WriteString(o.paint(c.tone, c.text) + strings.Repeat(" ", widths[i]-utf8.RuneCountInString(c.text)+gap))
	}
	return strings.TrimRight(line.String(), " ") + "\n"
}

func columnWidths(rows [][]cell) []int {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, c := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(c.text))
		}
	}
	return widths
}
