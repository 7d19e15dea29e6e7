package program

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/program/shell"
)

// wrapper is a program that takes options, then operands, then a command that it runs.
type wrapper struct {
	// valued lists the options whose value is the next word.
	valued   string
	operands int
}

var (
	wrappers = map[string]wrapper{
		"tini":      {valued: "-p -e"},
		"dumb-init": {valued: "-r --rewrite"},
		"catatonit": {},
		"gosu":      {operands: 1},
		"su-exec":   {operands: 1},
		"chroot":    {valued: "--userspec --groups", operands: 1},
		"nice":      {valued: "-n --adjustment"},
		"nohup":     {},
		"setsid":    {},
		"stdbuf":    {valued: "-i -o -e"},
		"timeout":   {valued: "-k -s --kill-after --signal", operands: 1},
	}
	otherShells = []string{"bash", "dash", "ksh", "mksh"}
	shells      = append([]string{"sh", "ash", "hush"}, otherShells...)
	// Releases of these carry the platform or the version in their names.
	wrapperName = regexp.MustCompile(`^(tini|dumb-init|catatonit|gosu|su-exec|busybox)([-_.]|$)`)
	// unfollowed programs also run a command, in ways that are not modelled.
	unfollowed = regexp.MustCompile(`^(chpst|chrt|flock|ionice|ld-.*\.so.*|ld(64)?\.so.*|nsenter|runuser|setpriv|setuidgid|su|sudo|taskset|unshare)$`)
)

// programName says which program a file is taken for. A multi-call program goes by the name it is called under.
func programName(args []string, f file) string {
	called, own := path.Base(args[0]), path.Base(f.Path)
	for _, name := range []string{called, own} {
		match := wrapperName.FindStringSubmatch(name)
		switch {
		case name == "docker-init", name == "init" && slices.Contains(args, "--"):
			return "tini"
		case match != nil && (match[1] != "busybox" || name == called):
			return match[1]
		case slices.Contains(shells, name):
			return name
		}
	}
	return called
}

// behave follows a program that has started into the commands that it starts.
func (c *container) behave(l launch, name string, f file) shell.Result {
	if f.Node != nil {
		// Only a static busybox is built to prefer its own commands, and it goes by many names.
		static := f.Node.Binary.Interp == ""
		l.applets = static && (name == "busybox" || name == "env" || slices.Contains(shells, name)) && !slices.Contains(otherShells, path.Base(f.Path))
		if l.by = byShell; name == "gosu" || strings.Contains(f.Node.Binary.Interp, "musl") {
			l.by = byRuntime
		}
	}
	w, wraps := wrappers[name]
	switch {
	case name == "busybox" && len(l.Args) > 1 && !strings.HasPrefix(l.Args[1], "-"):
		l.Args = l.Args[1:]
		return c.behave(l, path.Base(l.Args[0]), file{name: l.Args[0]})
	case unfollowed.MatchString(name):
		return c.stop(l, f.name, "the command that "+name+" runs is not followed")
	case name == "bash" && path.Base(f.Path) == "busybox":
		c.warn(l, fault{rule: finding.NotFound, path: f.name, blame: f.Link, message: f.name + " is a link to busybox, which is seldom built with bash", hint: "install bash, or use sh"})
		return shell.Result{}
	case slices.Contains(shells, name):
		return c.runShell(l, f)
	case name == "env":
		return c.env(l)
	case wraps:
		return c.wrapped(l, f, name, w)
	}
	c.apply(l, name)
	return shell.Result{}
}

func (c *container) wrapped(l launch, f file, name string, w wrapper) shell.Result {
	args := l.Args[1:]
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		option := args[0]
		if args = args[1:]; option == "--" {
			break
		}
		if !strings.HasPrefix(option, "--") {
			// Of joined letters, only the last can take the next word.
			option = "-" + option[len(option)-1:]
		}
		if slices.Contains(strings.Fields(w.valued), option) && len(args) > 0 {
			args = args[1:]
		}
	}
	if len(args) <= w.operands {
		return shell.Result{}
	}
	switch name {
	case "tini":
		// glibc's getopt reads on past the command.
		isOption := func(arg string) bool { return strings.HasPrefix(arg, "-") }
		if l.by == byShell && !slices.Contains(l.Args, "--") && slices.ContainsFunc(args, isOption) {
			c.warn(l, fault{rule: finding.NotExecutable, path: f.name, message: f.name + " takes the options of its command for its own", hint: "put -- before the command"})
		}
	case "chroot":
		if args[0] != "/" {
			return c.stop(l, l.Args[0], "chroot changes the root to "+args[0])
		}
		l.user = unknownUser
	case "gosu", "su-exec":
		if l.user.uid != 0 {
			return c.fail(l, fault{
				rule: finding.NotExecutable, path: f.name, message: fmt.Sprintf("%s changes the user, which only root may do, and it is run by %s", f.name, l.user),
				hint: `run it only when "$(id -u)" is 0, or start the container as root`,
			})
		}
		var result shell.Result
		if l.user, result = c.identify(l, args[0]); result.Status == shell.Fails {
			return result
		}
	}
	l.Args = args[w.operands:]
	return c.start(l)
}

// env follows env's options and assignments.
func (c *container) env(l launch) shell.Result {
	args := l.Args[1:]
	for len(args) > 0 && (strings.HasPrefix(args[0], "-") || strings.Contains(args[0], "=")) {
		word := args[0]
		args = args[1:]
		option, value := envOption(word)
		if value == "" && strings.Contains("uCS", option) && option != "" && len(args) > 0 {
			value, args = args[0], args[1:]
		}
		switch name, assigned, _ := strings.Cut(word, "="); {
		case word[0] != '-':
			l.Env = l.Env.With(name, assigned)
		case option == "i":
			l.Env = shell.Env{}
		case option == "u":
			l.Env.Values = maps.Clone(l.Env.Values)
			delete(l.Env.Values, value)
		case option == "C" && shell.Known(value):
			l.Dir = c.realPath(l, value, true)
		case option == "S" && !strings.ContainsAny(value, `"'\$#`):
			args = append(strings.Fields(value), args...)
		case word != "--":
			return c.stop(l, l.Args[0], "env's option "+word+" is not followed")
		}
	}
	if len(args) == 0 {
		return shell.Result{}
	}
	l.Args = args
	return c.start(l)
}

// envOption returns an option's letter, and its value if the same word holds it.
func envOption(word string) (letter, value string) {
	long, value, _ := strings.Cut(word, "=")
	if letter, found := map[string]string{"-": "i", "--ignore-environment": "i", "--unset": "u", "--chdir": "C", "--split-string": "S"}[long]; found {
		return letter, value
	}
	if len(word) < 2 || word[0] != '-' || word[1] == '-' || word[1] == 'i' && len(word) > 2 {
		return "", ""
	}
	return word[1:2], word[2:]
}
