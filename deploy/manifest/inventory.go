package manifest

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/finding"
)

// Inventory is what some manifests will pull and run.
type Inventory struct {
	Objects []*Node
	Pods    []*Pod
	Images  []Image
	// Findings says where the manifests leave an image open.
	Findings []finding.Finding

	configMaps map[namespaced]*Node
}

type namespaced struct{ namespace, name string }

var (
	// quietKinds name no image that runs. Package olm reads CatalogSources.
	quietKinds = []string{"Secret", "SealedSecret", "CustomResourceDefinition", "Node", "Event", "PersistentVolume", "Role", "ClusterRole", "CatalogSource"}
	// quietGroups hold policies and watches, whose images are patterns to match.
	quietGroups = []string{"kyverno.io", "gatekeeper.sh", "policy.sigstore.dev", "admissionregistration.k8s.io", "image.toolkit.fluxcd.io"}
	// workflowGroups fill parameters in when a run starts.
	workflowGroups = []string{"argoproj.io", "tekton.dev", "shipwright.io"}
)

// Scan finds the Pods and images of the files. It never looks into a Secret.
func Scan(files ...*File) (*Inventory, error) {
	inv := &Inventory{configMaps: map[namespaced]*Node{}}
	for _, file := range files {
		inv.Objects = append(inv.Objects, file.Objects()...)
	}
	for _, object := range inv.Objects {
		if object.Text("kind") == "ConfigMap" {
			inv.configMaps[namespaced{object.Text("metadata", "namespace"), object.Text("metadata", "name")}] = object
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

// inGroup reports whether an object's API group is one of some, or below one.
func inGroup(object *Node, groups []string) bool {
	group, _, _ := strings.Cut(object.Text("apiVersion"), "/")
	return slices.ContainsFunc(groups, func(parent string) bool { return strings.HasSuffix("."+group, "."+parent) })
}

func (inv *Inventory) scanObject(object *Node) {
	switch kind := object.Text("kind"); {
	case slices.Contains(quietKinds, kind), inGroup(object, quietGroups):
	case isKustomization(object):
		inv.leaveOpen(object, "the kustomization was not applied, and may change images and commands", "pipe the output of `kustomize build` to -f -")
	case kind == "ConfigMap":
		for _, pair := range object.Pairs("data") {
			inv.mention(object, pair.Value, pair.Value.text, ViaConfigMap, pair.Key)
		}
	case kind == "ClusterServiceVersion":
		// The rest describes the operator to people.
		for _, deployment := range object.Items("spec", "install", "spec", "deployments") {
			inv.scanPod(object, deployment.Get("spec", "template", "spec"), deployment.Text("name"))
		}
		inv.scanAnnotations(object, object.Get("metadata"))
	case isResource(object):
		inv.scanFields(object, object, "", nil)
	default:
		inv.scanCompose(object)
	}
}

// isResource allows for the API server, which leaves the kind out of a PodList's items.
func isResource(object *Node) bool {
	return object.Text("kind") != "" || object.Get("metadata") != nil && object.Get("spec") != nil
}

// isKustomization is false for Flux's kind of that name, which has a spec.
func isKustomization(object *Node) bool {
	if kind := object.Text("kind"); kind != "" {
		return kind == "Kustomization" && object.Get("spec") == nil
	}
	return strings.HasPrefix(filepath.Base(object.file.Name), "kustomization.")
}

// leaveOpen reports what the manifests do not settle, so that it does not pass in silence.
func (inv *Inventory) leaveOpen(at *Node, message, hint string) {
	inv.Findings = append(inv.Findings, finding.Finding{
		Severity: finding.Warning, Rule: finding.NotChecked, Source: new(at.Source()), Message: message, Hint: hint,
	})
}

// decidedLater reports an image that a workflow's parameter or Istio's webhook fills in.
func (inv *Inventory) decidedLater(object, image *Node) bool {
	switch {
	case image.text == "auto":
		inv.leaveOpen(image, Title(object)+" has the image auto, which a webhook replaces", "check the Pods that it makes, with `kubectl get pods -o yaml`")
	case inGroup(object, workflowGroups) && parameter.MatchString(image.text) && !helmAction.MatchString(image.text):
		inv.leaveOpen(image, Title(object)+" takes an image from a parameter: "+image.text, "check the images that you pass, with `everyarch verify REF`")
	default:
		return false
	}
	return true
}
