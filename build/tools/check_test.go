package tools

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/images/cache"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/testkit"
)

const (
	pattern = "v1.2.3/demo_OS_ARCH.tar.gz"
	onS390x = "v1.2.3/demo_linux_s390x.tar.gz"
	sums    = "v1.2.3/checksums.txt"
)

var s390x = platform.Linux("s390x")

func demoAt(server string) Tool {
	return Tool{
		Name: "demo", Version: "v1.2.3",
		URL:       server + "/{{.Version}}/demo_{{.OS}}_{{.Arch}}.tar.gz",
		Checksums: server + "/{{.Version}}/checksums.txt",
	}
}

func demoAssets(t *testing.T) testkit.Assets {
	t.Helper()
	return testkit.AssetsFor(t, "demo", pattern, "linux/amd64", "linux/s390x", "darwin/amd64").WithSums(sums)
}

func fetcher(t *testing.T, options Options) *Fetcher {
	t.Helper()
	f := New(options)
	t.Cleanup(f.Close)
	return f
}

func checked(t *testing.T, options Options, tool Tool, platforms ...platform.Platform) finding.Report {
	t.Helper()
	testkit.Check(t, tool.Validate())
	report := fetcher(t, options).Check(t.Context(), []Tool{tool}, func(Tool) []platform.Platform { return platforms })
	report.Conclude(finding.Judgement{})
	return report
}

// told returns all that a report says, a finding a line.
func told(report finding.Report) string {
	text := report.Images[0].Error
	for _, f := range report.Findings {
		text += fmt.Sprintf("%s %s: %s\n", f.Severity, f.Rule, f.Message)
	}
	return text
}

func TestEachCauseHasItsOwnMessage(t *testing.T) {
	t.Parallel()
	page := []byte("<!DOCTYPE html>\n<h1>Not Found</h1>")
	holding := func(members ...testkit.Member) func(testkit.Assets, *Tool) {
		return func(a testkit.Assets, _ *Tool) {
			a[onS390x] = testkit.Pack(t, onS390x, members...)
			a.WithSums(sums)
		}
	}
	good, foreign := testkit.Static("s390x"), testkit.Static("amd64")
	const noAsset = "error asset-missing: demo v1.2.3 has no asset for linux/s390x; it has darwin/amd64, linux/amd64\n"
	for _, c := range []struct {
		want   string
		change func(testkit.Assets, *Tool)
	}{
		{"error version-missing: demo has no such version: v9", func(_ testkit.Assets, tool *Tool) { tool.Version = "v9" }},
		{"error version-missing", func(_ testkit.Assets, tool *Tool) { tool.Version, tool.Checksums = "v9", "" }},
		{"error version-missing", func(_ testkit.Assets, tool *Tool) {
			tool.Version, tool.Checksums = "v9", strings.Replace(tool.Checksums, "{{.Version}}", "v1.2.3", 1)
		}},
		{noAsset, func(a testkit.Assets, _ *Tool) { delete(a, onS390x); a.WithSums(sums) }},
		{noAsset, func(a testkit.Assets, _ *Tool) { delete(a, onS390x) }},
		{noAsset, func(a testkit.Assets, tool *Tool) { delete(a, onS390x); tool.Checksums = "" }},
		{noAsset, func(a testkit.Assets, _ *Tool) {
			delete(a, onS390x)
			a["v1.2.3/other_linux_s390x.tar.gz"] = good
			a.WithSums(sums)
		}},
		{"error asset-missing: demo v1.2.3 has no asset named demo_linux_s390x.tar.gz; the one for linux/s390x is demo_Linux_s390x.zip", func(a testkit.Assets, _ *Tool) {
			delete(a, onS390x)
			a["v1.2.3/demo_Linux_s390x.zip"] = good
			a.WithSums(sums)
		}},
		{"error asset-missing: demo v1.2.3 has no asset for linux/s390x at", func(_ testkit.Assets, tool *Tool) { tool.URL = strings.Replace(tool.URL, "demo_", "dmeo_", 1) }},
		{"error checksum: demo_linux_s390x.tar.gz has the wrong checksum", func(a testkit.Assets, _ *Tool) { a[onS390x] = a[onS390x][:50] }},
		{"error checksum: demo_linux_s390x.tar.gz has the wrong checksum", func(_ testkit.Assets, tool *Tool) {
			tool.SHA256 = map[string]string{"s390x": strings.Repeat("0", 64)}
		}},
		{"; the download is plain text", func(a testkit.Assets, _ *Tool) { a[onS390x] = []byte("replaced") }},
		{"checksums.txt has no checksum for demo_linux_s390x.tar.gz", func(a testkit.Assets, _ *Tool) { a[sums] = []byte(strings.Repeat("0", 64) + "  other\n") }},
		{"checksums.txt cannot be used: it does not exist", func(a testkit.Assets, _ *Tool) { delete(a, sums) }},
		{"checksums.txt cannot be used: it is an HTML error page", func(a testkit.Assets, _ *Tool) { a[sums] = page }},
		{"warning checksum: demo_linux_s390x.tar.gz was not compared with any checksum", func(_ testkit.Assets, tool *Tool) { tool.Checksums = "" }},
		{"error not-a-program: the download of demo_linux_s390x.tar.gz is an error page", func(a testkit.Assets, _ *Tool) { a[onS390x] = page }},
		{"error not-a-program: demo_linux_s390x.tar.gz: the archive is damaged", func(a testkit.Assets, _ *Tool) { a[onS390x] = a[onS390x][:50]; a.WithSums(sums) }},
		{"error not-a-program: demo in demo_linux_s390x.tar.gz is an error page", holding(testkit.Member{Name: "demo", Content: page}, testkit.Member{Name: "helper", Content: good})},
		{"error not-a-program: demo in demo_linux_s390x.tar.gz is an ELF file that is cut short", holding(testkit.Member{Name: "demo", Content: good[:200]})},
		{"has no program named demo; it holds a, b", holding(testkit.Member{Name: "a", Content: good}, testkit.Member{Name: "b", Content: good})},
		{"error wrong-arch: demo in demo_linux_s390x.tar.gz has the wrong architecture for linux/s390x: it is a program for linux/amd64",
			holding(testkit.Member{Name: "helper", Content: good}, testkit.Member{Name: "demo", Content: foreign})},
	} {
		assets := demoAssets(t)
		server := testkit.ServeAssets(t, nil)
		tool := demoAt(server.URL)
		c.change(assets, &tool)
		server.Replace(assets)
		report := checked(t, Options{}, tool, s390x)
		if got := told(report); len(report.Findings) != 1 || !strings.Contains(got, c.want) || report.OK != strings.HasPrefix(c.want, "warning") {
			t.Errorf("got %q\nwant %q", got, c.want)
		}
	}
}

