package shell

import (
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"
)

// Larger values and longer lists count as unknown, so that a script cannot grow them without end.
const (
	maxValue = 16 << 10
	maxWords = 256
)

// failedStatus is the value of $? after a failure.
const failedStatus = Unknown + "?"

// variable is a variable's value, or an expansion's.
type variable struct {
	value string
	list  []string // an array's elements, or a word's fields
	// assumed is set if the value rests on a variable being unset.
	assumed  bool
	exported bool
}

// setAtRunTime matches the variables that the shell or the runtime sets.
var setAtRunTime = regexp.MustCompile(`^([$!?_-]|HOME( .*)?|HOSTNAME|TERM|S?RANDOM|SECONDS|EPOCH.*|PPID|SHLVL|SHELL|SHELLOPTS|OLDPWD|LINENO|OPTIND|OPTARG|REPLY|GROUPS|PIPESTATUS|(OS|HOST|MACH)TYPE|BASH.*|KUBERNETES_.*|container)$`)

// expansion is the environment of one word's expansion, and records what that depended on.
type expansion struct {
	*runner
	// defaulted holds the variables that the word gives a default.
	defaulted        []string
	unknown, assumes bool
	// status is that of the last command substitution.
	status *Result
}

func (r *runner) expansion(word *syntax.Word) (*expansion, *expand.Config) {
	e := &expansion{runner: r}
	syntax.Walk(word, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.ParamExp:
			if n.Param != nil && n.Exp != nil && n.Exp.Word != nil && slices.Contains(defaultingOperators, n.Exp.Op) {
				e.defaulted = append(e.defaulted, n.Param.Value)
			}
			e.unknown = e.unknown || n.Excl
		case *syntax.ProcSubst, *syntax.ExtGlob:
			e.unknown = true
		}
		return true
	})
	config := &expand.Config{Env: e, CmdSubst: e.substitute, ProcSubst: func(*syntax.ProcSubst) (string, error) { return Unknown, nil }}
	if !r.noGlob {
		// A pattern's matches can come from a mount.
		config.ReadDir2 = func(string) ([]fs.DirEntry, error) {
			e.unknown = true
			return nil, nil
		}
	}
	return e, config
}

var defaultingOperators = []syntax.ParExpOperator{syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull}

// Get implements expand.Environ.
func (e *expansion) Get(name string) expand.Variable {
	if name == "IFS" || name == "PWD" {
		// The library asks for these whether or not the word does.
		if v, set := e.lookup(name); set {
			return expand.Variable{Set: true, Kind: expand.String, Str: v.value}
		}
		return expand.Variable{}
	}
	v, set := e.lookup(name)
	if !set {
		if syntax.ValidName(name) && name != "FUNCNAME" && !slices.Contains(e.defaulted, name) {
			e.assumes, e.blank[name] = true, true
		}
		return expand.Variable{}
	}
	e.assumes = e.assumes || v.assumed
	if v.list != nil {
		e.unknown = e.unknown || name != "@" && !Known(strings.Join(v.list, ""))
		return expand.Variable{Set: true, Kind: expand.Indexed, List: v.list}
	}
	e.unknown = e.unknown || !Known(v.value)
	return expand.Variable{Set: true, Kind: expand.String, Str: v.value}
}

// Each implements expand.Environ. Only ${!prefix*} calls it, which counts as unknown.
func (e *expansion) Each(func(string, expand.Variable) bool) {}

// Set implements expand.WriteEnviron, for ${name:=default} and arithmetic.
func (e *expansion) Set(name string, v expand.Variable) error {
	e.assign(name, e.result(v.String(), nil))
	return nil
}

func (e *expansion) substitute(out io.Writer, substitution *syntax.CmdSubst) error {
	var output strings.Builder
	result := e.subshell(func(sub *runner) Result {
		sub.output = &output
		sub.errexit = sub.errexit && sub.dialect == Dash
		return sub.statements(substitution.Stmts, true)
	})
	// $(<file) has no command.
	if len(substitution.Stmts) == 1 && substitution.Stmts[0].Cmd == nil {
		output.WriteString(Unknown)
	}
	e.status, e.assumes = &result, e.assumes || result.Assumed
	e.unknown = e.unknown || !Known(output.String())
	_, err := io.WriteString(out, output.String())
	return err
}

