package manifest

import (
	"cmp"
	"path"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"github.com/everyarch/everyarch/images/platform"
)

func (inv *Inventory) scanCompose(object *Node) {
	const hint = "pipe the output of `docker compose config` to -f -"
	if include := object.Get("include"); len(include.Items()) > 0 && object.Get("services") != nil {
		inv.leaveOpen(include, "the Compose files that this one includes were not read", hint)
	}
	for _, service := range object.Pairs("services") {
		node := service.Value
		if extends := node.Get("extends"); extends != nil {
			inv.leaveOpen(extends, "service "+service.Key+" was read without the service that it extends", hint)
		}
		if node.Text("image") == "" {
			continue
		}
		pod := &Pod{Name: service.Key, Object: object}
		c := readService(pod, node)
		pod.Containers = []*Container{c}
		inv.Pods = append(inv.Pods, pod)

		image := ImageAt(object, node.Get("image"), ViaService, service.Key, Runs)
		image.Container = c
		if c.Image != image.Reference && !IsUnknown(c.Image) {
			image.Reference, image.node = c.Image, nil
		}
		if node.Get("build") != nil {
			// Compose builds it where the registry does not have it.
			image.Role = Mentioned
		}
		if p, err := platform.Parse(object.file.reveal(node.Text("platform"))); err == nil {
			image.Placement = &Placement{Owner: "service " + service.Key, Source: node.Get("platform").Source(), fixed: p}
		}
		inv.Images = append(inv.Images, image)
		for _, pair := range node.Pairs("environment") {
			inv.mention(object, pair.Value, pair.Value.text, ViaEnv, pair.Key)
		}
		for _, item := range node.Items("environment") {
			name, _, _ := strings.Cut(item.text, "=")
			inv.mention(object, item, item.text, ViaEnv, name)
		}
		inv.scanArguments(object, node.Items("command"), node.Texts("command"))
		if line := node.Get("command"); line.Text() != "" {
			inv.mention(object, line, line.text, ViaFlag, "")
		}
	}
}

func readService(pod *Pod, node *Node) *Container {
	interpolate := node.file.interpolate
	c := &Container{
		Pod: pod, Node: node, Name: pod.Name, Image: node.file.reveal(strings.TrimSpace(node.Text("image"))),
		Command: commandLine(node.Get("entrypoint")), Args: commandLine(node.Get("command")),
		WorkingDir: interpolate(node.Text("working_dir")), OpenEnv: node.Get("env_file") != nil,
		Security: Security{
			Privileged: node.IsTrue("privileged"), Groups: node.Texts("group_add"),
			AddCapabilities: capabilityNames(node.Texts("cap_add")), DropCapabilities: capabilityNames(node.Texts("cap_drop")),
		},
	}
	c.User, c.Group, _ = strings.Cut(interpolate(node.Text("user")), ":")
	for _, pair := range node.Pairs("environment") {
		value := interpolate(pair.Value.text)
		if pair.Value.isNull() {
			value = Unknown(pair.Key)
		}
		c.Env = append(c.Env, Variable{Name: pair.Key, Value: value})
	}
	for _, item := range node.Texts("environment") {
		name, value, set := strings.Cut(interpolate(item), "=")
		if !set {
			value = Unknown(name)
		}
		c.Env = append(c.Env, Variable{Name: name, Value: value})
	}
	for _, target := range serviceMounts(node) {
		c.Mounts = append(c.Mounts, Mount{Path: path.Join("/", target)})
	}
	if argv := healthcheck(node.Get("healthcheck")); argv != nil {
		c.Execs = []Exec{{"healthcheck", argv, node.Get("healthcheck", "test")}}
	}
	return c
}

// commandLine reads a list, or a string that Compose splits as a shell would without running one.
func commandLine(n *Node) []string {
	if n.isNull() {
		return nil
	}
	argv := []string{}
	for _, item := range n.Items() {
		argv = append(argv, n.file.interpolate(item.text))
	}
	// Compose leaves each $ to the program, so it is hidden from the splitter.
	fields, err := shell.Fields(strings.NewReplacer("$", "\x01", "\n", " ").Replace(n.file.interpolate(n.text)), func(string) string { return "" })
	if err != nil {
		return []string{Unknown("command")}
	}
	for _, field := range fields {
		argv = append(argv, strings.ReplaceAll(field, "\x01", "$"))
	}
	return argv
}

func serviceMounts(service *Node) (targets []string) {
	for _, volume := range service.Items("volumes") {
		// The short form is [SOURCE:]TARGET[:MODE], and a Windows source has a colon of its own.
		target := service.file.interpolate(volume.Text("target"))
		for part := range strings.SplitSeq(service.file.interpolate(volume.text), ":") {
			if strings.HasPrefix(part, "/") {
				target = part
			}
		}
		if target != "" {
			targets = append(targets, target)
		}
	}
	for _, tmpfs := range append(service.Texts("tmpfs"), service.Text("tmpfs")) {
		if target, _, _ := strings.Cut(tmpfs, ":"); target != "" {
			targets = append(targets, target)
		}
	}
	for _, config := range service.Items("configs") {
		targets = append(targets, cmp.Or(config.Text("target"), config.Text("source"), config.text))
	}
	for _, secret := range service.Items("secrets") {
		if target := secret.Text("target"); path.IsAbs(target) {
			targets = append(targets, target)
		} else {
			targets = append(targets, "/run/secrets")
		}
	}
	return targets
}

func healthcheck(check *Node) []string {
	test := check.Texts("test")
	if line := check.Text("test"); line != "" {
		test = []string{"CMD-SHELL", line}
	}
	for i, word := range test {
		test[i] = check.file.interpolate(word)
	}
	switch {
	case len(test) < 2 || check.IsTrue("disable"):
		return nil
	case test[0] == "CMD-SHELL":
		return []string{"/bin/sh", "-c", strings.Join(test[1:], " ")}
	}
	return test[1:]
}
