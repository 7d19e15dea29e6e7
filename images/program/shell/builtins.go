package shell

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
)

var (
	// inertBuiltins change nothing that decides what is started.
	inertBuiltins = strings.Fields("bg fg getopts jobs kill times trap ulimit umask unalias")
	bashBuiltins  = strings.Fields("bind builtin caller compgen complete declare dirs disown enable help history logout mapfile popd pushd readarray shopt source suspend typeset")
)

// builtin runs a command that the shell has built in.
func (r *runner) builtin(words []string, tail bool) (result Result, isBuiltin bool) {
	name, args := words[0], words[1:]
	bashOnly := slices.Contains(bashBuiltins, name)
	if bashOnly && r.dialect == Dash {
		return result, false
	}
	succeeds := Result{Status: Succeeds}
	switch name {
	case ":", "true":
		return succeeds, true
	case "false":
		return Result{Status: Fails, Faults: r.because}, true
	case "exec":
		return r.exec(args), true
	case "exit":
		return r.exit(r.exitStatus(args)), true
	case "return":
		result, r.flow = r.exitStatus(args), returned
	case "break", "continue":
		r.flow = map[string]flow{"break": broke, "continue": continued}[name]
		if len(args) > 0 && args[0] != "1" {
			// Outer loops are followed on, though nothing there is sure to run.
			r.leftEarly |= returned.bit()
		}
		return succeeds, true
	case ".", "source":
		return r.source(args, tail), true
	case "eval":
		// Once the command is known, what is unknown is taken for its arguments.
		text := strings.Join(args, " ")
		if first, _, _ := strings.Cut(strings.TrimSpace(text), " "); Known(first) {
			return r.text(strings.ReplaceAll(text, Unknown, "${_}"), tail), true
		}
		r.lose("it evaluates text that is computed at run time")
	case "cd", "pushd", "popd":
		return r.chdir(operands(args), slices.Contains(args, "-P")), true
	case "set":
		return r.set(args), true
	case "shift":
		return r.shift(args), true
	case "unset":
		r.unset(operands(args), slices.Contains(args, "-f"))
		return succeeds, true
	case "command", "builtin", "type", "hash":
		return r.commandBuiltin(name, args, tail), true
	case "echo", "printf", "pwd":
		r.print(r.printed(name, args))
		return succeeds, true
	case "read", "getopts", "mapfile", "readarray":
		r.forget(args...)
	case "export", "local", "readonly", "declare", "typeset":
		// The parser gives these a node of their own, unless they are quoted or follow an assignment.
		r.declareWords(args, new(""), name)
		return succeeds, true
	case "alias":
		for _, definition := range args {
			alias, _, _ := strings.Cut(definition, "=")
			r.functions[alias] = function{}
		}
	case "shopt":
		r.ignoresCase = r.ignoresCase || slices.Contains(args, "nocasematch")
	case "wait":
		if len(args) == 1 && !Known(args[0]) && r.background.Status == Fails {
			return r.background, true
		}
	default:
		return result, bashOnly || slices.Contains(inertBuiltins, name)
	}
	return result, true
}

// operands drops the leading options.
func operands(args []string) []string {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		option := args[0]
		if args = args[1:]; option == "--" {
			break
		}
	}
	return args
}

func (r *runner) exec(args []string) Result {
	// Any other option fails as a command of that name would, as when CMD holds only flags.
	for len(args) > 0 && slices.Contains([]string{"--", "-a", "-c", "-l", "-cl"}, args[0]) {
		if args[0] == "-a" && len(args) > 1 {
			args = args[1:]
		}
		args = args[1:]
	}
	if len(args) == 0 {
		return Result{Status: Succeeds}
	}
	if args[0] == "" && r.assumed {
		args = []string{Unknown}
	}
	tested := r.tested
	r.tested = false
	defer func() { r.tested = tested }()
	return r.exit(r.start(args))
}

func (r *runner) exitStatus(args []string) Result {
	if len(args) == 0 {
		return r.last
	}
	code, err := strconv.Atoi(args[0])
	switch {
	case err == nil && code == 0:
		return Result{Status: Succeeds}
	case err == nil:
		return Result{Status: Fails, Faults: r.because}
	case strings.HasSuffix(args[0], "\r") && r.dialect != Other:
		return r.host.CarriageReturn(r.command())
	case args[0] == failedStatus:
		return r.failure
	}
	return Result{}
}

