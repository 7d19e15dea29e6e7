package report

import (
	"cmp"
	"encoding/xml"
	"io"

	"github.com/everyarch/everyarch/images/finding"
)

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Skipped  int    `xml:"skipped,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`

	suites map[string]*junitSuite
	cases  map[target]*junitCase
}

type junitSuite struct {
	junitCounts
	Cases []*junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Skipped *junitOutcome `xml:"skipped"`
	Error   *junitOutcome `xml:"error"`
	Failure *junitOutcome `xml:"failure"`
	Output  []byte        `xml:"system-out,omitempty"`
}

type junitOutcome struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    []byte `xml:",chardata"`
}

// JUnit writes a suite for each image, with a case for each platform, and one named
// "image" for what concerns no single platform.
func JUnit(w io.Writer, r finding.Report, o Options) error {
	all := junitSuites{junitCounts: junitCounts{Name: "everyarch"}, suites: map[string]*junitSuite{}, cases: map[target]*junitCase{}}
	for _, image := range r.Images {
		all.addImage(image)
	}
	o.Colour = false
	for _, f := range r.Findings {
		test, c := all.testCase(target{f.Image, f.Platform}), newCause(f)
		if !o.fails(f) {
			test.Output = append(test.Output, o.block(c)...)
			continue
		}
		test.Skipped = nil
		test.Failure = cmp.Or(test.Failure, &junitOutcome{Message: c.Message, Type: Line(string(f.Rule))})
		test.Failure.Text = append(test.Failure.Text, o.block(c)...)
	}
	for _, suite := range all.Suites {
		for _, test := range suite.Cases {
			suite.count(test)
			all.count(test)
		}
	}
	encoded, err := xml.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, xml.Header+string(encoded)+"\n")
	return err
}

func (all *junitSuites) addImage(image finding.Image) {
	for _, verdict := range image.Platforms {
		test := all.testCase(target{image.Ref, verdict.Platform})
		if verdict.Status != finding.StatusOK && verdict.Status != finding.StatusFailed {
			test.Skipped = &junitOutcome{Message: Line(string(verdict.Status))}
		}
	}
	switch whole := (target{image: image.Ref}); {
	case image.Error != "":
		message := unreadable + ": " + Line(image.Error)
		all.testCase(whole).Error = &junitOutcome{Message: message, Type: string(finding.NotChecked), Text: []byte(message)}
	case image.Skipped != "":
		all.testCase(whole).Skipped = &junitOutcome{Message: Line(image.Skipped)}
	case len(image.Platforms) == 0:
		all.testCase(whole)
	}
}

func (all *junitSuites) testCase(t target) *junitCase {
	if all.suites[t.image] == nil {
		all.suites[t.image] = &junitSuite{junitCounts: junitCounts{Name: cmp.Or(Line(t.image), "everyarch")}}
		all.Suites = append(all.Suites, all.suites[t.image])
	}
	if suite := all.suites[t.image]; all.cases[t] == nil {
		name := "image"
		if t.image == "" {
			name = "files"
		}
		all.cases[t] = &junitCase{Class: suite.Name, Name: cmp.Or(Line(t.platform.String()), name)}
		suite.Cases = append(suite.Cases, all.cases[t])
	}
	return all.cases[t]
}

func (c *junitCounts) count(test *junitCase) {
	c.Tests++
	switch {
	case test.Error != nil:
		c.Errors++
	case test.Failure != nil:
		c.Failures++
	case test.Skipped != nil:
		c.Skipped++
	}
}
