package manifest

import (
	"strings"

	"github.com/everyarch/everyarch/images/finding"
)

// Via says how an image was found.
type Via string

// The ways. They are part of the output of `list`.
const (
	ViaContainer     Via = "container"
	ViaInitContainer Via = "init-container"
	ViaVolume        Via = "volume"
	ViaService       Via = "compose-service"
	ViaFlag          Via = "flag"
	ViaEnv           Via = "env"
	ViaConfigMap     Via = "configmap"
	ViaAnnotation    Via = "annotation"
	ViaField         Via = "field"
	ViaRelatedImage  Via = "related-image"
	ViaCatalogSource Via = "catalog-source"
	ViaBundle        Via = "bundle"
	ViaOLMDefault    Via = "olm-default"
)

// Role says what is asked of an image.
type Role int

// The roles.
const (
	// Mentioned is an image that may never run.
	Mentioned Role = iota
	// Runs is an image that will run: as its Container says, or else in a way that is not written down.
	Runs
	// Data is an image that is pulled for its files.
	Data
	// OLMUtil and OLMOpm are the images that OLM unpacks bundles and catalogs with.
	OLMUtil
	OLMOpm
)

// Image is one use of an image.
type Image struct {
	// Reference is as it was written.
	Reference string
	Source    finding.Source
	Via       Via
	// Name is that of the container, flag, variable or key.
	Name string
	Role Role
	// Placement limits the nodes that pull the image. Nil allows all.
	Placement *Placement
	// Container is set where the manifest says how the image starts.
	Container *Container
	// CommandElsewhere means that the resource has a command for the image, in a form of its own.
	CommandElsewhere bool
	// Object is the manifest that names the image.
	Object *Node

	// node's value has the reference at offset. It is nil for a reference made from parts.
	node   *Node
	offset int
}

// ImageAt returns the image that a scalar holds, with nothing else.
func ImageAt(object, n *Node, via Via, name string, role Role) Image {
	reference := strings.TrimSpace(n.text)
	return Image{
		Reference: reference, Source: n.Source(), Via: via, Name: name, Role: role, Object: object,
		node: n, offset: strings.Index(n.text, reference),
	}
}

// MayBePartial reports whether the reference has no tag, in a place whose reader may add one or a registry.
func (i Image) MayBePartial() bool {
	return i.Role == Mentioned && !hasVersion(i.Reference) && !strings.HasPrefix(i.Name, "RELATED_IMAGE_")
}
