package shell

import (
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/everyarch/everyarch/images/finding"
)

const (
	maxDepth = 64
	// carriageReturn stands for CR while parsing: the parser takes CRLF for a line end, and shells do not.
	carriageReturn = "\ue00d"
)

// flow says why the statements that follow are not run.
type flow uint8

const (
	running flow = iota
	continued
	broke
	returned
	exited
)

// flows is a set, with one bit for each flow.
type flows uint8

func (f flow) bit() flows { return 1 << f }

// andNearer returns the flow with those that leave less.
func (f flow) andNearer() flows { return f.bit() | (f.bit() - 1) }

type function struct {
	body   *syntax.Stmt // nil for an alias, which is not followed
	script string
}

// runner is the state of one shell process.
type runner struct {
	host    Host
	dialect Dialect
	bashism func(at Command, feature string) Result
	uid     string

	name, script string
	line         int
	params       []string
	// dir is the real working directory, and pwd the way that cd spelt it.
	dir, pwd  string
	variables map[string]variable
	// shadowed holds what the running function's locals hide.
	shadowed          map[string]*variable
	functions         map[string]function
	callers           []string
	openEnv           bool
	errexit, pipefail bool
	noGlob            bool
	ignoresCase       bool
	exportsAll        bool
	// output collects what a command substitution prints.
	output *strings.Builder

	flow             flow
	last, background Result
	depth            int
	// failure is what $? held when it was last read after a failure.
	failure Result
	// because holds the failure that led to the running branch, which an exit there makes fatal.
	because []*finding.Finding
	// doomed holds why undecided branches fail. If the script fails without them too, they are the cause.
	doomed []*finding.Finding
	// blank holds the variables that were read while unset.
	blank map[string]bool

	// tested is set inside a condition, where errexit is off.
	tested bool
	// handled is set if the script that started this one tests its status.
	handled bool
	// maybe is set inside a branch that the image does not decide. What is assigned there becomes unknown.
	maybe bool
	// assumed is set while a command whose name rests on an unset variable runs. Its failure is not sure.
	assumed bool
	// leftEarly holds the jumps that such a branch may have taken. Until they arrive, no failure is sure.
	leftEarly flows
}

// undecided reports whether what is done here may or may not hold afterwards.
func (r *runner) undecided() bool {
	return r.maybe || r.leftEarly&^exited.bit() != 0
}

func (r *runner) command(args ...string) Command {
	env := Env{Values: map[string]string{}, Open: r.openEnv}
	for name, v := range r.variables {
		if v.exported {
			env.Values[name] = v.value
		}
	}
	return Command{Args: args, Env: env, Dir: r.dir, Script: r.script, Line: r.line, Maybe: r.maybe, Tested: r.tested || r.handled}
}

// text runs statements as they are parsed, as shells do, so that an exec ends it before a later syntax error.
func (r *runner) text(text string, tail bool) Result {
	var statements []*syntax.Stmt
	var syntaxErr error
	for statement, err := range parser().StmtsSeq(strings.NewReader(strings.ReplaceAll(text, "\r", carriageReturn))) {
		if syntaxErr = err; err != nil {
			break
		}
		statements = append(statements, statement)
	}
	result := r.statements(statements, tail && syntaxErr == nil)
	if syntaxErr == nil || r.flow != running {
		return result
	}
	if _, err := parser().Parse(strings.NewReader(text), ""); err == nil {
		return r.exit(r.host.CarriageReturn(r.command()))
	}
	r.lose("it cannot be parsed: " + syntaxErr.Error())
	return Result{}
}

func parser() *syntax.Parser { return syntax.NewParser(syntax.Variant(syntax.LangBash)) }

// lose gives up what is known, after code that could have done anything.
func (r *runner) lose(reason string) {
	r.host.Stop(r.command(), reason)
	for name, v := range r.variables {
		r.variables[name] = blurred(name, v)
	}
	r.openEnv, r.dir, r.pwd = true, Unknown, Unknown
}

// statements runs a list. With tail set, its status is the script's.
func (r *runner) statements(list []*syntax.Stmt, tail bool) Result {
	result := Result{Status: Succeeds}
	for i, statement := range list {
		if r.flow != running {
			break
		}
		result = r.statement(statement, tail && i == len(list)-1)
	}
	return result
}

func (r *runner) statement(s *syntax.Stmt, tail bool) (result Result) {
	if r.depth++; r.depth > maxDepth || !r.host.Spend() {
		r.host.Stop(r.command(), "it is too long or too deeply nested")
		r.flow = exited
	}
	defer func() { r.depth-- }()
	if r.flow != running {
		return Result{}
	}
	r.line = int(s.Pos().Line())
	if r.redirect(s.Redirs) && r.output != nil {
		defer func(output *strings.Builder) { r.output = output }(r.output)
		r.output = nil
	}
	switch {
	case s.Background || s.Coprocess:
		r.background = r.subshell(func(sub *runner) Result { return sub.compound(s.Cmd, true) })
		result = Result{Status: Succeeds}
	case s.Negated:
		if result = r.test(func() Result { return r.compound(s.Cmd, false) }); r.flow == running {
			result = not(result)
		}
	default:
		result = r.compound(s.Cmd, tail)
	}
	r.last = result
	return result
}

// redirect notes the files that are written, and reports whether standard output is one.
func (r *runner) redirect(redirects []*syntax.Redirect) (stdout bool) {
	for _, redirect := range redirects {
		switch redirect.Op {
		case syntax.RdrOut, syntax.AppOut, syntax.RdrClob, syntax.RdrAll, syntax.AppAll, syntax.RdrInOut:
			r.host.Write(r.command(r.literal(redirect.Word).value))
		case syntax.DplOut:
		default:
			continue
		}
		stdout = stdout || redirect.N == nil || redirect.N.Value == "1"
	}
	return stdout
}

// checked applies errexit to the status of a simple command, a pipeline or a subshell.
func (r *runner) checked(result Result) Result {
	if r.flow == running && r.errexit && !r.tested && result.Status == Fails && !result.Assumed {
		return r.exit(result)
	}
	return result
}

func (r *runner) exit(result Result) Result {
	r.flow = exited
	return r.finish(result)
}

// finish keeps the faults of a failure only if no earlier branch may have left with success.
func (r *runner) finish(result Result) Result {
	if result.Status != Fails || result.Assumed || r.assumed || r.leftEarly != 0 {
		result.Faults = nil
	}
	if r.leftEarly != 0 {
		result.Status = Open
	}
	return result
}

// test runs a command whose status the script looks at.
func (r *runner) test(run func() Result) Result {
	defer func(tested bool) { r.tested = tested }(r.tested)
	r.tested = true
	return run()
}

// subshell runs in a copy of the state.
func (r *runner) subshell(run func(*runner) Result) Result {
	sub := *r
	sub.variables, sub.functions, sub.shadowed = maps.Clone(r.variables), maps.Clone(r.functions), nil
	sub.callers, sub.leftEarly = slices.Clip(r.callers), 0
	return sub.finish(run(&sub))
}

// not negates a status. The faults stay, for an exit that they lead to.
func not(result Result) Result {
	switch result.Status {
	case Succeeds:
		result.Status = Fails
		result.Faults = nil
	case Fails:
		result.Status = Succeeds
	case Open:
	}
	return result
}

func truth(holds, assumed bool) Result {
	if holds {
		return Result{Status: Succeeds, Assumed: assumed}
	}
	return Result{Status: Fails, Assumed: assumed}
}
