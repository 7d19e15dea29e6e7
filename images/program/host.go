package program

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/program/shell"
	"github.com/everyarch/everyarch/images/rootfs"
)

// machineNames are what uname -m prints.
var machineNames = map[string]string{"amd64": "x86_64", "arm64": "aarch64", "ppc64le": "ppc64le", "s390x": "s390x", "riscv64": "riscv64"}

var fileTests = strings.Fields("-e -f -d -r -s -x -h -L")

// host answers a script's questions about its container. It implements shell.Host.
type host struct {
	*container
	// launch is the shell's own.
	launch launch
}

func (h host) at(command shell.Command) launch {
	l := h.launch
	l.Command = command
	return l
}

func (h host) Spend() bool                                 { return h.spend() }
func (h host) Start(command shell.Command) shell.Result    { return h.start(h.at(command)) }
func (h host) Write(command shell.Command)                 { h.written(h.at(command), command.Args...) }
func (h host) Stop(command shell.Command, reason string)   { h.stop(h.at(command), "", reason) }
func (h host) CarriageReturn(c shell.Command) shell.Result { return h.carriageReturn(h.at(c)) }

func (h host) bashism(command shell.Command, feature string) shell.Result {
	if len(command.Args) > 0 && strings.Contains(h.read(h.launch.shell.Node), command.Args[0]) {
		return shell.Result{}
	}
	l := h.at(command)
	l.Maybe = l.Maybe || l.Tested
	script, _ := h.lookup(l, l.Script)
	return h.fail(l, fault{
		rule: finding.NotAProgram, path: cmp.Or(l.Script, h.launch.shell.Path), blame: script.Node,
		message: fmt.Sprintf("the script uses %s, which its shell %s does not have", feature, h.launch.shell.Path), hint: "run it with bash",
	})
}

// Output knows the commands with which scripts find their own place, user and machine.
func (h host) Output(command shell.Command) string {
	l, line := h.at(command), strings.Join(command.Args[1:], " ")
	if !shell.Known(line) {
		return Unknown
	}
	last := command.Args[len(command.Args)-1]
	options := strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(line, last), "-- "), " ")
	switch name := path.Base(command.Args[0]); {
	case name == "id" && line == "-u" && !l.user.unknown:
		return fmt.Sprintln(l.user.uid)
	case name == "uname" && (line == "" || line == "-s"):
		return "Linux\n"
	case (name == "uname" && line == "-m" || name == "arch") && machineNames[h.platform.Arch] != "":
		return machineNames[h.platform.Arch] + "\n"
	case line == "":
	case name == "dirname" && options == "":
		return path.Dir(strings.TrimSuffix(last, "/")) + "\n"
	case name == "basename" && options == "":
		return path.Base(last) + "\n"
	case name == "realpath" && options == "", name == "readlink" && (options == "-f" || options == "-e"):
		if trace, err := h.lookup(l, last); err == nil {
			return trace.Path + "\n"
		}
	case name == "which" && options == "":
		if found, err := h.search(l, last, execute); err == nil {
			return found.name + "\n"
		}
	}
	return Unknown
}

func (h host) Locate(command shell.Command) (string, shell.Result) {
	l, name := h.at(command), command.Args[0]
	found, err := h.search(l, name, execute)
	switch {
	case err == nil:
		return found.name + "\n", shell.Result{Status: shell.Succeeds}
	case errors.Is(err, rootfs.ErrMounted), l.applets && isApplet(name):
		return Unknown, shell.Result{}
	}
	problem := h.lookupFault(l, "command", found, err)
	if problem.doubtful {
		return Unknown, shell.Result{}
	}
	l.Maybe = true
	return "", h.fail(l.through(name), problem)
}

func (h host) Read(command shell.Command) (name, text string, result shell.Result) {
	l := h.at(command)
	found, err := h.search(l, command.Args[0], read)
	if err != nil && !strings.Contains(command.Args[0], "/") {
		found, err = h.open(l, command.Args[0], read)
	}
	switch {
	case errors.Is(err, rootfs.ErrMounted):
		return "", Unknown, result
	case err != nil:
		return "", Unknown, h.explain(l, "script", found, err)
	}
	return found.name, h.scriptText(found), result
}

func (h host) Chdir(command shell.Command) (string, shell.Result) {
	l, name := h.at(command), command.Args[0]
	if name == "" {
		return l.Dir, shell.Result{}
	}
	if strings.HasSuffix(name, "\r") {
		return l.Dir, h.carriageReturn(l)
	}
	trace, err := h.lookup(l, name+"/.")
	switch {
	case err == nil:
		return trace.Path, shell.Result{Status: shell.Succeeds}
	case errors.Is(err, rootfs.ErrMounted):
		return Unknown, shell.Result{}
	}
	problem := h.lookupFault(l, "directory", file{name, trace}, err)
	if problem.rule == finding.NotFound {
		problem.hint = "make the directory in the image, or declare it as a VOLUME"
	}
	return Unknown, h.fail(l.through(name), problem)
}

func (h host) Test(command shell.Command) shell.Result {
	l, operator, name := h.at(command), command.Args[0], command.Args[1]
	if !slices.Contains(fileTests, operator) {
		return shell.Result{}
	}
	trace, err := h.lookup(l, name)
	if asksForLink := operator == "-h" || operator == "-L"; asksForLink && len(trace.Aliases) > 0 {
		return shell.Result{Status: shell.Succeeds}
	}
	place := path.Join(trace.Path, trace.Rest)
	switch {
	case errors.Is(err, rootfs.ErrMounted), err != nil && (h.changes.made.hold(place) || h.changes.redirected.hold(place)),
		h.changes.permitted.hold(place) && (operator == "-r" || operator == "-x"):
		return shell.Result{}
	case err != nil:
		// Scripts test for the files that users may mount.
		return shell.Result{Status: shell.Fails, Assumed: errors.Is(err, fs.ErrNotExist)}
	}
	node := trace.Node
	holds := map[string]bool{
		"-e": true, "-f": node.Kind == layer.File, "-d": node.Kind == layer.Dir, "-s": node.Size > 0 || node.Kind == layer.Dir,
		"-r": l.user.may(read, node), "-x": l.user.may(execute, node),
	}[operator]
	if holds {
		return shell.Result{Status: shell.Succeeds}
	}
	return shell.Result{Status: shell.Fails}
}
