package build

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/images/store"
)

const (
	sbomType  types.MediaType = "application/spdx+json"
	emptyType types.MediaType = "application/vnd.oci.empty.v1+json"
	// annotationRecipe marks an SBOM as one of ours, and says how its image was built.
	annotationRecipe = "dev.everyarch.recipe"
)

// recipe is what provenance needs to know of a part that another job built.
type recipe struct {
	Engine     string             `json:"engine"`
	Dockerfile string             `json:"dockerfile,omitempty"`
	ArgNames   []string           `json:"argNames,omitempty"`
	Bases      map[string]v1.Hash `json:"bases,omitempty"`
}

// Save writes the image and its SBOMs to a layout or an archive, and tags it last.
func (r Result) Save(ctx context.Context, stores store.Opener, ref store.Ref) (err error) {
	to, err := stores.Writer(ctx, ref)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	root, err := r.Image.Store.Manifest(ctx, r.Image.Root)
	if err != nil {
		return err
	}
	if err := store.Copy(ctx, to, r.Image.Store, r.Image.Root); err != nil {
		return err
	}
	if err := r.Attach(ctx, to); err != nil {
		return err
	}
	if err := to.Tag(ctx, ref.Tag, r.Image.Root, root); err != nil {
		return err
	}
	return to.Commit(ctx)
}

// Attach stores each SBOM, unsigned, as a referrer of its platform's manifest, so that it
// travels with the image to the job that signs. Doing it again adds nothing.
func (r Result) Attach(ctx context.Context, to store.Writer) error {
	children, err := childrenOf(ctx, r.Image)
	if err != nil {
		return err
	}
	how, err := json.Marshal(recipe{r.Engine, r.Dockerfile, r.ArgNames, r.Bases})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, child := range children {
		if document := r.SBOMs[child.Digest]; document != nil {
			group.Go(func() error { return attach(ctx, to, child, document, string(how)) })
		}
	}
	return group.Wait()
}

func attach(ctx context.Context, to store.Writer, subject v1.Descriptor, document []byte, how string) error {
	blobs := &store.Memory{}
	manifest := v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1, ArtifactType: string(sbomType),
		Config: blobs.Add(emptyType, []byte("{}")), Layers: []v1.Descriptor{blobs.Add(sbomType, document)},
		Subject:     &v1.Descriptor{MediaType: subject.MediaType, Size: subject.Size, Digest: subject.Digest},
		Annotations: map[string]string{annotationRecipe: how},
	}
	content, err := json.Marshal(manifest)
	if err != nil {
		return err
	}
	for _, blob := range []v1.Descriptor{manifest.Config, manifest.Layers[0]} {
		if err := to.PutBlob(ctx, blob, blobs); err != nil {
			return err
		}
	}
	return to.PutManifest(ctx, store.Describe(manifest.MediaType, content), content)
}

// ReadResult returns what Attach stored beside an image. An image with nothing attached has no SBOMs and no Engine.
func ReadResult(ctx context.Context, image store.Image) (Result, error) {
	result := Result{Image: image, SBOMs: map[v1.Hash][]byte{}, Bases: map[string]v1.Hash{}}
	children, err := childrenOf(ctx, image)
	if err != nil {
		return result, err
	}
	for _, child := range children {
		document, how, err := attached(ctx, image.Store, child.Digest)
		if err != nil {
			return result, fmt.Errorf("%s: reading the SBOM of %s: %w", image.Name, child.Digest, err)
		}
		if document != nil {
			result.SBOMs[child.Digest], result.Engine, result.Dockerfile = document, how.Engine, how.Dockerfile
			result.ArgNames = slices.Compact(slices.Sorted(slices.Values(append(result.ArgNames, how.ArgNames...))))
			maps.Copy(result.Bases, how.Bases)
		}
	}
	return result, nil
}

func attached(ctx context.Context, from store.Reader, subject v1.Hash) (document []byte, how recipe, err error) {
	referrers, err := from.Referrers(ctx, subject)
	if err != nil {
		return nil, how, err
	}
	for _, referrer := range slices.Backward(referrers) {
		// Some registries list the config's type in place of the artifact's.
		if !slices.Contains([]types.MediaType{sbomType, emptyType, ""}, types.MediaType(referrer.ArtifactType)) {
			continue
		}
		manifest, err := readJSON[v1.Manifest](ctx, from, referrer)
		if err != nil {
			return nil, how, err
		}
		if len(manifest.Layers) == 1 && json.Unmarshal([]byte(manifest.Annotations[annotationRecipe]), &how) == nil {
			document, err = store.ReadBlob(ctx, from, manifest.Layers[0])
			return document, how, err
		}
	}
	return nil, how, nil
}

func childrenOf(ctx context.Context, image store.Image) ([]v1.Descriptor, error) {
	if !image.Root.MediaType.IsIndex() {
		return []v1.Descriptor{image.Root}, nil
	}
	index, err := readJSON[v1.IndexManifest](ctx, image.Store, image.Root)
	return index.Manifests, err
}

func readJSON[T v1.Manifest | v1.IndexManifest](ctx context.Context, from store.Reader, desc v1.Descriptor) (parsed T, err error) {
	content, err := from.Manifest(ctx, desc)
	if err == nil {
		err = json.Unmarshal(content, &parsed)
	}
	return parsed, err
}
