package layout

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/everyarch/everyarch/images/store"
)

const dockerFile = "manifest.json"

// savedImage is an entry of Docker's manifest.json. Config and Layers are paths in the archive.
type savedImage struct {
	Config   string
	RepoTags []string
	Layers   []string
}

// digestInName finds the digest that a member's name claims. An old layer's directory is named by something else.
var digestInName = regexp.MustCompile(`(?:^|/|:)([0-9a-f]{64})(?:\.json|\.tar|\.tar\.gz)?$`)

// readDocker lists the images of manifest.json. That names what was really saved, where
// index.json may name an index whose other platforms were left out.
func (a *archive) readDocker(ctx context.Context, file io.Reader) error {
	var images []savedImage
	if err := readJSON(dockerFile, file, &images); err != nil {
		return err
	}
	originals, listed := a.originals(ctx), &catalog{}
	for _, image := range images {
		desc, found := originals[image.key()]
		if !found {
			var err error
			if desc, err = a.makeManifest(ctx, image); err != nil {
				return fmt.Errorf("%s: %w", dockerFile, err)
			}
		}
		if len(image.RepoTags) == 0 {
			image.RepoTags = []string{""}
		}
		for _, tag := range image.RepoTags {
			listed.entries = append(listed.entries, entryFor(tag, desc))
		}
	}
	a.catalog = listed
	return nil
}

func (s savedImage) key() string { return fmt.Sprint(s.Config, s.Layers) }

func savedAs(links store.Links) savedImage {
	image := savedImage{Config: blobPath(links.Config.Digest), Layers: []string{}}
	for _, layer := range links.Layers {
		image.Layers = append(image.Layers, blobPath(layer.Digest))
	}
	return image
}

// originals finds the manifests that a newer archive holds, so that its images keep their digests.
func (a *archive) originals(ctx context.Context) map[string]v1.Descriptor {
	found := map[string]v1.Descriptor{}
	for _, node := range reachable(ctx, &reader{files: a}, a.catalog.entries) {
		if node.Links.Config != nil {
			found[savedAs(node.Links).key()] = node.Desc
		}
	}
	return found
}

// reachable is store.ReadGraph for files that may lack some children.
func reachable(ctx context.Context, from *reader, roots []v1.Descriptor) (nodes []store.Node) {
	queue, seen := slices.Clone(roots), map[v1.Hash]bool{}
	for i := 0; i < len(queue); i++ {
		if desc := queue[i]; !seen[desc.Digest] {
			seen[desc.Digest] = true
			if links, err := from.links(ctx, desc); err == nil {
				nodes, queue = append(nodes, store.Node{Desc: desc, Links: links}), append(queue, links.Manifests...)
			}
		}
	}
	return nodes
}

func (a *archive) makeManifest(ctx context.Context, image savedImage) (v1.Descriptor, error) {
	var config struct {
		RootFS struct {
			DiffIDs []v1.Hash `json:"diff_ids"`
		}
	}
	if file := a.tar.open(image.Config); file != nil {
		// A damaged config is for its reader to report.
		_ = readJSON(image.Config, file, &config)
	}
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Layers: make([]v1.Descriptor, len(image.Layers))}
	var err error
	if manifest.Config, err = a.adopt(ctx, image.Config, types.OCIConfigJSON, v1.Hash{}); err != nil {
		return v1.Descriptor{}, err
	}
	for i, name := range image.Layers {
		mediaType, known := types.OCIUncompressedLayer, v1.Hash{}
		switch file := a.tar.open(name); {
		case file != nil && startsWith(file, gzipMagic):
			mediaType = types.OCILayer
		case file != nil && startsWith(file, zstdMagic):
			mediaType = types.OCILayerZStd
		case i < len(config.RootFS.DiffIDs):
			known = config.RootFS.DiffIDs[i]
		}
		if manifest.Layers[i], err = a.adopt(ctx, name, mediaType, known); err != nil {
			return v1.Descriptor{}, err
		}
	}
	content, err := json.Marshal(manifest)
	desc := store.Describe(manifest.MediaType, content)
	a.elsewhere[desc.Digest] = io.NewSectionReader(bytes.NewReader(content), 0, desc.Size)
	return desc, err
}

// adopt describes a member by the digest that it should have, and hashes it only where nothing says.
func (a *archive) adopt(ctx context.Context, name string, mediaType types.MediaType, digest v1.Hash) (v1.Descriptor, error) {
	file := a.tar.open(name)
	if claimed := digestInName.FindStringSubmatch(name); claimed != nil && digest == (v1.Hash{}) {
		digest = v1.Hash{Algorithm: "sha256", Hex: claimed[1]}
	}
	desc := v1.Descriptor{MediaType: mediaType, Digest: digest}
	var err error
	switch {
	case file == nil && digest == v1.Hash{}:
		return desc, fmt.Errorf("it names %q, which is not in the archive; save the image again", name)
	case file == nil:
		return desc, nil
	case digest == v1.Hash{}:
		desc.Digest, _, err = v1.SHA256(interruptible{io.NopCloser(fromStart(file)), ctx})
	}
	desc.Size, a.elsewhere[desc.Digest] = file.Size(), file
	return desc, err
}

// dockerView reduces an index.json to what `docker load` takes: images of one platform, under names of the form REPO:TAG.
func dockerView(ctx context.Context, from *reader, index *catalog) (*catalog, []savedImage, error) {
	view, flat, images := &catalog{}, &catalog{}, []savedImage{}
	for _, entry := range index.where(func(entry v1.Descriptor) bool { return !isAttachment(entry) }) {
		desc, err := onlyPlatform(ctx, from, entry)
		if err != nil {
			return nil, nil, err
		}
		name := nameOf(entry)
		_, isWhole := wholeReference(name)
		if !isWhole && name != "" {
			name += ":latest"
			if _, isWhole = wholeReference(name); !isWhole {
				return nil, nil, fmt.Errorf("%q is not a name that Docker loads; write docker-archive:FILE:REPO:TAG, with REPO in lower case", nameOf(entry))
			}
		}
		view.set(name, entry)
		flat.set(name, desc)
	}
	for _, desc := range store.Union(nil, flat.entries...) {
		links, err := from.links(ctx, desc)
		if err != nil {
			return nil, nil, err
		}
		image := savedAs(links)
		for _, entry := range flat.where(func(entry v1.Descriptor) bool { return entry.Digest == desc.Digest && nameOf(entry) != "" }) {
			image.RepoTags = append(image.RepoTags, nameOf(entry))
		}
		images = append(images, image)
	}
	return view, images, nil
}

func onlyPlatform(ctx context.Context, from *reader, desc v1.Descriptor) (v1.Descriptor, error) {
	links, err := from.links(ctx, desc)
	if err != nil || links.Config != nil {
		return desc, err
	}
	platforms := slices.DeleteFunc(links.Manifests, func(child v1.Descriptor) bool { return child.Platform != nil && child.Platform.OS == "unknown" })
	if len(platforms) != 1 {
		return desc, fmt.Errorf("a Docker archive holds one platform, and the image has %d; choose one with --platform, or write an oci-archive", len(platforms))
	}
	return onlyPlatform(ctx, from, platforms[0])
}
