package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// assign sets a variable. Where that may not happen, only an unchanged value stays known.
func (r *runner) assign(name string, v variable) {
	old, set := r.variables[name]
	_, local := r.shadowed[name]
	// A function that is called in an undecided branch still knows its own locals.
	if r.undecided() && (set || !local) && (!set || old.value != v.value || !slices.Equal(old.list, v.list)) {
		v = blurred(name, old)
	}
	v.exported = old.exported || r.exportsAll
	r.variables[name] = v
}

// blurred returns a variable that may have been changed. Scripts add to PATH and seldom take
// from it, so what was found there is still followed.
func blurred(name string, old variable) variable {
	v := variable{value: Unknown, exported: old.exported}
	if name == "PATH" {
		v.value += ":" + strings.TrimPrefix(old.value, Unknown+":")
	}
	return v
}

// assignment carries out NAME=VALUE, and returns the status of its command substitution if it has one.
func (r *runner) assignment(a *syntax.Assign) *Result {
	v, status := r.literalWithStatus(a.Value)
	old, _ := r.lookup(a.Name.Value)
	if _, set := r.variables[a.Name.Value]; !set && !r.openEnv {
		old = variable{}
	}
	switch {
	case a.Index != nil, a.Append && a.Array == nil && old.list != nil:
		v = variable{value: Unknown}
	case a.Array != nil:
		v = r.array(a.Array)
		if a.Append && (old.value != "" || v.list == nil) {
			v = variable{value: Unknown}
		} else if a.Append {
			v.list = slices.Concat([]string{}, old.list, v.list)
		}
	case a.Append:
		v.value = old.value + v.value
	}
	if len(v.value) > maxValue || len(v.list) > maxWords {
		v = variable{value: Unknown}
	}
	r.assign(a.Name.Value, v)
	return status
}

func (r *runner) array(array *syntax.ArrayExpr) variable {
	var words []*syntax.Word
	for _, element := range array.Elems {
		if element.Index != nil || element.Value == nil {
			return variable{value: Unknown}
		}
		words = append(words, element.Value)
	}
	return variable{list: append([]string{}, r.fields(words...).list...)}
}

// declare carries out export, local, readonly, declare and typeset.
func (r *runner) declare(c *syntax.DeclClause) Result {
	kind, options := c.Variant.Value, ""
	for _, a := range c.Args {
		if a.Name == nil {
			words := r.fields(a.Value).list
			if _, quoted := a.Value.Parts[0].(*syntax.DblQuoted); quoted && slices.Equal(words, []string{Unknown}) {
				words[0] += "=" + Unknown
			}
			r.declareWords(words, &options, kind)
			continue
		}
		r.declareName(a.Name.Value, kind, options, func() {
			if !a.Naked {
				r.assignment(a)
			} else if kind == "local" && r.dialect == Bash && r.shadowed != nil {
				delete(r.variables, a.Name.Value)
			}
		})
	}
	return Result{Status: Succeeds}
}

// declareWords takes options, and assignments that are quoted or computed.
func (r *runner) declareWords(words []string, options *string, kind string) {
	for _, word := range words {
		name, value, assigns := strings.Cut(word, "=")
		switch {
		case strings.HasPrefix(word, "-"):
			*options += word
		case !Known(name):
			// A computed name is one of the script's own settings. A whole .env file may hold PATH.
			if r.openEnv = true; !assigns {
				r.variables["PATH"] = blurred("PATH", r.variables["PATH"])
			}
		default:
			r.declareName(name, kind, *options, func() {
				if assigns {
					r.assign(name, variable{value: value})
				}
			})
		}
	}
}

func (r *runner) declareName(name, kind, options string, assign func()) {
	if strings.Contains(options, "f") {
		r.variables[exportedFunction+name] = variable{value: Unknown, exported: kind == "export" || strings.Contains(options, "x")}
		return
	}
	old, set := r.variables[name]
	if _, already := r.shadowed[name]; r.shadowed != nil && !already && kind != "export" && kind != "readonly" && !strings.Contains(options, "g") {
		if r.shadowed[name] = nil; set {
			r.shadowed[name] = &old
		}
	}
	assign()
	if strings.ContainsAny(options, "Anilu") {
		r.assign(name, variable{value: Unknown})
	}
	if kind == "export" || strings.Contains(options, "x") {
		// An unset variable is exported as empty, which differs only for those that test which it is.
		v, set := r.lookup(name)
		if !set {
			v = variable{assumed: true}
		}
		v.exported = true
		r.variables[name] = v
	}
}

// forgetArithmetic makes unknown each variable that arithmetic may assign.
func (r *runner) forgetArithmetic(node syntax.Node) {
	syntax.Walk(node, func(node syntax.Node) bool {
		if literal, ok := node.(*syntax.Lit); ok {
			r.forget(literal.Value)
		}
		return true
	})
}

func (r *runner) forget(names ...string) {
	for _, name := range names {
		if syntax.ValidName(name) {
			r.assign(name, variable{value: Unknown})
		}
	}
}

// restore gives variables the values that they had; nil stands for unset.
func (r *runner) restore(saved map[string]*variable) {
	for name, v := range saved {
		if delete(r.variables, name); v != nil {
			r.variables[name] = *v
		}
	}
}

func (r *runner) setParams(params []string) {
	if r.undecided() && !slices.Equal(params, r.params) {
		params = []string{Unknown}
	}
	r.params = params
}
