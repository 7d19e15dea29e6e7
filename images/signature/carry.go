package signature

import (
	"context"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/images/store"
)

const (
	// maxDepth bounds how deep attachments of attachments go.
	maxDepth = 8
	// parallelism bounds the requests for one digest's attachments.
	parallelism = 8
)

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
	u.link(source.from, missing...)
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
	var group errgroup.Group
	group.SetLimit(parallelism)
	for _, entry := range theirs {
		group.Go(func() error { return u.carryReferrer(ctx, source.from, entry, lists(ours, entry.Digest)) })
	}
	return group.Wait()
}

func (u *Update) carryReferrer(ctx context.Context, from store.Reader, entry v1.Descriptor, listed bool) error {
	// A list that clients keep outlives the manifests that a registry's cleanup removes.
	referrer, err := manifest{}, store.ErrNotFound
	if listed {
		referrer, err = readManifest(ctx, u.to, entry)
	}
	if errors.Is(err, store.ErrNotFound) {
		if referrer, err = readManifest(ctx, from, entry); errors.Is(err, store.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		err = u.carryParts(ctx, from, referrer, u.depth)
		u.mu.Lock()
		u.referrers = append(u.referrers, referrer)
		u.mu.Unlock()
	}
	if err != nil || referrer.isBundle() {
		return err
	}
	nested := NewUpdate(entry, u.to)
	nested.depth = u.depth + 1
	u.mu.Lock()
	u.nested = append(u.nested, nested)
	u.mu.Unlock()
	if err := checkDepth(nested.depth); err != nil {
		return err
	}
	return nested.Carry(ctx, To(entry.Digest, from))
}

// carryParts adds the blobs and manifests that a referrer is made of.
func (u *Update) carryParts(ctx context.Context, from store.Reader, whole manifest, depth int) error {
	if err := checkDepth(depth); err != nil {
		return err
	}
	for _, desc := range whole.children {
		child, err := readManifest(ctx, from, desc)
		if err != nil {
			return err
		}
		if err := u.carryParts(ctx, from, child, depth+1); err != nil {
			return err
		}
		u.mu.Lock()
		u.parts = append(u.parts, child)
		count := len(u.parts)
		u.mu.Unlock()
		if count > MaxAttachments {
			return fmt.Errorf("%w: the referrers of %s hold more than %d manifests", store.ErrLimit, u.subject.Digest, MaxAttachments)
		}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.link(from, whole.layers...)
	if whole.config != nil {
		u.link(from, *whole.config)
	}
	return nil
}

func checkDepth(depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("%w: attachments are nested more than %d deep", store.ErrLimit, maxDepth)
	}
	return nil
}
