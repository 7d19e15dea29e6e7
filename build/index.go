package build

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/placeholder"
)

// The standard annotations.
const (
	AnnotationCreated    = "org.opencontainers.image.created"
	AnnotationRevision   = "org.opencontainers.image.revision"
	AnnotationVersion    = "org.opencontainers.image.version"
	AnnotationSource     = "org.opencontainers.image.source"
	AnnotationTitle      = "org.opencontainers.image.title"
	AnnotationBaseName   = "org.opencontainers.image.base.name"
	AnnotationBaseDigest = "org.opencontainers.image.base.digest"
)

// Index returns the index of entries, the same in whatever order they come: platforms
// sorted, then attestations. A built index has the same annotations whatever its platforms,
// so the entries of one-platform builds, with those annotations, give the whole build's digest.
func Index(entries []v1.Descriptor, annotations map[string]string) (v1.Descriptor, []byte, error) {
	sorted := append([]v1.Descriptor{}, entries...)
	slices.SortFunc(sorted, func(a, b v1.Descriptor) int {
		rankA, platformA := placeOf(a)
		rankB, platformB := placeOf(b)
		return cmp.Or(cmp.Compare(rankA, rankB), platform.Compare(platformA, platformB), cmp.Compare(a.Digest.Hex, b.Digest.Hex))
	})
	content, err := json.Marshal(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: sorted, Annotations: annotations})
	return store.Describe(types.OCIImageIndex, content), content, err
}

func placeOf(entry v1.Descriptor) (rank int, p platform.Platform) {
	if entry.Platform == nil || entry.Platform.OS == "unknown" {
		return 1, p
	}
	return 0, platform.FromOCI(*entry.Platform)
}

// annotations returns what both the index and each manifest say about an image.
func (s Source) annotations(title string) map[string]string {
	annotations := map[string]string{AnnotationCreated: s.date(), AnnotationTitle: title}
	for key, value := range map[string]string{AnnotationRevision: s.Commit, AnnotationVersion: s.Version, AnnotationSource: s.URL} {
		if value != "" {
			annotations[key] = value
		}
	}
	return annotations
}

func (s Source) date() string { return time.Unix(s.Epoch, 0).UTC().Format(time.RFC3339) }

var leadingV = regexp.MustCompile(`^v(\d)`)

// values returns what the placeholders of an image's description stand for.
func (s Source) values(target platform.Platform) placeholder.Values {
	values := placeholder.Values{
		"Version": s.Version, "BareVersion": leadingV.ReplaceAllString(s.Version, "$1"),
		"Commit": s.Commit, "ShortCommit": s.Commit[:min(len(s.Commit), 7)], "Date": s.date(),
	}
	if target.OS != "" {
		values["OS"], values["Arch"], values["Variant"] = target.OS, target.Arch, target.Variant
	}
	return values
}