// chdir takes .. off the path as it was spelt, unless the physical way is asked for or is the only one.
func (r *runner) chdir(args []string, physical bool) Result {
	if len(args) == 0 || args[0] == "-" {
		args = []string{Unknown}
	}
	target, spelt := args[0], Unknown
	if path.IsAbs(target) && Known(target) {
		spelt = path.Clean(target)
	} else if Known(r.pwd + target) {
		spelt = path.Join(r.pwd, target)
	}
	if !physical && strings.Contains(target, "..") && r.host.Test(r.command("-d", spelt)).Status == Succeeds {
		target = spelt
	} else if physical || strings.Contains(target, "..") {
		spelt = ""
	}
	dir, result := r.host.Chdir(r.command(target))
	switch {
	case result.Status == Fails:
	case !Known(dir) || r.undecided() && dir != r.dir && r.output == nil:
		r.dir, r.pwd = Unknown, Unknown
	default:
		r.dir, r.pwd = dir, cmp.Or(spelt, dir)
	}
	return result
}

func (r *runner) set(args []string) Result {
	for ; len(args) > 0 && len(args[0]) > 1 && strings.ContainsAny(args[0][:1], "+-") && args[0] != "--"; args = args[1:] {
		on, letters, long := args[0][0] == '-', args[0][1:], ""
		if strings.HasSuffix(letters, "o") && len(args) > 1 {
			long, args = args[1], args[1:]
		}
		if strings.HasSuffix(letters+long, "\r") {
			result := r.host.CarriageReturn(r.command())
			if r.dialect == Dash {
				return r.exit(result)
			}
			return result
		}
		if long == "pipefail" && r.dialect == Dash {
			if result := r.bashism(r.command(long), "set -o pipefail"); result.Status == Fails {
				return r.exit(result)
			}
		}
		// An option that may or may not be on counts as off, under which less is fatal.
		for option, named := range map[*bool]bool{
			&r.errexit:    strings.Contains(letters, "e") || long == "errexit",
			&r.exportsAll: strings.Contains(letters, "a") || long == "allexport",
			&r.noGlob:     strings.Contains(letters, "f") || long == "noglob",
			&r.pipefail:   long == "pipefail",
		} {
			if named {
				*option = on && (*option || !r.undecided())
			}
		}
	}
	if len(args) > 0 && (args[0] == "--" || args[0] == "-") {
		r.setParams(args[1:])
	} else if len(args) > 0 {
		r.setParams(args)
	}
	return Result{Status: Succeeds}
}

func (r *runner) shift(args []string) Result {
	count, err := strconv.Atoi(append(slices.Clip(args), "1")[0])
	if err != nil || count < 0 || !Known(strings.Join(r.params[:min(count, len(r.params))], "")) {
		r.params = []string{Unknown}
		return Result{}
	}
	if count > len(r.params) {
		return Result{Status: Fails, Assumed: true}
	}
	r.setParams(r.params[count:])
	return Result{Status: Succeeds}
}

func (r *runner) unset(names []string, functions bool) {
	for _, name := range names {
		switch _, set := r.variables[name]; {
		case functions && r.undecided():
			r.functions[name] = function{}
		case functions:
			delete(r.functions, name)
		case set && r.undecided():
			r.forget(name)
		default:
			delete(r.variables, name)
		}
	}
}

func (r *runner) commandBuiltin(name string, args []string, tail bool) Result {
	words := operands(args)
	if len(words) == 0 {
		return Result{}
	}
	options := strings.Join(args[:len(args)-len(words)], "")
	if name == "command" && strings.Contains(options, "p") {
		defer r.restore(map[string]*variable{"PATH": new(r.variables["PATH"])})
		r.variables["PATH"] = variable{value: "/bin:/usr/bin:/sbin:/usr/sbin", exported: true}
	}
	if (name == "command" || name == "builtin") && !strings.ContainsAny(options, "vV") {
		return r.run(words, false, tail)
	}
	_, isFunction := r.functions[words[0]]
	if isFunction || slices.Contains(inertBuiltins, words[0]) || slices.Contains(bashBuiltins, words[0]) || slices.Contains(commonBuiltins, words[0]) {
		r.print(Unknown)
		return Result{}
	}
	found, result := r.host.Locate(r.command(words[0]))
	if result.Status != Fails && name != "command" {
		found = Unknown
	}
	r.print(found)
	return result
}

// commonBuiltins are those that builtin follows, and that command -v finds without a file.
var commonBuiltins = strings.Fields(`: . [ alias break cd command continue echo eval exec exit export false hash local printf pwd read return set shift test true type unset wait`)

func (r *runner) printed(name string, args []string) string {
	switch {
	case name == "pwd" && slices.Contains(args, "-P"):
		return r.dir + "\n"
	case name == "pwd":
		return r.pwd + "\n"
	case name == "printf" && len(args) > 1 && args[0] == "-v":
		r.forget(args[1])
		return ""
	case name == "printf" && len(args) == 2 && (args[0] == "%s" || args[0] == `%s\n`):
		return args[1] + strings.Repeat("\n", len(args[0])/4)
	case name == "echo" && len(operands(args)) == len(args) && !strings.Contains(strings.Join(args, ""), `\`):
		return strings.Join(args, " ") + "\n"
	}
	return Unknown
}
