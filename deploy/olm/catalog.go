package olm

import (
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

// superseded returns the bundles that are known to be behind a head which is there to check.
func (c catalog) superseded() map[*manifest.Node]bool {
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
	superseded := map[*manifest.Node]bool{}
	for _, bundle := range c.bundles {
		k := key{bundle.Text("package"), bundle.Text("name")}
		superseded[bundle] = behind[k] && !wanted[k]
	}
	return superseded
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
	if name == "" {
		found := heads(channel)
		if len(found) != 1 {
			return nil, fmt.Errorf("channel %s of package %s has %d heads", channelName, pkg, len(found))
		}
		name = found[0]
	}
	bundle := named(c.bundles, pkg, name)
	if bundle == nil || named(channel.Items("entries"), "", name) == nil {
		return nil, fmt.Errorf("channel %s of package %s has no bundle %q", channelName, pkg, name)
	}
	return bundle, nil
}
