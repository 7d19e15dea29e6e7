package build

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/build/buildx"
	"github.com/everyarch/everyarch/build/dockerfile"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
)

// describingLabels are copied into the annotations, where registries look for them in an index.
var describingLabels = []string{"authors", "description", "documentation", "licenses", "source", "title", "url", "vendor"}

// finished is one platform's image, in its store.
type finished struct {
	// entries are the index's: the manifest, then BuildKit's attestations.
	entries []v1.Descriptor
	// annotations are those that the platform would give an index of its own.
	annotations map[string]string
	bases       []dockerfile.Base
	sbom        []byte
}

// build makes the image with one engine: the embedded one, if that can make every platform.
func (j *job) build(ctx context.Context) (Result, error) {
	memory := &store.Memory{}
	var why *dockerfile.HandOver
	for _, t := range j.targets {
		why = cmp.Or(why, t.handOver)
	}
	if why == nil && j.Engine != Buildx {
		parts, err := j.each(func(_ int, t *target) (finished, error) { return t.assemble(ctx, memory) })
		if err == nil {
			return j.result(Embedded, parts, memory)
		}
		if why, err = j.allowHandOver(err); err != nil {
			return Result{}, err
		}
	}
	parts, err := j.throughBuildx(ctx, why, memory)
	if err != nil {
		return Result{}, err
	}
	return j.result(Buildx, parts, memory)
}

func (j *job) throughBuildx(ctx context.Context, why *dockerfile.HandOver, memory *store.Memory) (parts []finished, err error) {
	inputs := map[platform.Platform][]dockerfile.Input{}
	for _, t := range j.targets {
		if inputs[t.platform], err = t.inputs(ctx); err != nil {
			return nil, err
		}
	}
	options := buildx.Options{
		Secrets: j.image.Secrets, SSH: j.image.SSH, CacheFrom: j.image.CacheFrom, CacheTo: j.image.CacheTo, Dir: j.image.Dir, Why: why,
	}
	done := j.Progress.Start(j.image.Name, platform.Platform{}, "buildx")
	images, err := j.buildx.Build(ctx, j.recipe, options, inputs, memory)
	if err != nil {
		return nil, err
	}
	done()
	return j.each(func(i int, t *target) (finished, error) { return t.finish(ctx, images[i], memory) })
}

func (j *job) each(work func(int, *target) (finished, error)) ([]finished, error) {
	parts := make([]finished, len(j.targets))
	var group errgroup.Group
	for i, t := range j.targets {
		group.Go(func() (err error) {
			parts[i], err = work(i, t)
			return err
		})
	}
	return parts, group.Wait()
}

func (t *target) assemble(ctx context.Context, memory *store.Memory) (finished, error) {
	inputs, err := t.inputs(ctx)
	if err != nil {
		return finished{}, err
	}
	done := t.Progress.Start(t.image.Name, t.platform, "assemble")
	image, err := t.plan.Build(ctx, inputs, memory)
	if err != nil {
		return finished{}, err
	}
	done()
	return t.finish(ctx, image, memory)
}

// finish annotates and stores a platform's manifest, hands it on, and writes its SBOM.
func (t *target) finish(ctx context.Context, image *dockerfile.Image, memory *store.Memory) (f finished, err error) {
	f = finished{annotations: t.annotations(), bases: image.Bases}
	manifest := image.Manifest
	manifest.Annotations = t.annotations()
	for _, base := range image.Bases {
		if !base.Final {
			continue
		}
		f.annotations[AnnotationBaseDigest], manifest.Annotations[AnnotationBaseDigest] = base.Index.String(), base.Manifest.String()
		if full, found := fullName(base.Name); found {
			f.annotations[AnnotationBaseName], manifest.Annotations[AnnotationBaseName] = full, full
		}
	}
	content, err := json.Marshal(manifest)
	if err != nil {
		return f, err
	}
	entry := memory.Add(manifest.MediaType, content)
	entry.Platform = image.Platform.OCI()
	attestations, err := buildx.Attach(memory, image, entry)
	if err != nil {
		return f, err
	}
	f.entries = append([]v1.Descriptor{entry}, attestations...)
	part := Part{store.Image{Name: t.image.Name, Store: memory, Root: entry}, t.platform, append([]v1.Descriptor{manifest.Config}, manifest.Layers...)}
	var group errgroup.Group
	if t.Finished != nil {
		group.Go(func() error { return t.Finished(ctx, part) })
	}
	group.Go(func() (err error) {
		f.sbom, err = t.describe(ctx, image, part)
		return err
	})
	err = group.Wait()
	return f, err
}

func (j *job) annotations() map[string]string {
	const prefix = "org.opencontainers.image."
	annotations := j.Source.annotations(j.image.Name)
	for _, key := range describingLabels {
		if value := j.recipe.Labels[prefix+key]; value != "" {
			annotations[prefix+key] = value
		}
	}
	return annotations
}

// fullName returns a reference with its registry and tag. A path on this machine has none.
func fullName(reference string) (full string, found bool) {
	ref, err := store.ParseRef(reference)
	if err != nil || ref.Kind != store.Registry {
		return "", false
	}
	repository, err := name.NewRepository(ref.Repository)
	if err != nil {
		return "", false
	}
	ref.Repository = repository.Name()
	if repository.RegistryStr() == name.DefaultRegistry {
		ref.Repository = strings.TrimPrefix(ref.Repository, "index.")
	}
	if ref.Tag == "" && ref.Digest == "" {
		ref.Tag = name.DefaultTag
	}
	return ref.String(), true
}

func (j *job) result(engine Engine, parts []finished, memory *store.Memory) (Result, error) {
	result := Result{
		Engine: string(engine), Dockerfile: j.image.dockerfile(), ArgNames: slices.Sorted(maps.Keys(j.recipe.Args)),
		SBOMs: map[v1.Hash][]byte{}, Bases: map[string]v1.Hash{},
	}
	var entries []v1.Descriptor
	shared := maps.Clone(parts[0].annotations)
	for i, part := range parts {
		entries, result.SBOMs[part.entries[0].Digest] = append(entries, part.entries...), part.sbom
		maps.DeleteFunc(shared, func(key, value string) bool { return part.annotations[key] != value })
		for _, base := range part.bases {
			result.Bases[base.Name] = base.Index
		}
		result.Findings = append(result.Findings, j.targets[i].findings...)
	}
	desc, content, err := Index(entries, shared)
	result.Image = store.Image{Name: j.image.Name, Store: memory, Root: memory.Add(desc.MediaType, content)}
	return result, err
}
