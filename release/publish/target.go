// Package publish puts a verified image into a repository: blobs, manifests, signatures, and last the tags.
package publish

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/release/sign"
	"github.com/everyarch/everyarch/release/version"
)

// Target is one image's way into one repository. Decide and Survey only read;
// Push, Sign, Tag and Settle then write, in that order.
type Target struct {
	// Repository has no tag or digest.
	Repository store.Ref
	// Changes holds what Decide decided, and then what Tag did.
	Changes []Change

	tags   []string
	rules  Rules
	writer store.Writer
	// create readies the destination for its first write.
	create     func() error
	image      Candidate
	graph      *store.Graph
	signatures *sign.Plan
}

// Decide applies the rules to every tag, the floating ones included.
func (t *Target) Decide(ctx context.Context, image Candidate) error {
	var changes []Change
	for _, tag := range t.tags {
		changes = append(changes, Change{Tag: tag})
	}
	stable := slices.DeleteFunc(slices.Clone(t.tags), func(tag string) bool { return !version.IsStable(tag) })
	slices.SortFunc(stable, func(a, b string) int { return version.Compare(b, a) })
	for _, followed := range stable {
		for _, float := range t.rules.Floating {
			if tag := float.Of(followed); !slices.ContainsFunc(changes, func(c Change) bool { return c.Tag == tag }) {
				changes = append(changes, Change{Tag: tag, follows: followed})
			}
		}
	}
	// No refusal cancels another, so that the same one is reported each time.
	failures := make([]error, len(changes))
	var group sync.WaitGroup
	for i, change := range changes {
		group.Go(func() { changes[i], failures[i] = t.decide(ctx, change.Tag, change.follows, image) })
	}
	group.Wait()
	t.image, t.Changes = image, changes
	return cmp.Or(failures...)
}

// Awaits reports whether, after Decide on an image that is not built yet, the rules may still refuse its digest.
func (t *Target) Awaits() bool {
	return !t.rules.Overwrite && slices.ContainsFunc(t.Changes, func(c Change) bool { return c.Action == Move && version.IsFull(c.Tag) })
}

// Upload copies blobs ahead of the verdict. No manifest names them yet, so nothing can pull them.
func (t *Target) Upload(ctx context.Context, from store.Reader, blobs ...v1.Descriptor) error {
	if err := t.create(); err != nil {
		return err
	}
	return store.ForEach(ctx, blobs, func(ctx context.Context, _ int, blob v1.Descriptor) error {
		if len(blob.URLs) > 0 {
			return nil // Push knows which foreign layers may be copied.
		}
		return t.writer.PutBlob(ctx, blob, from)
	})
}

// Survey finds out which manifests and signatures the repository lacks, and that the signer can make those.
func (t *Target) Survey(ctx context.Context, graph *store.Graph, signer *sign.Signer, subjects []sign.Subject) error {
	t.graph = graph
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		t.signatures, err = sign.Prepare(ctx, signer, sign.Job{To: t.writer, Ref: t.Repository, Subjects: subjects})
		return err
	})
	if t.Repository.Kind == store.Registry {
		group.Go(func() error {
			// A registry's writer does not push a manifest that it has just seen.
			return store.ForEach(ctx, graph.Manifests, func(ctx context.Context, _ int, node store.Node) error {
				if err := t.writer.Confirm(ctx, node.Desc); !IsBroken(err) {
					return err
				}
				return nil
			})
		})
	}
	return group.Wait()
}

// Push stores the image by digest, and mends whatever part of it has been deleted.
// The signatures' blobs travel meanwhile.
func (t *Target) Push(ctx context.Context) error {
	if err := t.create(); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := t.graph.PutBlobs(ctx, t.writer); err != nil {
			return err
		}
		return t.graph.PutManifests(ctx, t.writer)
	})
	group.Go(func() error { return t.signatures.Upload(ctx) })
	return group.Wait()
}

// Sign writes the signatures and attestations that Survey found missing.
func (t *Target) Sign(ctx context.Context) error { return t.signatures.Attach(ctx) }

// Settle restores what a parallel signer has overwritten since Sign.
func (t *Target) Settle(ctx context.Context) error { return t.signatures.Settle(ctx) }

// Attach stores a build's SBOMs unsigned, for the job that merges and signs.
func (t *Target) Attach(ctx context.Context, result build.Result) error {
	if err := result.Attach(ctx, t.writer); err != nil || t.Repository.Kind != store.Registry {
		return err
	}
	// This has a registry make sure that no parallel writer dropped them.
	return t.writer.Commit(ctx)
}

// Moves reports whether Tag will write anything.
func (t *Target) Moves() bool { return slices.ContainsFunc(t.Changes, Change.writes) }

// Tag moves either the floating tags or the others. It applies the rules to each once more,
// since another job may have moved it after Decide.
func (t *Target) Tag(ctx context.Context, floating bool) error {
	root := t.graph.Manifests[0]
	return store.ForEach(ctx, t.Changes, func(ctx context.Context, i int, planned Change) error {
		if !planned.writes() || version.IsFloating(planned.Tag) != floating {
			return nil
		}
		change, err := t.decide(ctx, planned.Tag, planned.follows, t.image)
		if err == nil && change.writes() {
			err = t.writer.Tag(ctx, change.Tag, root.Desc, root.Content)
		}
		if err != nil {
			return fmt.Errorf("the image is at %s, but did not get its tag: %w", t.Repository.At(root.Desc.Digest), err)
		}
		t.Changes[i] = change
		return nil
	})
}

func (t *Target) tagged(tag string) string {
	return store.Ref{Kind: t.Repository.Kind, Repository: t.Repository.Repository, Tag: tag}.String()
}