// result keeps the known parts of a value, such as a PATH's, only while it shows where the rest is.
func (e *expansion) result(text string, err error) variable {
	if err != nil || len(text) > maxValue || e.unknown && Known(text) {
		text = Unknown
	}
	return variable{value: strings.ReplaceAll(text, carriageReturn, "\r"), assumed: e.assumes}
}

func (r *runner) lookup(name string) (v variable, set bool) {
	firstUnknown := slices.IndexFunc(r.params, func(param string) bool { return !Known(param) })
	if position, err := strconv.Atoi(name); err == nil {
		switch {
		case position <= 0:
			return variable{value: r.name}, true
		case firstUnknown >= 0 && position > firstUnknown:
			return variable{value: Unknown}, true
		case position <= len(r.params):
			return variable{value: r.params[position-1]}, true
		}
		return v, false
	}
	if v, set = r.variables[name]; set && name != "PWD" {
		return v, true
	}
	bash := r.dialect == Bash
	switch {
	case name == "@" || name == "*":
		return variable{list: append([]string{}, r.params...)}, true
	case name == "#" && firstUnknown < 0:
		return variable{value: strconv.Itoa(len(r.params))}, true
	case name == "?" && r.last.Status == Succeeds:
		return variable{value: "0", assumed: r.last.Assumed}, true
	case name == "?" && r.last.Status == Fails:
		r.failure = r.last
		return variable{value: failedStatus}, true
	case name == "PWD":
		return variable{value: r.pwd}, true
	case name == "IFS":
		return variable{value: " \t\n"}, true
	case bash && (name == "UID" || name == "EUID"):
		return variable{value: r.uid}, true
	case bash && name == "BASH_SOURCE":
		return variable{list: []string{r.script}}, true
	case bash && name == "FUNCNAME":
		return variable{list: append(slices.Clone(r.callers), "main")}, len(r.callers) > 0
	}
	return variable{value: Unknown}, r.openEnv || name == "#" || setAtRunTime.MatchString(name)
}

// literal expands a word that is not split, such as an assignment's.
func (r *runner) literal(word *syntax.Word) variable {
	v, _ := r.literalWithStatus(word)
	return v
}

func (r *runner) literalWithStatus(word *syntax.Word) (variable, *Result) {
	if word == nil {
		return variable{}, nil
	}
	e, config := r.expansion(word)
	v := e.result(guarded(func() (string, error) { return expand.Literal(config, word) }))
	return v, e.status
}

// fields expands a command's words. The result is assumed if its first field is.
func (r *runner) fields(words ...*syntax.Word) (all variable) {
	for _, word := range words {
		e, config := r.expansion(word)
		fields, err := guarded(func() (fields []string, err error) {
			for field, err := range expand.FieldsSeq(config, word) {
				if fields = append(fields, field); err != nil || len(fields) > maxWords {
					return []string{Unknown}, err
				}
			}
			return fields, nil
		})
		if err != nil || e.unknown && Known(strings.Join(fields, "")) {
			fields = []string{Unknown}
		}
		e.unknown = false
		all.assumed = all.assumed || len(all.list) == 0 && e.assumes
		for _, field := range fields {
			all.list = append(all.list, e.result(field, nil).value)
		}
		if len(all.list) > maxWords {
			all.list = append(all.list[:maxWords], Unknown)
			break
		}
	}
	return all
}

// match compares a value with a pattern, as case and [[ do.
func (r *runner) match(v variable, word *syntax.Word) Result {
	e, config := r.expansion(word)
	glob := e.result(guarded(func() (string, error) { return expand.Pattern(config, word) }))
	if glob.value == "*" {
		return Result{Status: Succeeds}
	}
	expression, err := pattern.Regexp(glob.value, pattern.EntireString)
	if err != nil || !Known(glob.value+v.value) || r.ignoresCase {
		return Result{}
	}
	matched, err := regexp.MatchString(expression, v.value)
	if err != nil {
		return Result{}
	}
	return truth(matched, v.assumed || glob.assumed)
}

// guarded turns a panic into an error: the library has them for syntax that it does not expand.
func guarded[T any](run func() (T, error)) (value T, err error) {
	defer func() {
		if recover() != nil {
			err = fs.ErrInvalid
		}
	}()
	return run()
}
