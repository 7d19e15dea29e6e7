package signature

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/everyarch/everyarch/images/store"
)

// Update collects what is to be attached to one digest at a destination, so that Write
// writes each tag once. Carry and the Add methods may run in parallel.
type Update struct {
	// Present is what the destination had before.
	Present *Attached

	to      store.Writer
	subject v1.Descriptor
	depth   int
	// raced is set when a tag has changed under our hands.
	raced atomic.Bool

	mu sync.Mutex
	// content supplies the blobs, which are made here or linked from the source.
	content store.Memory
	blobs   []v1.Descriptor
	// parts are what the copied referrers are made of.
	parts     []*store.Graph
	referrers []manifest
	tags      map[suffix]*addition
	nested    []*Update
}

// addition is what a legacy tag gains.
type addition struct {
	layers []v1.Descriptor
	// original is the source's manifest, which keeps its digest where nothing else joins it.
	original manifest
	// last is what the tag held when it was last read or written, and config the last one uploaded for it.
	last   manifest
	config v1.Hash
}

// NewUpdate returns an Update that attaches nothing yet.
func NewUpdate(subject v1.Descriptor, to store.Writer) *Update {
	subject = v1.Descriptor{MediaType: subject.MediaType, Size: subject.Size, Digest: subject.Digest}
	return &Update{Present: To(subject.Digest, to), to: to, subject: subject, tags: map[suffix]*addition{}}
}

// Empty reports whether there is nothing to write.
func (u *Update) Empty() bool {
	return len(u.tags)+len(u.referrers) == 0 && !slices.ContainsFunc(u.nested, func(n *Update) bool { return !n.Empty() })
}

// AddLegacy adds a signature over a Payload, unless the verifier would reject it.
func (u *Update) AddLegacy(payload []byte, seal Seal, verifier Verifier) error {
	annotations := seal.annotations()
	if why := judgeLegacy(annotations, payload, verifier, "", u.subject.Digest); why != nil {
		return fmt.Errorf("the new signature %w", why)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	layer := u.addBlob(payloadMediaType, payload)
	layer.Annotations = annotations
	u.addLayers(signatures, layer)
	return nil
}

// AddBundle adds a signed Statement, unless the verifier would reject it.
func (u *Update) AddBundle(predicateType string, statement []byte, seal Seal, verifier Verifier) error {
	bundle, err := seal.bundle(statement)
	if err != nil {
		return err
	}
	if len(bundle) > store.MaxManifestSize {
		return fmt.Errorf("%w: the attestation %s has %d bytes, and may have %d", store.ErrLimit, predicateType, len(bundle), store.MaxManifestSize)
	}
	if why := judgeBundle(bundle, verifier, predicateType, u.subject.Digest); why != nil {
		return fmt.Errorf("the new signature %w", why)
	}
	u.addReferrer(predicateType, bundle)
	return nil
}

func (u *Update) addReferrer(predicateType string, bundle []byte) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.referrers = append(u.referrers, newManifest(v1.Manifest{
		ArtifactType: bundleMediaType, Subject: &u.subject,
		Config:      u.addBlob(emptyMediaType, []byte("{}")),
		Layers:      []v1.Descriptor{u.addBlob(bundleMediaType, bundle)},
		Annotations: map[string]string{contentAnnotation: "dsse-envelope", predicateAnnotation: predicateType},
	}))
}

func newManifest(m v1.Manifest) manifest {
	m.SchemaVersion, m.MediaType = 2, types.OCIManifestSchema1
	raw := encode(m)
	return manifest{desc: store.Describe(m.MediaType, raw), raw: raw, config: &m.Config, layers: m.Layers}
}

func (u *Update) addBlob(mediaType types.MediaType, content []byte) v1.Descriptor {
	desc := u.content.Add(mediaType, content)
	u.blobs = append(u.blobs, desc)
	return desc
}

func (u *Update) addLayers(s suffix, layers ...v1.Descriptor) {
	if u.tags[s] == nil {
		u.tags[s] = &addition{}
	}
	u.tags[s].layers = append(u.tags[s].layers, layers...)
}

// lacking returns the wanted layers that are not among those present. Signatures of one payload differ only in their annotations.
func lacking(present, wanted []v1.Descriptor) (missing []v1.Descriptor) {
	for _, layer := range wanted {
		same := func(d v1.Descriptor) bool {
			return d.Digest == layer.Digest && maps.Equal(d.Annotations, layer.Annotations)
		}
		if !slices.ContainsFunc(present, same) && !slices.ContainsFunc(missing, same) {
			missing = append(missing, layer)
		}
	}
	return missing
}

func lists(entries []v1.Descriptor, digest v1.Hash) bool {
	return slices.ContainsFunc(entries, func(entry v1.Descriptor) bool { return entry.Digest == digest })
}
