package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/finding"
)

type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver sarifDriver `json:"driver"`
		} `json:"tool"`
		Invocations []sarifInvocation `json:"invocations"`
		Results     []sarifResult     `json:"results"`
	}
	sarifDriver struct {
		Name    string      `json:"name"`
		Version string      `json:"version,omitempty"`
		Rules   []sarifRule `json:"rules"`
	}
	sarifRule struct {
		ID    finding.Rule `json:"id"`
		Short sarifText    `json:"shortDescription"`
		Full  sarifText    `json:"fullDescription"`
		Help  sarifText    `json:"help"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifInvocation struct {
		Successful    bool                `json:"executionSuccessful"`
		Notifications []sarifNotification `json:"toolExecutionNotifications,omitempty"`
	}
	sarifNotification struct {
		Level   finding.Severity `json:"level"`
		Message sarifText        `json:"message"`
	}
	sarifResult struct {
		Rule         finding.Rule      `json:"ruleId"`
		RuleIndex    int               `json:"ruleIndex"`
		Level        finding.Severity  `json:"level"`
		Message      sarifText         `json:"message"`
		Locations    []sarifLocation   `json:"locations"`
		Fingerprints map[string]string `json:"partialFingerprints,omitempty"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine int `json:"startLine"`
			} `json:"region"`
		} `json:"physicalLocation"`
	}
)

var (
	// In a SARIF message, braces are placeholders and [text](target) is a link.
	sarifMarkup  = strings.NewReplacer("{", "{{", "}", "}}", "](", `]\(`)
	tagAndDigest = regexp.MustCompile(`(:[^/:@]*)?(@.*)?$`)
	pathElement  = regexp.MustCompile(`[\w-][\w.-]*`)
)

// SARIF writes a SARIF 2.1.0 log with a result for each finding, and for each image that could not be read.
func SARIF(w io.Writer, r finding.Report, o Options) error {
	run := sarifRun{Invocations: []sarifInvocation{invocation(r)}, Results: []sarifResult{}}
	rules := []sarifRule{}
	occurrences := map[string]int{}
	for _, f := range withUnreadable(r) {
		index := slices.IndexFunc(rules, func(rule sarifRule) bool { return rule.ID == f.Rule })
		if index < 0 {
			summary := cmp.Or(finding.Summaries[f.Rule], string(f.Rule))
			help := fmt.Sprintf("%s Each result gives its fix, and everyarch's docs/rules.md describes %s.", summary, f.Rule)
			index, rules = len(rules), append(rules, sarifRule{f.Rule, sarifText{summary}, sarifText{summary}, sarifText{help}})
		}
		result := sarifResult{Rule: f.Rule, RuleIndex: index, Level: f.Severity, Message: sarifMessage(newCause(f).explanation())}
		if file := o.locate(f.Source); file != "" {
			result.Locations = locations(file, f.Source.Line)
		} else {
			// Code scanning needs a file, and follows an alert by it and its fingerprint. Neither changes with the tag.
			name := pathElement.FindAllString(tagAndDigest.ReplaceAllString(f.Image, ""), -1)
			file = strings.Join(append([]string{"images"}, name...), "/")
			hash := fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, file, "\n", f.Rule, "\n", f.Platform, "\n", f.Path)))
			occurrences[hash]++
			result.Locations = locations(file, 1)
			result.Fingerprints = map[string]string{"primaryLocationLineHash": fmt.Sprintf("%s:%d", hash, occurrences[hash])}
		}
		run.Results = append(run.Results, result)
	}
	run.Tool.Driver = sarifDriver{"everyarch", o.Version, rules}
	return JSON(w, sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}

func invocation(r finding.Report) sarifInvocation {
	call := sarifInvocation{Successful: !r.Incomplete()}
	notify := func(level finding.Severity, text string) {
		call.Notifications = append(call.Notifications, sarifNotification{level, sarifMessage(Line(text))})
	}
	for _, image := range r.Images {
		if image.Error != "" {
			notify(finding.Error, image.Ref+" "+unreadable+": "+image.Error)
		} else if image.Skipped != "" {
			notify(finding.Note, image.Ref+" was skipped: "+image.Skipped)
		}
	}
	return call
}

func sarifMessage(text string) sarifText { return sarifText{sarifMarkup.Replace(text)} }

func locations(file string, line int) []sarifLocation {
	var location sarifLocation
	location.Physical.Artifact.URI = (&url.URL{Path: file}).String()
	location.Physical.Region.StartLine = max(line, 1)
	return []sarifLocation{location}
}
