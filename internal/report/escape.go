// Package report renders reports for people and for other programs.
package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// logCommands breaks the marks by which CI systems find their commands anywhere in a log line.
func logCommands(brokenHashes string) *strings.Replacer {
	return strings.NewReplacer("##[", brokenHashes+"[", "##vso[", brokenHashes+"vso[", "##teamcity[", brokenHashes+"teamcity[")
}

var (
	inText = logCommands(`##\`)
	inJSON = logCommands(`#\u0023`)
)

// visible reports whether a character shows as itself, and changes nothing around it.
func visible(r rune) bool {
	return unicode.IsGraphic(r) && (r < utf8.RuneSelf || !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point))
}

// Line makes text safe for one line of a terminal or log. It spells out control characters,
// invisible ones and invalid bytes, and puts a backslash into what a CI system would obey.
func Line(text string) string {
	var safe strings.Builder
	for at, r := range text {
		switch {
		case r == utf8.RuneError && !strings.HasPrefix(text[at:], string(utf8.RuneError)):
			fmt.Fprintf(&safe, `\x%02x`, text[at])
		case visible(r):
			safe.WriteRune(r)
		default:
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	line := inText.Replace(safe.String())
	if strings.HasPrefix(strings.TrimSpace(line), "::") {
		return strings.Replace(line, "::", `\::`, 1)
	}
	return line
}

// Lines is Line for a message of several lines. It indents all but the first.
func Lines(text string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = Line(strings.ReplaceAll(line, "\t", "  "))
	}
	return strings.Join(lines, "\n  ")
}

// JSON writes value as indented JSON that is safe in a terminal or log, and decodes to the same text.
func JSON[T any](w io.Writer, value T) error {
	encoded, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	var safe bytes.Buffer
	safe.Grow(len(encoded) + 1)
	for _, r := range inJSON.Replace(string(encoded)) + "\n" {
		if r == '\n' || visible(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err = safe.WriteTo(w)
	return err
}
