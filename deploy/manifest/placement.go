package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
)

// Placement is what a Pod demands of its node.
type Placement struct {
	// Owner names the Pod for a message.
	Owner  string
	Source finding.Source

	// A node meets all of required, and all of one of the terms if there are any.
	required []requirement
	terms    [][]requirement
	// tolerations is nil where they are not known, and taints then keep nothing out.
	tolerations []*Node
	// fixed is a Compose service's platform, which is pulled whatever the host is.
	fixed platform.Platform
}

type requirement struct {
	key, operator string
	values        []string
}

const (
	osLabel   = "kubernetes.io/os"
	archLabel = "kubernetes.io/arch"
	nameField = "metadata.name"
)

// Machine is a node of a cluster. One with no labels stands for every node of its platform.
type Machine struct {
	Platform platform.Platform
	labels   map[string]string
	taints   []*Node
}

// AssignsUsers reports whether the node is OpenShift's, which gives a Pod that names no user one that is not root.
func (m Machine) AssignsUsers() bool { return m.labels["node.openshift.io/os_id"] != "" }

// PlacementOf reads the nodeSelector, required affinity, nodeName and os of a Pod's spec.
// It returns nil if there are none.
func PlacementOf(owner string, spec *Node) *Placement {
	selector := spec.Get("nodeSelector")
	affinity := spec.Get("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
	written := cmp.Or(selector, affinity, spec.Get("nodeName"), spec.Get("os", "name"))
	if written == nil {
		return nil
	}
	p := &Placement{Owner: owner, Source: written.Source()}
	for _, pair := range append([]Pair{{nameField, spec.Get("nodeName")}, {osLabel, spec.Get("os", "name")}}, selector.Pairs()...) {
		if value := pair.Value.Text(); value != "" || pair.Value != nil && pair.Key != nameField {
			p.required = append(p.required, requirement{pair.Key, "In", []string{value}})
		}
	}
	for _, term := range affinity.Items() {
		var all []requirement
		for _, expression := range slices.Concat(term.Items("matchExpressions"), term.Items("matchFields")) {
			all = append(all, requirement{expression.Text("key"), expression.Text("operator"), expression.Texts("values")})
		}
		p.terms = append(p.terms, all)
	}
	return p
}

// placementOfPod adds tolerations, unless the manifest gives the Pod its node.
func placementOfPod(owner string, object, spec *Node) *Placement {
	p := cmp.Or(PlacementOf(owner, spec), &Placement{Owner: owner, Source: object.Source()})
	if spec.Text("nodeName") == "" || wasScheduled(object) {
		p.required = slices.DeleteFunc(p.required, func(r requirement) bool { return r.key == nameField })
		p.tolerations = append([]*Node{}, spec.Items("tolerations")...)
	}
	return p
}

// wasScheduled reports whether the object is a cluster's Pod, whose successor may get another node. A static Pod's cannot.
func wasScheduled(object *Node) bool {
	owners := object.Items("metadata", "ownerReferences")
	isStatic := slices.ContainsFunc(owners, func(owner *Node) bool { return owner.Text("kind") == "Node" })
	return object.Get("spec", "nodeName") != nil && (len(owners) > 0 || len(object.Pairs("status")) > 0) && !isStatic
}

// OnLinux returns the placement of a Pod that asks for Linux alone.
func OnLinux(owner string, source finding.Source) *Placement {
	return &Placement{Owner: owner, Source: source, required: []requirement{{osLabel, "In", []string{"linux"}}}}
}

// Override returns the placement with the selector, the affinity or both of another in place of its own.
func (p *Placement) Override(with *Placement) *Placement {
	if p == nil || with == nil {
		return cmp.Or(p, with)
	}
	merged := *p
	merged.tolerations = nil
	if with.required != nil {
		merged.required = with.required
	}
	if with.terms != nil {
		merged.terms = with.terms
	}
	return &merged
}

// Platforms returns those of the machines that can take the Pod, sorted.
func (p *Placement) Platforms(machines []Machine) (platforms []platform.Platform) {
	if p != nil && p.fixed != (platform.Platform{}) {
		if slices.ContainsFunc(machines, func(m Machine) bool { return m.Platform.OS == p.fixed.OS && m.Platform.Arch == p.fixed.Arch }) {
			return []platform.Platform{p.fixed}
		}
		return nil
	}
	for _, machine := range machines {
		if p.allows(machine) && !slices.Contains(platforms, machine.Platform) {
			platforms = append(platforms, machine.Platform)
		}
	}
	slices.SortFunc(platforms, platform.Compare)
	return platforms
}

func (p *Placement) allows(m Machine) bool {
	meetsAll := func(all []requirement) bool {
		return !slices.ContainsFunc(all, func(r requirement) bool { return !m.meets(r) })
	}
	// The scheduler takes an empty term to match nothing.
	meetsTerm := func(term []requirement) bool { return len(term) > 0 && meetsAll(term) }
	if p == nil {
		return true
	}
	hasAffinity := len(p.terms) == 0 || slices.ContainsFunc(p.terms, meetsTerm)
	keptOut := p.tolerations != nil && slices.ContainsFunc(m.taints, p.isKeptOutBy)
	return meetsAll(p.required) && hasAffinity && !keptOut
}

// isKeptOutBy passes over the taints that Kubernetes sets for a while, as on a cordoned node.
func (p *Placement) isKeptOutBy(taint *Node) bool {
	key, effect := taint.Text("key"), taint.Text("effect")
	if effect == "PreferNoSchedule" || strings.HasPrefix(key, "node.kubernetes.io/") {
		return false
	}
	return !slices.ContainsFunc(p.tolerations, func(t *Node) bool {
		return cmp.Or(t.Text("key"), key) == key && cmp.Or(t.Text("effect"), effect) == effect &&
			(t.Text("operator") == "Exists" || t.Text("value") == taint.Text("value"))
	})
}

func (m Machine) meets(r requirement) bool {
	value, present := m.labels[r.key]
	switch strings.TrimPrefix(r.key, "beta.") {
	case osLabel:
		value, present = m.Platform.OS, true
	case archLabel:
		value, present = m.Platform.Arch, true
	default:
		if m.labels == nil {
			return true
		}
	}
	switch r.operator {
	case "In":
		return present && slices.Contains(r.values, value)
	case "NotIn":
		return !present || !slices.Contains(r.values, value)
	case "Exists":
		return present
	case "DoesNotExist":
		return !present
	}
	have, haveErr := strconv.ParseInt(value, 10, 64)
	limit, limitErr := strconv.ParseInt(strings.Join(r.values, ","), 10, 64)
	return haveErr == nil && limitErr == nil && (r.operator == "Gt" && have > limit || r.operator == "Lt" && have < limit)
}

// AnyOf returns a machine for each platform.
func AnyOf(platforms []platform.Platform) (machines []Machine) {
	for _, p := range platforms {
		machines = append(machines, Machine{Platform: p})
	}
	return machines
}

// Machines reads the output of `kubectl get nodes`, as JSON or YAML.
func Machines(file *File) (machines []Machine, err error) {
	for _, node := range file.Objects() {
		// The API server leaves the kind out of a NodeList's items.
		if kind := node.Text("kind"); kind != "Node" && kind != "" {
			return nil, node.Errorf("the kind is %q, not Node; use the output of `kubectl get nodes -o json`", kind)
		}
		labels := map[string]string{nameField: node.Text("metadata", "name")}
		for _, pair := range node.Pairs("metadata", "labels") {
			labels[pair.Key] = pair.Value.text
		}
		info := node.Get("status", "nodeInfo")
		arch := cmp.Or(labels[archLabel], labels["beta."+archLabel], info.Text("architecture"))
		if arch == "" {
			return nil, node.Errorf("node %s has neither the label %s nor status.nodeInfo.architecture", labels[nameField], archLabel)
		}
		p, err := platform.Parse(cmp.Or(labels[osLabel], labels["beta."+osLabel], info.Text("operatingSystem"), "linux") + "/" + arch)
		if err != nil {
			return nil, node.Errorf("node %s: %w", labels[nameField], err)
		}
		machines = append(machines, Machine{p, labels, node.Items("spec", "taints")})
	}
	if machines == nil {
		return nil, fmt.Errorf("%s lists no nodes; give it the output of `kubectl get nodes -o json`", file.Name)
	}
	return machines, nil
}
