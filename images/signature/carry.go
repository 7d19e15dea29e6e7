package signature

import (
	"context"
	"fmt"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/images/store"
)

// maxDepth bounds how deep attachments of attachments go.
const maxDepth = 8

// Carry adds everything that is attached at the source and not at the destination:
// the .sig, .att and .sbom tags, the referrers, and what is attached to those.
func (u *Update) Carry(ctx context.Context, source *Attached) error {
	var group errgroup.Group
	for _, s := range legacySuffixes {
		group.Go(func() error { return u.carryTag(ctx, source, s) })
	}
	group.Go(func() error { return u.carryReferrers(ctx, source) })
	return group.Wait()
}

func (u *Update) carryTag(ctx context.Context, source *Attached, s suffix) error {
	theirs, err := source.tagged(ctx, s)
	if err != nil || len(theirs.layers) == 0 {
		return err
	}
	ours, err := u.Present.tagged(ctx, s)
	missing := lacking(ours.layers, theirs.layers)
	// cosign reads an SBOM tag only if it holds one document.
	if err != nil || len(missing) == 0 || s == sbom && len(ours.layers) > 0 {
		return err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, layer := range missing {
		u.content.Link(layer, source.from)
		u.blobs = append(u.blobs, layer)
	}
	u.addLayers(s, missing...)
	if theirs.config != nil {
		u.content.Link(*theirs.config, source.from)
		u.tags[s].original = theirs
	}
	return nil
}

func (u *Update) carryReferrers(ctx context.Context, source *Attached) error {
	theirs, err := source.referrers(ctx)
	if err != nil || len(theirs) == 0 {
		return err
	}
	ours, err := u.Present.referrers(ctx)
	if err != nil {
		return err
	}
	return store.ForEach(ctx, theirs, func(ctx context.Context, _ int, entry v1.Descriptor) error {
		if !lists(ours, entry.Digest) {
			if err := u.carryReferrer(ctx, source.from, entry); err != nil {
				return fmt.Errorf("copying the referrer %s: %w", entry.Digest, err)
			}
		}
		if strings.HasPrefix(entry.ArtifactType, bundleFamily) {
			return nil // nobody signs a signature
		}
		if u.depth == maxDepth {
			return fmt.Errorf("%w: attachments may be nested %d deep", store.ErrLimit, maxDepth)
		}
		nested := NewUpdate(entry, u.to)
		nested.depth = u.depth + 1
		u.mu.Lock()
		u.nested = append(u.nested, nested)
		u.mu.Unlock()
		return nested.Carry(ctx, To(entry.Digest, source.from))
	})
}

func (u *Update) carryReferrer(ctx context.Context, from store.Reader, entry v1.Descriptor) error {
	parts, err := store.ReadGraph(ctx, from, entry)
	if err != nil {
		return err
	}
	// The referrer itself is written with the others.
	referrer := parts.Manifests[0]
	parts.Manifests = parts.Manifests[1:]
	u.mu.Lock()
	defer u.mu.Unlock()
	u.parts, u.referrers = append(u.parts, parts), append(u.referrers, manifest{desc: referrer.Desc, raw: referrer.Content})
	return nil
}
