package olm

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/everyarch/everyarch/deploy/manifest"
)

// Head is the newest bundle of a channel, in a catalog that does not carry its ClusterServiceVersion.
type Head struct{ bundle *manifest.Node }

// errNoCSV is no fault of a catalog file's, whose related images are checked all the same.
var errNoCSV = errors.New("holds no ClusterServiceVersion")

func (h Head) String() string { return "the ClusterServiceVersion of bundle " + h.bundle.Text("name") }

// Place is the line that names the bundle's image.
func (h Head) Place() *manifest.Node { return h.bundle.Get("image") }

// Follow returns what the ClusterServiceVersion in the bundle's image runs, all reported at the line of that image.
func (h Head) Follow(ctx context.Context, puller Puller) (*Survey, error) {
	survey := newSurvey()
	csv, err := pullCSV(ctx, puller, h.Place().Text(), h.Place())
	if errors.Is(err, errNoCSV) {
		return survey, nil
	}
	return survey, errors.Join(err, survey.addBundleCSV(h.bundle, csv))
}

// addCatalog adds the bundles that count.
func (s *Survey) addCatalog(c catalog, versions Versions) error {
	superseded := c.superseded()
	count := len(c.bundles)
	for _, bundle := range c.bundles {
		count += len(bundle.Items("relatedImages"))
	}
	s.Images = slices.Grow(s.Images, count)
	for _, bundle := range c.bundles {
		if superseded[bundle] && versions == ChannelHeads {
			continue
		}
		s.addBundle(bundle)
		csv, err := embeddedCSV(bundle)
		if err = errors.Join(err, s.addBundleCSV(bundle, csv)); err != nil {
			return err
		}
		if csv == nil && !superseded[bundle] && bundle.Text("image") != "" {
			s.Heads = append(s.Heads, Head{bundle})
		}
	}
	return nil
}

// addBundle adds the images that a catalog lists for a bundle.
func (s *Survey) addBundle(bundle *manifest.Node) {
	name := bundle.Text("name")
	if bundle.Text("image") != "" {
		s.Images = append(s.Images, manifest.ImageAt(bundle, bundle.Get("image"), manifest.ViaBundle, name, manifest.Data))
	}
	s.addRelated(bundle, bundle.Items("relatedImages"), bundle.Text("image"))
	for _, metadata := range properties(bundle, "olm.csv.metadata") {
		s.Claims[bundle] = claimsOf(name, metadata.Get("labels"))
	}
}

// addBundleCSV adds the images of a bundle's ClusterServiceVersion, which may be nil.
func (s *Survey) addBundleCSV(bundle *manifest.Node, csv *manifest.File) error {
	if csv == nil {
		return nil
	}
	inventory, err := manifest.Scan(csv)
	if err != nil {
		return err
	}
	for _, image := range inventory.Images {
		image.Object = bundle
		s.Images = append(s.Images, image)
	}
	object := inventory.Objects[slices.IndexFunc(inventory.Objects, isCSV)]
	s.Claims[bundle] = claimsOf(bundle.Text("name"), object.Get("metadata", "labels"))
	s.addRelated(bundle, object.Items("spec", "relatedImages"), bundle.Text("image"))
	return nil
}

func properties(bundle *manifest.Node, kind string) (values []*manifest.Node) {
	for _, property := range bundle.Items("properties") {
		if property.Text("type") == kind {
			values = append(values, property.Get("value"))
		}
	}
	return values
}

// embeddedCSV returns the file with a bundle's ClusterServiceVersion, if the catalog carries it.
func embeddedCSV(bundle *manifest.Node) (*manifest.File, error) {
	for _, value := range properties(bundle, "olm.bundle.object") {
		data, err := base64.StdEncoding.DecodeString(value.Text("data"))
		if err != nil {
			return nil, value.Errorf("an object of bundle %s is not base64", bundle.Text("name"))
		}
		file, err := parseIfCSV("an object of bundle "+bundle.Text("name"), data, value)
		if err != nil {
			return nil, value.Errorf("%w", err)
		}
		if file != nil {
			return file, nil
		}
	}
	return nil, nil
}

// pullCSV returns the file with the ClusterServiceVersion of a bundle's image, to be reported at origin.
func pullCSV(ctx context.Context, puller Puller, reference string, origin *manifest.Node) (*manifest.File, error) {
	tree, err := puller.Bundle(ctx, reference)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(tree)) {
		if file, err := parseIfCSV(name, tree[name], origin); file != nil || err != nil {
			return file, err
		}
	}
	return nil, fmt.Errorf("bundle %s %w", reference, errNoCSV)
}

func parseIfCSV(name string, data []byte, origin *manifest.Node) (*manifest.File, error) {
	if !bytes.Contains(data, []byte("ClusterServiceVersion")) {
		return nil, nil
	}
	file, err := manifest.ParseEmbedded(name, data, origin.Source())
	if err != nil || !slices.ContainsFunc(file.Objects(), isCSV) {
		return nil, err
	}
	return file, nil
}
