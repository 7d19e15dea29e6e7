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

// file is a path that was looked up, and where it led.
type file struct {
	name string
	rootfs.Trace
}

// steps returns the file's part of a chain.
func (f file) steps() []string { return append([]string{f.name}, f.Aliases...) }

var errNotRegular = errors.New("not a regular file")

// open finds a regular file that the user may read or execute.
func (c *container) open(l launch, name string, access uint16) (file, error) {
	trace, err := c.lookup(l, name)
	switch {
	case err != nil:
	case trace.Node.Kind != layer.File:
		err = errNotRegular
	case !l.user.may(access, trace.Node) && !c.changes.chmodded.hold(trace.Path):
		err = fs.ErrPermission
	}
	return file{name, trace}, err
}

// search finds a command as execvp does: the first file on PATH that may be executed. If there is
// none, it returns the most telling failure, or a file with no Path.
func (c *container) search(l launch, name string, access uint16) (file, error) {
	if strings.Contains(name, "/") {
		return c.open(l, name, access)
	}
	best, bestErr, bestRank := file{name: name}, fs.ErrNotExist, 0
	for _, dir := range searchPath(l.Env) {
		found, err := c.open(l, strings.TrimRight(dir, "/")+"/"+name, access)
		rank := 0
		switch {
		case err == nil:
			return found, nil
		case errors.Is(err, rootfs.ErrMounted):
			rank = 4
		case errors.Is(err, fs.ErrPermission):
			// A closed directory matters only if the command is in it.
			if _, err := c.lookup(launch{Command: l.Command, user: superuser}, found.name); err == nil {
				rank = 3
			}
		case len(found.Aliases) > 0:
			rank = 2
		case errors.Is(err, errNotRegular):
			rank = 1
		}
		if rank > bestRank {
			best, bestErr, bestRank = found, err, rank
		}
	}
	return best, bestErr
}

func searchPath(env shell.Env) []string {
	list, set := env.Values["PATH"]
	if !set {
		// As execvp has it. Runtimes and shells set their own.
		list = "/bin:/usr/bin"
	}
	dirs := strings.Split(list, ":")
	for i, dir := range dirs {
		dirs[i] = cmp.Or(dir, ".")
	}
	return dirs
}

// explain turns a failed lookup of a command, an interpreter or a script into a result.
func (c *container) explain(l launch, role string, f file, err error) shell.Result {
	if errors.Is(err, rootfs.ErrMounted) {
		if strings.HasPrefix(f.name, Unknown) {
			return c.stop(l, "", fmt.Sprintf("%s is not on the part of PATH that is known before run time", path.Base(f.name)))
		}
		return c.stop(l, f.name, fmt.Sprintf("%s is mounted, made or chosen at run time", f.name))
	}
	return c.fail(l.through(f.steps()...), c.lookupFault(l, role, f, err))
}

func (c *container) lookupFault(l launch, role string, f file, err error) fault {
	subject, place := fmt.Sprintf("the %s %s", role, f.name), path.Join(f.Path, f.Rest)
	problem := fault{rule: finding.NotFound, path: f.name, blame: f.Link, doubtful: c.changes.made.hold(place)}
	problem.doubtful = problem.doubtful || role == "script" && c.changes.redirected.hold(place)
	switch {
	case errors.Is(err, fs.ErrPermission):
		problem = c.permissionFault(l, subject, f)
	case errors.Is(err, errNotRegular):
		problem.rule, problem.blame, problem.doubtful = finding.NotExecutable, f.Node, false
		problem.message = subject + " is not a regular file"
		if f.Node.Kind == layer.Dir {
			problem.message, problem.hint = subject+" is a directory", "name the program inside it, or check the COPY that made it: a source directory is copied as its content"
		}
	case f.Path == "":
		dirs := searchPath(l.Env)
		problem.message = fmt.Sprintf("the %s %q is not on PATH (%s)", role, f.name, shown(strings.Join(dirs, ":")))
		problem.doubtful = slices.ContainsFunc(dirs, func(dir string) bool { return c.changes.made.hold(c.realPath(l, dir+"/"+f.name, true)) })
		problem.layer, problem.hint = c.whereabouts(f.name, "call it by that path, or add its directory to PATH")
	case !errors.Is(err, fs.ErrNotExist):
		problem.message, problem.blame = fmt.Sprintf("%s does not resolve: %s: %v", subject, f.Path, err), cmp.Or(f.Node, f.Link)
	case len(f.Aliases) > 0:
		problem.message = fmt.Sprintf("%s is a link to %s, which does not exist", subject, f.Aliases[len(f.Aliases)-1])
		problem.hint = "copy the link's target into the image too, or point the link at a file that is there"
	default:
		problem.message, problem.blame = subject+" does not exist", nil
		if !path.IsAbs(f.name) {
			problem.message += " in " + l.Dir
		}
		problem.layer, problem.hint = c.whereabouts(f.name, "use that path")
	}
	if problem.doubtful && problem.rule == finding.NotFound {
		problem.message += ", unless a mount or an earlier command supplies it"
	}
	return problem
}

func (c *container) permissionFault(l launch, subject string, f file) fault {
	node := f.Node
	mode := fmt.Sprintf("mode %04o, owner %d:%d", node.Mode, node.UID, node.GID)
	problem := fault{rule: finding.NotExecutable, path: f.name, blame: node, doubtful: node.Implied || c.changes.permitted.hold(f.Path) || c.changes.made.hold(f.Path)}
	switch {
	case node.Kind == layer.Dir:
		problem.message = fmt.Sprintf("%s cannot reach %s: it may not enter %s (%s)", l.user, subject, f.Path, mode)
		problem.hint = fmt.Sprintf("move the file out of %s, or give that directory mode 0755", f.Path)
	case !l.user.may(read, node) && (l.user.may(execute, node) || node.Mode&0o111 == 0):
		problem.message = fmt.Sprintf("%s may not read %s (%s)", l.user, subject, mode)
	default:
		problem.message = fmt.Sprintf("%s may not execute %s (%s)", l.user, subject, mode)
	}
	problem.hint = cmp.Or(problem.hint, "give it mode 0755, as with COPY --chmod=0755")
	return problem
}
