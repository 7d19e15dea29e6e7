package shell

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// maxRounds bounds how often a loop whose course is known is followed.
const maxRounds = 64

func (r *runner) compound(command syntax.Command, tail bool) Result {
	switch c := command.(type) {
	case *syntax.CallExpr:
		return r.checked(r.call(c, tail))
	case *syntax.Block:
		return r.statements(c.Stmts, tail)
	case *syntax.Subshell:
		return r.checked(r.subshell(func(sub *runner) Result { return sub.statements(c.Stmts, true) }))
	case *syntax.BinaryCmd:
		if c.Op == syntax.Pipe || c.Op == syntax.PipeAll {
			return r.checked(r.pipeline(c))
		}
		return r.andOr(c, tail)
	case *syntax.IfClause:
		return r.ifClause(c, tail)
	case *syntax.CaseClause:
		return r.caseItems(r.literal(c.Word), c.Items, tail)
	case *syntax.WhileClause:
		return r.whileClause(c)
	case *syntax.ForClause:
		return r.forClause(c)
	case *syntax.FuncDecl:
		r.define(c)
		return Result{Status: Succeeds}
	case *syntax.DeclClause:
		if r.dialect == Dash && slices.Contains(bashBuiltins, c.Variant.Value) {
			return r.checked(r.start([]string{c.Variant.Value}))
		}
		return r.declare(c)
	case *syntax.TestClause:
		if r.dialect == Dash {
			return r.checked(r.start([]string{"[["}))
		}
		return r.checked(r.testExpression(c.X))
	case *syntax.TimeClause:
		if c.Stmt != nil {
			return r.statement(c.Stmt, tail)
		}
	case *syntax.ArithmCmd, *syntax.LetClause:
		r.forgetArithmetic(c)
	}
	return Result{}
}

func (r *runner) pipeline(c *syntax.BinaryCmd) Result {
	first := r.subshell(func(sub *runner) Result {
		sub.output = nil
		return sub.statement(c.X, true)
	})
	last := r.subshell(func(sub *runner) Result { return sub.statement(c.Y, true) })
	if r.pipefail && last.Status != Fails && first.Status != Succeeds {
		return first
	}
	return last
}

func (r *runner) andOr(c *syntax.BinaryCmd, tail bool) Result {
	// At the end of a script, `a && b` fails if either does, so both are on the way to success.
	bothNeeded := tail && c.Op == syntax.AndStmt
	first := r.test(func() Result { return r.statement(c.X, bothNeeded) })
	if r.flow != running {
		return first
	}
	second := func() Result { return r.statement(c.Y, tail) }
	// Where the second is skipped, the first has the status that skips it.
	keep := func() Result {
		if first.Status == Open {
			return truth(c.Op == syntax.OrStmt, false)
		}
		return first
	}
	switch {
	case c.Op == syntax.OrStmt:
		return r.branch(first, keep, second)
	case bothNeeded && first.Status != Fails:
		result := second()
		if result.Status == Succeeds && r.flow == running {
			return first
		}
		return result
	}
	return r.branch(first, second, keep)
}

func (r *runner) ifClause(c *syntax.IfClause, tail bool) Result {
	if c == nil {
		return Result{Status: Succeeds}
	}
	then := func() Result { return r.statements(c.Then, tail) }
	if len(c.Cond) == 0 {
		return then()
	}
	condition := r.test(func() Result { return r.statements(c.Cond, false) })
	if r.flow != running {
		return condition
	}
	return r.branch(condition, then, func() Result { return r.ifClause(c.Else, tail) })
}

func (r *runner) caseItems(word variable, items []*syntax.CaseItem, tail bool) Result {
	if len(items) == 0 || !r.host.Spend() {
		return Result{Status: Succeeds}
	}
	matched := Result{Status: Fails, Assumed: word.assumed}
	for _, pattern := range items[0].Patterns {
		matched = or(matched, r.match(word, pattern))
	}
	rest := func() Result { return r.caseItems(word, items[1:], tail) }
	return r.branch(matched, func() Result {
		if items[0].Op == syntax.Break || len(items) == 1 {
			return r.statements(items[0].Stmts, tail)
		}
		r.statements(items[0].Stmts, false)
		return r.perhaps(func() Result { return r.caseItems(variable{value: Unknown}, items[1:], false) })
	}, rest)
}

