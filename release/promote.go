package release

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/signature"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/verify"
	"github.com/everyarch/everyarch/release/attest"
	"github.com/everyarch/everyarch/release/publish"
)

// Promotion is an image that exists, or several to merge, with where it goes.
type Promotion struct {
	From []store.Ref
	To   []store.Ref
	// Whole returns the platforms that the config gives an image of that title.
	Whole func(title string) []platform.Platform
	// Verifier checks every platform that is published. Policy's platforms are required too, and its
	// signatures are asked of the sources. Where it has no platforms, a merge needs Whole's or the default ones.
	Verifier *verify.Verifier
	Policy   verify.Policy
	// Development is this user's development key, or nil. What it has attested was built here, and awaits a real signer.
	Development signature.Verifier
}

// Publish copies an image with all that is attached to it, or merges several into one index.
func (p Pipeline) Publish(ctx context.Context, promotion Promotion) (Outcome, error) {
	r := p.start()
	return r.ship(ctx, func(ctx context.Context) error { return r.fetch(ctx, promotion) })
}

func (r *run) fetch(ctx context.Context, promotion Promotion) error {
	sources := make([]store.Image, len(promotion.From))
	err := store.ForEach(ctx, promotion.From, func(ctx context.Context, i int, ref store.Ref) (err error) {
		sources[i], err = store.Find(ctx, r.Stores, ref)
		return err
	})
	if err != nil {
		return err
	}
	s := &shipment{}
	if len(sources) == 1 {
		err = r.adopt(ctx, s, sources[0], promotion)
	} else {
		err = r.merge(ctx, s, promotion.To[0].String(), sources)
	}
	if err == nil && promotion.To[0].Kind == store.DockerArchive {
		s.Image.Root, err = onePlatform(ctx, s.Image, promotion.Policy.Platforms)
	}
	if err != nil {
		return err
	}
	// The gate says what is wrong with a broken image.
	outline, err := publish.Describe(ctx, s.Image)
	if err != nil && !publish.IsBroken(err) {
		return err
	}
	for _, ref := range promotion.To {
		if ref.Digest != "" && ref.Digest != s.Image.Root.Digest.String() {
			return finding.Refuse("--to names %s, and the image is %s", ref.Digest, s.Image.Root.Digest)
		}
	}
	s.name, s.source = s.Image.Name, sourceOf(outline.Annotations)
	s.candidate = publish.Candidate{
		Digest: s.Image.Root.Digest, Platforms: outline.Platforms,
		Whole: promotion.Whole(outline.Annotations[build.AnnotationTitle]), Version: s.source.Version,
	}
	policy := promotion.policy(s.candidate, sources)
	s.gate = func(ctx context.Context, image store.Image) finding.Report {
		return promotion.Verifier.Image(ctx, image, policy)
	}
	r.shipments = []*shipment{s}
	s.targets, err = r.destinations.Targets(ctx, promotion.To)
	return err
}

// adopt takes one image as it is. The first to sign what everyarch has built attests
// it too; a later promoter did not build it, and says nothing about how it was.
func (r *run) adopt(ctx context.Context, s *shipment, image store.Image, promotion Promotion) error {
	s.Image, s.origins = image, func(v1.Hash) store.Reader { return image.Store }
	if r.Signer == nil || r.Attest == nil || r.DryRun {
		return nil
	}
	if first, err := promotion.isFirstToSign(ctx, image); !first {
		return err
	}
	result, err := build.ReadResult(ctx, image)
	if err == nil {
		s.Result = result
	} else if !publish.IsBroken(err) {
		return err
	}
	return nil
}

func (p Promotion) isFirstToSign(ctx context.Context, image store.Image) (bool, error) {
	if p.Development != nil && p.From[0].Kind != store.Registry {
		search, err := signature.To(image.Root.Digest, image.Store).FindBundle(ctx, p.Development, attest.ProvenanceType)
		if search.Found || err != nil {
			return search.Found, err
		}
	}
	if p.Policy.Signatures != nil {
		return false, nil
	}
	attached, err := image.Store.Referrers(ctx, image.Root.Digest)
	return err == nil && len(attached) == 0, err
}

func (r *run) merge(ctx context.Context, s *shipment, name string, parts []store.Image) error {
	merged, err := publish.Merge(ctx, name, parts)
	if duplicate, ok := errors.AsType[*publish.DuplicateError](err); ok {
		r.report.Findings = append(r.report.Findings, finding.Finding{
			Severity: finding.Error, Rule: finding.PlatformDuplicate, Image: duplicate.Second, Platform: duplicate.Platform,
			Message: duplicate.First + " has this platform too", Hint: "Give each platform once.",
		})
	}
	s.Result, s.origins = merged.Result, func(digest v1.Hash) store.Reader { return merged.Origins[digest] }
	for _, part := range parts {
		s.parts = append(s.parts, part.Root.Digest)
	}
	return err
}

func onePlatform(ctx context.Context, image store.Image, wanted []platform.Platform) (v1.Descriptor, error) {
	if len(wanted) != 1 {
		outline, err := publish.Describe(ctx, image)
		if err != nil {
			return v1.Descriptor{}, err
		}
		if len(outline.Platforms) != 1 {
			return v1.Descriptor{}, fmt.Errorf("a docker-archive holds one platform, and %s has %s; choose one with --platform",
				image.Name, platform.Join(outline.Platforms))
		}
		wanted = outline.Platforms
	}
	child, err := index.Select(ctx, image, wanted[0])
	if _, missing := errors.AsType[*index.MissingPlatformError](err); missing || publish.IsBroken(err) {
		return v1.Descriptor{}, finding.Refuse("%w", err)
	} else if err != nil {
		return v1.Descriptor{}, err
	}
	return v1.Descriptor{MediaType: child.Desc.MediaType, Size: child.Desc.Size, Digest: child.Desc.Digest}, nil
}

// sourceOf reads back what a build wrote into its index.
func sourceOf(annotations map[string]string) build.Source {
	source := build.Source{
		Version: annotations[build.AnnotationVersion], Commit: annotations[build.AnnotationRevision], URL: annotations[build.AnnotationSource],
	}
	source.Dirty = strings.HasSuffix(source.Version, "-dirty")
	if created, err := time.Parse(time.RFC3339, annotations[build.AnnotationCreated]); err == nil {
		source.Epoch = created.Unix()
	}
	return source
}
