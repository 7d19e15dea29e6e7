// Package check judges whether everything in some manifests will start on a cluster's nodes.
package check

import (
	"context"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/deploy/olm"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/store"
)

// imagesAtOnce hides a distant registry's latency. The indexer bounds the heavy work.
const imagesAtOnce = 64

// Checker checks manifests. Stores and Indexer are required.
type Checker struct {
	Stores  store.Opener
	Indexer *layer.Indexer
	// Cluster is where the images must start. The zero value leaves that to arch labels, and then to the images.
	Cluster Cluster
	// Skip holds patterns, for finding.MatchImage, of the images to leave out.
	Skip  []string
	Shard Shard
	// Judgement is what the report is concluded with.
	Judgement finding.Judgement
	// Signatures is as in verify.Policy.
	Signatures func(ctx context.Context, image store.Image, children []v1.Descriptor) ([]finding.Finding, error)
}

// run is one check of one survey.
type run struct {
	Checker
	survey *olm.Survey
	claims map[*manifest.Node][]olm.Claim
	// mend makes a digest of one platform stand for the index that its tag shows.
	mend     bool
	subjects []*subject
}

// Verify checks the survey's images, and those of the bundles that its Subscriptions and channels install.
// It returns a concluded report, in which an image that could not be read has an Error.
func (c Checker) Verify(ctx context.Context, survey *olm.Survey) finding.Report {
	r := &run{Checker: c, survey: survey, claims: maps.Clone(survey.Claims)}
	puller := newPuller(r)
	images, unresolved := r.follow(ctx, puller)
	report := r.check(ctx, slices.Concat(survey.Images, images), slices.Concat(survey.Findings, unresolved))
	puller.addFailures(&report)
	report.Conclude(c.Judgement)
	return report
}

// check takes the findings that needed no image, and reports them once over all shards.
func (r *run) check(ctx context.Context, images []manifest.Image, early []finding.Finding) (report finding.Report) {
	r.subjects = r.Shard.pick(group(images))
	r.require()
	each(r.subjects, func(s *subject) { r.resolve(ctx, s) })
	report.Required = r.infer()
	each(r.subjects, func(s *subject) { r.verify(ctx, s) })

	if r.Shard.isFirst() {
		report.Findings = slices.DeleteFunc(slices.Clone(early), func(f finding.Finding) bool { return f.Image != "" && r.skipping(f.Image) != "" })
	}
	report.Findings = append(report.Findings, r.unschedulable()...)
	for _, s := range r.subjects {
		report.Add(s.report)
	}
	report.Findings = append(report.Findings, r.falseClaims()...)
	return report
}

// skipping returns the pattern that leaves an image out, if one does.
func (r *run) skipping(reference string) string {
	for _, pattern := range r.Skip {
		if finding.MatchImage(pattern, reference) {
			return pattern
		}
	}
	return ""
}

func each[T any](items []T, work func(T)) {
	var group errgroup.Group
	group.SetLimit(imagesAtOnce)
	for _, item := range items {
		group.Go(func() error {
			work(item)
			return nil
		})
	}
	_ = group.Wait()
}
