package dockerfile

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/everyarch/everyarch/images/platform"
)

var remoteSource = regexp.MustCompile(`^(\w+://|[\w-]+@[\w.-]+:)`)

// Outline is what a Dockerfile shows about the stages that its target needs, without reading anything else.
type Outline struct {
	// HandOver is the first reason to use buildx, if there is one.
	HandOver *HandOver
	Images   []ImageUse
	Runs     []Run
	// Stages are the names of all stages.
	Stages []string
	// Sources are the paths and patterns that are read from the context. One that only a base decides is ".".
	Sources []string
}

// ImageUse is an image that FROM or --from names.
type ImageUse struct {
	Name     string
	Platform platform.Platform
	Line     int
	Final    bool
}

// Run is a RUN instruction and the platform that it runs on.
type Run struct {
	Line     int
	Platform platform.Platform
}

// Outline reads the Dockerfile for one platform. Of a file that only another frontend can parse, it knows nothing.
func (j Job) Outline(target platform.Platform) (*Outline, error) {
	if j.File.syntax == nil {
		return &Outline{HandOver: j.File.handOver, Sources: []string{"."}}, nil
	}
	g, err := newGraph(j, target)
	if err != nil {
		return nil, err
	}
	o := outliner{graph: g, Outline: &Outline{Stages: g.names()}, seen: map[*stage]bool{}}
	if err := o.visit(g.last); err != nil {
		return nil, err
	}
	if j.File.handOver != nil {
		o.Sources = []string{"."}
	}
	o.HandOver = cmp.Or(j.File.handOver, o.HandOver, g.unusualSetting())
	return o.Outline, nil
}

func (g *graph) unusualSetting() *HandOver {
	if _, err := strconv.ParseInt(g.args[epochArg], 10, 64); err != nil {
		return g.File.needs(nil, "the argument "+epochArg+" is not a number")
	}
	for _, name := range slices.Sorted(maps.Keys(g.args)) {
		if strings.HasPrefix(name, "BUILDKIT_") {
			return g.File.needs(nil, "the argument "+name+" is a setting of BuildKit")
		}
	}
	if g.globals["BUILDKIT_DISABLE_ONBUILD"] != "" {
		return g.File.needs(nil, "the argument BUILDKIT_DISABLE_ONBUILD is a setting of BuildKit")
	}
	return nil
}

type outliner struct {
	*graph
	*Outline
	seen map[*stage]bool
	// known holds the current stage's arguments whose values no base can change.
	known variables
}

func (o outliner) visit(s *stage) error {
	if o.seen[s] {
		return nil
	}
	o.seen[s] = true
	if s.platform.OS != "linux" {
		o.needs(s.Location, "the embedded engine builds only Linux images")
	}
	if name, ok := s.image(); ok {
		o.Images = append(o.Images, ImageUse{Name: name, Platform: s.platform, Line: firstLine(s.Location), Final: s == o.last.root()})
	}
	commands := s.Commands
	if s.parent != nil {
		if err := o.visit(s.parent); err != nil {
			return err
		}
		triggers, err := parseTriggers(triggersOf(s.parent), s.Location)
		if err != nil {
			return o.File.at(s.Location, err)
		}
		commands = append(triggers, commands...)
	}
	o.known = variables{}
	for _, command := range commands {
		if err := o.command(s, command); err != nil {
			return o.File.at(command.Location(), err)
		}
	}
	return nil
}

func (o outliner) command(s *stage, command instructions.Command) error {
	if reason := whyBuildx(command); reason != "" {
		o.needs(command.Location(), reason)
	}
	switch c := command.(type) {
	case *instructions.ArgCommand:
		for _, arg := range c.Args {
			if _, err := o.declare(arg, o.known); err != nil || strings.Contains(arg.ValueString(), "$") {
				delete(o.known, arg.Key)
			}
		}
	case *instructions.EnvCommand:
		for _, pair := range c.Env {
			delete(o.known, pair.Key)
		}
	case *instructions.AddCommand:
		return o.read(s, c, "", c.SourcePaths...)
	case *instructions.CopyCommand:
		return o.read(s, c, c.From, c.SourcePaths...)
	case *instructions.RunCommand:
		o.Runs = append(o.Runs, Run{Line: firstLine(c.Location()), Platform: s.platform})
		// Mounts are parsed in full only on expansion. What cannot be read here is left to BuildKit.
		if c.Expand(func(word string) (string, error) { return word, nil }) != nil {
			o.Sources = append(o.Sources, ".")
		}
		for _, mount := range instructions.GetMounts(c) {
			if mount.From == "" && mount.Type != instructions.MountTypeBind {
				continue
			}
			if err := o.read(s, c, mount.From, mount.Source); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o outliner) read(s *stage, command instructions.Command, from string, paths ...string) error {
	if from != "" {
		source, err := o.source(from, s, command.Location())
		if err != nil {
			return err
		}
		return o.visit(source)
	}
	for _, path := range paths {
		expanded, err := o.lexer.ProcessWordWithMatches(path, o.known)
		if err != nil || len(expanded.Unmatched) > 0 || strings.Contains(expanded.Result, `\`) {
			expanded.Result = "."
		}
		o.Sources = append(o.Sources, cmp.Or(expanded.Result, "."))
	}
	return nil
}

func (o outliner) needs(where []parser.Range, reason string) {
	o.HandOver = cmp.Or(o.HandOver, o.File.needs(where, reason))
}

// whyBuildx is empty for a command that the embedded engine carries out.
func whyBuildx(command instructions.Command) string {
	switch c := command.(type) {
	case *instructions.RunCommand:
		return "RUN executes a command"
	case *instructions.AddCommand:
		if c.Checksum != "" || slices.ContainsFunc(c.SourcePaths, remoteSource.MatchString) {
			return "ADD downloads a URL or a git repository"
		}
	}
	return ""
}
