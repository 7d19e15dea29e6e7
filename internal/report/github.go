package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/finding"
)

// maxSummaryPart keeps the table and the findings, together, well below the 1 MiB past which GitHub drops a summary.
const maxSummaryPart = 256 << 10

var (
	commandNames    = map[finding.Severity]string{finding.Error: "error", finding.Warning: "warning", finding.Note: "notice"}
	commandData     = strings.NewReplacer("%", "%25", "\n", "%0A")
	commandProperty = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
)

// GitHub writes the text form for the log, then a workflow command that annotates each finding.
func GitHub(w io.Writer, r finding.Report, o Options) error {
	if err := Text(w, r, o); err != nil {
		return err
	}
	var commands strings.Builder
	for _, c := range causes(withUnreadable(r)) {
		commands.WriteString("::" + commandNames[c.Severity] + " ")
		if file := o.locate(c.Source); file != "" {
			commands.WriteString("file=" + commandProperty.Replace(Line(file)) + ",")
			if c.Source.Line > 0 {
				fmt.Fprintf(&commands, "line=%d,", c.Source.Line)
			}
		}
		fmt.Fprintf(&commands, "title=%s::%s\n", commandProperty.Replace(Line(string(c.Rule))), commandData.Replace(c.explanation()))
	}
	_, err := io.WriteString(w, commands.String())
	return err
}

// Summary writes the report as Markdown, for a GitHub job summary.
func Summary(w io.Writer, r finding.Report, o Options) error {
	o.Colour = false
	found := causes(withUnreadable(r))
	verdict, counts := conclusion(r, found, o)
	summary := "\n### everyarch: " + verdict + "\n\n" + counts + "\n\n"
	if len(r.Images) > 0 {
		summary += bounded(markdownTable(table(r, o)), "\n%d more images are in the log.\n") + "\n"
	}
	if line := required(r); line != "" {
		summary += "<p>" + literal(line) + "</p>\n\n"
	}
	blocks := make([]string, len(found))
	for i, c := range found {
		blocks[i] = "<pre>" + literal(o.block(c)) + "</pre>\n\n"
	}
	_, err := io.WriteString(w, summary+bounded(blocks, "%d more findings are in the log.\n\n"))
	return err
}

func bounded(parts []string, more string) string {
	size := 0
	for i, part := range parts {
		if size += len(part); size > maxSummaryPart {
			return strings.Join(parts[:i], "") + fmt.Sprintf(more, len(parts)-i)
		}
	}
	return strings.Join(parts, "")
}

func markdownTable(rows [][]cell) (lines []string) {
	marks := map[tone]string{good: "✅ ", bad: "❌ ", doubtful: "⚠️ "}
	columns := len(rows[0])
	if !slices.ContainsFunc(rows, func(row []cell) bool { return row[columns-1].text != "" }) {
		columns--
	}
	for i, row := range rows {
		texts := make([]string, columns)
		for j, c := range row[:columns] {
			texts[j] = marks[c.tone] + literal(c.text)
		}
		if i > 0 {
			texts[0] = "<code>" + texts[0] + "</code>"
		}
		lines = append(lines, "| "+strings.Join(texts, " | ")+" |\n")
	}
	lines[0] += strings.Repeat("|---", columns) + "|\n"
	return lines
}

// literal turns whatever Markdown or HTML would act on into character references.
func literal(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if strings.ContainsRune("<>&|`*_[]\\~$", r) {
			fmt.Fprintf(&safe, "&#%d;", r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}
