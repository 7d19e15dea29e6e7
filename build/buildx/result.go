package buildx

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/build/dockerfile"
	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/store/layout"
)

const (
	referenceType   = "vnd.docker.reference.type"
	referenceDigest = "vnd.docker.reference.digest"
)

// readResult takes over the layout that buildx wrote. Its blobs stay open, and so outlive the directory.
func (b build) readResult(ctx context.Context, dir string, into *store.Memory) ([]*dockerfile.Image, error) {
	built, err := store.Find(ctx, layout.Opener{}, store.Ref{Kind: store.Layout, Repository: dir})
	if err != nil {
		return nil, err
	}
	children, err := index.Read(ctx, built)
	if err != nil {
		return nil, err
	}
	if err := holdBlobs(dir, children, into); err != nil {
		return nil, err
	}
	entries := make([]index.Entry, len(children))
	for i, child := range children {
		entries[i] = child.Entry
	}
	var images []*dockerfile.Image
	for _, p := range b.parts {
		at := index.Pick(entries, p.platform)
		if len(children) == 1 {
			// A lone manifest has the platform of its config, where a base's variant stands.
			at = 0
		}
		if at < 0 {
			return nil, fmt.Errorf("it has %s, and no %s", platform.Join(index.Platforms(entries)), p.platform)
		}
		image := &dockerfile.Image{Platform: children[at].ConfigPlatform(), Manifest: children[at].Manifest, Bases: p.bases}
		for _, child := range children {
			if child.Attestation() && child.Desc.Annotations[referenceDigest] == children[at].Desc.Digest.String() {
				image.Attestations = append(image.Attestations, child.Manifest)
			}
		}
		images = append(images, image)
	}
	return images, nil
}

func holdBlobs(dir string, children []*index.Child, into *store.Memory) error {
	// Through a Root, even Windows lets an open file be removed.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var blobs []v1.Descriptor
	for _, child := range children {
		blobs = store.Union(store.Union(blobs, child.Manifest.Config), child.Manifest.Layers...)
	}
	for _, blob := range blobs {
		file, err := root.Open(path.Join("blobs", blob.Digest.Algorithm, blob.Digest.Hex))
		if err != nil {
			return err
		}
		into.AddStream(blob, func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(file, 0, blob.Size)), nil })
	}
	return nil
}

// Attach stores an image's attestation manifests, pointed at its final manifest, and returns their index entries.
func Attach(into *store.Memory, image *dockerfile.Image, manifest v1.Descriptor) (entries []v1.Descriptor, err error) {
	for _, attestation := range image.Attestations {
		if attestation.Subject != nil {
			attestation.Subject = &v1.Descriptor{MediaType: manifest.MediaType, Size: manifest.Size, Digest: manifest.Digest}
		}
		content, err := json.Marshal(attestation)
		if err != nil {
			return nil, err
		}
		entry := into.Add(attestation.MediaType, content)
		entry.Platform = &v1.Platform{OS: "unknown", Architecture: "unknown"}
		entry.Annotations = map[string]string{referenceType: "attestation-manifest", referenceDigest: manifest.Digest.String()}
		entries = append(entries, entry)
	}
	return entries, nil
}
