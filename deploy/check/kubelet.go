package check

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/program"
)

// nameOf is the same for the replicas of a container.
func nameOf(c *manifest.Container) string {
	owner := strings.TrimSuffix(c.Pod.Object.Text("metadata", "generateName"), "-")
	if owner == "" {
		owner = c.Pod.Name
	}
	if owner == "" || owner == c.Name {
		return "container " + c.Name
	}
	return "container " + c.Name + " of " + owner
}

func masked(texts []string) (result []string) {
	for _, text := range texts {
		result = append(result, manifest.Mask(text, program.Unknown))
	}
	return result
}

// processOf applies a container to its image's config, as the kubelet and the runtime do.
func processOf(c *manifest.Container, config v1.Config) program.Process {
	if c.Command != nil {
		config.Entrypoint, config.Cmd = masked(c.Command), nil
	}
	if c.Args != nil {
		config.Cmd = masked(c.Args)
	}
	// Every mount is known, so a VOLUME invites nothing.
	config.Volumes = nil
	process := program.FromConfig(config)
	process.OpenEnv = c.OpenEnv
	for _, variable := range c.Env {
		process.Env = append(process.Env, variable.Name+"="+manifest.Mask(variable.Value, program.Unknown))
	}
	if c.WorkingDir != "" {
		process.Dir = manifest.Mask(c.WorkingDir, program.Unknown)
	}
	if c.User != "" {
		process.User = c.User
	}
	if user, _, _ := strings.Cut(process.User, ":"); c.Group != "" {
		process.User = user + ":" + c.Group
	}
	process.User = manifest.Mask(process.User, program.Unknown)
	for _, group := range c.Groups {
		if id, err := strconv.ParseUint(group, 10, 32); err == nil {
			process.Groups = append(process.Groups, uint32(id))
		}
	}
	process.Capabilities = &program.Capabilities{Add: c.AddCapabilities, Drop: c.DropCapabilities}
	if c.Privileged {
		process.Capabilities = &program.Capabilities{Add: []string{"ALL"}}
	}
	for _, mount := range c.Mounts {
		process.Mounts = append(process.Mounts, program.Mount{Path: mount.Path})
	}
	return process
}

// refusedUser follows the kubelet's check of runAsNonRoot, which does not look names up.
func refusedUser(u *use, imageUser string) (f finding.Finding, found bool) {
	c := u.Container
	user, _, _ := strings.Cut(imageUser, ":")
	uid, err := strconv.ParseInt(user, 10, 64)
	var reason string
	switch {
	case !c.RunAsNonRoot || c.User != "" && c.User != "0":
		return f, false
	case c.User == "0":
		reason = "runAsUser is 0"
	case user == "" || err == nil && uid == 0:
		reason = "the image runs as root"
	case err != nil:
		reason = fmt.Sprintf("the image's user %q is a name, which the kubelet cannot tell from root", user)
	default:
		return f, false
	}
	f = finding.Finding{
		Severity: finding.Error, Rule: finding.RunAsNonRoot, Source: new(c.Node.Get("image").Source()),
		Message: fmt.Sprintf("%s has runAsNonRoot, and %s", nameOf(c), reason),
		Hint:    "set runAsUser to a number other than 0, or give the image a numeric USER",
	}
	if c.User == "" && slices.ContainsFunc(u.cluster.Machines, manifest.Machine.AssignsUsers) {
		f.Severity, f.Message = finding.Warning, f.Message+" (OpenShift assigns a user, unless the Pod may run as any)"
	}
	return f, true
}
