package cli

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/internal/config"
	"github.com/everyarch/everyarch/internal/testkit"
)

var update = flag.Bool("update", false, "rewrite the generated reference")

const referenceIntro = "# Reference\n\nGenerated from the code by `make docs`. Shell completion: `everyarch completion bash|zsh|fish|powershell`.\n"

const settingsIntro = `
## Settings

Each is a flag, a variable and a key of ` + "`everyarch.yaml`" + `, in that order of precedence. ` + "`--config` or `EVERYARCH_CONFIG`" + ` names
another file, and paths in the file are relative to it. A list repeats as a flag, and takes commas or lines in a variable.
An unknown key is an error, and so is a variable one or two letters from a known one; any other unknown variable warns.
[A JSON Schema](schema/everyarch.schema.json) describes the file, for editors.

| Flag | Variable | Key | Meaning |
|---|---|---|---|
`

func TestReferenceIsCurrent(t *testing.T) {
	var page strings.Builder
	page.WriteString(referenceIntro)
	var describe func(cmd *cobra.Command)
	describe = func(cmd *cobra.Command) {
		if cmd.Runnable() && !cmd.HasSubCommands() {
			fmt.Fprintf(&page, "\n## %s\n\n%s.\n\n```text\n%s\n```\n", strings.TrimPrefix(cmd.CommandPath(), "everyarch "), cmd.Short, strings.TrimSuffix(cmd.UseLine(), " [flags]"))
			var settings []string
			var own string
			cmd.Flags().VisitAll(func(f *pflag.Flag) {
				if slices.ContainsFunc(config.Table(), func(e *config.Entry) bool { return e.Flag == f.Name }) {
					settings = append(settings, "`--"+f.Name+"`")
				} else {
					own += "- " + strings.Join(describeFlag(f), ": ") + "\n"
				}
			})
			fmt.Fprintf(&page, "\n%s- [settings](#settings): %s\n", own, strings.Join(settings, " "))
		}
		for _, child := range cmd.Commands() {
			describe(child)
		}
	}
	describe(newRoot(newApp()))

	page.WriteString(settingsIntro)
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags, config.Table()...)
	for _, entry := range config.Table() {
		described := describeFlag(flags.Lookup(entry.Flag))
		fmt.Fprintf(&page, "| %s | `%s` | `%s` | %s |\n", described[0], entry.Variables()[0], entry.Key, described[1])
	}
	testkit.Generated(t, "../../docs/reference.md", page.String(), *update)
}

// describeFlag returns how a flag is written, and what it means.
func describeFlag(f *pflag.Flag) []string {
	value, meaning := pflag.UnquoteUsage(f)
	written := strings.TrimSpace("--" + f.Name + " " + value)
	if f.Shorthand != "" {
		written = "-" + f.Shorthand + ", " + written
	}
	if !slices.Contains([]string{"", "false", "[]"}, f.DefValue) {
		meaning += " (default: `" + f.DefValue + "`)"
	}
	return []string{"`" + written + "`", meaning}
}

// manual returns the text of each page, by its path.
func manual(t *testing.T) map[string]string {
	pages := map[string]string{}
	for _, pattern := range []string{"../../*.md", "../../docs/*.md"} {
		paths, err := filepath.Glob(pattern)
		testkit.Check(t, err)
		for _, path := range paths {
			content, err := os.ReadFile(path)
			testkit.Check(t, err)
			pages[filepath.ToSlash(path)] = string(content)
		}
	}
	return pages
}

func TestTheManualHangsTogether(t *testing.T) {
	pages := manual(t)
	anchors := func(text string) (anchors []string) {
		for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(text, -1) {
			anchors = append(anchors, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
		}
		return anchors
	}
	for rule := range finding.Summaries {
		if !slices.Contains(anchors(pages["../../docs/rules.md"]), string(rule)) {
			t.Errorf("docs/rules.md lacks %s", rule)
		}
	}
	for path, text := range pages {
		if name, inDocs := strings.CutPrefix(path, "../../docs/"); inDocs && !strings.Contains(pages["../../README.md"], "(docs/"+name) {
			t.Errorf("the README does not link to %s", name)
		}
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([\w-]*)\)`).FindAllStringSubmatch(text, -1) {
			target := path
			if link[1] != "" {
				target = filepath.ToSlash(filepath.Join(filepath.Dir(path), link[1]))
			}
			if _, err := os.Stat(target); err != nil || link[2] != "" && !slices.Contains(anchors(pages[target]), link[2]) {
				t.Errorf("%s links to %s, which is not there", path, link[0])
			}
		}
	}
}
