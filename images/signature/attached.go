package signature

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
)

// MaxAttachments bounds the referrers of one digest, and the layers under one of its tags.
const MaxAttachments = 1000

// suffix ends the name of a tag under which cosign's legacy format keeps things.
type suffix string

const (
	signatures   suffix = ".sig"
	attestations suffix = ".att"
	sbom         suffix = ".sbom"
)

var legacySuffixes = []suffix{signatures, attestations, sbom}

func (s suffix) of(subject v1.Hash) string { return subject.Algorithm + "-" + subject.Hex + string(s) }

// manifest is one that is attached to an image. The zero value stands for none.
type manifest struct {
	desc   v1.Descriptor
	raw    []byte
	config *v1.Descriptor
	layers []v1.Descriptor
}

// readManifest takes one that does not parse as having nothing in it, since anybody's artifact may be attached.
func readManifest(ctx context.Context, from store.Reader, desc v1.Descriptor) (manifest, error) {
	raw, err := from.Manifest(ctx, desc)
	if err != nil {
		return manifest{}, err
	}
	links, _ := store.ParseLinks(raw)
	if len(links.Layers) > MaxAttachments {
		return manifest{}, fmt.Errorf("%w: %s has %d layers, and an attachment may have %d", store.ErrLimit, desc.Digest, len(links.Layers), MaxAttachments)
	}
	return manifest{desc, raw, links.Config, links.Layers}, nil
}

// readTag returns the manifest under a tag, which may be none. It does not fetch the one that is known again.
func readTag(ctx context.Context, from store.Reader, tag string, known manifest) (manifest, error) {
	desc, err := from.Resolve(ctx, tag)
	if err == nil && desc.Digest != known.desc.Digest {
		known, err = readManifest(ctx, from, desc)
	}
	if errors.Is(err, store.ErrNotFound) {
		return manifest{}, nil
	}
	return known, err
}

func (m manifest) isBundle() bool {
	return len(m.layers) == 1 && strings.HasPrefix(string(m.layers[0].MediaType), bundleFamily)
}

// Attached is what one store holds about one digest. Each list is read once, when it is first needed.
type Attached struct {
	from    store.Reader
	subject v1.Hash

	tags map[suffix]*once[manifest]
	list once[[]v1.Descriptor]
}

// To returns what is attached to the digest.
func To(subject v1.Hash, from store.Reader) *Attached {
	return &Attached{from: from, subject: subject, tags: map[suffix]*once[manifest]{signatures: {}, attestations: {}, sbom: {}}}
}

func (a *Attached) tagged(ctx context.Context, s suffix) (manifest, error) {
	return a.tags[s].get(func() (manifest, error) { return readTag(ctx, a.from, s.of(a.subject), manifest{}) })
}

func (a *Attached) referrers(ctx context.Context) ([]v1.Descriptor, error) {
	return a.list.get(func() ([]v1.Descriptor, error) {
		entries, err := a.from.Referrers(ctx, a.subject)
		if len(entries) > MaxAttachments {
			return nil, fmt.Errorf("%w: %s has %d referrers, and may have %d", store.ErrLimit, a.subject, len(entries), MaxAttachments)
		}
		if errors.Is(err, store.ErrNotFound) {
			return nil, nil
		}
		return entries, err
	})
}

type once[T any] struct {
	sync.Once
	value T
	err   error
}

func (o *once[T]) get(read func() (T, error)) (T, error) {
	o.Do(func() { o.value, o.err = read() })
	return o.value, o.err
}
