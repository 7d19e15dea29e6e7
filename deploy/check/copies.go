package check

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/program"
	"github.com/everyarch/everyarch/images/program/shell"
	"github.com/everyarch/everyarch/images/rootfs"
)

// maxCopied bounds the files that one init container's copies are followed for.
const maxCopied = 10_000

var (
	// copyTool matches the small programs that images with no cp bring, such as cp-tool.
	copyTool = regexp.MustCompile(`^(cp|copy)([-_]\w+)?$|[-_](cp|copy)$`)
	isShell  = regexp.MustCompile(`^(ba|da|a)?sh$`)
)

// copies is what an init container's command copies out of its image.
type copies struct {
	// files is keyed by the path in the init container.
	files map[string]*rootfs.Node
	// faults are the copies that end the container.
	faults []finding.Finding

	container *manifest.Container
	fs        *rootfs.FS
	user      string
	dirs      []string
	// changed is set once a command may have made files that the image lacks.
	changed bool
	steps   int
}

func copiesOf(c *manifest.Container, process program.Process, fs *rootfs.FS) *copies {
	user, _, _ := strings.Cut(process.User, ":")
	cp := &copies{files: map[string]*rootfs.Node{}, container: c, fs: fs, user: cmp.Or(user, "0")}
	env := shell.Env{Values: map[string]string{}, Open: process.OpenEnv}
	for _, pair := range process.Env {
		name, value, _ := strings.Cut(pair, "=")
		env.Values[name] = value
	}
	if len(process.Args) > 0 {
		for _, fault := range cp.Start(shell.Command{Args: process.Args, Env: env, Dir: path.Join("/", process.Dir)}).Faults {
			cp.faults = append(cp.faults, *fault)
		}
	}
	return cp
}

// Start implements shell.Host.
func (cp *copies) Start(command shell.Command) shell.Result {
	name, args := path.Base(command.Args[0]), command.Args[1:]
	switch {
	case name == "busybox" && len(args) > 0:
		command.Args = args
		return cp.Start(command)
	case isShell.MatchString(name) && len(args) > 1 && strings.HasPrefix(args[0], "-") && strings.HasSuffix(args[0], "c") && shell.Known(args[1]) && cp.Spend():
		if command.Args = args[2:]; len(command.Args) == 0 {
			command.Args = []string{name}
		}
		return shell.Run(script{cp}, shell.Script{Command: command, Text: args[1], Options: strings.Trim(args[0], "-c")})
	case name == "install" || copyTool.MatchString(name):
		return cp.copy(command, name)
	case name == "mkdir":
		for _, dir := range args {
			cp.dirs = append(cp.dirs, absolute(command, dir))
		}
	case name == "chmod" || name == "chown":
		for _, file := range cp.files {
			file.Mode |= 0o555
		}
	default:
		// It may as well have changed what was copied, unless it only prints.
		if cp.changed = true; slices.Contains([]string{"mv", "rm", "sed", "ln", "tar", "patchelf", "dos2unix"}, name) {
			clear(cp.files)
		}
	}
	return shell.Result{}
}

func absolute(command shell.Command, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(command.Dir, name)
}

// copyLine is the command line of cp or install.
type copyLine struct {
	sources []string
	target  string
	// letters holds the short options, and the long ones that matter as their letters.
	letters string
}

func parseCopy(args []string) (line copyLine) {
	long := map[string]string{"--recursive": "R", "--archive": "a", "--dereference": "L", "--no-dereference": "P", "--no-target-directory": "T", "--parents": "?", "--symbolic-link": "s"}
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case strings.HasPrefix(arg, "--target-directory="):
			line.target = strings.TrimPrefix(arg, "--target-directory=") + "/"
		case strings.HasPrefix(arg, "--"):
			line.letters += long[arg]
		case strings.HasPrefix(arg, "-") && strings.ContainsAny(arg[len(arg)-1:], "tmog") && i+1 < len(args):
			if i++; strings.HasSuffix(arg, "t") {
				line.target = args[i] + "/"
			}
			fallthrough
		case strings.HasPrefix(arg, "-"):
			line.letters += arg[1:]
		default:
			line.sources = append(line.sources, arg)
		}
	}
	if last := len(line.sources) - 1; line.target == "" && last > 0 {
		line.sources, line.target = line.sources[:last], line.sources[last]
	}
	return line
}

