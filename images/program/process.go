// Package program judges whether a process can start in a file tree, by following what
// runc, the kernel, the loader, init wrappers and shells would do.
package program

import (
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/program/shell"
	"github.com/everyarch/everyarch/images/rootfs"
)

// Unknown stands, in an argument or a variable's value, for text that is decided at run time.
const Unknown = shell.Unknown

// DefaultPath is the PATH that runtimes give a container whose image has none.
const DefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Process is what a runtime is asked to start.
type Process struct {
	Args []string
	// Env holds NAME=VALUE pairs, of which the last wins. With OpenEnv, other variables may be set too.
	Env     []string
	OpenEnv bool
	Dir     string
	// User is USER[:GROUP], by name or number. Groups are added to those that it has.
	User   string
	Groups []uint32
	Mounts []Mount
	// Volumes are the image's: they start with its files, and invite a mount.
	Volumes []string
	// Capabilities is nil where whoever runs the image may still add some.
	Capabilities *Capabilities
	// Copied means that the program is copied out to run in another image, so it must need nothing else.
	Copied bool
}

// Mount hides what the image has at Path.
type Mount struct {
	Path string
	// Files are known to be there, by their path below the mount, such as a program from an init container.
	Files map[string]*rootfs.Node
}

// Capabilities changes a runtime's default set. Names are as Kubernetes has them: NET_ADMIN, or ALL.
type Capabilities struct{ Add, Drop []string }

// FromConfig returns the process that an image starts by itself.
func FromConfig(config v1.Config) Process {
	entrypoint := config.Entrypoint
	if slices.Equal(entrypoint, []string{""}) {
		entrypoint = nil
	}
	p := Process{Args: slices.Concat(entrypoint, config.Cmd), Env: slices.Clip(config.Env), Dir: config.WorkingDir, User: config.User}
	for volume := range config.Volumes {
		p.Volumes = append(p.Volumes, volume)
	}
	slices.Sort(p.Volumes)
	return p
}

// WithArgs returns the process with another command.
func (p Process) WithArgs(args ...string) Process {
	p.Args = args
	return p
}

func (p Process) environment() shell.Env {
	values := map[string]string{"PATH": DefaultPath}
	for _, pair := range p.Env {
		if name, value, found := strings.Cut(pair, "="); found {
			values[name] = value
		}
	}
	return shell.Env{Values: values, Open: p.OpenEnv}
}
