package manifest

import (
	"cmp"
	"slices"
	"strings"
)

var (
	// quietFields hold labels, prose or secrets.
	quietFields = []string{"stringData", "labels", "matchLabels", "selector", "nodeSelector", "annotations", "description"}
	// partFields stand beside an image field that holds only part of a reference.
	partFields = []string{"repository", "registry", "repo", "hub", "tag"}
)

func (n *Node) hasAny(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return n.Get(key) != nil })
}

// scanFields looks for Pod templates and image fields anywhere below n, which is the value of key.
func (inv *Inventory) scanFields(object, n *Node, key string, placement *Placement) {
	switch kind := n.Text("kind"); {
	case n.kind == scalar:
		inv.scanField(object, nil, Pair{key, n}, placement)
		return
	case kind == "Secret":
		return
	case kind == "ConfigMap" && n.Get("data") != nil:
		inv.scanObject(n)
		return
	}
	for _, item := range n.Items() {
		inv.scanFields(object, item, key, placement)
	}
	isPod := slices.ContainsFunc(containerLists, func(list string) bool { return hasContainers(n.Get(list)) })
	if isPod {
		inv.scanPod(object, n, object.Text("metadata", "name"))
	}
	placement = cmp.Or(PlacementOf(Title(object), n), placement)
	inv.scanParts(object, n, key)
	for _, pair := range n.Pairs() {
		isScalar := pair.Value.kind == scalar
		switch {
		case pair.Key == "status" && n == object, slices.Contains(quietFields, pair.Key):
		case isPod && (pair.Key == "volumes" || slices.Contains(containerLists, pair.Key)):
		case pair.Key == "metadata":
			inv.scanAnnotations(object, pair.Value)
		case pair.Key == "args" || pair.Key == "command":
			inv.scanArguments(object, pair.Value.Items(), pair.Value.Texts())
		case isScalar && (pair.Key == "value" || pair.Key == "default") && n.Text("name") != "":
			inv.mention(object, pair.Value, pair.Value.text, ViaEnv, n.Text("name"))
		case isScalar:
			inv.scanField(object, n, pair, placement)
		default:
			inv.scanFields(object, pair.Value, pair.Key, placement)
		}
	}
}

// scanField takes a scalar of a custom resource. An item of a list has no parent.
func (inv *Inventory) scanField(object, parent *Node, field Pair, placement *Placement) {
	if field.Key == "image" && inv.decidedLater(object, field.Value) {
		return
	}
	reference, hinted := strings.TrimSpace(field.Value.text), hintOf(field.Key)
	isTemplate := field.Key == "image" && helmAction.MatchString(reference)
	if !isTemplate && !isImage(reference, hinted) {
		// It may be a list of images, or a chart's values.
		if hinted != unhinted || strings.Contains(field.Value.text, "\n") {
			inv.mention(object, field.Value, field.Value.text, ViaField, field.Key)
		}
		return
	}
	if quietName.MatchString(field.Key) || !hasVersion(reference) && parent.hasAny(partFields...) {
		return
	}
	image := ImageAt(object, field.Value, ViaField, field.Key, Mentioned)
	image.CommandElsewhere = parent.hasAny("command", "args", "script")
	// A bare name may as well be a virtual machine's image, and a version beside a name may be its tag.
	isWhole := hasVersion(reference) || isQualified(reference) && !parent.hasAny("version") && !object.Get("spec").hasAny("version")
	if hinted == namesImage && (isTemplate || isWhole || image.CommandElsewhere || parent.hasAny("imagePullPolicy")) {
		image.Role, image.Placement = Runs, placement
	}
	inv.Images = append(inv.Images, image)
}

// scanParts finds an image that is spread over registry, repository and tag, as charts' values have it.
func (inv *Inventory) scanParts(object, n *Node, key string) {
	if hintOf(key) != namesImage && n.Get("image") == nil {
		return
	}
	version := n.Text("digest")
	if version != "" {
		version = "@" + version
	}
	if tag := n.Text("tag"); tag != "" {
		version = ":" + tag + version
	}
	parts := []string{cmp.Or(n.Text("registry"), n.Text("hub")), cmp.Or(n.Text("repository"), n.Text("repo")), n.Text("image")}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	if reference := strings.Join(parts, "/") + version; version != "" && isImage(reference, namesImage) {
		inv.Images = append(inv.Images, Image{Reference: reference, Source: n.Source(), Via: ViaField, Name: key, Object: object})
	}
}

func (inv *Inventory) scanAnnotations(object, metadata *Node) {
	for _, pair := range metadata.Pairs("annotations") {
		if reference := pair.Value.text; hintOf(pair.Key) == namesImage && isQualified(reference) && isImage(reference, namesImage) {
			inv.Images = append(inv.Images, ImageAt(object, pair.Value, ViaAnnotation, pair.Key, Mentioned))
		}
	}
}
