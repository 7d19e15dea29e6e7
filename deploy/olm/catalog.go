package olm

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/everyarch/everyarch/deploy/manifest"
)

// catalog is a file-based catalog, or as much of one as was given.
type catalog struct {
	packages, channels, bundles []*manifest.Node
}

func readCatalog(objects []*manifest.Node) (c catalog) {
	for _, object := range objects {
		switch object.Text("schema") {
		case "olm.package":
			c.packages = append(c.packages, object)
		case "olm.channel":
			c.channels = append(c.channels, object)
		case "olm.bundle":
			c.bundles = append(c.bundles, object)
		}
	}
	return c
}

// heads returns the entries of a channel that no other replaces or skips. A valid channel has one.
func heads(channel *manifest.Node) (names []string) {
	superseded := map[string]bool{}
	for _, entry := range channel.Items("entries") {
		superseded[entry.Text("replaces")] = true
		for _, skipped := range entry.Texts("skips") {
			superseded[skipped] = true
		}
	}
	for _, entry := range channel.Items("entries") {
		if name := entry.Text("name"); !superseded[name] {
			names = append(names, name)
		}
	}
	return names
}

// selected leaves out only bundles that are known to be behind a head which is there to check.
func (c catalog) selected(versions Versions) []*manifest.Node {
	if versions == AllVersions {
		return c.bundles
	}
	type key struct{ pkg, name string }
	present, behind, wanted := map[key]bool{}, map[key]bool{}, map[key]bool{}
	for _, bundle := range c.bundles {
		present[key{bundle.Text("package"), bundle.Text("name")}] = true
	}
	for _, channel := range c.channels {
		pkg, headPresent := channel.Text("package"), false
		for _, name := range heads(channel) {
			wanted[key{pkg, name}], headPresent = true, headPresent || present[key{pkg, name}]
		}
		for _, entry := range channel.Items("entries") {
			if headPresent {
				behind[key{pkg, entry.Text("name")}] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(c.bundles), func(bundle *manifest.Node) bool {
		k := key{bundle.Text("package"), bundle.Text("name")}
		return behind[k] && !wanted[k]
	})
}

func named(objects []*manifest.Node, pkg, name string) *manifest.Node {
	at := slices.IndexFunc(objects, func(o *manifest.Node) bool { return o.Text("package") == pkg && o.Text("name") == name })
	if at < 0 {
		return nil
	}
	return objects[at]
}

// resolve returns the bundle that a Subscription installs first.
func (c catalog) resolve(pkg, channelName, startingCSV string) (*manifest.Node, error) {
	entry := named(c.packages, "", pkg)
	if entry == nil {
		return nil, fmt.Errorf("the catalog has no package %q", pkg)
	}
	if channelName == "" {
		channelName = entry.Text("defaultChannel")
	}
	channel := named(c.channels, pkg, channelName)
	if channel == nil {
		return nil, fmt.Errorf("package %s has no channel %q", pkg, channelName)
	}
	name := startingCSV
	if found := heads(channel); name == "" && len(found) != 1 {
		return nil, fmt.Errorf("channel %s of package %s has %d heads", channelName, pkg, len(found))
	} else if name == "" {
		name = found[0]
	}
	bundle := named(c.bundles, pkg, name)
	if bundle == nil || named(channel.Items("entries"), "", name) == nil {
		return nil, fmt.Errorf("channel %s of package %s has no bundle %q", channelName, pkg, name)
	}
	return bundle, nil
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
		if len(data) == 0 {
			continue
		}
		if file, err := parseIfCSV("an object of bundle "+bundle.Text("name"), data, value); err != nil {
			return nil, value.Errorf("%w", err)
		} else if file != nil {
			return file, nil
		}
	}
	return nil, nil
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

// addBundle adds a bundle's images, and those of its ClusterServiceVersion if csv is not nil.
func (s *Survey) addBundle(bundle *manifest.Node, csv *manifest.File) error {
	name, first := bundle.Text("name"), len(s.Images)
	if bundle.Text("image") != "" {
		s.Images = append(s.Images, manifest.ImageAt(bundle, bundle.Get("image"), manifest.ViaBundle, name, manifest.Data))
	}
	s.addRelated(bundle, bundle.Items("relatedImages"), bundle.Text("image"))
	for _, metadata := range properties(bundle, "olm.csv.metadata") {
		s.Claims[bundle] = claimsOf(name, metadata.Get("labels"))
	}
	if csv == nil {
		return nil
	}
	inventory, err := manifest.Scan(csv)
	if err != nil {
		return err
	}
	s.Images = append(s.Images, inventory.Images...)
	object := inventory.Objects[slices.IndexFunc(inventory.Objects, isCSV)]
	s.Claims[bundle] = claimsOf(name, object.Get("metadata", "labels"))
	s.addRelated(object, object.Items("spec", "relatedImages"), bundle.Text("image"))
	for i := first; i < len(s.Images); i++ {
		s.Images[i].Object = bundle
	}
	return nil
}
