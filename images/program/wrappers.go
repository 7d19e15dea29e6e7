package program

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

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
		"nice":      {valued: "-n --adjustment"},
		"nohup":     {},
		"setsid":    {},
		"stdbuf":    {valued: "-i -o -e"},
		"timeout":   {valued: "-k -s --kill-after --signal", operands: 1},
	}
	shells = strings.Fields("sh ash bash dash hush ksh mksh")
	// Releases of these carry the platform or the version in their names.
	wrapperName = regexp.MustCompile(`^(tini|dumb-init|catatonit|gosu|su-exec|busybox)([-_.]|$)`)
	// applets are busybox's commands that scripts use, beside those that this package names elsewhere.
	applets = strings.Fields(`arch ar ash awk bc bunzip2 bzip2 chgrp chmod chown chroot clear cp cpio crond dd dos2unix ed env find flock fold free fuser
		gunzip gzip hexdump httpd ifconfig install ip kill killall less ln mkdir mkfifo mknod mktemp more mount mv netstat nl nslookup paste pgrep pidof pkill
		rev rm rmdir route sed sh shuf split strings stty su sysctl syslogd tac tar tee telnetd time top touch truncate umount unlink unzip uptime usleep vi watch wget xargs xxd xz yes zcat
		addgroup adduser`)
)

func isApplet(name string) bool {
	_, wraps := wrappers[name]
	return slices.Contains(applets, name) || slices.Contains(readOnly, name) || wraps && !wrapperName.MatchString(name)
}

// programName says which program a file is taken for. A multi-call program goes by the name it is called under.
func programName(called string, f file) string {
	called, own := path.Base(called), path.Base(f.Path)
	for _, name := range []string{called, own} {
		match := wrapperName.FindStringSubmatch(name)
		switch {
		case name == "docker-init":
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
		l.applets = static && (name == "busybox" || name == "env" || slices.Contains(shells, name)) && !slices.Contains(shells[2:], path.Base(f.Path))
		if l.by = byShell; name == "gosu" || strings.Contains(f.Node.Binary.Interp, "musl") {
			l.by = byRuntime
		}
	}
	w, wraps := wrappers[name]
	switch {
	case name == "busybox" && len(l.Args) > 1 && !strings.HasPrefix(l.Args[1], "-"):
		l.Args = l.Args[1:]
		return c.behave(l, path.Base(l.Args[0]), file{name: l.Args[0]})
	case slices.Contains(shells, name):
		return c.runShell(l, f)
	case name == "env":
		return c.env(l)
	case wraps:
		return c.wrapped(l, name, w)
	}
	c.apply(l, name)
	return shell.Result{}
}

func (c *container) wrapped(l launch, name string, w wrapper) shell.Result {
	args := l.Args[1:]
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		option := args[0]
		if args = args[1:]; option == "--" {
			break
		}
		if slices.Contains(strings.Fields(w.valued), option) && len(args) > 0 {
			args = args[1:]
		}
	}
	if len(args) <= w.operands {
		return shell.Result{}
	}
	if name == "gosu" || name == "su-exec" {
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
		case option == "C":
			l.Dir = cmp.Or(map[bool]string{false: Unknown}[shell.Known(value)], c.realPath(l, value, true))
		case option == "S" && !strings.ContainsAny(value, `"'\$#`):
			args = append(strings.Fields(value), args...)
		case word != "--":
			return c.stop(l, l.Args[0], "env's option "+word+" is not followed")
		}
	}
	if len(args) == 0 {
		return shell.Result{}
	}
	if _, set := l.Env.Values["PATH"]; !set {
		l.Env = l.Env.With("PATH", "/bin:/usr/bin")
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
