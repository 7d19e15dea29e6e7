package build

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/build/dockerfile"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/platform"
)

// Refusal is the error of a build whose inputs lack a platform. Its report is not concluded.
type Refusal struct{ Report finding.Report }

func (r *Refusal) Error() string {
	messages := make([]string, len(r.Report.Findings))
	for i, f := range r.Report.Findings {
		messages[i] = f.Image + ": " + f.Message
	}
	return strings.Join(messages, "\n")
}

// Unwrap returns finding.ErrRefused.
func (r *Refusal) Unwrap() error { return finding.ErrRefused }

// lack is the error of an input that has nothing for a platform.
type lack struct{ message, remedy string }

func (l lack) Error() string { return l.message }

// lackOf returns the lack behind an error, if that is its cause.
func lackOf(err error) (lack, bool) {
	if base, found := errors.AsType[*index.MissingPlatformError](err); found {
		has := "lists no platform"
		if len(base.Has) > 0 {
			has = "has only " + platform.Join(base.Has)
		}
		return lack{fmt.Sprintf("the base image %s has no %s: it %s", base.Image, base.Want, has), "use an image that has it"}, true
	}
	return errors.AsType[lack](err)
}

// report lists what the job's platforms lack.
func (j *job) report(lacks map[platform.Platform]lack) finding.Report {
	report := finding.Report{Images: []finding.Image{{Ref: j.image.Name}}}
	for _, t := range j.targets {
		status := finding.StatusNotChecked
		if l, found := lacks[t.platform]; found {
			status = finding.StatusMissing
			report.Findings = append(report.Findings, finding.Finding{
				Severity: finding.Error, Rule: finding.PlatformMissing, Image: j.image.Name, Platform: t.platform,
				Message: l.message, Hint: l.remedy + ", or leave the platform out with --platform",
			})
		}
		report.Images[0].Platforms = append(report.Images[0].Platforms, finding.Verdict{Platform: t.platform, Status: status})
	}
	return report
}

// explain names the image in an error, and makes a refusal of a base's lack that only buildx came upon.
func (j *job) explain(err error) error {
	if base, found := errors.AsType[*index.MissingPlatformError](err); found && slices.Contains(j.image.Targets(), base.Want) {
		l, _ := lackOf(base)
		return &Refusal{j.report(map[platform.Platform]lack{base.Want: l})}
	}
	if err == nil {
		return nil
	}
	// The user has never seen the Dockerfile of an image that has none.
	if placed, found := errors.AsType[*dockerfile.LineError](err); found && j.image.IsBare() {
		err = placed.Unwrap()
	}
	if _, found := errors.AsType[*dockerfile.BaseError](err); found && j.image.IsBare() {
		err = fmt.Errorf("%w; --base names another, and scratch needs no registry", err)
	}
	return fmt.Errorf("image %s: %w", j.image.Name, err)
}
