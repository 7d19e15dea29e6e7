package olm

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/images/store"
)

// Settings are what Configure sets. An empty one stays as it is.
type Settings struct {
	UtilImage, OpmImage, CatalogNamespace string
}

var namespaceName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

func (s Settings) validate() error {
	for _, image := range []string{s.UtilImage, s.OpmImage} {
		if ref, err := store.ParseRef(image); image != "" && (err != nil || ref.Kind != store.Registry) {
			return fmt.Errorf("%q is not an image that a cluster can pull: HOST/REPO[:TAG][@DIGEST]", image)
		}
	}
	if s.CatalogNamespace != "" && !namespaceName.MatchString(s.CatalogNamespace) {
		return fmt.Errorf("%q is not a namespace: up to 63 lower-case letters, digits and dashes", s.CatalogNamespace)
	}
	return nil
}

// Configure applies settings to the copy of OLM in the files.
func Configure(files []*manifest.File, settings Settings) (*manifest.Editor, error) {
	if err := settings.validate(); err != nil {
		return nil, err
	}
	inventory, err := manifest.Scan(files...)
	if err != nil {
		return nil, err
	}
	installs := findInstalls(inventory)
	switch {
	case len(installs) == 0:
		return nil, errors.New("the manifests have no catalog-operator; give -f the olm.yaml of an OLM release")
	case len(installs) > 1:
		return nil, installs[1].operator.Node.Errorf("a second catalog-operator; configure one copy of OLM at a time")
	}
	c := configurer{Editor: &manifest.Editor{}, Install: installs[0], objects: inventory.Objects, added: map[*manifest.Container][]*manifest.Node{}}
	err = errors.Join(
		c.setImage(manifest.OLMUtil, settings.UtilImage),
		c.setImage(manifest.OLMOpm, settings.OpmImage),
		c.moveCatalogs(settings.CatalogNamespace),
	)
	for container, flags := range c.added {
		// New flags go where the others are.
		list := "args"
		if len(container.Args) == 0 && len(container.Command) > 1 {
			list = "command"
		}
		c.Append(container.Node, list, flags...)
	}
	return c.Editor, err
}

type configurer struct {
	*manifest.Editor
	*Install
	objects []*manifest.Node
	added   map[*manifest.Container][]*manifest.Node
}

func (c configurer) setFlag(container *manifest.Container, name, value string) {
	switch given := findFlag(container, name); {
	case given == nil:
		// Two dashes work in every version.
		c.added[container] = append(c.added[container], manifest.String("--"+name+"="+value))
		c.Describe(container.Node.Source(), "%s: added --%s=%s", container.Name, name, value)
	case given.node.Text() != given.prefix+value:
		c.Set(given.node, given.prefix+value)
		c.Describe(given.node.Source(), "%s: set --%s to %s", container.Name, name, value)
	}
}

func (c configurer) setImage(role manifest.Role, image string) error {
	if image == "" {
		return nil
	}
	helpers := c.helpers()
	at := slices.IndexFunc(helpers, func(h helper) bool { return h.role == role })
	if at < 0 {
		return fmt.Errorf("OLM %s has no util image; it came in v0.15.0", c.Version)
	}
	c.setFlag(c.operator, helpers[at].flag, image)
	return nil
}

func (c configurer) moveCatalogs(namespace string) error {
	if namespace == "" {
		return nil
	}
	if c.packageServer == nil {
		return errors.New("the manifests have no packageserver, which has to move with catalog-operator; add its ClusterServiceVersion with another -f")
	}
	former := []string{c.operatorNamespace().value, c.flagNamespace().value, c.serverNamespace().value}
	former = slices.DeleteFunc(former, func(name string) bool { return name == namespace || name == "" })
	c.setFlag(c.operator, namespaceFlag, namespace)
	c.setFlag(c.packageServer, globalNamespaceFlag, namespace)
	c.setVariable(namespace)

	var firstMoved *manifest.Node
	for _, object := range c.objects {
		field := object.Get("metadata", "namespace")
		switch {
		case isSubscription(object) && c.hasCatalogSource(object.Text("spec", "source"), object.Text("spec", "sourceNamespace")):
			field = object.Get("spec", "sourceNamespace")
		case object.Text("kind") == "NetworkPolicy":
			c.retargetPolicy(object, former, namespace)
			if !selectsCatalogPods(object) {
				continue
			}
		case object.Text("kind") != "CatalogSource":
			continue
		}
		if slices.Contains(former, field.Text()) {
			c.Set(field, namespace)
			c.Describe(field.Source(), "%s: now refers to namespace %s", manifest.Title(object), namespace)
			firstMoved = cmp.Or(firstMoved, object)
		}
	}
	c.addNamespace(namespace, cmp.Or(firstMoved, c.operator.Pod.Object))
	return nil
}

