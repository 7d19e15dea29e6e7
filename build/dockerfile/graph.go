package dockerfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"github.com/everyarch/everyarch/images/platform"
)

const scratch = "scratch"

// graph is a Dockerfile's stages as they stand for one target platform.
type graph struct {
	Job
	platform platform.Platform
	lexer    *shell.Lex
	args     map[string]string
	globals  variables
	stages   []*stage
	named    map[string]*stage
	last     *stage
}

// stage is a FROM with its commands, or an image that --from names.
type stage struct {
	instructions.Stage
	// position is -1 for an image that --from names.
	position int
	platform platform.Platform
	parent   *stage
}

func newGraph(job Job, target platform.Platform) (*graph, error) {
	stages, args, err := job.File.instructions()
	if err != nil {
		return nil, err
	}
	g := &graph{Job: job, platform: target, lexer: shell.NewLex(job.File.syntax.EscapeToken), args: job.BuildArgs(), named: map[string]*stage{}}
	g.globals = automaticArgs(target, cmp.Or(job.Target, stages[len(stages)-1].Name), g.args)
	for _, command := range args {
		for _, arg := range command.Args {
			if _, err := g.declare(arg, g.globals); err != nil {
				return nil, job.File.at(command.Location(), err)
			}
		}
	}
	for _, parsed := range stages {
		if err := g.add(parsed); err != nil {
			return nil, job.File.at(parsed.Location, err)
		}
	}
	if job.Target != "" {
		g.last = g.named[strings.ToLower(job.Target)]
		if g.last == nil {
			return nil, fmt.Errorf("%s has no stage %q to use as the target; its named stages: %s", job.File.Name, job.Target, cmp.Or(strings.Join(g.names(), ", "), "none"))
		}
	}
	return g, nil
}

// declare gives an ARG its value in a scope: the caller's, else its default, else the global one.
func (g *graph) declare(arg instructions.KeyValuePairOptional, scope variables) (set bool, err error) {
	value, set := g.args[arg.Key]
	if !set && arg.Value != nil {
		value, _, err = g.lexer.ProcessWord(*arg.Value, scope)
		set = true
	} else if !set {
		value, set = g.globals[arg.Key]
	}
	if set {
		scope[arg.Key] = value
	}
	return set, err
}

func (g *graph) add(parsed instructions.Stage) (err error) {
	s := &stage{Stage: parsed, position: len(g.stages), platform: g.platform}
	if s.BaseName, _, err = g.lexer.ProcessWord(parsed.BaseName, g.globals); err != nil {
		return err
	}
	if s.BaseName == "" {
		return fmt.Errorf("FROM %s is empty; give the argument a value, and declare it before the first FROM", parsed.BaseName)
	}
	if parsed.Platform != "" {
		text, _, err := g.lexer.ProcessWord(parsed.Platform, g.globals)
		if err != nil {
			return err
		}
		if s.platform, err = platform.Parse(text); err != nil {
			return err
		}
	}
	// --platform has an effect only on an image.
	s.parent = g.named[s.BaseName]
	if s.parent != nil {
		s.platform = s.parent.platform
	} else if s.BaseName == scratch {
		s.platform = g.platform
	}
	g.stages, g.last = append(g.stages, s), s
	if s.Name != "" {
		g.named[strings.ToLower(s.Name)] = s
	}
	return nil
}

func (g *graph) names() (names []string) {
	for _, s := range g.stages {
		names = append(names, s.Name)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// source returns what a --from in the given stage names.
func (g *graph) source(from string, user *stage, where []parser.Range) (*stage, error) {
	if expanded, _, err := g.lexer.ProcessWord(from, variables{}); err != nil || expanded != from {
		return nil, errors.New("--from cannot hold a variable; give the image a stage of its own, as in FROM ${IMAGE} AS name")
	}
	found := g.named[strings.ToLower(from)]
	if position, err := strconv.Atoi(from); err == nil {
		if position < 0 || position >= len(g.stages) {
			return nil, fmt.Errorf("there is no stage %d", position)
		}
		found = g.stages[position]
	}
	if found == nil {
		return &stage{Stage: instructions.Stage{BaseName: from, Location: where}, position: -1, platform: g.platform}, nil
	}
	if found.position >= user.position {
		return nil, fmt.Errorf("stage %s must come before the stage that copies from it", from)
	}
	return found, nil
}

// image returns the name of the image that the stage starts from directly, if any.
func (s *stage) image() (name string, ok bool) {
	return s.BaseName, s.parent == nil && s.BaseName != scratch
}

func (s *stage) root() *stage {
	for s.parent != nil {
		s = s.parent
	}
	return s
}
