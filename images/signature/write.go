package signature

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/images/store"
)

const (
	// maxRounds bounds the tries at a tag that other signers keep overwriting.
	maxRounds = 50
	jitter    = 20 * time.Millisecond
)

// Upload sends the blobs, which nothing refers to yet.
func (u *Update) Upload(ctx context.Context) error {
	for s, added := range u.tags {
		present, err := u.Present.tagged(ctx, s)
		if err != nil {
			return err
		}
		added.last = present
		if next, changed := u.merge(present, added); changed {
			u.blobs, added.config = append(u.blobs, *next.config), next.config.Digest
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(store.Parallel)
	for _, parts := range u.parts {
		group.Go(func() error { return parts.PutBlobs(ctx, u.to) })
	}
	for _, blob := range store.Union(nil, u.blobs...) {
		group.Go(func() error { return u.to.PutBlob(ctx, blob, &u.content) })
	}
	for _, nested := range u.nested {
		group.Go(func() error { return nested.Upload(ctx) })
	}
	return group.Wait()
}

// Write attaches what Upload has sent.
func (u *Update) Write(ctx context.Context) error {
	var group errgroup.Group
	group.Go(func() error { return u.writeTags(ctx) })
	group.Go(func() error { return u.writeReferrers(ctx) })
	return group.Wait()
}

func (u *Update) writeTags(ctx context.Context) error {
	var group errgroup.Group
	for s, added := range u.tags {
		group.Go(func() error { return u.writeTag(ctx, s, added) })
	}
	return group.Wait()
}

// merge returns the manifest that holds the present layers and the added ones.
func (u *Update) merge(present manifest, added *addition) (next manifest, changed bool) {
	missing := lacking(present.layers, added.layers)
	if len(missing) == 0 {
		return present, false
	}
	layers := slices.Concat(present.layers, missing)
	if len(lacking(added.original.layers, layers)) == 0 {
		return added.original, true
	}
	// cosign can append to the tag only if its config lists each layer.
	config := v1.ConfigFile{RootFS: v1.RootFS{Type: "layers"}}
	for _, layer := range layers {
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, layer.Digest)
		config.History = append(config.History, v1.History{})
	}
	return newManifest(v1.Manifest{Config: u.content.Add(types.OCIConfigJSON, encode(config)), Layers: layers}), true
}

// writeTag ends when a fresh read shows the added layers.
func (u *Update) writeTag(ctx context.Context, s suffix, added *addition) error {
	tag := s.of(u.subject.Digest)
	for round := range maxRounds {
		present, err := readTag(ctx, u.to, tag, added.last)
		if err != nil {
			return err
		}
		if present.desc.Digest != added.last.desc.Digest {
			u.raced.Store(true)
		}
		added.last = present
		next, changed := u.merge(present, added)
		if !changed {
			return nil
		}
		if config := *next.config; config.Digest != added.config {
			// Read again afterwards: the gap between reading and writing is where others' signatures get lost.
			if err := u.to.PutBlob(ctx, config, &u.content); err != nil {
				return err
			}
			added.config = config.Digest
			continue
		}
		if err := u.to.Tag(ctx, tag, next.desc, next.raw); err != nil {
			return err
		}
		added.last = next
		if err := pause(ctx, rand.N(1+time.Duration(round)*jitter)); err != nil {
			return err
		}
	}
	return fmt.Errorf("other signers keep overwriting the tag %s; run the command again", tag)
}

// sharedLister is a store that may list referrers under a tag, which all writers share.
type sharedLister interface {
	// PutReferrers lists several referrers in one write.
	PutReferrers(ctx context.Context, subject v1.Hash, descs []v1.Descriptor, manifests [][]byte) error
	RestoreReferrers(ctx context.Context, subject v1.Hash) (raced bool, err error)
}

func (u *Update) writeReferrers(ctx context.Context) error {
	for _, parts := range u.parts {
		if err := parts.PutManifests(ctx, u.to); err != nil {
			return err
		}
	}
	if err := u.putReferrers(ctx); err != nil {
		return err
	}
	return store.ForEach(ctx, u.nested, func(ctx context.Context, _ int, nested *Update) error { return nested.Write(ctx) })
}

func (u *Update) putReferrers(ctx context.Context) error {
	slices.SortFunc(u.referrers, func(a, b manifest) int { return strings.Compare(a.desc.Digest.Hex, b.desc.Digest.Hex) })
	var descs []v1.Descriptor
	var raws [][]byte
	for _, referrer := range u.referrers {
		descs, raws = append(descs, referrer.desc), append(raws, referrer.raw)
	}
	if lister, ok := u.to.(sharedLister); ok && len(descs) > 0 {
		return lister.PutReferrers(ctx, u.subject.Digest, descs, raws)
	}
	for i, desc := range descs {
		if err := u.to.PutManifest(ctx, desc, raws[i]); err != nil {
			return err
		}
	}
	return nil
}

func pause(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
