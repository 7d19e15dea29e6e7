package publish

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
)

// Merged is one index over the platforms of several parts.
type Merged struct {
	// Result joins what the parts carry for attestations. It has no Engine if everyarch did not build them.
	build.Result
	// Origins maps each manifest to the store of its part.
	Origins map[v1.Hash]store.Reader
}

type part struct {
	build.Result
	Outline
	children []*index.Child
	graph    *store.Graph
}

// Merge joins parts into an index that does not depend on their order. It refuses
// parts that overlap, or that do not come from the same source.
func Merge(ctx context.Context, name string, images []store.Image) (Merged, error) {
	parts := make([]part, len(images))
	err := store.ForEach(ctx, images, func(ctx context.Context, i int, image store.Image) (err error) {
		if parts[i], err = readPart(ctx, image); IsBroken(err) {
			return finding.Refuse("the part %s is not whole; build it again: %w", image.Name, err)
		}
		return err
	})
	if err != nil {
		return Merged{}, err
	}
	if err := cmp.Or(refuseOverlap(parts), refuseStrangers(parts)); err != nil {
		return Merged{}, err
	}

	content := &store.Memory{}
	merged := Merged{
		Result:  build.Result{SBOMs: map[v1.Hash][]byte{}, Bases: map[string]v1.Hash{}},
		Origins: map[v1.Hash]store.Reader{},
	}
	var entries []v1.Descriptor
	shared := maps.Clone(parts[0].Annotations)
	for _, p := range parts {
		for _, child := range p.children {
			entries = append(entries, entryOf(child))
		}
		for _, node := range p.graph.Manifests {
			content.AddAs(node.Desc, node.Content)
			merged.Origins[node.Desc.Digest] = p.Image.Store
		}
		for _, blob := range p.graph.Blobs {
			content.Link(blob, p.Image.Store)
		}
		maps.DeleteFunc(shared, func(key, value string) bool { return p.Annotations[key] != value })
		maps.Copy(merged.SBOMs, p.SBOMs)
		maps.Copy(merged.Bases, p.Bases)
		merged.ArgNames = append(merged.ArgNames, p.ArgNames...)
		merged.Engine, merged.Dockerfile = max(merged.Engine, p.Engine), max(merged.Dockerfile, p.Dockerfile)
	}
	root, manifest, err := build.Index(entries, shared)
	content.AddAs(root, manifest)
	merged.Image = store.Image{Name: name, Store: content, Root: root}
	return merged, err
}

func readPart(ctx context.Context, image store.Image) (p part, err error) {
	if p.graph, err = store.ReadGraph(ctx, image.Store, image.Root); err != nil {
		return p, err
	}
	if p.Outline, err = Describe(ctx, image); err != nil {
		return p, err
	}
	if p.children, err = index.Read(ctx, image); err != nil {
		return p, err
	}
	p.Result, err = build.ReadResult(ctx, image)
	return p, err
}

// entryOf gives a bare manifest the platform of its config, and none of a layout's names.
func entryOf(child *index.Child) v1.Descriptor {
	entry := child.Desc
	if entry.Platform == nil || entry.Annotations["org.opencontainers.image.ref.name"] != "" {
		entry = v1.Descriptor{MediaType: entry.MediaType, Size: entry.Size, Digest: entry.Digest}
		if child.Platform != (platform.Platform{}) {
			entry.Platform = child.Platform.OCI()
			if child.Config != nil {
				entry.Platform.OSVersion = child.Config.OSVersion
			}
		}
	}
	return entry
}

func refuseOverlap(parts []part) error {
	type claim struct {
		platform platform.Platform
		// An index has one Windows image for each release of Windows.
		osVersion string
	}
	claimed := map[claim]string{}
	for _, p := range parts {
		if len(p.Platforms) == 0 {
			return finding.Refuse("the part %s holds no platform's image", p.Image.Name)
		}
		for _, child := range p.children {
			if child.Attestation() || child.Config == nil {
				continue
			}
			c := claim{child.Platform, child.Config.OSVersion}
			if first, taken := claimed[c]; taken {
				return &DuplicateError{c.platform, first, p.Image.Name}
			}
			claimed[c] = p.Image.Name
		}
	}
	return nil
}

// DuplicateError refuses two parts that have the same platform.
type DuplicateError struct {
	Platform      platform.Platform
	First, Second string
}

func (e *DuplicateError) Error() string {
	return fmt.Sprintf("%s and %s both have %s; give each platform once", e.First, e.Second, e.Platform)
}

func (e *DuplicateError) Unwrap() error { return finding.ErrRefused }

func refuseStrangers(parts []part) error {
	traits := []struct{ key, plural string }{{build.AnnotationRevision, "commits"}}
	// Other builders put the platform into the version or the title.
	if !slices.ContainsFunc(parts, func(p part) bool { return p.Engine == "" }) {
		traits = append(traits, []struct{ key, plural string }{{build.AnnotationVersion, "versions"}, {build.AnnotationTitle, "images"}}...)
	}
	for _, trait := range traits {
		var first, firstName string
		for _, p := range parts {
			for _, child := range p.children {
				if child.Attestation() || child.Config == nil {
					continue
				}
				value := cmp.Or(child.Manifest.Annotations[trait.key], p.Annotations[trait.key], child.Config.Config.Labels[trait.key], "none that it states")
				if first == "" {
					first, firstName = value, p.Image.Name
				} else if value != first {
					return finding.Refuse("the parts were built from different %s: %s from %s, and %s from %s; build them all from one checkout",
						trait.plural, firstName, first, p.Image.Name, value)
				}
			}
		}
	}
	return nil
}
