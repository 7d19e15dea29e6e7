// Package verify proves, without running it, that an image can start on each of its platforms.
package verify

import (
	"context"
	"errors"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/program"
	"github.com/everyarch/everyarch/images/rootfs"
	"github.com/everyarch/everyarch/images/store"
)

// Policy says what an image must meet. The zero value checks the image's own command on every platform that it lists.
type Policy struct {
	// Platforms are required, and the only ones checked.
	Platforms []platform.Platform
	// Require names more programs that must start, by path or through PATH.
	Require  []string
	Contract Contract
	// Starts replaces the image's own command and health check, as a Pod does. It is called for
	// each platform, from several goroutines, and may add findings of its own.
	Starts func(ctx context.Context, target Target) ([]program.Process, []finding.Finding, error)
	// Signatures, if set, checks the image and the children that were asked for.
	Signatures func(ctx context.Context, image store.Image, children []v1.Descriptor) ([]finding.Finding, error)
	// Ignore is the list that the report will be concluded with. An ignored file then hides no other.
	Ignore []finding.Ignore
	// Data marks an image whose programs, if it has any, are never run. Operator bundles are known by their label.
	Data bool
}

// Target is one platform's image, read.
type Target struct {
	Platform platform.Platform
	Child    *index.Child
	FS       *rootfs.FS
}

// Verifier checks images. It is safe for many goroutines, and reads each distinct layer once.
type Verifier struct{ indexer *layer.Indexer }

// New returns a Verifier that reads layers through the indexer.
func New(indexer *layer.Indexer) *Verifier { return &Verifier{indexer} }

// Ref resolves a reference and checks its image.
func (v *Verifier) Ref(ctx context.Context, opener store.Opener, ref store.Ref, policy Policy) finding.Report {
	image, err := store.Find(ctx, opener, ref)
	if err != nil {
		return finding.Report{Images: []finding.Image{{Ref: ref.String(), Error: err.Error()}}}
	}
	return v.Image(ctx, image, policy)
}

// Image checks an image. What could not be read is in the report, as the image's Error.
// The caller concludes the report.
func (v *Verifier) Image(ctx context.Context, image store.Image, policy Policy) finding.Report {
	if len(policy.Platforms) == 0 && policy.Contract.Name != "" {
		policy.Platforms = platform.Default()
	}
	c := &check{Verifier: v, image: image, policy: policy}
	outcomes := c.run(ctx)

	row := finding.Image{Ref: image.Name, Digest: image.Root.Digest.String()}
	var report finding.Report
	var failures []error
	for _, o := range outcomes {
		if o.Status != "" {
			row.Platforms = append(row.Platforms, o.Verdict)
		}
		for _, f := range o.findings {
			if f.Image = image.Name; f.Platform == (platform.Platform{}) {
				f.Platform = o.Platform
			}
			report.Findings = append(report.Findings, f)
		}
		if o.err != nil && !slices.ContainsFunc(failures, func(old error) bool { return old.Error() == o.err.Error() }) {
			failures = append(failures, o.err)
		}
	}
	if len(failures) > 0 {
		row.Error = errors.Join(failures...).Error()
	}
	slices.SortStableFunc(row.Platforms, func(a, b finding.Verdict) int { return platform.Compare(a.Platform, b.Platform) })
	report.Images = []finding.Image{row}
	return report
}

// check is the work on one image.
type check struct {
	*Verifier
	image  store.Image
	policy Policy
}

// outcome is what was learnt about one platform or, with no Status, about the image as a whole.
type outcome struct {
	finding.Verdict
	findings []finding.Finding
	err      error
	data     bool
}

func (c *check) run(ctx context.Context) []outcome {
	entries, err := index.Entries(ctx, c.image)
	if err != nil {
		return []outcome{unreadable(outcome{}, err)}
	}
	entries = slices.DeleteFunc(entries, index.Entry.Attestation)
	chosen, missing := choose(entries, c.policy.Platforms)

	outcomes := make([]outcome, len(chosen)+1)
	var group sync.WaitGroup
	children := make([]v1.Descriptor, len(chosen))
	for i, entry := range chosen {
		if children[i] = entry.Desc; entry.Platform != (platform.Platform{}) {
			children[i].Platform = entry.Platform.OCI()
		}
		group.Go(func() { outcomes[i] = c.child(ctx, entry) })
	}
	if whole := &outcomes[len(chosen)]; c.policy.Signatures != nil {
		whole.findings, whole.err = c.policy.Signatures(ctx, c.image, children)
	}
	group.Wait()
	return append(outcomes, c.judgeIndex(ctx, entries, chosen, missing, outcomes)...)
}
