// Package tools checks and installs the programs that a project pins, for any platform.
package tools

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"text/template"

	"golang.org/x/mod/module"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
)

// Tool is an entry under tools: in everyarch.yaml. URL, Checksums, Path and LDFlags are templates.
type Tool struct {
	Name      string `yaml:"name"`
	Version   string `yaml:"version"`
	URL       string `yaml:"url"`
	Checksums string `yaml:"checksums"`
	// SHA256 pins each platform's asset.
	SHA256 map[string]string `yaml:"sha256"`
	// Rename maps an OS, an architecture or OS/ARCH to the release's word for it.
	Rename map[string]string `yaml:"rename"`
	// Path is the program's name in the archive, where Name does not find it.
	Path string `yaml:"path"`
	// Go is the package to build, with @VERSION where that is not Version.
	Go      string `yaml:"go"`
	LDFlags string `yaml:"ldflags"`
	// Platforms replaces the platforms that are checked by default.
	Platforms []string `yaml:"platforms" json:"-"`
	// TokenEnv names the variable that holds a bearer token for URL's host.
	TokenEnv string `yaml:"token-env" json:"-"`
	// Source is the entry's place, for findings.
	Source *finding.Source `yaml:"-" json:"-"`
}

var (
	namePattern     = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._+-]*$`)
	variablePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	sha256Pattern   = regexp.MustCompile(`^(sha256:)?[0-9a-fA-F]{64}$`)
)

// Validate finds the mistakes that need no network to find.
func (t Tool) Validate() error {
	if !namePattern.MatchString(t.Name) {
		return fmt.Errorf("a tool needs a name that is a plain file name, not %q", t.Name)
	}
	if err := cmp.Or(t.validateSources(), t.validatePlatforms()); err != nil {
		return fmt.Errorf("tool %s: %w", t.Name, err)
	}
	return nil
}

func (t Tool) validateSources() error {
	switch {
	case t.Version == "":
		return errors.New("it needs a version")
	case t.URL == "" && t.Go == "":
		return errors.New("it needs a url to download, a go package to build, or both")
	case t.URL == "" && (t.Checksums != "" || len(t.SHA256) > 0):
		return errors.New("checksums are for a download, and it has no url")
	case t.TokenEnv != "" && !variablePattern.MatchString(t.TokenEnv):
		return errors.New("token-env takes the name of a variable, such as GITHUB_TOKEN")
	}
	if pkg, _ := t.goPackage(); t.Go != "" {
		if err := module.CheckImportPath(pkg); err != nil {
			return fmt.Errorf("go: %w", err)
		}
	}
	_, err := t.on(platform.Linux("amd64"))
	return err
}

func (t Tool) validatePlatforms() error {
	for key, sum := range t.SHA256 {
		if _, err := platform.Parse(key); err != nil {
			return fmt.Errorf("sha256: %w", err)
		}
		if !sha256Pattern.MatchString(sum) {
			return fmt.Errorf("sha256: %s needs 64 hexadecimal digits, not %q", key, sum)
		}
	}
	for key := range t.Rename {
		p, err := platform.Parse(key)
		if err != nil {
			p, err = platform.Parse(key + "/amd64")
		}
		if err != nil || key != p.OS && key != p.Arch && key != p.OS+"/"+p.Arch {
			return fmt.Errorf("rename: %q is not Go's name of an OS, an architecture or both; write it as in {amd64: x86_64, darwin: Darwin}", key)
		}
	}
	_, err := platform.ParseList(t.Platforms)
	return err
}

// String names the tool in reports.
func (t Tool) String() string { return t.Name + "@" + t.Version }

// FileName returns the name of the tool's program on a platform.
func (t Tool) FileName(p platform.Platform) string {
	return strings.TrimSuffix(t.Name, exeSuffix(p)) + exeSuffix(p)
}

func exeSuffix(p platform.Platform) string {
	if p.OS == "windows" {
		return ".exe"
	}
	return ""
}

func (t Tool) goPackage() (pkg, version string) {
	pkg, version, _ = strings.Cut(t.Go, "@")
	if version = cmp.Or(version, t.Version); strings.Contains(version, ".") && '0' <= version[0] && version[0] <= '9' {
		version = "v" + version
	}
	return pkg, version
}

// target is a tool on one platform, with its templates filled in.
type target struct {
	tool           Tool
	platform       platform.Platform
	url, checksums *url.URL // nil where the tool has none
	path, ldflags  string
}

// fields is what a template can use.
type fields struct{ Name, Version, OS, Arch, Variant, Exe, URL string }

// functions have the names and argument order that goreleaser gives them.
var functions = template.FuncMap{
	"replace": strings.ReplaceAll, "trimprefix": strings.TrimPrefix, "trimsuffix": strings.TrimSuffix,
	"tolower": strings.ToLower, "toupper": strings.ToUpper,
	"title": func(word string) string { return strings.ToUpper(word[:min(1, len(word))]) + word[min(1, len(word)):] },
}

func (t Tool) on(p platform.Platform) (target, error) {
	data := fields{
		Name: t.Name, Version: t.Version, Variant: p.Variant, Exe: exeSuffix(p),
		OS:   cmp.Or(t.Rename[p.OS], p.OS),
		Arch: cmp.Or(t.Rename[p.OS+"/"+p.Arch], t.Rename[p.Arch], p.Arch),
	}
	filled := target{tool: t, platform: p}
	var urlErr, checksumsErr, pathErr, ldflagsErr error
	if filled.url, urlErr = data.address("url", t.URL); filled.url != nil {
		data.URL = filled.url.String()
	}
	filled.checksums, checksumsErr = data.address("checksums", t.Checksums)
	filled.path, pathErr = data.fill("path", t.Path)
	filled.ldflags, ldflagsErr = data.fill("ldflags", t.LDFlags)
	return filled, cmp.Or(urlErr, checksumsErr, pathErr, ldflagsErr)
}

func (f fields) fill(key, text string) (string, error) {
	var filled strings.Builder
	parsed, err := template.New(key).Funcs(functions).Parse(text)
	if err == nil {
		err = parsed.Execute(&filled, f)
	}
	if err != nil {
		return "", fmt.Errorf("%w; a template has .Name, .Version, .OS, .Arch, .Variant, .Exe and .URL", err)
	}
	return strings.TrimSpace(filled.String()), nil
}

func (f fields) address(key, text string) (*url.URL, error) {
	filled, err := f.fill(key, text)
	if err != nil || text == "" {
		return nil, err
	}
	address, err := url.Parse(filled)
	if err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
		// The text may hold a password, so it is not repeated.
		return nil, fmt.Errorf("%s is not a valid https:// or http:// address", key)
	}
	return address, nil
}

// key names everything that decides which program a target gives. Only its hash may be stored.
func (t target) key() string {
	entry, _ := json.Marshal(t.tool)
	return "1 " + t.platform.String() + " " + string(entry)
}