func (cp *copies) copy(command shell.Command, tool string) shell.Result {
	line := parseCopy(command.Args[1:])
	target := absolute(command, line.target)
	mount, _, mounted := mountAt(cp.container, target)
	if line.target == "" || !mounted || !shell.Known(target) || command.Maybe || strings.ContainsAny(line.letters, "?s") || tool == "install" && strings.Contains(line.letters, "d") {
		cp.changed = true
		return shell.Result{}
	}
	intoDir := !strings.Contains(line.letters, "T") &&
		(strings.HasSuffix(line.target, "/") || len(line.sources) > 1 || target == mount.Path && mount.SubPath == "" || slices.Contains(cp.dirs, target))
	recursive := tool == "cp" && strings.ContainsAny(line.letters, "rRa")
	find := cp.fs.Stat
	if tool == "cp" && strings.ContainsAny(line.letters, "rRaPd") && !strings.ContainsAny(line.letters, "LH") {
		find = cp.fs.Lstat
	}
	for _, source := range line.sources {
		from := absolute(command, source)
		if cp.isMounted(from) || !shell.Known(from) || strings.ContainsAny(from, "*?[") {
			continue
		}
		// The end of a source, as in /bin/., decides whether a link to a directory is followed.
		node, err := find(from + source[len(strings.TrimRight(source, "/.")):])
		if errors.Is(err, fs.ErrNotExist) && !cp.changed && (tool == "cp" || tool == "install") {
			return shell.Result{Status: shell.Fails, Faults: []*finding.Finding{{
				Severity: finding.Error, Rule: finding.NotFound, Path: from, Chain: []string{command.Args[0], from},
				Message: fmt.Sprintf("%s copies %s, which does not exist", nameOf(cp.container), from), Hint: "add it to the image, or correct the path",
			}}}
		}
		to := target
		if intoDir {
			to = path.Join(target, path.Base(source))
		}
		if err == nil && (node.Kind != layer.Dir || recursive) {
			cp.add(to, node, tool != "cp", strings.Contains(line.letters, "L"))
		}
	}
	return shell.Result{}
}

// isMounted also sees a mount behind a link, and what the runtime mounts.
func (cp *copies) isMounted(name string) bool {
	resolved, _ := cp.fs.Resolve(name)
	return slices.ContainsFunc(append([]manifest.Mount{{Path: "/dev"}, {Path: "/proc"}, {Path: "/sys"}, {Path: "/etc/hosts"}, {Path: "/etc/hostname"}, {Path: "/etc/resolv.conf"}}, cp.container.Mounts...),
		func(mount manifest.Mount) bool {
			root, _ := cp.fs.Resolve(mount.Path)
			_, hidden := below(cmp.Or(root, mount.Path), cmp.Or(resolved, name))
			return hidden
		})
}

// add records a copy, which belongs to the container's user and has no capabilities.
func (cp *copies) add(to string, node *rootfs.Node, setsMode, followsLinks bool) {
	switch {
	case len(cp.files) >= maxCopied, node.Kind == layer.Symlink && followsLinks:
	case node.Kind == layer.Dir:
		for name, child := range node.Children() {
			cp.add(path.Join(to, name), child, setsMode, followsLinks)
		}
	default:
		entry := *node.Entry
		entry.Capability = ""
		file := &rootfs.Node{Entry: &entry, Mode: node.Mode & 0o777, Layer: node.Layer, Position: node.Position}
		uid, err := strconv.ParseUint(cp.user, 10, 32)
		// The volume's group, and a user that has a name, are not known.
		if file.UID = uint32(uid); setsMode || file.Mode&0o010 != 0 || err != nil && file.Mode&0o100 != 0 {
			file.Mode |= 0o555
		}
		cp.files[to] = file
	}
}

// Spend implements shell.Host.
func (cp *copies) Spend() bool {
	cp.steps++
	return cp.steps < maxCopied
}

// script is the shell.Host of an init container's sh -c. It answers no question about files.
type script struct{ *copies }

func (s script) Output(shell.Command) string                 { return shell.Unknown }
func (s script) Locate(shell.Command) (string, shell.Result) { return shell.Unknown, shell.Result{} }
func (s script) Test(shell.Command) shell.Result             { return shell.Result{} }
func (s script) CarriageReturn(shell.Command) shell.Result   { return shell.Result{} }
func (s script) Stop(shell.Command, string)                  { s.changed = true }
func (s script) Write(shell.Command)                         { s.changed = true }

func (s script) Read(shell.Command) (string, string, shell.Result) {
	s.changed = true
	return shell.Unknown, shell.Unknown, shell.Result{}
}

func (s script) Chdir(command shell.Command) (string, shell.Result) {
	return absolute(command, command.Args[len(command.Args)-1]), shell.Result{}
}
