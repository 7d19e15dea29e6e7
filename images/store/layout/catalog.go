package layout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/everyarch/everyarch/images/store"
)

const (
	refName        = "org.opencontainers.image.ref.name"
	containerdName = "io.containerd.image.name"
	// maxListed bounds the names in a message.
	maxListed = 20
)

// attachmentTag matches the tags of cosign's signatures and attestations, and of lists of referrers.
var attachmentTag = regexp.MustCompile(`(^|:)sha(256|512)-[0-9a-f]{64}(\.\w+)?$`)

// catalog is an index.json.
type catalog struct {
	entries     []v1.Descriptor
	annotations map[string]string
}

func readCatalog(file io.Reader) (*catalog, error) {
	var index v1.IndexManifest
	if err := readJSON(indexFile, file, &index); err != nil {
		return nil, err
	}
	return &catalog{index.Manifests, index.Annotations}, nil
}

func readJSON[T any](name string, file io.Reader, into *T) error {
	content, err := io.ReadAll(io.LimitReader(file, store.MaxManifestSize+1))
	if err = cmp.Or(err, store.CheckManifestSize(int64(len(content)))); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if err := json.Unmarshal(content, into); err != nil {
		return fmt.Errorf("%s is damaged, so restore it or make the image again: %w", name, err)
	}
	return nil
}

func (c *catalog) encode() ([]byte, error) {
	return json.Marshal(v1.IndexManifest{
		SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: append([]v1.Descriptor{}, c.entries...), Annotations: c.annotations,
	})
}

func (c *catalog) where(keep func(v1.Descriptor) bool) (kept []v1.Descriptor) {
	for _, entry := range c.entries {
		if keep(entry) {
			kept = append(kept, entry)
		}
	}
	return kept
}

func (c *catalog) nameless() []v1.Descriptor {
	return c.where(func(entry v1.Descriptor) bool { return nameOf(entry) == "" && store.IsManifest(entry.MediaType) })
}

// named finds a tag. Some tools write only the tag, and others a whole reference, which its tag then names too.
func (c *catalog) named(tag string) []v1.Descriptor {
	if exact := c.where(func(entry v1.Descriptor) bool { return nameOf(entry) == tag }); len(exact) > 0 {
		return exact
	}
	return c.where(func(entry v1.Descriptor) bool {
		return slices.ContainsFunc([]string{entry.Annotations[refName], entry.Annotations[containerdName]}, func(name string) bool {
			return strings.HasSuffix(name, ":"+tag) || strings.HasSuffix("/"+name, "/"+tag) || strings.HasSuffix("/"+name, "/"+tag+":latest")
		})
	})
}

// setOnly makes desc the image that a reference without a tag names, in place of a nameless one that it named before.
func (c *catalog) setOnly(desc v1.Descriptor) {
	if images := c.where(func(entry v1.Descriptor) bool { return !isAttachment(entry) }); len(images) == 1 && nameOf(images[0]) == "" {
		c.entries = c.where(isAttachment)
	}
	c.set("", desc)
}

// set points a tag at a manifest, in place. The empty tag lists it without a name, unless it is listed.
func (c *catalog) set(tag string, desc v1.Descriptor) {
	entry := entryFor(tag, desc)
	if tag == "" {
		c.entries = store.Union(c.entries, entry)
		return
	}
	hasTag := func(other v1.Descriptor) bool { return nameOf(other) == tag }
	place := slices.IndexFunc(c.entries, hasTag)
	c.entries = slices.DeleteFunc(slices.Clone(c.entries), hasTag)
	if place < 0 {
		// Images go before signatures, for the tools that take the first entry.
		place = slices.IndexFunc(c.entries, isAttachment)
		if place < 0 || isAttachment(entry) {
			place = len(c.entries)
		}
	}
	c.entries = slices.Insert(c.entries, place, entry)
}

func entryFor(tag string, desc v1.Descriptor) v1.Descriptor {
	entry := v1.Descriptor{MediaType: desc.MediaType, Size: desc.Size, Digest: desc.Digest}
	if tag != "" {
		entry.Annotations = map[string]string{refName: tag}
	}
	if full, isWhole := wholeReference(tag); isWhole {
		entry.Annotations[containerdName] = full
	}
	return entry
}

// wholeReference returns the name under which containerd imports a tag of the form REPO:TAG.
func wholeReference(tag string) (string, bool) {
	ref, err := store.ParseRef(tag)
	if err != nil || ref.Kind != store.Registry || ref.Tag == "" {
		return "", false
	}
	host, _, hasPath := strings.Cut(ref.Repository, "/")
	switch {
	case !hasPath:
		return "docker.io/library/" + tag, true
	case host != "localhost" && !strings.ContainsAny(host, ".:"):
		return "docker.io/" + tag, true
	}
	return tag, true
}

func nameOf(entry v1.Descriptor) string {
	return cmp.Or(entry.Annotations[refName], entry.Annotations[containerdName])
}

func isAttachment(entry v1.Descriptor) bool {
	kind := entry.Annotations["kind"] // as `cosign save` writes it
	return attachmentTag.MatchString(nameOf(entry)) || entry.Annotations["io.containerd.manifest.subject"] != "" ||
		kind == "dev.cosignproject.cosign/sigs" || kind == "dev.cosignproject.cosign/atts"
}

// arePlatformsOfOne reports whether entries share a name and differ in platform, as when index.json is itself the image's index.
func arePlatformsOfOne(entries []v1.Descriptor) bool {
	seen := map[string]bool{}
	for _, entry := range entries {
		first := entries[0]
		if entry.Platform == nil || nameOf(entry) != nameOf(first) || entry.Annotations[containerdName] != first.Annotations[containerdName] ||
			seen[entry.Platform.String()] && entry.Platform.OS != "unknown" {
			return false
		}
		seen[entry.Platform.String()] = true
	}
	return true
}

// listing names the images among entries, for a message.
func listing(entries []v1.Descriptor) string {
	var names []string
	shared := map[string]int{}
	for _, entry := range entries {
		shared[nameOf(entry)]++
	}
	for _, entry := range entries {
		name := nameOf(entry)
		if shared[name] > 1 {
			name = entry.Annotations[containerdName]
		}
		if !isAttachment(entry) {
			names = append(names, cmp.Or(name, "@"+entry.Digest.String()))
		}
	}
	slices.Sort(names)
	if len(names) > maxListed {
		names = append(names[:maxListed], fmt.Sprintf("and %d more", len(names)-maxListed))
	}
	return cmp.Or(strings.Join(names, ", "), "no images")
}