// branch runs the side that the condition chooses.
func (r *runner) branch(condition Result, yes, no func() Result) Result {
	if condition.Status == Open {
		return r.either(yes, no)
	}
	chosen, other := yes, no
	if condition.Status == Fails {
		chosen, other = no, yes
	}
	because := r.because
	r.because = condition.Faults
	result := chosen()
	r.because = because
	if !condition.Assumed || len(result.Faults) > 0 {
		return result
	}
	if r.flow == exited && result.Status == Fails {
		// A guard that asks for a password, say. Those who supply it get to the rest.
		r.flow = running
		for name := range r.blank {
			if _, set := r.variables[name]; !set {
				r.variables[name] = variable{value: Unknown, exported: true}
			}
		}
		return other()
	}
	result.Assumed = true
	return result
}

// either runs both sides of a branch that the image does not decide.
func (r *runner) either(yes, no func() Result) Result {
	first, firstFlow := r.side(yes)
	second, secondFlow := r.side(no)
	if firstFlow == secondFlow {
		r.flow = firstFlow
	}
	switch {
	case firstFlow == exited && secondFlow != exited:
		r.doomed = append(r.doomed, first.Faults...)
		return second
	case secondFlow == exited && firstFlow != exited:
		r.doomed = append(r.doomed, second.Faults...)
		return first
	case first.Status == second.Status:
		return Result{first.Status, first.Assumed || second.Assumed, slices.Concat(first.Faults, second.Faults)}
	}
	return Result{}
}

// side runs code that may or may not be reached, and says how it left.
func (r *runner) side(run func() Result) (Result, flow) {
	if r.flow != running {
		return Result{}, r.flow
	}
	maybe := r.maybe
	r.maybe = true
	result := run()
	left := r.flow
	r.maybe, r.flow = maybe, running
	// An exit with a failure is no way around a later one.
	if left != running && (left != exited || result.Status != Fails) {
		r.leftEarly |= left.bit()
	}
	return result, left
}

func (r *runner) perhaps(run func() Result) Result {
	r.side(run)
	return Result{}
}

// arrive ends the jumps that lead to here: up to continue, break or return.
func (r *runner) arrive(jump flow, leftBefore flows) {
	if r.flow <= jump {
		r.flow = running
	}
	r.leftEarly = r.leftEarly&^jump.andNearer() | leftBefore
}

func (r *runner) whileClause(c *syntax.WhileClause) Result {
	before := r.leftEarly
	defer r.arrive(broke, before)
	goesOn := func() Result {
		condition := r.test(func() Result { return r.statements(c.Cond, false) })
		if c.Until {
			return not(condition)
		}
		return condition
	}
	round := func() Result {
		defer r.arrive(continued, before)
		return r.statements(c.Do, false)
	}
	for range maxRounds {
		condition := goesOn()
		if r.flow != running || condition.Status == Fails {
			return r.loopResult(condition)
		}
		if condition.Status == Open || condition.Assumed || r.leftEarly != before {
			break
		}
		if result := round(); r.flow != running {
			return r.loopResult(result)
		}
	}
	return r.unknownRounds(round)
}

func (r *runner) forClause(c *syntax.ForClause) Result {
	before := r.leftEarly
	defer r.arrive(broke, before)
	round := func() Result {
		defer r.arrive(continued, before)
		return r.statements(c.Do, false)
	}
	loop, overWords := c.Loop.(*syntax.WordIter)
	if !overWords {
		r.forgetArithmetic(c.Loop)
		return r.unknownRounds(round)
	}
	items := variable{list: r.params}
	if loop.InPos.IsValid() {
		items = r.fields(loop.Items...)
	}
	if c.Select || len(items.list) > maxRounds || slices.ContainsFunc(items.list, func(item string) bool { return !Known(item) }) {
		r.assign(loop.Name.Value, variable{value: Unknown})
		return r.unknownRounds(round)
	}
	result := Result{Status: Succeeds}
	for _, item := range items.list {
		r.assign(loop.Name.Value, variable{value: item, assumed: items.assumed})
		if result = round(); r.flow != running {
			break
		}
	}
	return r.loopResult(result)
}

// unknownRounds follows a loop twice, so that what one round changes is unknown in the next.
func (r *runner) unknownRounds(round func() Result) Result {
	r.perhaps(round)
	return r.perhaps(round)
}

func (r *runner) loopResult(last Result) Result {
	if r.flow >= returned {
		return last
	}
	return Result{}
}
