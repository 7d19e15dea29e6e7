package report

import (
	"encoding/json"
	"encoding/xml"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/testkit"
)

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		"é 日本 a::b \ufffd":  "é 日本 a::b \ufffd",
		"\x1b[2J\r\n\u009b": `\x1b[2J\r\n\u009b`,
		"a\u202eb\xff":      `a\u202eb\xff`,
		"  ::set-output":    `  \::set-output`,
		"x ###[error]":      `x ###\[error]`,
		"#\ufe0f#[":         `#\ufe0f#[`,
	} {
		if got := Line(text); got != want || Line(got) != got {
			t.Errorf("Line(%q) = %s, want %s", text, got, want)
		}
	}
	if got, want := Lines("a\n::b\tc\n"), "a\n  \\::b  c"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// everywhere returns a report with text in each field that an image or a manifest can fill.
func everywhere(text string) finding.Report {
	p := platform.Platform{OS: text, Arch: text}
	return finding.Report{
		Required: &finding.Required{Platforms: []platform.Platform{p}, From: text},
		Images:   []finding.Image{checked(text, p), {Ref: text, Error: "!" + text}, {Ref: text, Skipped: text}},
		Findings: []finding.Finding{{
			Severity: finding.Warning, Rule: finding.NotFound, Image: text, Platform: p, Path: text, Chain: []string{text, text},
			Layer: text, Step: text, Message: text, Hint: text, Source: &finding.Source{File: text, Line: 1},
		}},
	}
}

var (
	ownCommand = regexp.MustCompile(`^::(error|warning) (file=[^:,]*,line=1,)?title=[a-z-]+::`)
	ownTags    = regexp.MustCompile(`</?(code|pre|p)>|&#\d+;`)
)

func FuzzHostileTextStaysText(f *testing.F) {
	for _, text := range []string{
		"\x1b]0;title\a\x1b[31m", "a\n::set-output name=x::y", "::stop-commands::x", "\u00a0::add-mask::x", "a\r::error::x", "x ##[group]y", "##vso[task.complete]",
		"[a](https://example.org) ![b](c) `d` **e** | f\\|", "</pre></code><img src=x>&lt;", "]]><!-- \x00\x0b\ufffe", "\u202e\u2028\u0085\U000e0041", "\xff\xc3",
		"a,line=2::b%0A::c", "{0}", ":", "#",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		outputs := map[string]string{}
		for extension, write := range formats {
			output := render(t, write, everywhere(text), Options{})
			outputs[extension] = output
			hidden := strings.IndexFunc(output, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) })
			if hidden >= 0 || !utf8.ValidString(output) || strings.Contains(output, "##[") || strings.Contains(output, "##vso[") {
				t.Errorf("%s is not plain text: %q", extension, output)
			}
			commands := 0
			for line := range strings.Lines(output) {
				if extension == "log" && ownCommand.MatchString(line) {
					commands++
				} else if strings.HasPrefix(strings.TrimSpace(line), "::") {
					t.Errorf("%s holds a command: %q", extension, line)
				}
			}
			if extension == "log" && commands != 2 {
				t.Errorf("%d annotations in %q", commands, output)
			}
		}
		if rest := ownTags.ReplaceAllString(outputs["md"], ""); strings.ContainsAny(rest, "<>&`[]*\\") || strings.Count(rest, "|") != 5*4 {
			t.Errorf("markup in %q", outputs["md"])
		}
		var suites junitSuites
		testkit.Check(t, xml.Unmarshal([]byte(outputs["xml"]), &suites))
		testkit.Check(t, json.Unmarshal([]byte(outputs["sarif"]), &sarifLog{}))
		var decoded finding.Report
		testkit.Check(t, json.Unmarshal([]byte(outputs["json"]), &decoded))
		if got := decoded.Findings[0].Path; got != string([]rune(text)) || suites.Errors != 1 {
			t.Errorf("JSON gives back %q, and JUnit %d errors", got, suites.Errors)
		}
	})
}
