package signature

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/images/store"
)

// quietTime is how long the tags must stay as they are, once another signer has shown.
const quietTime = time.Second

// Raced reports whether Write has met another signer.
func (u *Update) Raced() bool { return u.raced.Load() }

// Settle reads the tags that the updates wrote again, no sooner than at, and restores what they have lost.
// Registries cannot compare and swap a tag, so a signer that read one before our write drops ours with its own.
// If any tag shows such a signer, Settle watches all of them until they stay as they are.
func Settle(ctx context.Context, updates []*Update, at time.Time) error {
	for range maxRounds {
		if err := pause(ctx, time.Until(at)); err != nil {
			return err
		}
		raced := make([]bool, len(updates))
		err := store.ForEach(ctx, updates, func(ctx context.Context, i int, u *Update) error {
			err := u.restore(ctx)
			raced[i] = u.raced.Swap(false)
			return err
		})
		if err != nil || !slices.Contains(raced, true) {
			return err
		}
		at = time.Now().Add(quietTime)
	}
	return errors.New("other signers keep overwriting the tags sha256-*; run the command again")
}

func (u *Update) restore(ctx context.Context) error {
	var group errgroup.Group
	group.Go(func() error { return u.writeTags(ctx) })
	if lister, ok := u.to.(sharedLister); ok {
		group.Go(func() error {
			raced, err := lister.RestoreReferrers(ctx, u.subject.Digest)
			if raced {
				u.raced.Store(true)
			}
			return err
		})
	}
	for _, nested := range u.nested {
		group.Go(func() error { return nested.restore(ctx) })
	}
	return group.Wait()
}
