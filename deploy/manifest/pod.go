package manifest

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// Pod is a Pod template, or a Compose service.
type Pod struct {
	// Name is that of the workload, or of the deployment in a ClusterServiceVersion.
	Name   string
	Object *Node
	// Containers starts with the init containers, in their order.
	Containers []*Container
}

// Container says how an image is started. Its texts have their variables expanded; see IsUnknown.
type Container struct {
	Pod   *Pod
	Node  *Node
	Name  string
	Image string
	Init  bool
	// A nil Command or Args leaves the image's own.
	Command, Args []string
	Env           []Variable
	// OpenEnv means that it gets variables which the manifests do not list.
	OpenEnv    bool
	WorkingDir string
	Mounts     []Mount
	Execs      []Exec
	Security
}

// Security is a container's security context, with what it inherits from its Pod.
type Security struct {
	// User and Group are empty where the image decides.
	User, Group  string
	Groups       []string
	RunAsNonRoot bool
	Privileged   bool
	// AddCapabilities and DropCapabilities are upper case, without CAP_.
	AddCapabilities, DropCapabilities []string
}

// Mount is a volume, or a path inside one, at a path of the container.
type Mount struct{ Path, Volume, SubPath string }

// Exec is a command that is run in a container beside its main one.
type Exec struct {
	// Purpose is the field that holds it, such as livenessProbe.
	Purpose string
	Argv    []string
	Node    *Node
}

var containerLists = []string{"initContainers", "containers", "ephemeralContainers"}

// serviceAccountPath is mounted by the API server, unless the Pod declines.
const serviceAccountPath = "/var/run/secrets/kubernetes.io/serviceaccount"

func hasContainers(list *Node) bool {
	return slices.ContainsFunc(list.Items(), func(item *Node) bool { return item.Text("image") != "" })
}

func (inv *Inventory) scanPod(object, spec *Node, name string) {
	pod := &Pod{Name: name, Object: object}
	title := Title(object)
	if name != object.Text("metadata", "name") {
		title = "deployment " + name + " of " + title
	}
	placement := placementOfPod(title, object, spec)
	for _, list := range containerLists {
		for _, node := range spec.Items(list) {
			c := inv.readContainer(pod, spec, node)
			c.Init = list == "initContainers"
			pod.Containers = append(pod.Containers, c)
			if c.Image != "" && inv.decidedLater(object, node.Get("image")) {
				c.Image = ""
			}
			if c.Image != "" {
				image := ImageAt(object, node.Get("image"), ViaContainer, c.Name, Runs)
				image.Container, image.Placement = c, placement
				if c.Init {
					image.Via = ViaInitContainer
				}
				inv.Images = append(inv.Images, image)
			}
			inv.scanArguments(object, c.Written(), c.Argv())
			for _, variable := range c.Env {
				if value := variable.Node.Get("value"); value != nil {
					inv.mention(object, value, variable.Value, ViaEnv, variable.Name)
				}
			}
		}
	}
	for _, volume := range spec.Items("volumes") {
		if volume.Text("image", "reference") != "" {
			image := ImageAt(object, volume.Get("image", "reference"), ViaVolume, volume.Text("name"), Data)
			image.Placement = placement
			inv.Images = append(inv.Images, image)
		}
	}
	inv.Pods = append(inv.Pods, pod)
}

// Argv returns the command and the arguments that the manifest gives.
func (c *Container) Argv() []string { return slices.Concat(c.Command, c.Args) }

// Written returns the scalars that a Kubernetes container's Argv comes from.
func (c *Container) Written() []*Node {
	return slices.Concat(c.Node.Items("command"), c.Node.Items("args"))
}

func (inv *Inventory) readContainer(pod *Pod, spec, node *Node) *Container {
	env := inv.readEnvironment(pod.Object, node)
	c := &Container{
		Pod: pod, Node: node, Name: node.Text("name"), Image: strings.TrimSpace(node.Text("image")),
		Command: env.expandAll(node.Texts("command")), Args: env.expandAll(node.Texts("args")),
		Env: env.variables, OpenEnv: env.open, WorkingDir: node.Text("workingDir"),
		Security: readSecurity(spec.Get("securityContext"), node.Get("securityContext")),
		Mounts:   MountsOf(node),
	}
	for i, mount := range c.Mounts {
		c.Mounts[i].SubPath = env.expand(mount.SubPath)
	}
	if spec.Get("automountServiceAccountToken") == nil || spec.IsTrue("automountServiceAccountToken") {
		c.Mounts = append(c.Mounts, Mount{Path: serviceAccountPath})
	}
	for _, probe := range []string{"startupProbe", "livenessProbe", "readinessProbe"} {
		if command := node.Get(probe, "exec", "command"); len(command.Items()) > 0 {
			c.Execs = append(c.Execs, Exec{probe, env.expandAll(command.Texts()), command})
		}
	}
	for _, hook := range []string{"postStart", "preStop"} {
		// The kubelet expands no variables in hooks.
		if command := node.Get("lifecycle", hook, "exec", "command"); len(command.Items()) > 0 {
			c.Execs = append(c.Execs, Exec{hook, command.Texts(), command})
		}
	}
	return c
}

// MountsOf reads the volumeMounts of a container.
func MountsOf(container *Node) (mounts []Mount) {
	for _, mount := range container.Items("volumeMounts") {
		if at := mount.Text("mountPath"); at != "" {
			mounts = append(mounts, Mount{path.Join("/", at), mount.Text("name"), cmp.Or(mount.Text("subPath"), mount.Text("subPathExpr"))})
		}
	}
	return mounts
}

func readSecurity(pod, container *Node) Security {
	inherited := func(key string) *Node {
		if own := container.Get(key); !own.isNull() {
			return own
		}
		return pod.Get(key)
	}
	security := Security{
		User: inherited("runAsUser").Text(), Group: inherited("runAsGroup").Text(), Groups: pod.Texts("supplementalGroups"),
		RunAsNonRoot: inherited("runAsNonRoot").IsTrue(), Privileged: container.IsTrue("privileged"),
		AddCapabilities:  capabilityNames(container.Texts("capabilities", "add")),
		DropCapabilities: capabilityNames(container.Texts("capabilities", "drop")),
	}
	if group := pod.Text("fsGroup"); group != "" {
		security.Groups = append(security.Groups, group)
	}
	return security
}

func capabilityNames(names []string) []string {
	for i, name := range names {
		names[i] = strings.TrimPrefix(strings.ToUpper(name), "CAP_")
	}
	return names
}
