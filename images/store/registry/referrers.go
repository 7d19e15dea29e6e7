package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
)

// Referrers implements store.Reader.
func (r *repository) Referrers(ctx context.Context, subject v1.Hash) ([]v1.Descriptor, error) {
	fallback := sync.OnceValues(func() ([]v1.Descriptor, error) {
		_, entries, err := r.readFallback(ctx, subject)
		return entries, err
	})
	if r.referrerAPI.Load() == nil {
		// Asking both ways at once saves a round trip where the API is absent.
		var early sync.WaitGroup
		defer early.Wait()
		early.Go(func() { _, _ = fallback() })
	}
	entries, supported, err := r.askReferrers(ctx, subject)
	if err == nil && !supported {
		entries, err = fallback()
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
		stated, described, _ := store.ReferrerOf(entry, manifest)
		switch {
		case errors.Is(err, store.ErrCorrupt):
			// It stays as listed, for its reader to report.
		case err != nil && !errors.Is(err, store.ErrNotFound):
			return sourceError{err}
		case stated != nil && *stated == subject:
			entries[i] = described
		default:
			entries[i] = v1.Descriptor{}
		}
		return nil
	})
	return slices.DeleteFunc(entries, func(entry v1.Descriptor) bool { return entry.Digest == v1.Hash{} }), err
}
