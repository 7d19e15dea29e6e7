package report

import (
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/testkit"
)

var update = flag.Bool("update", false, "rewrite the files in testdata")

type format func(io.Writer, finding.Report, Options) error

var formats = map[string]format{
	"txt": Text, "sarif": SARIF, "xml": JUnit, "log": GitHub, "md": Summary,
	"json": func(w io.Writer, r finding.Report, _ Options) error { return JSON(w, r) },
}

var amd64, arm64, s390x = platform.Linux("amd64"), platform.Linux("arm64"), platform.Linux("s390x")

func render(t *testing.T, write format, r finding.Report, o Options) string {
	t.Helper()
	r.Conclude(finding.Judgement{FailOn: o.FailOn})
	var output strings.Builder
	testkit.Check(t, write(&output, r, o))
	return output.String()
}

func digest(digit string) string { return "sha256:" + strings.Repeat(digit, 64) }

func checked(ref string, platforms ...platform.Platform) finding.Image {
	image := finding.Image{Ref: ref, Digest: digest("0")}
	for _, p := range platforms {
		image.Platforms = append(image.Platforms, finding.Verdict{Platform: p, Digest: digest("1"), Status: finding.StatusOK})
	}
	return image
}

// sample has every field, and every kind of row.
func sample() finding.Report {
	const olm, opm, web = "example.org/olm:v1", "example.org/opm:v1", "example.org/web:v1"
	foreign := func(p platform.Platform, layer string) finding.Finding {
		return finding.Finding{
			Severity: finding.Error, Rule: finding.WrongArch, Image: olm, Platform: p, Path: "/bin/cp", Chain: []string{"/bin/cp", "/busybox/cp"},
			Layer: digest(layer), Step: "COPY busybox \t /busybox", Message: "/bin/cp is built for amd64, not " + p.Arch,
			Hint: "remove --platform from the FROM line", Source: &finding.Source{File: "deploy/my olm.yaml", Line: 150},
		}
	}
	partial := checked(opm, amd64)
	partial.Platforms = append(partial.Platforms, finding.Verdict{Platform: arm64, Status: finding.StatusMissing})
	return finding.Report{
		Required: &finding.Required{Platforms: []platform.Platform{amd64, arm64}, From: "the nodes in nodes.json"},
		Images: []finding.Image{
			checked(olm, amd64, arm64, s390x), partial, checked(web, amd64, arm64),
			{Ref: "example.org/private:v1", Error: "401 Unauthorized"}, {Ref: "example.org/test:v1", Skipped: "--skip-image */test"},
		},
		Findings: []finding.Finding{
			{Severity: finding.Note, Rule: finding.NotFollowed, Image: web, Platform: arm64, Message: "the command is computed"},
			{Severity: finding.Warning, Rule: finding.CPULevel, Image: web, Platform: amd64, Path: "/web", Message: "needs 100% of amd64/v3"},
			foreign(arm64, "a"), foreign(s390x, "b"),
			{Severity: finding.Error, Rule: finding.PlatformMissing, Image: opm, Platform: arm64, Message: "there is no linux/arm64"},
			{Severity: finding.Error, Rule: finding.Unsigned, Image: web, Message: "the index has no signature"},
			{Severity: finding.Error, Rule: finding.OLMNamespace, Message: "the namespaces differ", Source: &finding.Source{File: "olm.yaml", Line: 7}},
		},
	}
}

func TestEveryFormat(t *testing.T) {
	for extension, write := range formats {
		path, got := filepath.Join("testdata", "sample."+extension), render(t, write, sample(), Options{Version: "v1.0.0"})
		if *update {
			testkit.Check(t, os.WriteFile(path, []byte(got), 0o644))
		}
		want, err := os.ReadFile(path)
		testkit.Check(t, err)
		if diff := cmp.Diff(strings.ReplaceAll(string(want), "\r", ""), got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", path, diff)
		}
	}
}

