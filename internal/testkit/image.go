package testkit

import (
	"bytes"
	"encoding/json"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
)

// Image describes one platform's image.
type Image struct {
	Platform    platform.Platform
	Config      v1.Config
	Layers      []Layer
	Steps       []string        // the layers' history; "COPY layerN /" by default
	LayerType   types.MediaType // gzip by default
	Annotations map[string]string
}

// Healthy returns an image whose entrypoint is a static program for the architecture.
func Healthy(arch string) Image {
	return Image{
		Platform: platform.Linux(arch),
		Config:   v1.Config{Entrypoint: []string{"/app"}, User: "1001"},
		Layers:   []Layer{{File("/app", Static(arch))}},
	}
}

// Each returns an image for each of the default platforms.
func Each(image func(arch string) Image) (images []Image) {
	for _, p := range platform.Default() {
		images = append(images, image(p.Arch))
	}
	return images
}

// AddTo stores the image and returns its index entry.
func (i Image) AddTo(memory *store.Memory) v1.Descriptor {
	config := v1.ConfigFile{
		OS: i.Platform.OS, Architecture: i.Platform.Arch, Variant: i.Platform.Variant,
		Config: i.Config, RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{}},
	}
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Layers: []v1.Descriptor{}, Annotations: i.Annotations}
	for n, layer := range i.Layers {
		plain := layer.Tar()
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, store.Describe("", plain).Digest)
		step := fmt.Sprintf("COPY layer%d /", n)
		if n < len(i.Steps) {
			step = i.Steps[n]
		}
		config.History = append(config.History, v1.History{CreatedBy: step})
		manifest.Layers = append(manifest.Layers, memory.Add(Compress(i.LayerType, plain)))
	}
	manifest.Config = AddJSON(memory, types.OCIConfigJSON, config)
	desc := AddJSON(memory, manifest.MediaType, manifest)
	desc.Platform = i.Platform.OCI()
	return desc
}

// Compress packs a tar as the media type says; the empty type means gzip.
func Compress(mediaType types.MediaType, plain []byte) (types.MediaType, []byte) {
	switch mediaType {
	case types.OCIUncompressedLayer:
		return mediaType, plain
	case types.OCILayerZStd:
		encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
		must(err)
		return mediaType, encoder.EncodeAll(plain, nil)
	}
	var packed bytes.Buffer
	writer, err := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	must(err)
	_, err = writer.Write(plain)
	must(err)
	must(writer.Close())
	return types.OCILayer, packed.Bytes()
}

// AddJSON stores a manifest, an index or a config.
func AddJSON[T any](memory *store.Memory, mediaType types.MediaType, value T) v1.Descriptor {
	content, err := json.Marshal(value)
	must(err)
	return memory.Add(mediaType, content)
}

// AddIndex stores an index of the entries.
func AddIndex(memory *store.Memory, entries ...v1.Descriptor) v1.Descriptor {
	return AddJSON(memory, types.OCIImageIndex, v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: entries})
}

// Index returns an index of the images, in memory, named "test".
func Index(images ...Image) store.Image {
	memory := &store.Memory{}
	entries := []v1.Descriptor{}
	for _, image := range images {
		entries = append(entries, image.AddTo(memory))
	}
	return store.Image{Name: "test", Store: memory, Root: AddIndex(memory, entries...)}
}

// Bare returns the image as a manifest with no index, in memory, named "test".
func (i Image) Bare() store.Image {
	memory := &store.Memory{}
	root := i.AddTo(memory)
	root.Platform = nil
	return store.Image{Name: "test", Store: memory, Root: root}
}
