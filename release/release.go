package release

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/release/publish"
)

// Order is one image to release.
type Order struct {
	Image build.Image
	// Whole lists the platforms that the config gives the image. With fewer, it gets no version or floating tag.
	Whole []platform.Platform
	// To lists each repository with each of its tags.
	To []store.Ref
	// Gate checks the built image. Its report is not concluded.
	Gate func(context.Context, build.Result) finding.Report
}

// Release builds the images and publishes all of them, or none if one does not pass.
func (p Pipeline) Release(ctx context.Context, builder *build.Builder, orders []Order) (Outcome, error) {
	r := p.start()
	return r.ship(ctx, func(ctx context.Context) error { return r.build(ctx, builder, orders) })
}

// build compiles and assembles, and meanwhile uploads the blobs of each platform that is done.
func (r *run) build(ctx context.Context, builder *build.Builder, orders []Order) error {
	images := make([]build.Image, len(orders))
	for i, order := range orders {
		targets, err := r.destinations.Targets(ctx, order.To)
		if err != nil {
			return err
		}
		images[i] = order.Image
		r.shipments = append(r.shipments, &shipment{
			name: order.Image.Name, targets: targets, source: builder.Source,
			candidate: publish.Candidate{Platforms: order.Image.Targets(), Whole: order.Whole, Version: builder.Source.Version},
		})
	}

	// A refusal or a wrong login that shows before the build is done stops it.
	r.early, ctx = errgroup.WithContext(ctx)
	var awaited bool
	allowed := sync.OnceValue(func() error {
		err := store.ForEach(ctx, r.shipments, func(ctx context.Context, _ int, s *shipment) error { return s.decide(ctx) })
		awaited = slices.ContainsFunc(r.targets(), (*publish.Target).Awaits)
		return err
	})
	r.early.Go(allowed)
	builder.Finished = func(_ context.Context, part build.Part) error {
		r.early.Go(func() error {
			// Where a version is already released, the run either changes nothing or is refused.
			if err := allowed(); err != nil || awaited || r.DryRun {
				return err
			}
			return r.uploadEarly(ctx, part)
		})
		return nil
	}
	results, err := builder.Build(ctx, images)
	if err != nil || allowed() != nil {
		// The group ends the uploads, and knows which failure came first.
		r.early.Go(func() error { return err })
		return r.early.Wait()
	}
	for i, s := range r.shipments {
		s.Result, s.candidate.Digest = results[i], results[i].Image.Root.Digest
		s.gate = func(ctx context.Context, _ store.Image) finding.Report { return orders[i].Gate(ctx, results[i]) }
	}
	return nil
}

func (r *run) uploadEarly(ctx context.Context, part build.Part) error {
	at := slices.IndexFunc(r.shipments, func(s *shipment) bool { return s.name == part.Image.Name })
	return store.ForEach(ctx, r.shipments[at].targets, func(ctx context.Context, _ int, t *publish.Target) error {
		if t.Repository.Kind != store.Registry {
			return nil // a disk has no wait to hide, and nothing there collects unused blobs
		}
		return t.Upload(ctx, part.Image.Store, part.Blobs...)
	})
}