func TestUnreadableImageNeverLooksLikeAPass(t *testing.T) {
	image := checked("half", amd64)
	image.Error = "connection reset"
	for extension, marks := range map[string][]string{
		"txt": {"COULD NOT BE READ", "INCOMPLETE"}, "json": {`"ok": false`}, "xml": {`errors="1"`, "<error "},
		"sarif": {`"executionSuccessful": false`, `"ruleId": "not-checked"`}, "log": {"\n::error "}, "md": {"INCOMPLETE", "❌"},
	} {
		testkit.Contains(t, render(t, formats[extension], finding.Report{Images: []finding.Image{image}}, Options{}), append(marks, image.Error)...)
	}
}

func TestWarningsFailOnlyWhenAsked(t *testing.T) {
	r := finding.Report{
		Images:   []finding.Image{checked("web", amd64, arm64)},
		Findings: []finding.Finding{{Severity: finding.Warning, Rule: finding.PageSize, Image: "web", Platform: arm64, Message: "4K"}},
	}
	strict := Options{FailOn: finding.Warning}
	testkit.Contains(t, render(t, JUnit, r, Options{}), `tests="2" failures="0"`, "<system-out>warning page-size")
	testkit.Contains(t, render(t, JUnit, r, strict), `tests="2" failures="1"`, `<failure message="4K" type="page-size">`)
	testkit.Contains(t, render(t, Text, r, Options{}), "ok, warning\n", "OK: 1 image checked, 1 warning\n")
	testkit.Contains(t, render(t, Text, r, strict), "FAILED\n", "FAILED: 1 image checked, 1 warning (--fail-on warning)\n")
}

func TestOnlyTheSameFindingIsMerged(t *testing.T) {
	on := func(p platform.Platform, message string) finding.Finding {
		return finding.Finding{Severity: finding.Error, Rule: finding.NotFound, Image: "web", Platform: p, Message: message}
	}
	text := render(t, Text, finding.Report{Findings: []finding.Finding{
		on(amd64, "no /opt/amd64/app"), on(arm64, "no /opt/amd64/app"), on(s390x, "no /opt/s390x/other"),
	}}, Options{})
	testkit.Contains(t, text, "web on linux/amd64, linux/arm64\n  no /opt/amd64/app\n", "web on linux/s390x\n  no /opt/s390x/other\n", "2 errors")
}

func TestTerminal(t *testing.T) {
	r := finding.Report{Images: []finding.Image{checked("web@"+digest("2"), amd64, arm64, s390x)}}
	want := `TOOL                        linux/amd64  linux/arm64
web@sha256:222222222222...  ok           ok

TOOL                        linux/s390x
web@sha256:222222222222...  ok

OK: 1 tool checked
`
	if diff := cmp.Diff(want, render(t, Text, r, Options{Width: 60, Noun: "tool"})); diff != "" {
		t.Error(diff)
	}
	testkit.Contains(t, render(t, Text, r, Options{Colour: true}), digest("2")+"  \x1b[32mok\x1b[0m           \x1b[32mok")
}

func TestSummaryStaysWithinGitHubsLimit(t *testing.T) {
	var r finding.Report
	for i := range 1200 {
		ref := strings.Repeat("x", 500+i)
		r.Images = append(r.Images, finding.Image{Ref: ref, Error: "gone"})
	}
	summary := render(t, Summary, r, Options{})
	testkit.Contains(t, summary, "1200 images could not be read", "more images are in the log", "more findings are in the log")
	if len(summary) > 1<<20 {
		t.Errorf("%d bytes", len(summary))
	}
}

func TestAlertOutlivesItsTag(t *testing.T) {
	alert := func(ref string) string {
		sarif := render(t, SARIF, finding.Report{Findings: []finding.Finding{{Severity: finding.Error, Rule: finding.NotFound, Image: ref}}}, Options{})
		return sarif[strings.Index(sarif, `"locations"`):]
	}
	if diff := cmp.Diff(alert("localhost:5000/web:v1"), alert("localhost:5000/web:v2@"+digest("3"))); diff != "" {
		t.Error(diff)
	}
	testkit.Contains(t, alert("oci:../dist/images:web"), `"uri": "images/oci/dist/images"`)
}
