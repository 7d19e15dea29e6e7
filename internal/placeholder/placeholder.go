// Package placeholder fills in names such as {{.Version}} in text from the config file.
package placeholder

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var pattern = regexp.MustCompile(`\{\{\s*(.*?)\s*\}\}`)

// Values maps a name, such as Version, to its text.
type Values map[string]string

// Check returns an error for the first placeholder that has no value.
func (v Values) Check(texts ...string) error {
	for _, text := range texts {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			if _, known := v.find(match[1]); !known {
				return fmt.Errorf("%s is not known here; use {{.%s}}", match[0], strings.Join(slices.Sorted(maps.Keys(v)), "}}, {{."))
			}
		}
	}
	return nil
}

// Fill replaces each placeholder that has a value. What it puts in is never read again.
func (v Values) Fill(text string) string {
	return pattern.ReplaceAllStringFunc(text, func(match string) string {
		if value, known := v.find(pattern.FindStringSubmatch(match)[1]); known {
			return value
		}
		return match
	})
}

// FillAll returns a filled copy of texts.
func (v Values) FillAll(texts []string) (filled []string) {
	for _, text := range texts {
		filled = append(filled, v.Fill(text))
	}
	return filled
}

func (v Values) find(expression string) (string, bool) {
	name, dotted := strings.CutPrefix(expression, ".")
	value, known := v[name]
	return value, dotted && known
}
