package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
)

// immutableWords are how registries say that a tag may not move. They share no code or status for it.
var immutableWords = regexp.MustCompile(`(?i)immutab|cannot be overwritten|cannot update tag|does not allow updating|already exists|overwrite`)

// PutManifest implements store.Writer.
func (r *repository) PutManifest(ctx context.Context, desc v1.Descriptor, manifest []byte) error {
	return r.failed("pushing manifest "+desc.Digest.String(), r.put(ctx, desc.Digest.String(), desc, manifest))
}

// Tag implements store.Writer.
func (r *repository) Tag(ctx context.Context, tag string, desc v1.Descriptor, manifest []byte) error {
	if tag == "" {
		return r.PutManifest(ctx, desc, manifest)
	}
	if !store.ValidTag(tag) {
		return fmt.Errorf("%s: %q is not a tag: a tag is up to 128 letters, digits, dots, dashes and underscores", r.label, tag)
	}
	return r.failed("pushing tag "+tag, r.put(ctx, tag, desc, manifest))
}

// PutReferrers stores manifests that refer to subject. Where the registry has no referrers API it
// lists them all in one write, which saves round trips and suits a tag that may be written only once.
func (r *repository) PutReferrers(ctx context.Context, subject v1.Hash, descs []v1.Descriptor, manifests [][]byte) error {
	entries := make([]v1.Descriptor, len(descs))
	err := store.ForEach(ctx, descs, func(ctx context.Context, i int, desc v1.Descriptor) error {
		stated, entry, err := store.ReferrerOf(desc, manifests[i])
		if stated == nil || *stated != subject {
			return errors.Join(fmt.Errorf("%s has another subject", desc.Digest), err)
		}
		entries[i] = entry
		return r.write(ctx, desc.Digest.String(), desc, manifests[i])
	})
	if err == nil && len(entries) > 0 {
		err = r.addReferrers(ctx, subject, entries...)
	}
	return r.failed("pushing the referrers of "+subject.String(), err)
}

func (r *repository) put(ctx context.Context, reference string, desc v1.Descriptor, manifest []byte) error {
	subject, entry, err := store.ReferrerOf(desc, manifest)
	if err != nil {
		return err
	}
	if err := r.write(ctx, reference, desc, manifest); err != nil || subject == nil {
		return err
	}
	return r.addReferrers(ctx, *subject, entry)
}

// write stores a manifest under a tag, or under its digest unless it is known to be there.
func (r *repository) write(ctx context.Context, reference string, desc v1.Descriptor, manifest []byte) error {
	if !matches(desc, manifest) {
		return store.ErrCorrupt
	}
	if _, present := r.present.get(desc.Digest); present && !store.ValidTag(reference) {
		return nil
	}
	answer, _, err := r.call(ctx, manifestRequest(http.MethodPut, reference).with(string(desc.MediaType), manifest))
	if err != nil {
		return r.refusedWrite(ctx, reference, desc, err)
	}
	if answer.StatusCode == http.StatusOK && answer.isWebPage() {
		return errWebPage
	}
	stored, err := v1.NewHash(answer.Header.Get("Docker-Content-Digest"))
	if err == nil && stored.Algorithm == desc.Digest.Algorithm && stored != desc.Digest {
		return fmt.Errorf("the registry rewrote the manifest as %s, which no signature would cover", stored)
	}
	r.remember(desc.Digest, manifest)
	if answer.Header.Get("OCI-Subject") != "" {
		r.referrerAPI.Store(new(true))
	}
	return nil
}

// refusedWrite recognises an immutable tag. One that is right already is no fault: an earlier reply may have been lost.
func (r *repository) refusedWrite(ctx context.Context, reference string, desc v1.Descriptor, err error) error {
	if !saysImmutable(err) {
		return err
	}
	current, lookupErr := r.resolve(ctx, reference)
	switch {
	case lookupErr != nil:
		return err
	case current.Digest == desc.Digest:
		return nil
	}
	advice := "publish under another tag"
	if strings.HasPrefix(reference, "sha256-") {
		advice = "signatures need the tags sha256-* to stay mutable, so exclude them from the registry's rule"
	}
	return fmt.Errorf("%w, and names %s: %w; %s", store.ErrImmutable, current.Digest, err, advice)
}

func saysImmutable(err error) bool {
	answer, ok := errors.AsType[*statusError](err)
	if !ok {
		return false
	}
	return answer.status == http.StatusConflict || answer.status == http.StatusPreconditionFailed || immutableWords.MatchString(answer.code+answer.text)
}
