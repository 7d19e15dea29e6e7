package olm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/deploy/manifest"
)

// Subscription asks OLM for an operator.
type Subscription struct {
	Object *manifest.Node
	// catalogSource is nil if the manifests do not have it.
	catalogSource *manifest.Node
}

// Tree is the files below one directory of an image, by their paths from there.
type Tree map[string][]byte

// Puller reads directories of images.
type Puller interface {
	// Catalog reads dir or, if that is empty, the directory that CatalogLabel names.
	Catalog(ctx context.Context, reference, dir string) (Tree, error)
	// Bundle reads the directory that BundleDirLabel names.
	Bundle(ctx context.Context, reference string) (Tree, error)
}

// The labels that mark catalogs and bundles. The first and the last name a directory.
const (
	CatalogLabel   = "operators.operatorframework.io.index.configs.v1"
	BundleLabel    = "operators.operatorframework.io.bundle.mediatype.v1"
	BundleDirLabel = "operators.operatorframework.io.bundle.manifests.v1"
)

// Other projects have a kind of this name.
func isSubscription(object *manifest.Node) bool {
	return object.Text("kind") == "Subscription" && strings.HasPrefix(object.Text("apiVersion"), "operators.coreos.com/")
}

func (s *Subscription) find(catalogSources []*manifest.Node) {
	wanted := s.Object.Text("spec", "sourceNamespace")
	for _, source := range catalogSources {
		namespace := source.Text("metadata", "namespace")
		if source.Text("metadata", "name") == s.Object.Text("spec", "source") && (namespace == wanted || namespace == "" || wanted == "") {
			s.catalogSource = source
		}
	}
}

// Follow returns the images of the bundle that the Subscription installs, all reported at its line.
// It may return some along with an error.
func (s Subscription) Follow(ctx context.Context, puller Puller) (*Survey, error) {
	survey := newSurvey()
	bundle, err := s.resolve(ctx, puller)
	if err != nil {
		return survey, err
	}
	csv, err := embeddedCSV(bundle)
	if csv == nil && err == nil {
		csv, err = pullCSV(ctx, puller, bundle.Text("image"), s.Place())
	}
	survey.addBundle(bundle)
	err = errors.Join(err, survey.addBundleCSV(bundle, csv))
	s.configure(survey.Images)
	return survey, err
}

func (s Subscription) String() string { return manifest.Title(s.Object) }

// Place is the line that names the package.
func (s Subscription) Place() *manifest.Node {
	if name := s.Object.Get("spec", "name"); name != nil {
		return name
	}
	return s.Object
}

func (s Subscription) resolve(ctx context.Context, puller Puller) (*manifest.Node, error) {
	spec, reference := s.Object.Get("spec"), s.catalogSource.Text("spec", "image")
	switch {
	case s.catalogSource == nil:
		return nil, fmt.Errorf("the manifests have no CatalogSource %s/%s", spec.Text("sourceNamespace"), spec.Text("source"))
	case reference == "":
		return nil, fmt.Errorf("%s names no image", manifest.Title(s.catalogSource))
	}
	tree, err := puller.Catalog(ctx, reference, s.catalogSource.Text("spec", "grpcPodConfig", "extractContent", "catalogDir"))
	if err != nil {
		return nil, err
	}
	if len(tree) == 0 {
		return nil, fmt.Errorf("%s holds no file-based catalog; a SQLite one cannot be read", reference)
	}
	objects, err := s.objectsAbout(tree, spec.Text("name"))
	if err != nil {
		return nil, fmt.Errorf("in %s: %w", reference, err)
	}
	return readCatalog(objects).resolve(spec.Text("name"), spec.Text("channel"), spec.Text("startingCSV"))
}

// objectsAbout parses only the files that mention a package, since a catalog has hundreds.
func (s Subscription) objectsAbout(tree Tree, pkg string) (objects []*manifest.Node, err error) {
	var ignored manifest.Ignored
	for name, content := range tree {
		if path.Base(name) == manifest.IgnoreFile {
			if err := ignored.Add(path.Dir(name), content); err != nil {
				return nil, err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(tree)) {
		if path.Base(name) == manifest.IgnoreFile || ignored.Has(name) || !bytes.Contains(tree[name], []byte(pkg)) {
			continue
		}
		file, err := manifest.ParseEmbedded(name, tree[name], s.Place().Source())
		if err != nil {
			return nil, err
		}
		objects = append(objects, file.Objects()...)
	}
	return objects, nil
}

// configure applies what spec.config changes in the operator's Pods.
func (s Subscription) configure(images []manifest.Image) {
	config := s.Object.Get("spec", "config")
	placement := manifest.PlacementOf(manifest.Title(s.Object), config)
	for i, image := range images {
		if image.Container != nil {
			images[i].Placement = image.Placement.Override(placement)
			image.Container.OpenEnv = image.Container.OpenEnv || config != nil
			image.Container.Mounts = append(image.Container.Mounts, manifest.MountsOf(config)...)
		}
	}
}
