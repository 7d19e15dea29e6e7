package program

import (
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/program/shell"
)

var (
	// readOnly commands leave every program as it is.
	readOnly = strings.Fields(`[ awk base64 basename cat cmp cut date df diff dirname du echo egrep envsubst expr false fgrep
		getconf getent grep head hostname id jq logger ls md5sum nc nproc od ping printenv printf ps pwd readlink realpath seq
		sha1sum sha256sum sleep sort stat sync tail test tr true tty uname uniq wc which whoami`)
	// unbounded commands can put a program, a library or a user anywhere.
	unbounded = regexp.MustCompile(`^(apk|apt|apt-get|aws|bun|bundle|cargo|cc|clang|cmake|composer|conda|cpio|curl|deno|dnf|dotnet|dpkg|g\+\+|gcc|gem|git|go|gradle|` +
		`gunzip|gzip|bzip2|bunzip2|xz|unxz|zstd|java|ldconfig|make|mamba|micromamba|microdnf|mount|mvn|node|npm|npx|perl|php|pip|pnpm|poetry|python|rpm|rsync|ruby|` +
		`su|sudo|runuser|setpriv|tar|unzip|update-alternatives|uv|wget|xargs|yarn|yum|zypper|(add|del)(user|group)|(user|group)(add|mod|del))[\d.]*$`)
	// scratchDirs are where any program may leave another.
	scratchDirs = []string{"/tmp", "/var/tmp", "/run"}
)

// apply notes what a program that has started may do to the files that later commands need.
func (c *container) apply(l launch, name string) {
	var operands, options []string
	for _, arg := range l.Args[1:] {
		if strings.HasPrefix(arg, "-") {
			options = append(options, arg)
		} else {
			operands = append(operands, arg)
		}
	}
	switch {
	case slices.Contains(readOnly, name), name == "sed" && !hasOption(options, "i", "--in-place"):
	case name == "mkdir":
		for _, dir := range operands {
			c.changes.makeDirs(c.realPath(l, dir, true))
		}
	case name == "chmod" || name == "chown" || name == "chgrp" || name == "setfacl" || name == "find":
		for _, file := range operands {
			if c.changes.permitted.add(c.realPath(l, file, true)); name == "chmod" && shell.Known(l.Dir+file) {
				c.changes.chmodded.add(c.realPath(l, file, true))
			}
		}
	case name == "cp" || name == "ln" || name == "install" || name == "mv":
		c.copied(l, name, operands, options)
	case name == "sed" && len(operands) > 0:
		c.written(l, operands[1:]...)
	case name == "tee" || name == "touch" || name == "dos2unix" || name == "rm" || name == "mkfifo":
		c.written(l, operands...)
	case unbounded.MatchString(name) || slices.Contains(options, "--install"):
		c.changes.mayHaveMade("/")
	default:
		for _, arg := range l.Args[1:] {
			if _, value, found := strings.Cut(arg, "="); found {
				arg = value
			}
			if shell.Known(arg) && arg != "" && arg[0] != '-' {
				c.changes.mayHaveMade(c.realPath(l, arg, true))
			}
		}
		for _, dir := range scratchDirs {
			c.changes.mayHaveMade(dir)
		}
	}
}

// written marks files whose content is no longer the image's.
func (c *container) written(l launch, files ...string) {
	for _, file := range files {
		if shell.Known(file) && file != "" && (path.IsAbs(file) || shell.Known(l.Dir)) {
			c.changes.replace(c.realPath(l, file, true))
		} else {
			c.changes.redirected.add(c.realPath(l, file, true))
		}
	}
}

func (c *container) copied(l launch, name string, operands, options []string) {
	if len(operands) == 1 {
		operands = append(operands, ".")
	}
	if hasOption(options, "tTd", "--target-directory", "--no-target-directory") || len(operands) == 0 {
		c.changes.mayHaveMade("/")
		return
	}
	sources, target := operands[:len(operands)-1], operands[len(operands)-1]
	trace, err := c.lookup(launch{Command: l.Command, user: superuser}, target)
	switch {
	case !shell.Known(target) || !path.IsAbs(target) && !shell.Known(l.Dir):
		c.changes.mayHaveMade(c.realPath(l, target, true))
	case err != nil || trace.Node.Kind != layer.Dir || name == "ln" && hasOption(options, "n", "--no-dereference") && len(trace.Aliases) > 0:
		c.copyFile(l, name, sources[0], c.realPath(l, target, name == "cp"))
	default:
		for _, source := range sources {
			if base := path.Base(source); shell.Known(base) && base != "." {
				c.copyFile(l, name, source, path.Join(trace.Path, base))
			} else {
				c.changes.mayHaveMade(trace.Path)
			}
		}
	}
	if name == "mv" {
		c.written(l, sources...)
	}
}

// hasOption reports whether any of the letters or long names is given.
func hasOption(options []string, letters string, long ...string) bool {
	return slices.ContainsFunc(options, func(option string) bool {
		if name, _, _ := strings.Cut(option, "="); strings.HasPrefix(name, "--") {
			return slices.Contains(long, name)
		}
		return strings.ContainsAny(option, letters)
	})
}

// copyFile keeps track of a program that is copied to a new place, so that the chain can be followed there.
func (c *container) copyFile(l launch, command, source, target string) {
	original, err := c.open(l, source, read)
	_, targetErr := c.lookup(launch{user: superuser}, target)
	c.changes.replace(target)
	// An existing file keeps its mode, and install's comes from its options.
	if err == nil && errors.Is(targetErr, fs.ErrNotExist) && command == "cp" && !l.Maybe && !l.user.unknown {
		duplicate := *original.Node
		duplicate.UID, duplicate.GID = l.user.uid, l.user.groups[0]
		c.changes.supplied[target] = &duplicate
	}
}
