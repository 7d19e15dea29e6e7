package gobuild

import (
	"regexp"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/internal/placeholder"
)

// wordPattern matches a word as Go splits linker flags, with spaces inside a placeholder too.
var wordPattern = regexp.MustCompile(`'[^']*'|"[^"]*"|(?:\{\{.*?\}\}|\S)+`)

// Words splits all entries into words, which keep their quotes.
func (l List) Words() []string { return wordPattern.FindAllString(strings.Join(l, " "), -1) }

// filled returns the options with their placeholders replaced, and one word in each entry of Ldflags and Tags.
func (o Options) filled(values placeholder.Values) Options {
	var ldflags []string
	for _, word := range o.Ldflags.Words() {
		if last := len(word) - 1; last > 0 && word[0] == word[last] && strings.Contains(`'"`, word[:1]) {
			word = word[1:last]
		}
		ldflags = append(ldflags, values.Fill(word))
	}
	tags := strings.Fields(strings.ReplaceAll(values.Fill(strings.Join(o.Tags, " ")), ",", " "))
	return Options{Ldflags: ldflags, Tags: tags, Flags: values.FillAll(o.Flags), Env: values.FillAll(o.Env)}
}

// arguments returns the flags of go build for filled options.
func (o Options) arguments() []string {
	// Version control stamps would cost several runs of git, and differ between clones.
	args := []string{"-trimpath", "-buildvcs=false"}
	if !slices.Contains(o.Ldflags, "-w=false") && !slices.Contains(o.Ldflags, "-w=0") {
		args = append(args, "-gcflags=all=-dwarf=false")
	}
	ldflags := "-ldflags=-s -w"
	for _, word := range o.Ldflags {
		// Go's quoting has no escapes.
		switch {
		case word != "" && !strings.ContainsAny(word, " \t\r\n") && !strings.ContainsAny(word[:1], `'"`):
			ldflags += " " + word
		case strings.Contains(word, "'"):
			ldflags += ` "` + word + `"`
		default:
			ldflags += " '" + word + "'"
		}
	}
	args = append(args, ldflags)
	if len(o.Tags) > 0 {
		args = append(args, "-tags="+strings.Join(o.Tags, ","))
	}
	return append(args, o.Flags...)
}
