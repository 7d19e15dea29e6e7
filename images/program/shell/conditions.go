package shell

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// testCommand evaluates test and [.
func (r *runner) testCommand(words []*syntax.Word) Result {
	var args []string
	assumed := false
	for _, word := range words {
		fields := r.fields(word)
		args, assumed = append(args, fields.list...), assumed || fields.assumed
	}
	if len(args) == 0 {
		return Result{}
	}
	if args[0] == "[" {
		if args[len(args)-1] != "]" {
			return Result{}
		}
		args = args[:len(args)-1]
	}
	result := r.testArguments(args[1:])
	result.Assumed = result.Assumed || assumed
	return result
}

func (r *runner) testArguments(args []string) Result {
	if len(args) > 3 {
		if at := slices.Index(args[1:], "-o") + 1; at > 0 {
			return or(r.testArguments(args[:at]), r.testArguments(args[at+1:]))
		}
		if at := slices.Index(args[1:], "-a") + 1; at > 0 {
			return and(r.testArguments(args[:at]), r.testArguments(args[at+1:]))
		}
	}
	switch {
	case len(args) == 0:
		return Result{Status: Fails}
	case len(args) == 1:
		return r.unary("-n", args[0])
	case len(args) == 3 && args[1] == "==" && r.dialect == Dash:
		// dash has no such operator.
		return Result{Status: Fails}
	case len(args) == 3 && (args[0] != "!" || args[1] == "=" || args[1] == "!="):
		return compare(args[0], args[1], args[2])
	case args[0] == "!":
		return not(r.testArguments(args[1:]))
	case len(args) == 2:
		return r.unary(args[0], args[1])
	}
	return Result{}
}

func (r *runner) unary(operator, operand string) Result {
	switch {
	case !Known(operator + operand):
		return Result{}
	case operator == "-n" || operator == "-z":
		return truth((operand == "") == (operator == "-z"), false)
	}
	return r.host.Test(r.command(operator, operand))
}

func compare(left, operator, right string) Result {
	if !Known(left + right) {
		return Result{}
	}
	if operator == "=" || operator == "==" || operator == "!=" {
		return truth((left == right) == (operator != "!="), false)
	}
	a, errA := strconv.Atoi(strings.TrimSpace(left))
	b, errB := strconv.Atoi(strings.TrimSpace(right))
	holdsFor, known := map[string][]int{"-eq": {0}, "-ne": {-1, 1}, "-lt": {-1}, "-le": {-1, 0}, "-gt": {1}, "-ge": {0, 1}}[operator]
	if errA != nil || errB != nil || !known {
		return Result{}
	}
	return truth(slices.Contains(holdsFor, cmp.Compare(a, b)), false)
}

// testExpression evaluates the inside of [[ ]].
func (r *runner) testExpression(expression syntax.TestExpr) Result {
	var result Result
	var operands []variable
	operand := func(e syntax.TestExpr) variable {
		v := variable{value: Unknown}
		if word, ok := e.(*syntax.Word); ok {
			v = r.literal(word)
		}
		operands = append(operands, v)
		return v
	}
	switch e := expression.(type) {
	case *syntax.Word:
		result = r.unary("-n", operand(e).value)
	case *syntax.ParenTest:
		return r.testExpression(e.X)
	case *syntax.UnaryTest:
		if e.Op == syntax.TsNot {
			return not(r.testExpression(e.X))
		}
		result = r.unary(e.Op.String(), operand(e.X).value)
	case *syntax.BinaryTest:
		pattern, isWord := e.Y.(*syntax.Word)
		switch {
		case e.Op == syntax.AndTest:
			return and(r.testExpression(e.X), r.testExpression(e.Y))
		case e.Op == syntax.OrTest:
			return or(r.testExpression(e.X), r.testExpression(e.Y))
		case isWord && (e.Op == syntax.TsMatch || e.Op == syntax.TsMatchShort):
			return r.match(operand(e.X), pattern)
		case isWord && e.Op == syntax.TsNoMatch:
			return not(r.match(operand(e.X), pattern))
		}
		result = compare(operand(e.X).value, e.Op.String(), operand(e.Y).value)
	}
	result.Assumed = result.Assumed || slices.ContainsFunc(operands, func(v variable) bool { return v.assumed })
	return result
}

func or(a, b Result) Result {
	switch {
	case a.Status == Succeeds && (!a.Assumed || b.Status != Succeeds):
		return a
	case b.Status == Succeeds:
		return b
	case a.Status == Fails && b.Status == Fails:
		return truth(false, a.Assumed || b.Assumed)
	}
	return Result{}
}

func and(a, b Result) Result { return not(or(not(a), not(b))) }
