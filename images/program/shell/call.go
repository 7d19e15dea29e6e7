package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// call runs a simple command.
func (r *runner) call(c *syntax.CallExpr, tail bool) Result {
	line := r.line
	words := r.fields(c.Args...)
	r.line = line
	if len(words.list) == 0 {
		result := Result{Status: Succeeds}
		for _, a := range c.Assigns {
			if a.Array != nil && r.dialect == Dash {
				return r.exit(r.bashism(r.command(), "an array"))
			}
			if status := r.assignment(a); status != nil {
				result = *status
			}
		}
		return result
	}
	saved := map[string]*variable{}
	defer r.restore(saved)
	for _, a := range c.Assigns {
		name := a.Name.Value
		if saved[name] = nil; r.variables[name].value != "" {
			saved[name] = new(r.variables[name])
		}
		r.variables[name] = variable{value: r.literal(a.Value).value, exported: true}
	}
	if name := words.list[0]; name == "[" || name == "test" {
		return r.testCommand(c.Args)
	}
	defer func(assumed bool) { r.assumed = assumed }(r.assumed)
	r.assumed = r.assumed || words.assumed || words.list[0] == "exec" && r.restsOnUnset(c.Args[1:])
	result := r.run(words.list, true, tail)
	if words.assumed {
		result.Faults = nil
	}
	return result
}

// restsOnUnset reports whether the name of a command depends on a variable being unset.
func (r *runner) restsOnUnset(words []*syntax.Word) bool {
	if len(words) == 0 || words[0].Lit() != "" {
		return false
	}
	var assumed bool
	r.subshell(func(sub *runner) Result {
		sub.maybe = true
		assumed = sub.fields(words[0]).assumed
		return Result{}
	})
	return assumed
}

func (r *runner) run(args []string, functions, tail bool) Result {
	if f, defined := r.functions[args[0]]; defined && functions {
		return r.callFunction(f, args, tail)
	}
	if result, builtin := r.builtin(args, tail); builtin {
		return result
	}
	return r.start(args)
}

func (r *runner) start(args []string) Result {
	command := r.command(args...)
	if path, set := r.variables["PATH"]; set {
		// The shell searches its own PATH, exported or not.
		command.Env.Values["PATH"] = path.value
	}
	result := r.host.Start(command)
	if r.output == nil || result.Status == Fails {
		return result
	}
	output := r.host.Output(command)
	if r.print(output); Known(output) {
		result.Status = Succeeds
	}
	return result
}

func (r *runner) print(text string) {
	if r.output == nil {
		return
	}
	if r.maybe || r.output.Len() > maxValue {
		text = Unknown
	}
	r.output.WriteString(text)
}

// define records a function. One that may have either of two bodies is not followed.
func (r *runner) define(c *syntax.FuncDecl) {
	if c.Name == nil {
		return
	}
	f := function{c.Body, r.script}
	if _, defined := r.functions[c.Name.Value]; defined && r.undecided() {
		f.body = nil
	}
	r.functions[c.Name.Value] = f
}

func (r *runner) callFunction(f function, args []string, tail bool) Result {
	if f.body == nil || slices.Contains(r.callers, args[0]) {
		r.print(Unknown)
		return Result{}
	}
	params, shadowed, script := r.params, r.shadowed, r.script
	r.params, r.shadowed, r.script = args[1:], map[string]*variable{}, f.script
	result := r.within(args[0], func() Result { return r.statement(f.body, tail) })
	r.restore(r.shadowed)
	r.params, r.shadowed, r.script = params, shadowed, script
	return result
}

// within runs the body of a function or a sourced file, which a return leaves.
func (r *runner) within(caller string, run func() Result) Result {
	callers, before := r.callers, r.leftEarly
	r.callers = append([]string{caller}, callers...)
	result := run()
	if r.flow != exited && r.leftEarly&^before&returned.bit() != 0 {
		result = Result{}
	}
	r.arrive(returned, before)
	r.callers = callers
	return result
}

func (r *runner) source(args []string, tail bool) Result {
	if len(args) == 0 {
		return Result{}
	}
	path, text, result := r.host.Read(r.command(args...))
	switch {
	case result.Status == Fails && r.dialect != Bash:
		return r.exit(result)
	case result.Status == Fails:
		return result
	case !Known(text):
		r.lose("it reads in " + strings.ReplaceAll(args[0], Unknown, "...") + ", whose content is decided at run time")
		return Result{}
	}
	params, script := r.params, r.script
	if r.script = path; len(args) > 1 {
		r.params = args[1:]
		defer func() { r.params = params }()
	}
	defer func() { r.script = script }()
	return r.within("source", func() Result { return r.text(text, tail) })
}
