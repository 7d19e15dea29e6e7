package check

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/program/shell"
	"github.com/everyarch/everyarch/images/rootfs"
)

const wildcards = "*?["

// longOptions gives the long options of cp that matter as letters. ? is one that is not followed.
var longOptions = map[string]string{
	"--recursive": "R", "--archive": "a", "--dereference": "L", "--no-dereference": "P",
	"--no-target-directory": "T", "--parents": "?", "--symbolic-link": "s",
}

// runtimeMounts are in every container.
var runtimeMounts = []manifest.Mount{
	{Path: "/dev"}, {Path: "/proc"}, {Path: "/sys"}, {Path: "/etc/hosts"}, {Path: "/etc/hostname"}, {Path: "/etc/resolv.conf"},
}

// copyLine is the command line of cp, install or a tool like them.
type copyLine struct {
	tool    string
	sources []string
	target  string
	letters string
}

func parseCopy(tool string, args []string) copyLine {
	line := copyLine{tool: tool}
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case strings.HasPrefix(arg, "--target-directory="):
			line.target = strings.TrimPrefix(arg, "--target-directory=") + "/"
		case strings.HasPrefix(arg, "--"):
			line.letters += longOptions[arg]
		case !strings.HasPrefix(arg, "-"):
			line.sources = append(line.sources, arg)
		case strings.ContainsAny(arg[len(arg)-1:], "tmog") && i+1 < len(args):
			// The next word is this option's value.
			line.letters += arg[1:]
			i++
			if strings.HasSuffix(arg, "t") {
				line.target = args[i] + "/"
			}
		default:
			line.letters += arg[1:]
		}
	}
	if last := len(line.sources) - 1; line.target == "" && last > 0 {
		line.sources, line.target = line.sources[:last], line.sources[last]
	}
	return line
}

func (l copyLine) has(letters string) bool { return strings.ContainsAny(l.letters, letters) }

// isPlain reports whether the line copies files to a known place, and makes no links or directories instead.
func (l copyLine) isPlain() bool {
	makesDirs := l.tool == "install" && l.has("d")
	return l.target != "" && !l.has("?s") && !makesDirs
}

func (l copyLine) isRecursive() bool { return l.tool == "cp" && l.has("rRa") }

func (l copyLine) keepsLinks() bool { return l.tool == "cp" && l.has("rRaPd") && !l.has("LH") }

func (cp *copies) copy(command shell.Command, tool string) shell.Result {
	line := parseCopy(tool, command.Args[1:])
	target := absolute(command, line.target)
	mount, _, mounted := mountAt(cp.container, target)
	if !line.isPlain() || !mounted || !shell.Known(target) || command.Maybe {
		cp.changed = true
		return shell.Result{}
	}
	sources := cp.expand(command, line.sources)
	isDir := strings.HasSuffix(line.target, "/") || len(line.sources) > 1 || len(sources) > 1 ||
		target == mount.Path && mount.SubPath == "" || slices.Contains(cp.dirs, target)
	find := cp.fs.Stat
	if line.keepsLinks() {
		find = cp.fs.Lstat
	}
	for _, source := range sources {
		from := absolute(command, source)
		if cp.isMounted(from) || !shell.Known(from) {
			continue
		}
		// The end of a source, as in /bin/., decides whether a link to a directory is followed.
		node, err := find(from + source[len(strings.TrimRight(source, "/.")):])
		if errors.Is(err, fs.ErrNotExist) && !cp.changed && (tool == "cp" || tool == "install") {
			return shell.Result{Status: shell.Fails, Faults: []*finding.Finding{cp.missing(command, from)}}
		}
		to := target
		if isDir && !line.has("T") {
			to = path.Join(target, path.Base(source))
		}
		if err == nil && (node.Kind != layer.Dir || line.isRecursive()) {
			cp.add(to, node, line)
		}
	}
	return shell.Result{}
}

func (cp *copies) missing(command shell.Command, name string) *finding.Finding {
	f := &finding.Finding{
		Severity: finding.Error, Rule: finding.NotFound, Path: name, Chain: []string{command.Args[0], name},
		Message: fmt.Sprintf("%s copies %s, which does not exist", nameOf(cp.container), name), Hint: "add it to the image, or correct the path",
	}
	if strings.ContainsAny(name, wildcards) {
		f.Hint = "only a shell expands wildcards: run the command with sh -c"
	}
	return f
}

// expand replaces the wildcards of a script's command by their matches in the image. Others may be in a mount.
func (cp *copies) expand(command shell.Command, words []string) (names []string) {
	inScript := command.Line > 0
	for _, word := range words {
		if inScript && strings.ContainsAny(word, wildcards) {
			names = append(names, cp.glob(absolute(command, word))...)
		} else {
			names = append(names, word)
		}
	}
	return names
}

func (cp *copies) glob(pattern string) []string {
	matches := []string{"/"}
	for part := range strings.SplitSeq(strings.TrimPrefix(pattern, "/"), "/") {
		var inside []string
		for _, dir := range matches {
			node, err := cp.fs.Stat(dir)
			if err != nil || !cp.Spend() {
				continue
			}
			for name := range node.Children() {
				isHidden := strings.HasPrefix(name, ".") && !strings.HasPrefix(part, ".")
				if matched, _ := path.Match(strings.ReplaceAll(part, "[!", "[^"), name); matched && !isHidden {
					inside = append(inside, path.Join(dir, name))
				}
			}
		}
		matches = inside
	}
	slices.Sort(matches)
	return matches
}

// isMounted also sees a mount behind a link.
func (cp *copies) isMounted(name string) bool {
	resolved, _ := cp.fs.Resolve(name)
	return slices.ContainsFunc(slices.Concat(runtimeMounts, cp.container.Mounts), func(mount manifest.Mount) bool {
		root, _ := cp.fs.Resolve(mount.Path)
		_, hidden := below(cmp.Or(root, mount.Path), cmp.Or(resolved, name))
		return hidden
	})
}

// add records a copy, which belongs to the container's user and has no capabilities.
func (cp *copies) add(to string, node *rootfs.Node, line copyLine) {
	switch {
	case len(cp.files) >= maxCopied, node.Kind == layer.Symlink && line.has("L"):
	case node.Kind == layer.Dir:
		for name, child := range node.Children() {
			cp.add(path.Join(to, name), child, line)
		}
	default:
		entry := *node.Entry
		entry.Capability = ""
		file := &rootfs.Node{Entry: &entry, Mode: node.Mode & 0o777, Layer: node.Layer, Position: node.Position}
		uid, err := strconv.ParseUint(cp.user, 10, 32)
		file.UID = uint32(uid)
		// The volume's group, and a user that has a name, are not known. Other tools set the mode themselves.
		mayRun := file.Mode&0o010 != 0 || err != nil && file.Mode&0o100 != 0
		if mayRun || line.tool != "cp" {
			file.Mode |= 0o555
		}
		cp.files[to] = file
	}
}
