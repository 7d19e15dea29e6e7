package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// ErrSchema1 means that a manifest has Docker's first format, which has no config and no sizes.
var ErrSchema1 = errors.New("the image has a Docker schema 1 manifest, which current runtimes no longer pull; " +
	"push it again with a current tool, such as `skopeo copy --format v2s2`")

// Links is what a manifest or an index points at.
type Links struct {
	SchemaVersion int
	MediaType     types.MediaType
	ArtifactType  string
	Config        *v1.Descriptor
	Layers        []v1.Descriptor
	Manifests     []v1.Descriptor
	Subject       *v1.Descriptor
	Annotations   map[string]string
}

// ParseLinks reads a manifest or an index, and infers the media type where it states none.
func ParseLinks(manifest []byte) (Links, error) {
	var links Links
	if err := json.Unmarshal(manifest, &links); err != nil {
		return Links{}, fmt.Errorf("not a manifest or an index: %w", err)
	}
	switch {
	case links.SchemaVersion == 1:
		return Links{}, ErrSchema1
	case links.Config != nil:
		links.MediaType = cmp.Or(links.MediaType, types.OCIManifestSchema1)
	case links.Manifests != nil:
		links.MediaType = cmp.Or(links.MediaType, types.OCIImageIndex)
	case !IsManifest(links.MediaType):
		return Links{}, errors.New("not a manifest or an index: it has neither a config nor a list of manifests")
	}
	return links, nil
}

// IsManifest reports whether the media type is that of a manifest or an index.
func IsManifest(mediaType types.MediaType) bool { return mediaType.IsImage() || mediaType.IsIndex() }

// CheckManifestSize refuses a manifest that is too large to hold in memory.
func CheckManifestSize(size int64) error {
	if size > MaxManifestSize {
		return fmt.Errorf("%w: a manifest or index may have %d bytes, and this one has more", ErrLimit, MaxManifestSize)
	}
	return nil
}

// ReferrerOf returns a manifest's subject, if it has one, and its entry in that subject's list of referrers.
func ReferrerOf(desc v1.Descriptor, manifest []byte) (subject *v1.Hash, entry v1.Descriptor, err error) {
	var links Links
	if err := json.Unmarshal(manifest, &links); err != nil || links.Subject == nil {
		return nil, entry, err
	}
	entry = v1.Descriptor{
		MediaType: desc.MediaType, Size: desc.Size, Digest: desc.Digest,
		ArtifactType: links.ArtifactType, Annotations: links.Annotations,
	}
	if entry.ArtifactType == "" && links.Config != nil {
		entry.ArtifactType = string(links.Config.MediaType)
	}
	return &links.Subject.Digest, entry, nil
}

// ReferrersTag names the index that lists a subject's referrers where there is no referrers API.
func ReferrersTag(subject v1.Hash) string {
	return subject.Algorithm + "-" + subject.Hex[:min(len(subject.Hex), 64)]
}

// NewIndex returns an OCI index of the entries.
func NewIndex(entries []v1.Descriptor) (v1.Descriptor, []byte, error) {
	index, err := json.Marshal(v1.IndexManifest{
		SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: append([]v1.Descriptor{}, entries...),
	})
	return Describe(types.OCIImageIndex, index), index, err
}

// Union returns list, followed by those of more whose digests it lacks.
func Union(list []v1.Descriptor, more ...v1.Descriptor) []v1.Descriptor {
	list = slices.Clip(list)
	seen := map[v1.Hash]bool{}
	for _, desc := range list {
		seen[desc.Digest] = true
	}
	for _, desc := range more {
		if !seen[desc.Digest] {
			list, seen[desc.Digest] = append(list, desc), true
		}
	}
	return list
}
