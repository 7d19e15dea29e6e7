package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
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

// Referrers implements store.Reader.
func (r *repository) Referrers(ctx context.Context, subject v1.Hash) ([]v1.Descriptor, error) {
	entries, supported, err := r.askReferrers(ctx, subject)
	if err == nil && !supported {
		_, entries, err = r.readFallback(ctx, subject)
	}
	if err == nil {
		entries, err = r.describeAgain(ctx, subject, store.Union(nil, entries...), !supported)
	}
	return entries, r.failed("listing the referrers of "+subject.String(), err)
}

func (r *repository) askReferrers(ctx context.Context, subject v1.Hash) (entries []v1.Descriptor, supported bool, err error) {
	if known := r.referrerAPI.Load(); known != nil && !*known {
		return nil, false, nil
	}
	err = r.pages(ctx, "referrers/"+subject.String(), func(answer reply, body []byte) error {
		var page struct{ Manifests []v1.Descriptor }
		err := json.Unmarshal(body, &page)
		if !supported && (answer.isWebPage() || err == nil && page.Manifests == nil && !strings.Contains(answer.mediaType(), "index")) {
			return nil // a catch-all route answered
		}
		entries, supported = append(entries, page.Manifests...), true
		return err
	})
	status, _ := errors.AsType[*statusError](err)
	switch {
	case status != nil && status.code == "NAME_UNKNOWN":
		// That says nothing about the API.
		return nil, false, nil
	case err == nil, refusesHead(err), statusOf(err) == http.StatusNotFound, statusOf(err) == http.StatusNotAcceptable:
		r.referrerAPI.CompareAndSwap(nil, &supported)
		return entries, supported, nil
	}
	return nil, false, err
}

// describeAgain takes entries from their own manifests. Clients have left the config's type in
// place of the artifact's, and a fallback tag goes on listing what was deleted.
func (r *repository) describeAgain(ctx context.Context, subject v1.Hash, entries []v1.Descriptor, all bool) ([]v1.Descriptor, error) {
	if len(entries) > store.MaxGraphManifests {
		return nil, fmt.Errorf("%w: a manifest may have %d referrers", store.ErrLimit, store.MaxGraphManifests)
	}
	err := store.ForEach(ctx, entries, func(ctx context.Context, i int, entry v1.Descriptor) error {
		doubtful := entry.ArtifactType == "" || strings.HasPrefix(entry.ArtifactType, "application/vnd.oci.")
		if !all && !doubtful {
			return nil
		}
		manifest, err := r.Manifest(ctx, entry)
		if errors.Is(err, store.ErrNotFound) {
			entries[i] = v1.Descriptor{}
		} else if err != nil && !errors.Is(err, store.ErrCorrupt) {
			return sourceError{err}
		} else if stated, described, _ := store.ReferrerOf(entry, manifest); stated != nil && *stated == subject {
			entries[i] = described
		} else if err == nil {
			entries[i] = v1.Descriptor{}
		}
		return nil
	})
	return slices.DeleteFunc(entries, func(entry v1.Descriptor) bool { return entry.Digest == v1.Hash{} }), err
}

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
	wanted := list.want()
	var expected v1.Hash
	for range maxRaces {
		began := time.Now()
		current, entries, err := r.readFallback(ctx, subject)
		if err != nil {
			return err
		}
		raced := expected != v1.Hash{} && current != expected
		if expected == (v1.Hash{}) {
			wanted = list.want()
		}
		if expected = current; !holdsAll(entries, wanted) {
			// A registry refuses an index that lists a manifest that was deleted.
			if entries, err = r.describeAgain(ctx, subject, entries, true); err != nil {
				return err
			}
			// Should a racing writer drop any of these, they come back with the next write.
			wanted = store.Union(entries, wanted...)
			desc, index, err := store.NewIndex(wanted)
			if err != nil {
				return err
			}
			if err := r.write(ctx, store.ReferrersTag(subject), desc, index); err != nil {
				return fmt.Errorf("listing it under the tag %s: %w", store.ReferrersTag(subject), err)
			}
			expected = desc.Digest
		} else if !raced {
			list.listed = entries
			list.updates.Add(1)
			return nil
		}
		if pause := 2*time.Since(began) + settleTime; raced {
			if err := sleep(ctx, pause+rand.N(pause)); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("other writers keep overwriting the tag %s; run the command again", store.ReferrersTag(subject))
}

// Commit implements store.Writer. It restores referrers that a slower writer has overwritten since.
func (r *repository) Commit(ctx context.Context) error {
	return store.ForEach(ctx, r.lists.keys(), func(ctx context.Context, _ int, subject v1.Hash) error {
		list, _ := r.lists.get(subject)
		list.turn.Lock()
		defer list.turn.Unlock()
		return r.failed("confirming the referrers of "+subject.String(), r.updateFallback(ctx, subject, list))
	})
}
