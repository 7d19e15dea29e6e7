package check

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/images/finding"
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
	// rewriters may change what was copied.
	rewriters = []string{"mv", "rm", "sed", "ln", "tar", "patchelf", "dos2unix"}
)

// copies is what an init container's command copies out of its image.
type copies struct {
	// files is keyed by the path in the init container.
	files map[string]*rootfs.Node
	// faults are the copies that end the container.
	faults []finding.Finding
	// setsModes and rewrites say what it may do to the copies of an earlier init container.
	setsModes, rewrites bool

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
	case isShell.MatchString(name) && hasScript(args) && cp.Spend():
		// The script's $0 is the word after it, if there is one.
		command.Args = args[2:]
		if len(command.Args) == 0 {
			command.Args = []string{name}
		}
		// Option f leaves wildcards to copy, which has the image's files.
		return shell.Run(script{cp}, shell.Script{Command: command, Text: args[1], Options: strings.Trim(args[0], "-c") + "f"})
	case name == "install" || copyTool.MatchString(name):
		return cp.copy(command, name)
	case name == "mkdir":
		for _, dir := range args {
			cp.dirs = append(cp.dirs, absolute(command, dir))
		}
	case name == "chmod" || name == "chown":
		cp.loosen()
	case slices.Contains(rewriters, name):
		cp.changed, cp.rewrites = true, true
		clear(cp.files)
	default:
		cp.changed = true
		cp.loosen()
	}
	return shell.Result{}
}

// loosen takes a command that may set modes to make all copies executable.
func (cp *copies) loosen() {
	cp.setsModes = true
	makeExecutable(cp.files)
}

func makeExecutable(files map[string]*rootfs.Node) {
	for _, file := range files {
		file.Mode |= 0o555
	}
}

// hasScript reports whether a shell's arguments are -c and a text that the manifest gives.
func hasScript(args []string) bool {
	return len(args) > 1 && strings.HasPrefix(args[0], "-") && strings.HasSuffix(args[0], "c") && shell.Known(args[1])
}

func absolute(command shell.Command, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(command.Dir, name)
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
