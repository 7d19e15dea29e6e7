package program

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/everyarch/everyarch/images/executable"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/program/shell"
)

const (
	// maxScript bounds a script's text, which ends at the first NUL of any payload behind it.
	maxScript = 256 << 10

	crlfHint = "convert it to LF, and keep it so with `*.sh text eol=lf` in .gitattributes"
)

// runShell reads a shell's own arguments, and follows the script that they give it.
func (c *container) runShell(l launch, program file) shell.Result {
	var script shell.Script
	l.shell = program
	switch path.Base(program.Path) {
	case "bash":
		script.Dialect = shell.Bash
	case "dash":
		script.Dialect = shell.Dash
	}
	args := l.Args[1:]
	for len(args) > 0 && len(args[0]) > 0 && strings.ContainsAny(args[0][:1], "-+") {
		option := args[0]
		if args = args[1:]; option == "--" || option == "-" {
			break
		}
		if !strings.HasPrefix(option, "--") && strings.ContainsAny(option, "oO") && len(args) > 0 {
			option, args = option+map[string]string{"errexit": "e"}[args[0]], args[1:]
		}
		if strings.ContainsAny(option, " \t") && l.scriptChain != nil {
			return c.fail(l, fault{
				rule: finding.NotAProgram, path: l.scriptChain[len(l.scriptChain)-1], hint: "join the options, as in -eu, or use set",
				message: fmt.Sprintf("the kernel passes the rest of the #! line as one argument, and the shell refuses %q", option),
			})
		}
		if option == "--login" {
			option = "-l"
		}
		if option[0] == '-' && !strings.HasPrefix(option, "--") {
			script.Options += option[1:]
		}
	}
	if len(args) == 0 || strings.ContainsAny(script.Options, "sn") {
		return shell.Result{}
	}
	if strings.ContainsAny(script.Options, "il") || l.Env.Values["BASH_ENV"] != "" && script.Dialect == shell.Bash {
		// Profiles run first, and nearly all of them set PATH.
		l.Env = l.Env.With("PATH", Unknown+":"+l.Env.Values["PATH"])
		l.Env.Open = true
	}
	if !shell.Known(args[0]) {
		return c.stop(l, l.Args[0], "the shell's script is computed at run time")
	}
	if strings.Contains(script.Options, "c") {
		if script.Text = args[0]; len(args) > 1 {
			l.Args = args[1:]
		} else {
			l.Args = l.Args[:1]
		}
		l.Script = ""
		return c.follow(l, script)
	}
	found, err := c.open(l, args[0], read)
	if err != nil && script.Dialect == shell.Bash {
		if onPath, searchErr := c.search(l, args[0], read); searchErr == nil {
			found, err = onPath, nil
		}
	}
	if err != nil {
		return c.explain(l, "script", found, err)
	}
	if l.Args = args; l.scriptChain != nil {
		l.chain = l.scriptChain
	} else {
		l = l.through(found.steps()...)
	}
	return c.runFile(l, found, script)
}

// runFile follows a file as a shell script.
func (c *container) runFile(l launch, f file, script shell.Script) shell.Result {
	switch f.Node.Format {
	case executable.Script, executable.Text, executable.BOMScript, executable.Empty, executable.Data:
	default:
		problem := notAProgram(f)
		problem.message += ", and a shell is asked to read it as a script"
		return c.fail(l, problem)
	}
	if script.Text = c.scriptText(f); !shell.Known(script.Text) {
		return c.stop(l, f.name, f.name+" is too large to follow")
	}
	l.Args, l.Script = append([]string{f.name}, l.Args[1:]...), f.name
	return c.follow(l, script)
}

func (c *container) scriptText(f file) string {
	if f.Node.Size > maxReadFile {
		return Unknown
	}
	text := c.read(f.Node)
	text, _, _ = strings.Cut(text[:min(len(text), maxScript+1)], "\x00")
	if len(text) > maxScript {
		return Unknown
	}
	c.steps += len(text) >> 10
	return text
}

func (c *container) follow(l launch, script shell.Script) shell.Result {
	if _, set := l.Env.Values["PATH"]; !set {
		l.Env = l.Env.With("PATH", DefaultPath)
	}
	script.Command, script.UID = l.Command, fmt.Sprint(l.user.uid)
	if l.user.unknown {
		script.UID = Unknown
	}
	l.by, l.scriptChain = byShell, nil
	h := host{c, l}
	script.Bashism = h.bashism
	return shell.Run(h, script)
}

func (c *container) carriageReturn(l launch) shell.Result {
	script := cmp.Or(l.Script, "the shell's command")
	node, _ := c.lookup(l, l.Script)
	// The line is not optional, whatever stands around it.
	l.Tested = false
	return c.fail(l, fault{
		rule: finding.ScriptCRLF, path: l.Script, blame: node.Node, hint: crlfHint,
		message: fmt.Sprintf("%s has Windows line endings, and the shell takes the CR for part of a word (line %d)", script, l.Line),
	})
}
