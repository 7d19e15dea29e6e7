package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"
)

const (
	// MaxGraphDepth bounds how deeply the indexes of a copied image nest.
	MaxGraphDepth = 16
	// MaxGraphManifests bounds the manifests of one copy.
	MaxGraphManifests = 10_000
	// maxGraphBytes bounds those manifests together, since all are held in memory.
	maxGraphBytes = 128 << 20
	// Parallel is how many blobs or manifests one operation works on at once.
	Parallel = 32
)

// Graph is all that some manifests reach, each digest once. Its blobs and manifests are
// written apart, so that blobs can travel before a verdict and manifests only after it.
type Graph struct {
	// Blobs are the configs and layers.
	Blobs []v1.Descriptor
	// Manifests holds the roots too.
	Manifests []Node

	from Reader
}

// Node is a manifest or an index in a Graph.
type Node struct {
	Desc    v1.Descriptor
	Content []byte
	Links   Links
}

// ReadGraph reads the manifests that the roots reach. It follows no subject and reads no blob.
func ReadGraph(ctx context.Context, from Reader, roots ...v1.Descriptor) (*Graph, error) {
	graph := &Graph{from: from}
	var known, blobs []v1.Descriptor
	var size int64
	for depth, next := 0, roots; ; depth++ {
		done := len(known)
		known, next = Union(known, next...), nil
		if len(known) == done {
			graph.Blobs = Union(nil, blobs...)
			return graph, nil
		}
		for _, desc := range known[done:] {
			size += min(max(desc.Size, 0), MaxManifestSize)
		}
		if depth > MaxGraphDepth || len(known) > MaxGraphManifests || size > maxGraphBytes {
			return nil, fmt.Errorf("%w: an image may have %d manifests, of %d MiB together, nested %d deep",
				ErrLimit, MaxGraphManifests, maxGraphBytes>>20, MaxGraphDepth)
		}
		graph.Manifests = append(graph.Manifests, make([]Node, len(known)-done)...)
		err := ForEach(ctx, known[done:], func(ctx context.Context, i int, desc v1.Descriptor) (err error) {
			graph.Manifests[done+i], err = readNode(ctx, from, desc)
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, node := range graph.Manifests[done:] {
			if node.Links.Config != nil {
				blobs = append(blobs, *node.Links.Config)
			}
			blobs = append(blobs, node.Links.Layers...)
			for _, child := range node.Links.Manifests {
				// An index may list blobs too, as BuildKit's cache does.
				if IsManifest(child.MediaType) || child.MediaType == "" {
					next = append(next, child)
				} else {
					blobs = append(blobs, child)
				}
			}
		}
	}
}

func readNode(ctx context.Context, from Reader, desc v1.Descriptor) (Node, error) {
	content, err := from.Manifest(ctx, desc)
	if err != nil {
		return Node{}, err
	}
	links, err := ParseLinks(content)
	if err != nil {
		return Node{}, fmt.Errorf("%s: %w", desc.Digest, err)
	}
	if desc.MediaType == "" {
		desc.MediaType = links.MediaType
	}
	return Node{desc, content, links}, nil
}

// PutBlobs copies the blobs. A foreign layer, which runtimes fetch from its own URLs, stays
// behind if its licence forbids a copy or the source does not hold it.
func (g *Graph) PutBlobs(ctx context.Context, to Writer) error {
	return ForEach(ctx, g.Blobs, func(ctx context.Context, _ int, blob v1.Descriptor) error {
		if len(blob.URLs) > 0 && (!blob.MediaType.IsDistributable() || errors.Is(g.from.Confirm(ctx, blob), ErrNotFound)) {
			return nil
		}
		return to.PutBlob(ctx, blob, g.from)
	})
}

// PutManifests stores the manifests by digest, each after all that it lists. Call PutBlobs first.
func (g *Graph) PutManifests(ctx context.Context, to Writer) error {
	waiting := map[v1.Hash]bool{}
	for _, node := range g.Manifests {
		waiting[node.Desc.Digest] = true
	}
	for len(waiting) > 0 {
		ready := slices.DeleteFunc(slices.Clone(g.Manifests), func(node Node) bool {
			return !waiting[node.Desc.Digest] ||
				slices.ContainsFunc(node.Links.Manifests, func(child v1.Descriptor) bool { return waiting[child.Digest] })
		})
		err := ForEach(ctx, ready, func(ctx context.Context, _ int, node Node) error {
			return to.PutManifest(ctx, node.Desc, node.Content)
		})
		if err != nil {
			return err
		}
		for _, node := range ready {
			delete(waiting, node.Desc.Digest)
		}
	}
	return nil
}

// Copy stores the roots by digest, with all that they reach. It neither tags nor commits.
func Copy(ctx context.Context, to Writer, from Reader, roots ...v1.Descriptor) error {
	graph, err := ReadGraph(ctx, from, roots...)
	if err != nil {
		return err
	}
	if err := graph.PutBlobs(ctx, to); err != nil {
		return err
	}
	return graph.PutManifests(ctx, to)
}

// Put copies an image to ref, tags it and commits. It verifies nothing, and brings no signatures.
func Put(ctx context.Context, opener Opener, ref Ref, image Image) (err error) {
	to, err := opener.Writer(ctx, ref)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	if err := Copy(ctx, to, image.Store, image.Root); err != nil {
		return err
	}
	root, err := image.Store.Manifest(ctx, image.Root)
	if err != nil {
		return err
	}
	tag := ref.Tag
	if ref.Digest == "" {
		tag = ref.Reference()
	}
	if err := to.Tag(ctx, tag, image.Root, root); err != nil {
		return err
	}
	return to.Commit(ctx)
}

// ForEach works on up to Parallel items at once, and stops at the first error.
func ForEach[T any](ctx context.Context, items []T, work func(ctx context.Context, i int, item T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(Parallel)
	for i, item := range items {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return work(ctx, i, item)
		})
	}
	return group.Wait()
}