// setVariable keeps the variable that overrides the flag in step with it.
func (c configurer) setVariable(namespace string) {
	variable, set := c.operator.Lookup(namespaceVariable)
	if !set || variable.Value == namespace || variable.Value == "" {
		return
	}
	entry := manifest.Map(manifest.Pair{Key: "name", Value: manifest.String(namespaceVariable)}, manifest.Pair{Key: "value", Value: manifest.String(namespace)})
	switch env := c.operator.Node.Get("env"); {
	case variable.Node == nil:
		// It comes from envFrom, which env overrides.
		c.Append(c.operator.Node, "env", entry)
	case variable.Node.Text("value") == "":
		c.Replace(env, slices.Index(env.Items(), variable.Node), entry)
	default:
		c.Set(variable.Node.Get("value"), namespace)
	}
	c.Describe(cmp.Or(variable.Node, c.operator.Node).Source(), "%s: set %s to %s", c.operator.Name, namespaceVariable, namespace)
}

func (c configurer) hasCatalogSource(name, namespace string) bool {
	return slices.ContainsFunc(c.objects, func(o *manifest.Node) bool {
		return o.Text("kind") == "CatalogSource" && o.Text("metadata", "name") == name && o.Text("metadata", "namespace") == namespace
	})
}

// selectsCatalogPods finds the policies for Pods that run beside their CatalogSource: catalog servers and unpack Jobs.
func selectsCatalogPods(policy *manifest.Node) bool {
	isCatalogLabel := func(key string) bool {
		return key == "olm.catalogSource" || key == "operatorframework.io/bundle-unpack-ref"
	}
	selector := policy.Get("spec", "podSelector")
	return slices.ContainsFunc(selector.Pairs("matchLabels"), func(p manifest.Pair) bool { return isCatalogLabel(p.Key) }) ||
		slices.ContainsFunc(selector.Items("matchExpressions"), func(e *manifest.Node) bool {
			return isCatalogLabel(e.Text("key")) && (e.Text("operator") == "Exists" || e.Text("operator") == "In")
		})
}

const catalogPort = "50051"

// retargetPolicy mends rules that allow reaching catalogs only in the namespace that they leave.
func (c configurer) retargetPolicy(policy *manifest.Node, former []string, namespace string) {
	for _, rule := range policy.Items("spec", "egress") {
		if ports := rule.Items("ports"); len(ports) != 1 || ports[0].Text("port") != catalogPort {
			continue
		}
		for _, peer := range rule.Items("to") {
			if name := peer.Get("namespaceSelector", "matchLabels", "kubernetes.io/metadata.name"); slices.Contains(former, name.Text()) {
				c.Set(name, namespace)
				c.Describe(name.Source(), "%s: now allows catalogs in namespace %s", manifest.Title(policy), namespace)
			}
		}
	}
}

// addNamespace adds no labels, since the namespace may be there already with Pods of its own.
func (c configurer) addNamespace(name string, before *manifest.Node) {
	isDeclared := func(o *manifest.Node) bool {
		return o.Text("kind") == "Namespace" && o.Text("metadata", "name") == name
	}
	isBuiltIn := name == "default" || strings.HasPrefix(name, "kube-")
	if isBuiltIn || name == c.operator.Pod.Object.Text("metadata", "namespace") || slices.ContainsFunc(c.objects, isDeclared) {
		return
	}
	c.InsertObject(before, manifest.Map(
		manifest.Pair{Key: "apiVersion", Value: manifest.String("v1")},
		manifest.Pair{Key: "kind", Value: manifest.String("Namespace")},
		manifest.Pair{Key: "metadata", Value: manifest.Map(manifest.Pair{Key: "name", Value: manifest.String(name)})},
	))
	c.Describe(before.Source(), "added Namespace %s", name)
}
