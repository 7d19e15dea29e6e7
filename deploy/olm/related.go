package olm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/everyarch/everyarch/deploy/manifest"
)

// related is an entry of relatedImages.
type related struct {
	name, image string
	// prefix tells it from another of the same name.
	prefix string
	// node is the entry in the base, where it comes from there.
	node *manifest.Node
}

func (r related) entry() *manifest.Node {
	if r.node != nil {
		return r.node
	}
	return manifest.Map(manifest.Pair{Key: "image", Value: manifest.String(r.image)}, manifest.Pair{Key: "name", Value: manifest.String(r.name)})
}

func (r related) is(entry *manifest.Node) bool {
	return entry.Text("name") == r.name && entry.Text("image") == r.image
}

// OnlyCSV returns the one ClusterServiceVersion in a file.
func OnlyCSV(file *manifest.File) (*manifest.Node, error) {
	found := slices.DeleteFunc(file.Objects(), func(o *manifest.Node) bool { return !isCSV(o) })
	switch {
	case len(found) != 1:
		return nil, fmt.Errorf("%s has %d ClusterServiceVersions, and needs one", file.Name, len(found))
	case len(found[0].Pairs("spec")) == 0:
		return nil, found[0].Errorf("the ClusterServiceVersion has no spec")
	}
	return found[0], nil
}

// MergeRelatedImages makes the relatedImages of csv hold those of base, then the images of its
// RELATED_IMAGE_ variables. With a nil base, the entries of csv itself are the ones to keep.
func MergeRelatedImages(csv, base *manifest.Node) (*manifest.Editor, error) {
	if base == nil {
		base = csv
	}
	var kept []related
	for _, entry := range base.Items("spec", "relatedImages") {
		kept = append(kept, related{name: entry.Text("name"), image: entry.Text("image"), node: entry})
	}
	discovered, err := discover(csv)
	if err != nil {
		return nil, err
	}
	return writeRelated(csv, slices.Concat(kept, beside(kept, discovered))), nil
}

// discover follows operator-sdk: a name that has two images gets a prefix, and an image that has
// two names loses both.
func discover(csv *manifest.Node) (found []related, err error) {
	var all []related
	imageOf, clashes := map[string]string{}, map[string]bool{}
	for _, container := range deployedContainers(csv) {
		prefix := container.deployment + "-"
		if !container.alone {
			prefix += container.Text("name") + "-"
		}
		for _, variable := range container.Items("env") {
			suffix, isRelated := strings.CutPrefix(variable.Text("name"), variablePrefix)
			if isRelated && len(variable.Pairs("valueFrom")) > 0 {
				return nil, variable.Errorf("%s uses valueFrom, and a related image has to be written out as a value", variable.Text("name"))
			}
			r := related{name: strings.ToLower(strings.ReplaceAll(suffix, "_", "-")), image: variable.Text("value"), prefix: prefix}
			if !isRelated || r.image == "" {
				continue
			}
			if other, seen := imageOf[r.name]; seen && other != r.image {
				clashes[r.name] = true
			}
			imageOf[r.name], all = r.image, append(all, r)
		}
	}
	position := map[string]int{}
	for _, r := range all {
		if clashes[r.name] {
			r.name = r.prefix + r.name
		}
		if at, seen := position[r.image]; !seen {
			position[r.image], found = len(found), append(found, r)
		} else if found[at].name != r.name {
			found[at].name = ""
		}
	}
	return found, nil
}

// beside returns the discovered entries that kept lacks, under names that are free.
func beside(kept, discovered []related) (added []related) {
	listed, keptName, taken := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, r := range kept {
		listed[r.image], keptName[r.name], taken[r.name] = true, true, true
	}
	for _, r := range discovered {
		if listed[r.image] {
			continue
		}
		if r.name != "" && keptName[r.name] {
			r.name = r.prefix + r.name
		}
		for wanted, n := r.name, 2; r.name != "" && taken[r.name]; n++ {
			r.name = wanted + "-" + strconv.Itoa(n)
		}
		taken[r.name], added = true, append(added, r)
	}
	return added
}

// writeRelated edits the list as little as it can. An entry that wanted does not have stays,
// unless it is an earlier form of one that wanted has: the same image, or else the same name.
func writeRelated(csv *manifest.Node, wanted []related) *manifest.Editor {
	editor, list := &manifest.Editor{}, csv.Get("spec", "relatedImages")
	placed, settled := make([]bool, len(wanted)), map[int]bool{}
	match := func(same func(related, *manifest.Node) bool) {
		for position, entry := range list.Items() {
			for i, r := range wanted {
				if placed[i] || settled[position] || !same(r, entry) {
					continue
				}
				placed[i], settled[position] = true, true
				if !r.is(entry) {
					editor.Replace(list, position, r.entry())
					editor.Describe(entry.Source(), "%q (%s) is now %q (%s)", entry.Text("name"), entry.Text("image"), r.name, r.image)
				}
			}
		}
	}
	match(related.is)
	match(func(r related, entry *manifest.Node) bool { return r.image == entry.Text("image") })
	match(func(r related, entry *manifest.Node) bool { return r.name != "" && r.name == entry.Text("name") })

	var first, last []*manifest.Node
	for i, r := range wanted {
		switch {
		case placed[i]:
			continue
		case r.node != nil && len(list.Items()) > 0:
			first = append(first, r.entry())
		default:
			last = append(last, r.entry())
		}
		editor.Describe(csv.Get("spec").Source(), "added %q (%s)", r.name, r.image)
	}
	editor.Insert(list, 0, first...)
	editor.Append(csv.Get("spec"), "relatedImages", last...)
	return editor
}
