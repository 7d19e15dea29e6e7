package dockerfile

import (
	"archive/tar"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/build/dockerfile/filetree"
	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/rootfs"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/memo"
)

var ociLayerTypes = map[types.MediaType]types.MediaType{
	types.DockerLayer:                                   types.OCILayer,
	types.DockerUncompressedLayer:                       types.OCIUncompressedLayer,
	types.DockerForeignLayer:                            types.OCIRestrictedLayer,
	"application/vnd.docker.image.rootfs.diff.tar.zstd": types.OCILayerZStd,
}

// base is one platform of an image that a Dockerfile names.
type base struct {
	Base
	store  store.Reader
	child  *index.Child
	config dockerspec.DockerOCIImage
	layers []v1.Descriptor
}

type baseKey struct {
	name     string
	platform platform.Platform
}

// Bases reads the manifests of the images that a Dockerfile names, all at once. If one lacks
// its platform, the error wraps an *index.MissingPlatformError.
func (e *Engine) Bases(ctx context.Context, file *File, uses []ImageUse) (bases []Base, err error) {
	found := make([]*base, len(uses))
	group, ctx := errgroup.WithContext(ctx)
	for i, use := range uses {
		group.Go(func() (err error) {
			if found[i], err = e.base(ctx, use.Name, use.Platform); err != nil {
				return &LineError{file: file.Name, line: use.Line, err: err}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, use := range uses {
		bases = addBase(bases, found[i].Base, use.Final)
	}
	return bases, nil
}

func addBase(bases []Base, next Base, final bool) []Base {
	at := slices.IndexFunc(bases, func(b Base) bool { return b.Name == next.Name && b.Manifest == next.Manifest })
	if at < 0 {
		at, bases = len(bases), append(bases, next)
	}
	bases[at].Final = bases[at].Final || final
	return bases
}

func (e *Engine) base(ctx context.Context, name string, want platform.Platform) (*base, error) {
	return e.bases.Do(ctx, baseKey{name, want}, func() (*base, error) {
		image, err := e.images.Do(ctx, name, func() (store.Image, error) {
			ref, err := store.ParseRef(name)
			if err != nil {
				return store.Image{}, err
			}
			image, err := store.Find(ctx, e.Opener, ref)
			if err != nil {
				return image, &BaseError{name, err}
			}
			return image, nil
		})
		if err != nil {
			return nil, err
		}
		child, err := index.Select(ctx, image, want)
		if err != nil {
			return nil, err
		}
		return newBase(image, child)
	})
}

func newBase(image store.Image, child *index.Child) (*base, error) {
	b := &base{Base: Base{Name: image.Name, Index: image.Root.Digest, Manifest: child.Desc.Digest}, store: image.Store, child: child}
	if err := json.Unmarshal(child.RawConfig, &b.config); err != nil {
		return nil, fmt.Errorf("%s has no image config that can be read: %w", image.Name, err)
	}
	b.HasTriggers = len(b.config.Config.OnBuild) > 0
	for _, desc := range child.Manifest.Layers {
		if converted, ok := ociLayerTypes[desc.MediaType]; ok {
			desc.MediaType = converted
		}
		b.layers = append(b.layers, desc)
	}
	// Each layer needs one line of history, or later steps would be matched with the wrong layers.
	unmatched := len(b.layers)
	for i := range b.config.History {
		if line := &b.config.History[i]; !line.EmptyLayer {
			line.EmptyLayer, unmatched = unmatched == 0, max(unmatched-1, 0)
		}
	}
	b.config.History = append(b.config.History, make([]ocispec.History, unmatched)...)
	return b, nil
}

// baseTree returns a base's files, from the indexes of its layers.
func (e *Engine) baseTree(ctx context.Context, b *base) (*filetree.Node, error) {
	return e.trees.Do(ctx, b, func() (*filetree.Node, error) {
		merged, err := rootfs.Load(ctx, e.Indexer, b.store, b.child)
		if err != nil {
			return nil, &BaseError{b.Name, err}
		}
		c := &converter{archives: map[*rootfs.Layer]*filetree.Archive{}}
		for _, l := range merged.Layers {
			c.archives[l] = &filetree.Archive{Digest: l.Desc.Digest.String(), Walk: func(ctx context.Context, visit filetree.Visit) error {
				return layer.Walk(ctx, l.Store, l.Desc, layer.Visitor(visit))
			}}
		}
		return c.node(merged.Root), nil
	})
}

// converter turns a root file system into a tree, one directory at a time.
type converter struct {
	archives map[*rootfs.Layer]*filetree.Archive
	bodies   memo.Map[*layer.Entry, *filetree.Body]
}

func (c *converter) node(from *rootfs.Node) *filetree.Node {
	node := filetree.Node{
		Mode:  (&tar.Header{Mode: int64(from.Mode)}).FileInfo().Mode(),
		Owner: filetree.Owner{UID: int(from.UID), GID: int(from.GID)}, Capability: from.Capability,
	}
	switch from.Kind {
	case layer.Dir:
		node.Mode |= fs.ModeDir
		return node.Lazy(func() (map[string]*filetree.Node, error) {
			children := map[string]*filetree.Node{}
			for name, child := range from.Children() {
				children[name] = c.node(child)
			}
			return children, nil
		})
	case layer.Symlink:
		node.Mode, node.Target = fs.ModeSymlink|fs.ModePerm, from.Link
	case layer.File:
		node.Body = c.bodies.Value(from.Entry, func() *filetree.Body {
			body := &filetree.Body{Size: from.Size, Archive: c.archives[from.Layer], Position: from.Position}
			if int64(len(from.Body)) == from.Size {
				body.Data = []byte(from.Body)
			}
			return body
		})
	default:
		node.Mode |= fs.ModeIrregular
	}
	return &node
}
