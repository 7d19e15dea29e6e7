package registry

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
)

const (
	// maxRaces bounds how often other writers may overwrite a fallback tag before this one gives up.
	maxRaces = 20
	// settleTime is added to the wait for a racing writer's update to land.
	settleTime = 50 * time.Millisecond
)

func (r *repository) readFallback(ctx context.Context, subject v1.Hash) (v1.Hash, []v1.Descriptor, error) {
	tag := store.ReferrersTag(subject)
	desc, content, err := r.fetch(ctx, tag, v1.Hash{})
	if errors.Is(err, store.ErrNotFound) {
		return v1.Hash{}, nil, nil
	} else if err != nil {
		return v1.Hash{}, nil, err
	}
	links, err := store.ParseLinks(content)
	if err == nil && !links.MediaType.IsIndex() {
		err = fmt.Errorf("the tag %s should be an index of referrers, and is something else", tag)
	}
	return desc.Digest, links.Manifests, err
}

// referrerList is what this writer has added to one fallback tag.
type referrerList struct {
	turn    sync.Mutex      // held while the tag is updated
	listed  []v1.Descriptor // guarded by turn
	digest  v1.Hash         // of the tag, when it was last read or written; guarded by turn
	raced   bool            // another writer has shown since RestoreReferrers; guarded by turn
	updates atomic.Int64

	mu     sync.Mutex
	wanted []v1.Descriptor
}

func (l *referrerList) want(entries ...v1.Descriptor) []v1.Descriptor {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wanted = store.Union(l.wanted, entries...)
	return l.wanted
}

func holdsAll(list, wanted []v1.Descriptor) bool {
	return len(store.Union(list, wanted...)) == len(list)
}

// addReferrers lists manifests under their subject's fallback tag, unless the registry has the API.
func (r *repository) addReferrers(ctx context.Context, subject v1.Hash, entries ...v1.Descriptor) error {
	if known := r.referrerAPI.Load(); known == nil {
		if _, supported, err := r.askReferrers(ctx, subject); supported || err != nil {
			return err
		}
	} else if *known {
		return nil
	}
	list := r.lists.ensure(subject, &referrerList{})
	list.want(entries...)
	before := list.updates.Load()
	list.turn.Lock()
	defer list.turn.Unlock()
	if list.updates.Load() != before && holdsAll(list.listed, entries) {
		return nil // they went with the turn that has just ended
	}
	return r.updateFallback(ctx, subject, list)
}

// updateFallback writes until a fresh read shows every wanted entry. Registries have no conditional
// write, so once another writer shows, the list must also outlast the time that an update takes.
func (r *repository) updateFallback(ctx context.Context, subject v1.Hash, list *referrerList) error {
	for range maxRaces {
		began := time.Now()
		current, entries, err := r.readFallback(ctx, subject)
		if err != nil {
			return err
		}
		raced := list.digest != v1.Hash{} && current != list.digest
		list.digest, list.raced = current, list.raced || raced
		if !holdsAll(entries, list.want()) {
			// A registry refuses an index that lists a manifest that was deleted.
			if entries, err = r.describeAgain(ctx, subject, entries, true); err != nil {
				return err
			}
			// Should a racing writer drop any of these, they come back with the next write.
			desc, index, err := store.NewIndex(store.Union(entries, list.want(entries...)...))
			if err != nil {
				return err
			}
			if err := r.write(ctx, store.ReferrersTag(subject), desc, index); err != nil {
				return fmt.Errorf("listing it under the tag %s: %w", store.ReferrersTag(subject), err)
			}
			list.digest = desc.Digest
		} else if !raced {
			list.listed = entries
			list.updates.Add(1)
			return nil
		}
		if raced {
			pause := 2*time.Since(began) + settleTime
			if err := sleep(ctx, pause+rand.N(pause)); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("other writers keep overwriting the tag %s; run the command again", store.ReferrersTag(subject))
}

// RestoreReferrers puts back this writer's referrers of subject if a slower writer has overwritten
// them. It reports whether another writer has shown since the last call.
func (r *repository) RestoreReferrers(ctx context.Context, subject v1.Hash) (raced bool, err error) {
	list, written := r.lists.get(subject)
	if !written {
		return false, nil
	}
	list.turn.Lock()
	defer list.turn.Unlock()
	err = r.updateFallback(ctx, subject, list)
	raced, list.raced = list.raced, false
	return raced, r.failed("confirming the referrers of "+subject.String(), err)
}

// Commit implements store.Writer.
func (r *repository) Commit(ctx context.Context) error {
	return store.ForEach(ctx, r.lists.keys(), func(ctx context.Context, _ int, subject v1.Hash) error {
		_, err := r.RestoreReferrers(ctx, subject)
		return err
	})
}
