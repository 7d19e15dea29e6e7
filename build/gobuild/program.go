// Package gobuild cross-compiles Go programs, with as few runs of the go command as it can.
package gobuild

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/everyarch/everyarch/images/platform"
)

// Program is a main package and how to compile it. In YAML, a package alone is its short form.
type Program struct {
	// Package is a directory, such as ./cmd/app, or an import path.
	Package string `yaml:"package"`
	// Name is the file's name. By default it is the package's, or the module's for ./cmd.
	Name      string `yaml:"name,omitempty"`
	Options   `yaml:",inline"`
	Overrides []Override `yaml:"overrides,omitempty"`
}

// Options change how a program is compiled.
type Options struct {
	// Ldflags follow -s -w.
	Ldflags List `yaml:"ldflags,omitempty"`
	Tags    List `yaml:"tags,omitempty,flow"`
	// Flags are further arguments of go build, one an entry.
	Flags List `yaml:"flags,omitempty,flow"`
	// Env holds NAME=VALUE entries.
	Env List `yaml:"env,omitempty,flow"`
}

// Override adds options for one platform.
type Override struct {
	Platform string `yaml:"platform"`
	Options  `yaml:",inline"`
}

// List is a list that YAML may also give as its only entry.
type List []string

// UnmarshalYAML implements yaml.Unmarshaler.
func (l *List) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*l = List{node.Value}
		return nil
	}
	return node.Decode((*[]string)(l))
}

type longForm Program

// UnmarshalYAML implements yaml.Unmarshaler.
func (p *Program) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&p.Package)
	}
	return node.Decode((*longForm)(p))
}

// MarshalYAML implements yaml.Marshaler.
func (p Program) MarshalYAML() (any, error) {
	if p.Name == "" && len(p.Overrides) == 0 && len(p.Texts()) == 0 {
		return p.Package, nil
	}
	return longForm(p), nil
}

// Validate finds what is wrong without reading any file.
func (p Program) Validate() error {
	if p.Package == "" || strings.HasPrefix(p.Package, "-") {
		return errors.New("a Go program needs a package, such as ./cmd/app")
	}
	if p.Name != "" && strings.HasSuffix(p.Package, "...") {
		return fmt.Errorf("%s can be several programs, so it takes no name", p.Package)
	}
	for _, override := range p.Overrides {
		if _, err := platform.Parse(override.Platform); err != nil {
			return fmt.Errorf("an override of %s: %w", p.Package, err)
		}
		if err := override.validate(); err != nil {
			return err
		}
	}
	return p.validate()
}

func (o Options) validate() error {
	for _, pair := range o.Env {
		switch name, _, found := strings.Cut(pair, "="); {
		case !found || name == "":
			return fmt.Errorf("env takes NAME=VALUE entries, and %q has no value", name)
		case name == "GOOS" || name == "GOARCH":
			return fmt.Errorf("env cannot set %s; list the platform under platforms", name)
		}
	}
	for _, flag := range o.Flags {
		name := flagName(flag)
		if strings.ContainsAny(name, " \t") {
			return fmt.Errorf("flags takes one flag an entry, such as [-mod=vendor, -buildmode=pie], and %q is several words", flag)
		}
		switch name {
		case "ldflags", "tags":
			return fmt.Errorf("flags cannot hold -%s; use the key %s", name, name)
		case "o", "C", "n":
			return fmt.Errorf("flags cannot hold -%s, because everyarch has to find the program", name)
		}
	}
	return nil
}

// flagName returns mod for -mod=vendor, and nothing for what is no flag.
func flagName(argument string) string {
	if !strings.HasPrefix(argument, "-") {
		return ""
	}
	name, _, _ := strings.Cut(strings.TrimLeft(argument, "-"), "=")
	return name
}

// Texts returns every entry that may hold a placeholder.
func (p Program) Texts() []string {
	texts := slices.Concat(p.Ldflags, p.Tags, p.Flags, p.Env)
	for _, o := range p.Overrides {
		texts = slices.Concat(texts, o.Ldflags, o.Tags, o.Flags, o.Env)
	}
	return texts
}

// optionsFor returns the program's options, followed by those of the platform's overrides.
func (p Program) optionsFor(target platform.Platform) Options {
	o := p.Options
	for _, override := range p.Overrides {
		if parsed, _ := platform.Parse(override.Platform); parsed == target {
			o = Options{
				Ldflags: slices.Concat(o.Ldflags, override.Ldflags), Tags: slices.Concat(o.Tags, override.Tags),
				Flags: slices.Concat(o.Flags, override.Flags), Env: slices.Concat(o.Env, override.Env),
			}
		}
	}
	return o
}
