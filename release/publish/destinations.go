package publish

import (
	"context"
	"slices"
	"sync"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/images/store"
)

// Destinations opens each repository once, however many images go there.
type Destinations struct {
	Stores store.Opener
	Rules  Rules

	opened []Target
}

// Targets returns a Target for each repository that refs name. The empty tag stores an image without one.
func (d *Destinations) Targets(ctx context.Context, refs []store.Ref) (targets []*Target, err error) {
	for _, ref := range refs {
		repository := store.Ref{Kind: ref.Kind, Repository: ref.Repository}
		at := slices.IndexFunc(targets, func(t *Target) bool { return t.Repository == repository })
		if at < 0 {
			target, err := d.open(ctx, repository)
			if err != nil {
				return nil, err
			}
			at, targets = len(targets), append(targets, &target)
		}
		if !slices.Contains(targets[at].tags, ref.Tag) {
			targets[at].tags = append(targets[at].tags, ref.Tag)
		}
	}
	return targets, nil
}

func (d *Destinations) open(ctx context.Context, repository store.Ref) (Target, error) {
	if at := slices.IndexFunc(d.opened, func(t Target) bool { return t.Repository == repository }); at >= 0 {
		return d.opened[at], nil
	}
	writer, err := d.Stores.Writer(ctx, repository)
	if err != nil {
		return Target{}, err
	}
	target := Target{Repository: repository, rules: d.Rules, writer: writer, create: sync.OnceValue(func() error {
		if repository.Kind != store.Layout {
			return nil
		}
		return build.PrepareOutput(repository.Repository)
	})}
	d.opened = append(d.opened, target)
	return target, nil
}

// Commit makes the archives among the destinations visible.
func (d *Destinations) Commit(ctx context.Context) error {
	return store.ForEach(ctx, d.opened, func(ctx context.Context, _ int, t Target) error {
		if t.Repository.Kind == store.Registry {
			return nil
		}
		return t.writer.Commit(ctx)
	})
}

// Close drops what was not committed.
func (d *Destinations) Close() {
	for _, t := range d.opened {
		_ = t.writer.Close()
	}
}
