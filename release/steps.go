package release

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/release/attest"
	"github.com/everyarch/everyarch/release/publish"
	"github.com/everyarch/everyarch/release/sign"
)

// ErrVerdict means that the gate did not pass every image. The outcome's report says why.
var ErrVerdict = errors.New("the gate did not pass, so nothing was published")

// run is one use of a Pipeline.
type run struct {
	Pipeline
	destinations *publish.Destinations
	shipments    []*shipment
	report       finding.Report
	// early holds the uploads that began during the build, and go on beside the gate.
	early *errgroup.Group
}

// shipment is one image on its way to its targets.
type shipment struct {
	// Result has an Engine if it is known how the image was built.
	build.Result
	name      string
	candidate publish.Candidate
	targets   []*publish.Target
	gate      func(context.Context, store.Image) finding.Report

	source build.Source
	// origins holds the store of each manifest that comes from one, with its signatures.
	origins func(v1.Hash) store.Reader
	parts   []v1.Hash
}

func (p Pipeline) start() *run {
	return &run{Pipeline: p, early: &errgroup.Group{}, destinations: &publish.Destinations{Stores: p.Stores, Rules: p.Rules}}
}

// verify is the barrier before any manifest is pushed: the gate, the tag rules and the key, for every image and target.
func (r *run) verify(ctx context.Context) error {
	reports, failures := make([]finding.Report, len(r.shipments)), make([]error, len(r.shipments))
	var group sync.WaitGroup
	for i, s := range r.shipments {
		group.Go(func() { reports[i], failures[i] = r.verifyOne(ctx, s) })
	}
	group.Wait()
	failures = append(failures, r.early.Wait())
	for _, report := range reports {
		r.report.Add(report)
	}
	r.report.Conclude(r.Judgement)
	if !r.report.OK {
		return ErrVerdict
	}
	if err := cmp.Or(failures...); err != nil || r.DryRun {
		return err
	}
	if slices.ContainsFunc(r.targets(), (*publish.Target).Moves) {
		return r.Signer.Unlock(ctx)
	}
	return nil
}

// verifyOne runs the gate, and asks the destinations meanwhile.
func (r *run) verifyOne(ctx context.Context, s *shipment) (finding.Report, error) {
	var decided, surveyed errgroup.Group
	decided.Go(func() error { return s.decide(ctx) })
	if !r.DryRun {
		surveyed.Go(func() error { return r.survey(ctx, s) })
	}
	var report finding.Report
	if s.origins != nil && !r.DryRun && decided.Wait() == nil {
		report = r.gateAndRelay(ctx, s)
	} else {
		report = s.gate(ctx, s.Image)
	}
	return report, cmp.Or(decided.Wait(), surveyed.Wait())
}

// gateAndRelay lets the layers of an image from a store travel on while the gate reads them.
func (r *run) gateAndRelay(ctx context.Context, s *shipment) finding.Report {
	uploads, stopUploads := context.WithCancel(ctx)
	defer stopUploads()
	relay := s.targets[0].Relay(uploads, s.Image.Store)
	defer relay.Wait()
	report := s.gate(ctx, store.Image{Name: s.Image.Name, Store: relay, Root: s.Image.Root})
	report.Conclude(r.Judgement)
	if !report.OK {
		stopUploads()
	}
	return report
}

func (s *shipment) decide(ctx context.Context) error {
	return store.ForEach(ctx, s.targets, func(ctx context.Context, _ int, t *publish.Target) error { return t.Decide(ctx, s.candidate) })
}

func (r *run) survey(ctx context.Context, s *shipment) error {
	graph, err := store.ReadGraph(ctx, s.Image.Store, s.Image.Root)
	if err != nil {
		return refuseBroken(s, err)
	}
	subjects := make([]sign.Subject, len(graph.Manifests))
	for i, node := range graph.Manifests {
		subjects[i] = sign.Subject{Descriptor: node.Desc, Attestations: r.attestations(s, node.Desc.Digest)}
		if s.origins != nil {
			subjects[i].From = s.origins(node.Desc.Digest)
		}
	}
	return store.ForEach(ctx, s.targets, func(ctx context.Context, _ int, t *publish.Target) error {
		return t.Survey(ctx, graph, r.Signer, subjects)
	})
}

func (r *run) attestations(s *shipment, digest v1.Hash) []sign.Attestation {
	switch {
	case r.Attest == nil:
	case s.SBOMs[digest] != nil:
		return []sign.Attestation{attest.SBOM(s.SBOMs[digest])}
	case digest == s.Image.Root.Digest && (s.Engine != "" || len(s.parts) > 0):
		return []sign.Attestation{attest.Provenance(attest.Build{
			Source: s.source, Engine: s.Engine, Dockerfile: s.Dockerfile, ArgNames: s.ArgNames, Bases: s.Bases,
			Platforms: s.candidate.Platforms, Parts: s.parts,
		}, *r.Attest)}
	}
	return nil
}

func (r *run) pushByDigest(ctx context.Context) error {
	return r.eachTarget(ctx, "push", func(ctx context.Context, s *shipment, t *publish.Target) error {
		return refuseBroken(s, t.Push(ctx))
	})
}

func (r *run) sign(ctx context.Context) error {
	name := "sign"
	if r.Signer == nil {
		name = "attach"
	}
	return r.eachTarget(ctx, name, func(ctx context.Context, s *shipment, t *publish.Target) error {
		// What may be merged or signed later takes its SBOMs along, for that job to sign.
		if s.origins == nil && r.Attest != nil && (r.Signer.IsStandIn() || s.candidate.IsPart()) {
			if err := t.Attach(ctx, s.Result); err != nil {
				return err
			}
		}
		return t.Sign(ctx)
	})
}

func (r *run) tag(ctx context.Context) error {
	return r.eachTarget(ctx, "tag", func(ctx context.Context, _ *shipment, t *publish.Target) error { return t.Tag(ctx, false) })
}

func (r *run) tagFloating(ctx context.Context) error {
	return store.ForEach(ctx, r.targets(), func(ctx context.Context, _ int, t *publish.Target) error { return t.Tag(ctx, true) })
}

// settle comes after the tags, whose round trips give a racing signer the time to show.
func (r *run) settle(ctx context.Context) error {
	return store.ForEach(ctx, r.targets(), func(ctx context.Context, _ int, t *publish.Target) error { return t.Settle(ctx) })
}

func (r *run) eachTarget(ctx context.Context, step string, work func(context.Context, *shipment, *publish.Target) error) error {
	return store.ForEach(ctx, r.shipments, func(ctx context.Context, _ int, s *shipment) error {
		done := r.Progress.Start(s.name, platform.Platform{}, step)
		err := store.ForEach(ctx, s.targets, func(ctx context.Context, _ int, t *publish.Target) error { return work(ctx, s, t) })
		if err == nil {
			done()
		}
		return err
	})
}

func (r *run) targets() (targets []*publish.Target) {
	for _, s := range r.shipments {
		targets = append(targets, s.targets...)
	}
	return targets
}

// refuseBroken is for damage that the gate does not judge, as in an attestation, or was told to ignore.
func refuseBroken(s *shipment, err error) error {
	if publish.IsBroken(err) {
		return finding.Refuse("%s cannot be copied whole: %w", s.name, err)
	}
	return err
}
