package dockerfile

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/shell"
	"github.com/moby/buildkit/util/system"
	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// planner works out the config and the file steps of the stages that a target needs.
type planner struct {
	*graph
	engine *Engine
	epoch  time.Time
	states map[*stage]*state
	bases  []Base
}

// state is a stage after some of its instructions.
type state struct {
	*planner
	stage     *stage
	image     dockerspec.DockerOCIImage
	variables variables
	hasCmd    bool
	base      *base   // nil on scratch
	steps     []*step // those of its parents too
}

func (p *planner) evaluate(ctx context.Context, of *stage) (*state, error) {
	if done := p.states[of]; done != nil {
		return done, nil
	}
	s, err := p.start(ctx, of)
	if err != nil {
		return nil, p.File.at(of.Location, err)
	}
	p.states[of] = s
	if of.position < 0 {
		return s, nil
	}
	triggers, err := parseTriggers(s.image.Config.OnBuild, of.Location)
	if err != nil {
		return nil, p.File.at(of.Location, err)
	}
	s.image.Config.OnBuild = nil
	for i, command := range append(triggers, of.Commands...) {
		if reason := whyBuildx(command); reason != "" && i < len(triggers) {
			return nil, p.File.needs(of.Location, "in an ONBUILD trigger of "+of.BaseName+", "+reason)
		}
		if err := s.run(ctx, command); err != nil {
			return nil, p.File.at(command.Location(), err)
		}
	}
	return s, nil
}

// start returns the state that FROM gives.
func (p *planner) start(ctx context.Context, of *stage) (*state, error) {
	s := &state{planner: p, stage: of, variables: variables{}}
	if name, ok := of.image(); ok {
		base, err := p.engine.base(ctx, name, of.platform)
		if err != nil {
			return nil, err
		}
		p.bases = addBase(p.bases, base.Base, of == p.last.root())
		s.base, s.image = base, cloneImage(base.config)
	} else if of.parent != nil {
		parent, err := p.evaluate(ctx, of.parent)
		if err != nil {
			return nil, err
		}
		s.base, s.image, s.variables, s.steps = parent.base, cloneImage(parent.image), maps.Clone(parent.variables), slices.Clone(parent.steps)
	} else {
		s.image.Config.WorkingDir = "/"
	}
	config := &s.image.Config
	if _, ok := shell.EnvsFromSlice(config.Env).Get("PATH"); !ok {
		config.Env = append(config.Env, "PATH="+system.DefaultPathEnvUnix)
	}
	for _, pair := range config.Env {
		name, value, _ := strings.Cut(pair, "=")
		s.variables[name] = value
	}
	if config.WorkingDir == "" {
		return s, nil
	}
	return s, s.changeDir(config.WorkingDir)
}

func (s *state) changeDir(dir string) (err error) {
	s.image.Config.WorkingDir, err = system.NormalizeWorkdir(s.image.Config.WorkingDir, dir, "linux")
	return err
}

func (s *state) run(ctx context.Context, command instructions.Command) (err error) {
	if err := s.expand(command); err != nil {
		return err
	}
	if reason := whyBuildx(command); reason != "" {
		return s.File.needs(command.Location(), reason)
	}
	var history string
	before := len(s.steps)
	switch c := command.(type) {
	case *instructions.WorkdirCommand:
		history, err = s.workdir(c)
	case *instructions.CopyCommand:
		history, err = s.copy(ctx, c)
	case *instructions.AddCommand:
		history, err = s.add(c)
	default:
		history, err = s.configure(command)
	}
	if history != "" {
		s.image.History = append(s.image.History, ocispec.History{
			Created: &s.epoch, CreatedBy: history, Comment: "buildkit.dockerfile.v0", EmptyLayer: len(s.steps) == before,
		})
	}
	return err
}

func (s *state) expand(command instructions.Command) error {
	with := func(lexer *shell.Lex) instructions.SingleWordExpander {
		return func(word string) (string, error) {
			expanded, _, err := lexer.ProcessWord(word, s.variables)
			return expanded, err
		}
	}
	// The default of an ARG is expanded only if it is used.
	if _, isArg := command.(*instructions.ArgCommand); isArg {
		return nil
	}
	if words, ok := command.(instructions.SupportsSingleWordExpansion); ok {
		if err := words.Expand(with(s.lexer)); err != nil {
			return err
		}
	}
	if heredocs, ok := command.(instructions.SupportsSingleWordExpansionRaw); ok {
		lexer := shell.NewLex('\\')
		lexer.SkipProcessQuotes = true
		return heredocs.ExpandRaw(with(lexer))
	}
	return nil
}

// cloneImage copies the parts that instructions change in place.
func cloneImage(image dockerspec.DockerOCIImage) dockerspec.DockerOCIImage {
	config := &image.Config
	config.Env, config.Labels = slices.Clone(config.Env), maps.Clone(config.Labels)
	config.ExposedPorts, config.Volumes = maps.Clone(config.ExposedPorts), maps.Clone(config.Volumes)
	image.History, image.RootFS.DiffIDs = slices.Clone(image.History), slices.Clone(image.RootFS.DiffIDs)
	return image
}
