// Package report renders reports for people and for other programs.
package report

import (
	"strconv"
	"strings"
	"unicode"
)

// Line makes text safe for one line of a terminal or log, by spelling out control characters.
func Line(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// Lines is Line for a message of several lines. It indents all but the first.
func Lines(text string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = Line(strings.ReplaceAll(line, "\t", "  "))
	}
	return strings.Join(lines, "\n  ")
}
