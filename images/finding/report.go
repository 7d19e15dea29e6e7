package finding

import (
	"slices"

	"github.com/everyarch/everyarch/images/platform"
)

// SchemaVersion is the version of the report's JSON form.
const SchemaVersion = 1

// Status is the verdict on one platform of one image.
type Status string

// The verdicts.
const (
	StatusOK         Status = "ok"
	StatusFailed     Status = "failed"
	StatusMissing    Status = "missing"
	StatusNotChecked Status = "not-checked"
	StatusSkipped    Status = "skipped"
)

// Report is the result of checking some images. The zero value is ready to collect
// images and findings; Conclude then sets the verdicts.
type Report struct {
	SchemaVersion int       `json:"schemaVersion"`
	OK            bool      `json:"ok"`
	Images        []Image   `json:"images"`
	Findings      []Finding `json:"findings"`
	// Required says which platforms were asked for, where the command chose them.
	Required *Required `json:"required,omitempty"`
}

// Required is a set of platforms with the reason for it, such as "the nodes in nodes.json".
type Required struct {
	Platforms []platform.Platform `json:"platforms"`
	From      string              `json:"from"`
}

// Image is one row of the report's table.
type Image struct {
	Ref       string    `json:"ref"`
	Digest    string    `json:"digest,omitempty"`
	Platforms []Verdict `json:"platforms"`
	// Skipped says why the image was left out on purpose.
	Skipped string `json:"skipped,omitempty"`
	// Error says what could not be read. Such an image never passes.
	Error string `json:"error,omitempty"`
}

// Verdict is one cell of the report's table.
type Verdict struct {
	Platform platform.Platform `json:"platform"`
	Digest   string            `json:"digest,omitempty"`
	Status   Status            `json:"status"`
}

// Add appends the images and findings of other.
func (r *Report) Add(other Report) {
	r.Images = append(r.Images, other.Images...)
	r.Findings = append(r.Findings, other.Findings...)
}

// Incomplete reports whether some image could not be read.
func (r *Report) Incomplete() bool {
	return slices.ContainsFunc(r.Images, func(image Image) bool { return image.Error != "" })
}

// Judgement decides which findings fail a report. The zero value fails on errors.
type Judgement struct {
	FailOn Severity
	Ignore []Ignore
}

// Conclude turns ignored findings into notes, and sets OK and each platform's status.
// It may be called again after more is added.
func (r *Report) Conclude(judgement Judgement) {
	type cell struct {
		image    string
		platform platform.Platform
	}
	failOn := judgement.FailOn
	if failOn == "" {
		failOn = Error
	}
	failed := map[cell]bool{}
	for i := range r.Findings {
		f := &r.Findings[i]
		if !applyIgnores(f, judgement.Ignore) && f.Severity.AtLeast(failOn) {
			failed[cell{f.Image, f.Platform}] = true
		}
	}
	for i := range r.Images {
		image := &r.Images[i]
		image.Platforms = append([]Verdict{}, image.Platforms...)
		for j, verdict := range image.Platforms {
			if verdict.Status != StatusOK && verdict.Status != StatusFailed {
				continue
			}
			image.Platforms[j].Status = StatusOK
			if failed[cell{image.Ref, verdict.Platform}] {
				image.Platforms[j].Status = StatusFailed
			}
		}
	}
	r.SchemaVersion = SchemaVersion
	r.OK = len(failed) == 0 && !r.Incomplete()
	// Lists stay lists in JSON when they are empty.
	r.Images = append([]Image{}, r.Images...)
	r.Findings = append([]Finding{}, r.Findings...)
}
