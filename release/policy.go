package release

import (
	"context"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/verify"
	"github.com/everyarch/everyarch/release/publish"
)

// policy returns what the gate asks of the image that comes from the sources.
func (p Promotion) policy(image publish.Candidate, sources []store.Image) verify.Policy {
	policy, merging := p.Policy, len(sources) > 1
	if merging && len(policy.Platforms) == 0 {
		policy.Platforms = image.Whole
	}
	if len(policy.Platforms) == 0 && (merging || policy.Contract.Name != "") {
		policy.Platforms = platform.Default()
	}
	if p.To[0].Kind == store.DockerArchive {
		policy.Platforms = image.Platforms
	}
	// The whole index is copied and signed, so none of it may go unchecked.
	if len(policy.Platforms) > 0 {
		policy.Platforms = slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(policy.Platforms, image.Platforms)), platform.Compare))
	}
	if p.Policy.Signatures != nil {
		policy.Signatures = func(ctx context.Context, _ store.Image, _ []v1.Descriptor) ([]finding.Finding, error) {
			found := make([][]finding.Finding, len(sources))
			err := store.ForEach(ctx, sources, func(ctx context.Context, i int, source store.Image) (err error) {
				found[i], err = p.checkSignatures(ctx, source)
				return err
			})
			return slices.Concat(found...), err
		}
	}
	return policy
}

func (p Promotion) checkSignatures(ctx context.Context, source store.Image) ([]finding.Finding, error) {
	entries, err := index.Entries(ctx, source)
	if err != nil {
		return nil, err
	}
	var children []v1.Descriptor
	for _, entry := range slices.DeleteFunc(entries, index.Entry.Attestation) {
		if entry.Platform != (platform.Platform{}) {
			entry.Desc.Platform = entry.Platform.OCI()
		}
		children = append(children, entry.Desc)
	}
	findings, err := p.Policy.Signatures(ctx, source, children)
	if len(p.From) > 1 {
		for i := range findings {
			findings[i].Message = "in the part " + source.Name + ": " + findings[i].Message
		}
	}
	return findings, err
}
