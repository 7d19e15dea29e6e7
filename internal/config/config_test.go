package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"

	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/testkit"
)

func loadText(t *testing.T, text string, args ...string) (*Config, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	testkit.Check(t, os.WriteFile(FileName, []byte(text), 0o600))
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.String(FileFlag, "", "")
	AddFlags(flags, Platforms.Entry, FailOn.Entry, CacheDir.Entry, Require.Entry)
	testkit.Check(t, flags.Parse(args))
	return Load(flags)
}

func TestPrecedence(t *testing.T) {
	expect := func(want string, args ...string) {
		t.Helper()
		c, err := loadText(t, "platforms: [s390x]", args...)
		testkit.Check(t, err)
		if inFile, _ := Platforms.InFile(c); platform.Join(Platforms.In(c)) != want || platform.Join(inFile) != "linux/s390x" {
			t.Errorf("got %v, and %v in the file; want %s", Platforms.In(c), inFile, want)
		}
	}
	t.Setenv("EVERYARCH_PLATFORM", "")
	expect("linux/s390x")
	t.Setenv("EVERYARCH_PLATFORMS", "arm64, amd64\n")
	expect("linux/amd64, linux/arm64")
	expect("linux/386, linux/arm/v7, linux/ppc64le", "--platform=ppc64le,386", "--platform=arm")
}

func TestAsPeopleSaveIt(t *testing.T) {
	const clean = "x-all: &all [1.10, no]\nrequire: *all\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	testkit.Check(t, err)
	for _, text := range []string{clean, wide, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), "---\n---\n" + clean + "ignore:\n---\n", "require: 1.10, no"} {
		c, err := loadText(t, text)
		testkit.Check(t, err)
		if got := strings.Join(Require.In(c), " "); got != "1.10 no" {
			t.Errorf("%q: got %s", text, got)
		}
	}
}

func TestMistakesNameTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"\nplatforns: []":                         `everyarch.yaml:2: unknown key "platforns"; did you mean "platforms"?`,
		"ignore:\n- rule: wrong-arch\n  reson: x": `everyarch.yaml:3: unknown key "reson"; did you mean "reason"?`,
		"ignore:\n- rule: wrong-arch":             "everyarch.yaml:2: an ignore entry needs a reason",
		"ignore:\n  rule: wrong-arch":             "everyarch.yaml:2: ignore takes a list",
		"images:\n\t- name: a":                    "everyarch.yaml:2: this line is indented with a tab",
		"require: a\nfail-on:\u00a0error\n":       "everyarch.yaml:2: this line has a no-break space",
		"fail-on:\u00a0error":                     "everyarch.yaml:1: this line has a no-break space",
		"```yaml\nfail-on: error\n```":            "everyarch.yaml:1: this line is a Markdown code fence",
		"fail-on: [error]":                        "everyarch.yaml:1: fail-on: this takes one value",
		"fail-on: never":                          `everyarch.yaml:1: fail-on: "never" is not one of`,
		"require: a\nrequire: b":                  `everyarch.yaml:2: mapping key "require" already defined`,
		"require: a\n---\nfail-on: error":         "everyarch.yaml:2: a second YAML document",
		"tag: a\ntags: b":                         "everyarch.yaml:2: tags is another name for the setting on line 1",
		"- a":                                     "everyarch.yaml:1: expected KEY: VALUE",
	} {
		if _, err := loadText(t, text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestUnknownVariables(t *testing.T) {
	t.Setenv("EVERYARCH_SERVICE_HOST", "x")
	c, err := loadText(t, "")
	testkit.Check(t, err)
	testkit.Contains(t, strings.Join(c.Warnings, ""), "EVERYARCH_SERVICE_HOST")

	t.Setenv("EVERYARCH_FAILON", "warning")
	if _, err = loadText(t, ""); err == nil || !strings.Contains(err.Error(), "did you mean EVERYARCH_FAIL_ON?") {
		t.Errorf("got %v", err)
	}
}

func TestPathsAreRelativeToTheFile(t *testing.T) {
	dir := t.TempDir()
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "other.yaml"), []byte("cache-dir: here"), 0o600))
	c, err := loadText(t, "", "--config", filepath.Join(dir, "other.yaml"))
	testkit.Check(t, err)
	if got := CacheDir.In(c); got != filepath.Join(dir, "here") {
		t.Errorf("got %s", got)
	}
}

func FuzzFile(f *testing.F) {
	f.Add("platforms: [arm64]\nignore:\n- &a {rule: wrong-arch, reason: x}\n- <<: *a\nimages:\n- {name: a, go: [./a]}\n")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parseFile("file", []byte(text)); err != nil && !strings.HasPrefix(err.Error(), "file:") {
			t.Errorf("an error with no place: %v", err)
		}
	})
}
