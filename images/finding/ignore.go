package finding

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Ignore accepts the findings that match all of its fields. Image and Path are
// patterns for Match; left empty, they match everything.
type Ignore struct {
	Rule   Rule   `yaml:"rule"`
	Image  string `yaml:"image"`
	Path   string `yaml:"path"`
	Reason string `yaml:"reason"`
}

// Validate refuses an entry that could hide more than its author meant.
func (i Ignore) Validate() error {
	if _, known := Summaries[i.Rule]; !known {
		return fmt.Errorf("an ignore entry needs a known rule, not %q", i.Rule)
	}
	if strings.TrimSpace(i.Reason) == "" {
		return errors.New("an ignore entry needs a reason")
	}
	return nil
}

// Match reports whether text matches pattern, in which * stands for any characters,
// slashes included, and ? for any one.
func Match(pattern, text string) bool {
	expression := strings.NewReplacer(`\*`, `.*`, `\?`, `.`).Replace(regexp.QuoteMeta(pattern))
	matched, err := regexp.MatchString(`(?s)^`+expression+`$`, text)
	return err == nil && matched
}

// MatchImage is Match for references: a pattern without a tag or digest matches every one.
func MatchImage(pattern, ref string) bool {
	tagged, _, _ := strings.Cut(ref, "@")
	repository := tagged
	if colon := strings.LastIndex(tagged, ":"); colon > strings.LastIndex(tagged, "/") {
		repository = tagged[:colon]
	}
	return Match(pattern, ref) || Match(pattern, tagged) || Match(pattern, repository)
}

// Matches reports whether the entry accepts a finding.
func (i Ignore) Matches(f Finding) bool {
	onPath := func(path string) bool { return Match(i.Path, path) }
	return i.Rule == f.Rule &&
		(i.Image == "" || MatchImage(i.Image, f.Image)) &&
		(i.Path == "" || onPath(f.Path) || len(f.Chain) > 0 && onPath(f.Chain[len(f.Chain)-1]))
}

// applyIgnores keeps an ignored finding visible as a note, and reports whether it is one.
func applyIgnores(f *Finding, ignores []Ignore) bool {
	at := slices.IndexFunc(ignores, func(i Ignore) bool { return i.Matches(*f) })
	if at >= 0 && f.Severity != Note {
		f.Severity = Note
		f.Message += " (ignored: " + ignores[at].Reason + ")"
	}
	return at >= 0
}
