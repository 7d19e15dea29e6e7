package release

import (
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/release/publish"
)

// Outcome is the gate's report, with what was published or, in a dry run, would be.
// It is OK only if the whole run was.
type Outcome struct {
	finding.Report
	Published []Publication `json:"published"`
	DryRun    bool          `json:"dryRun,omitempty"`
	// Error says why the run stopped.
	Error string `json:"error,omitempty"`
}

// Publication is one image in one repository.
type Publication struct {
	Image      string `json:"image"`
	Repository string `json:"repository"`
	Digest     string `json:"digest"`
	// Signer says who signed, and is empty if nobody did in this run.
	Signer string           `json:"signer,omitempty"`
	Tags   []publish.Change `json:"tags"`
	// Ref is REPO@DIGEST.
	Ref store.Ref `json:"-"`
}

func (r *run) failure(err error) Outcome {
	r.report.Conclude(r.Judgement)
	r.report.OK = false
	return Outcome{Report: r.report, Published: []Publication{}, DryRun: r.DryRun, Error: err.Error()}
}

func (r *run) success() Outcome {
	outcome := Outcome{Report: r.report, DryRun: r.DryRun}
	for _, s := range r.shipments {
		for _, t := range s.targets {
			publication := Publication{
				Image: s.name, Repository: t.Repository.String(), Digest: s.Image.Root.Digest.String(),
				Tags: []publish.Change{}, Ref: t.Repository.At(s.Image.Root.Digest),
			}
			if r.Signer != nil {
				publication.Signer = r.Signer.String()
			}
			for _, change := range t.Changes {
				if change.Tag != "" {
					publication.Tags = append(publication.Tags, change)
				}
			}
			outcome.Published = append(outcome.Published, publication)
		}
	}
	return outcome
}
