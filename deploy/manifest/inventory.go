package manifest

import (
	"cmp"
	"slices"
	"strings"
)

// Inventory is what some manifests will pull and run.
type Inventory struct {
	Objects []*Node
	Pods    []*Pod
	Images  []Image

	configMaps map[[2]string]*Node
}

// Scan finds the Pods and images of the files. It never looks into a Secret.
func Scan(files ...*File) (*Inventory, error) {
	inv := &Inventory{configMaps: map[[2]string]*Node{}}
	for _, file := range files {
		inv.Objects = append(inv.Objects, file.Objects()...)
	}
	for _, object := range inv.Objects {
		if object.Text("kind") == "ConfigMap" {
			inv.configMaps[[2]string{object.Text("metadata", "namespace"), object.Text("metadata", "name")}] = object
		}
	}
	for _, object := range inv.Objects {
		inv.scanObject(object)
	}
	for _, image := range inv.Images {
		if image.Role != Mentioned && helmAction.MatchString(image.Reference) {
			return nil, cmp.Or(image.node, image.Object).Errorf("%w", errTemplate)
		}
	}
	return inv, nil
}

// Title names an object for a message, such as "Deployment olm/catalog-operator".
func Title(object *Node) string {
	name := cmp.Or(object.Text("metadata", "name"), object.Text("metadata", "generateName"))
	return strings.TrimSpace(object.Text("kind") + " " + strings.TrimPrefix(object.Text("metadata", "namespace")+"/"+name, "/"))
}

func (inv *Inventory) scanObject(object *Node) {
	switch object.Text("kind") {
	case "Secret", "SealedSecret", "CustomResourceDefinition", "Kustomization", "Node", "Event", "CatalogSource":
	case "ConfigMap":
		for _, pair := range object.Pairs("data") {
			inv.mention(object, pair.Value, pair.Value.text, ViaConfigMap, pair.Key)
		}
	case "ClusterServiceVersion":
		// The rest describes the operator to people.
		for _, deployment := range object.Items("spec", "install", "spec", "deployments") {
			inv.scanPod(object, deployment.Get("spec", "template", "spec"), deployment.Text("name"))
		}
		inv.scanAnnotations(object, object.Get("metadata"))
	case "":
		// The API server leaves the kind out of a PodList's items.
		if object.Get("metadata") == nil || object.Get("spec") == nil {
			inv.scanCompose(object)
			return
		}
		fallthrough
	default:
		inv.scanFields(object, object, "", nil)
	}
}

// scanFields looks for Pod templates and image fields anywhere below n, which is the value of key.
func (inv *Inventory) scanFields(object, n *Node, key string, placement *Placement) {
	switch {
	case n.kind == scalar:
		inv.scanField(object, nil, Pair{key, n}, placement)
		return
	case n.Text("kind") == "Secret":
		return
	case n != object && n.Text("kind") == "ConfigMap" && n.Get("data") != nil:
		inv.scanObject(n)
		return
	}
	for _, item := range n.items {
		inv.scanFields(object, item, key, placement)
	}
	isPod := slices.ContainsFunc(containerLists, func(list string) bool { return hasContainers(n.Get(list)) })
	if isPod {
		inv.scanPod(object, n, object.Text("metadata", "name"))
	}
	placement = cmp.Or(PlacementOf(Title(object), n), placement)
	inv.scanParts(object, n, key)
	for _, pair := range n.pairs {
		switch {
		case pair.Key == "status" && n == object, pair.Key == "stringData":
		case isPod && (pair.Key == "volumes" || slices.Contains(containerLists, pair.Key)):
		case pair.Key == "metadata":
			inv.scanAnnotations(object, pair.Value)
		case pair.Key == "args" || pair.Key == "command":
			inv.scanArguments(object, pair.Value.items, n.Texts(pair.Key))
		case pair.Key == "value" && pair.Value.kind == scalar && n.Text("name") != "":
			inv.mention(object, pair.Value, pair.Value.text, ViaEnv, n.Text("name"))
		case pair.Value.kind == scalar:
			inv.scanField(object, n, pair, placement)
		default:
			inv.scanFields(object, pair.Value, pair.Key, placement)
		}
	}
}

func (inv *Inventory) scanField(object, parent *Node, field Pair, placement *Placement) {
	reference, hinted := strings.TrimSpace(field.Value.text), hintOf(field.Key)
	has := func(keys ...string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return parent.Get(key) != nil })
	}
	isTemplate := field.Key == "image" && helmAction.MatchString(reference)
	if !isTemplate && (!isImage(reference, hinted) || secretName.MatchString(field.Key)) {
		return
	}
	if !strings.Contains(reference, ":") && has("repository", "registry", "repo", "tag") {
		// This is one part of a reference.
		return
	}
	image := ImageAt(object, field.Value, ViaField, field.Key, Mentioned)
	image.CommandElsewhere = has("command", "args", "script")
	// A bare name may as well be a virtual machine's image.
	if hinted == namesImage && (isTemplate || isQualified(reference) || image.CommandElsewhere || has("imagePullPolicy")) {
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
	parts := slices.DeleteFunc([]string{n.Text("registry"), cmp.Or(n.Text("repository"), n.Text("repo")), n.Text("image")}, func(part string) bool { return part == "" })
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

// scanArguments takes a command line as it is written, and with its variables expanded.
func (inv *Inventory) scanArguments(object *Node, written []*Node, expanded []string) {
	for i, argument := range expanded {
		name, _, joined := strings.Cut(argument, "=")
		if !joined || !strings.HasPrefix(name, "-") {
			if name = ""; i > 0 && strings.HasPrefix(expanded[i-1], "-") && !strings.Contains(expanded[i-1], "=") {
				name = expanded[i-1]
			}
		}
		inv.mention(object, written[i], argument, ViaFlag, name)
	}
}

// mention adds the images in value, which is n's text or made from it.
func (inv *Inventory) mention(object, n *Node, value string, via Via, name string) {
	written, locator := map[string]bool{}, n.locator()
	for offset, reference := range imagesIn(n.text, name) {
		written[reference] = true
		locator.find(offset, reference)
		inv.Images = append(inv.Images, Image{
			Reference: reference, Source: n.sourceBelow(locator.lines), Via: via, Name: name, Object: object, node: n, offset: offset,
		})
	}
	if value == n.text {
		return
	}
	for _, reference := range imagesIn(value, name) {
		if !written[reference] {
			inv.Images = append(inv.Images, Image{Reference: reference, Source: n.Source(), Via: via, Name: name, Object: object})
		}
	}
}
