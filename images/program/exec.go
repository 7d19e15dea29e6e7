package program

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/everyarch/everyarch/images/executable"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/program/shell"
	"github.com/everyarch/everyarch/images/rootfs"
)

const (
	// The kernel follows this many #! lines in a row, and reads this much of each.
	maxShebangs   = 5
	shebangLength = 254
)

// start looks a command up and executes it.
func (c *container) start(l launch) shell.Result {
	name := l.Args[0]
	if l.nesting++; l.nesting > maxNesting || !c.spend() {
		return c.stop(l, "", "it is too long or too deeply nested")
	}
	if !shell.Known(name) {
		return c.stop(l, "", "the command is computed at run time")
	}
	found, err := c.search(l, name, execute)
	switch {
	case err == nil:
	case l.applets && isApplet(name) && !errors.Is(err, rootfs.ErrMounted):
		return c.behave(l, name, file{name: name})
	case strings.HasSuffix(name, "\r") && l.Script != "":
		return c.carriageReturn(l)
	default:
		return c.explain(l, "command", found, err)
	}
	if l.nesting == 1 && !strings.Contains(name, "/") {
		c.runtimesDiffer(l, found)
	}
	l.bang = 0
	return c.execute(l, found)
}

// runtimesDiffer warns where some runtimes' own search of PATH ends otherwise.
func (c *container) runtimesDiffer(l launch, found file) {
	name := l.Args[0]
	if !path.IsAbs(found.name) {
		c.warn(l.through(found.name), fault{
			rule: finding.NotFound, path: name, hint: "use absolute directories in PATH",
			message: fmt.Sprintf("%s is found only through a relative directory on PATH, which runc refuses and crun allows", name),
		})
	}
	for _, dir := range searchPath(l.Env) {
		earlier, err := c.open(l, dir+"/"+name, execute)
		if err == nil {
			return
		}
		if errors.Is(err, fs.ErrPermission) && earlier.Node.Kind == layer.File && earlier.Node.Mode&0o111 != 0 {
			problem := c.permissionFault(l, "the command "+earlier.name, earlier)
			problem.message += ", and a runc that was built before Go 1.20 does not go on to " + found.name
			c.warn(l.through(earlier.steps()...), problem)
		}
	}
}

func (c *container) spend() bool {
	c.steps++
	return c.steps < maxSteps && c.err == nil
}

// execute does what execve does with a file that the user may execute.
func (c *container) execute(l launch, f file) shell.Result {
	l = l.through(f.steps()...)
	if c.process.Copied {
		if faults := c.copyFaults(l, f); len(faults) > 0 {
			return c.fail(l, faults...)
		}
	}
	switch format := f.Node.Format; {
	case format == executable.Script:
		return c.interpret(l, f)
	case f.Node.Binary != nil:
		return c.load(l, f)
	case l.by == byShell && l.bang == 0 && (format == executable.Text || format == executable.BOMScript || format == executable.Empty):
		return c.handToShell(l, f)
	}
	return c.fail(l, notAProgram(f))
}

// handToShell does what shells and execvp do with a file that the kernel takes for no program.
func (c *container) handToShell(l launch, f file) shell.Result {
	switch format := f.Node.Format; {
	case !l.user.may(read, f.Node):
		return c.fail(l, c.permissionFault(l, "the script "+f.name, f))
	case format == executable.BOMScript, format == executable.Empty:
		c.warn(l, notAProgram(f))
		return shell.Result{}
	}
	return c.runFile(l, f, shell.Script{})
}

func notAProgram(f file) fault {
	hint := "check the step that made the file"
	switch f.Node.Format {
	case executable.Text:
		hint = "make #!/bin/sh, or another interpreter, the very first line"
	case executable.BOMScript:
		hint = "save it as UTF-8 without a byte order mark"
	case executable.ErrorPage:
		hint = "a download failed: check its URL for this platform, and use curl --fail"
	case executable.LFSPointer:
		hint = "fetch the real file with git lfs pull before building"
	case executable.Archive:
		hint = "unpack it, and run the program inside"
	}
	return fault{rule: finding.NotAProgram, path: f.name, blame: f.Node, message: fmt.Sprintf("%s is %s", f.name, f.Node.Describe()), hint: hint}
}

// interpret follows a #! line: one interpreter, which is not searched for, and at most one argument.
func (c *container) interpret(l launch, script file) shell.Result {
	line := strings.Trim(script.Node.Shebang, " \t")
	interpreter, argument := line, ""
	if blank := strings.IndexAny(line, " \t"); blank >= 0 {
		interpreter, argument = line[:blank], strings.TrimLeft(line[blank:], " \t")
	}
	problem := fault{rule: finding.NotAProgram, path: script.name, blame: script.Node}
	// Perl, Ruby and env -S split the argument themselves, and take the CR for a blank.
	forgivesCR := strings.HasPrefix(argument, "-S") || argument != "" && (strings.Contains(interpreter, "perl") || strings.Contains(interpreter, "ruby"))
	switch l.bang++; {
	case strings.Contains(line, "\r") && !forgivesCR:
		problem.rule, problem.hint = finding.ScriptCRLF, crlfHint
		problem.message = fmt.Sprintf("%s has Windows line endings, so its first line asks for %q", script.name, line)
	case interpreter == "" && l.by == byShell:
		return c.handToShell(l, script)
	case interpreter == "":
		problem.message = script.name + " has a #! line that names no interpreter"
	case argument == "" && len(script.Node.Shebang) >= shebangLength:
		problem.message = script.name + " has a #! line longer than the 256 bytes that the kernel reads"
	case l.bang > maxShebangs:
		problem.message = script.name + " is one of too many scripts in a row that are each other's interpreter"
	}
	if problem.message != "" {
		return c.fail(l, problem)
	}
	found, err := c.open(l, interpreter, execute)
	if err != nil {
		if errors.Is(err, rootfs.ErrMounted) {
			return c.explain(l, "interpreter", found, err)
		}
		problem = c.lookupFault(l, "interpreter", found, err)
		if problem.message += ", and " + script.name + " needs it"; problem.blame == nil {
			problem.blame = script.Node
		}
		return c.fail(l.through(found.steps()...), problem)
	}
	if _, err := c.open(l, script.name, read); errors.Is(err, fs.ErrPermission) {
		return c.fail(l, c.permissionFault(l, "the script "+script.name, script))
	}
	args := []string{interpreter}
	if argument != "" {
		args = append(args, argument)
	}
	l.Args, l.scriptChain = append(append(args, script.name), l.Args[1:]...), l.chain
	return c.execute(l, found)
}

// copyFaults judges a program that cp -R takes out of the image, to run in another one.
func (c *container) copyFaults(l launch, f file) []fault {
	problem := fault{rule: finding.NotStatic, path: f.name, blame: f.Node, hint: "link it statically, as with CGO_ENABLED=0"}
	binary, err := f.Node.WholeBinary(c.ctx)
	switch {
	case !c.keep(err) || binary != nil && !binary.RunsOn(c.platform):
		return nil
	case f.Node.Format == executable.Script:
		problem.message = f.name + " is a script, and is copied into images that have no interpreter"
	case binary != nil && binary.Interp != "":
		problem.message = fmt.Sprintf("%s needs the loader %s, and is copied into images that do not have it", f.name, binary.Interp)
	case !l.user.may(read, f.Node):
		problem = c.permissionFault(l, "the program "+f.name+" to copy it", f)
	default:
		return nil
	}
	return []fault{problem}
}