func TestAMissingVersionIsToldOnce(t *testing.T) {
	t.Parallel()
	report := checked(t, Options{}, demoAt(testkit.ServeAssets(t, nil).URL), DefaultPlatforms(platform.Default())...)
	if len(report.Findings) != 1 || report.Images[0].Platforms[5].Status != finding.StatusMissing {
		t.Errorf("%+v", report)
	}
}

func TestReleasesPassInTheirOwnWords(t *testing.T) {
	t.Parallel()
	assets := testkit.Assets{}
	for name, member := range map[string]testkit.Member{
		"1.2.3/Linux-aarch64.tar.xz": {Name: "demo-1.2.3/bin/demo", Content: testkit.ProgramFor("linux/arm64")},
		"1.2.3/Linux-x86_64.tar.xz":  {Name: "./demo_linux_amd64", Content: testkit.ProgramFor("linux/amd64")},
		"1.2.3/macOS-all.tar.xz":     {Name: "another-name", Content: testkit.ProgramFor("darwin/all")},
		"1.2.3/Windows-arm64.zip":    {Name: `bin\demo.exe`, Content: testkit.ProgramFor("windows/arm64")},
	} {
		assets[name] = testkit.Pack(t, name, testkit.Member{Name: "docs/demo.md", Content: []byte("# demo")}, member)
		assets[name+".sha256"] = fmt.Appendf(nil, "%x", sha256.Sum256(assets[name]))
	}
	tool := Tool{
		Name: "demo", Version: "v1.2.3", Checksums: "{{.URL}}.sha256",
		URL: testkit.ServeAssets(t, assets).URL + `/{{trimprefix .Version "v"}}/{{if eq .OS "macOS"}}{{.OS}}{{else}}{{title .OS}}{{end}}-{{.Arch}}` +
			`.{{if .Exe}}zip{{else}}tar.xz{{end}}`,
		Rename: map[string]string{"amd64": "x86_64", "linux/arm64": "aarch64", "darwin": "macOS", "darwin/amd64": "all", "darwin/arm64": "all"},
	}
	platforms, err := platform.ParseList(strings.Fields("amd64 arm64 darwin/amd64 darwin/arm64 windows/arm64"))
	testkit.Check(t, err)
	if report := checked(t, Options{}, tool, platforms...); !report.OK || told(report) != "" {
		t.Error(told(report))
	}
}

func TestASecondCheckDownloadsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	assets := demoAssets(t)
	server := testkit.ServeAssets(t, assets)
	options := Options{Cache: cache.Open(t.TempDir(), 1<<30)}
	for _, wantBodies := range []int{3, 1} {
		report := checked(t, options, demoAt(server.URL), s390x, platform.Linux("amd64"))
		if requests, bodies := server.Traffic(); !report.OK || requests != 3 || bodies != wantBodies {
			t.Errorf("%d requests and %d whole files, want 3 and %d: %s", requests, bodies, wantBodies, told(report))
		}
	}
	replaced := maps.Clone(assets)
	replaced[onS390x] = testkit.Static("s390x")
	server.Replace(replaced)
	testkit.Contains(t, told(checked(t, options, demoAt(server.URL), s390x)), "wrong checksum")
}

func TestMistakesInAnEntryAreNamed(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*Tool){
		"plain file name":        func(tool *Tool) { tool.Name = "../demo" },
		"needs a version":        func(tool *Tool) { tool.Version = "" },
		"needs a url":            func(tool *Tool) { tool.URL = "" },
		"a template has .Name":   func(tool *Tool) { tool.URL += "{{.Os}}" },
		"checksums is not":       func(tool *Tool) { tool.Checksums = "checksums.txt" },
		"64 hexadecimal digits":  func(tool *Tool) { tool.SHA256 = map[string]string{"linux/amd64": "abc"} },
		`"x86_64" is not Go's`:   func(tool *Tool) { tool.Rename = map[string]string{"x86_64": "amd64"} },
		"malformed import path":  func(tool *Tool) { tool.Go = "-x" },
		"the name of a variable": func(tool *Tool) { tool.TokenEnv = "$TOKEN" },
		"unknown architecture":   func(tool *Tool) { tool.Platforms = []string{"linux/amd65"} },
	} {
		tool := demoAt("https://example.org")
		change(&tool)
		testkit.Contains(t, fmt.Sprint(tool.Validate()), want)
	}
}
