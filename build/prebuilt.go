package build

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/hostpath"
)

// Prebuilt is a program that something else compiled. In YAML, a path alone is its short form.
type Prebuilt struct {
	// Path finds each platform's file. It may hold placeholders and the wildcards of filepath.Match.
	Path string `yaml:"path,omitempty"`
	// Name is the file's name in the context. By default it is the last element of Path.
	Name string `yaml:"name,omitempty"`
	// Rename gives other words for {{.OS}} and {{.Arch}}, such as x86_64 for amd64.
	Rename map[string]string `yaml:"rename,omitempty"`
	// Paths replaces Path for single platforms.
	Paths map[string]string `yaml:"paths,omitempty"`
}

// UnmarshalYAML implements yaml.Unmarshaler.
func (p *Prebuilt) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&p.Path)
	}
	type longForm Prebuilt
	return node.Decode((*longForm)(p))
}

func (p Prebuilt) validate() error {
	switch {
	case p.Path == "" && len(p.Paths) == 0:
		return errors.New("a prebuilt program needs a path, such as dist/{{.OS}}_{{.Arch}}/app")
	case p.Name == "" && (p.Path == "" || strings.ContainsAny(p.name(), "{*?[")):
		return errors.New("a prebuilt program whose file name varies needs a name")
	}
	_, err := platform.ParseList(slices.Collect(maps.Keys(p.Paths)))
	patterns := append(slices.Collect(maps.Values(p.Paths)), p.Path)
	return cmp.Or(err, validFileName(p.name()), checkPlaceholders(patterns))
}

func (p Prebuilt) name() string { return cmp.Or(p.Name, filepath.Base(p.Path)) }

// find returns the file of a platform.
func (p Prebuilt) find(dir string, source Source, target platform.Platform) (string, error) {
	pattern := p.Path
	for name, path := range p.Paths {
		if parsed, _ := platform.Parse(name); parsed == target {
			pattern = path
		}
	}
	if pattern == "" {
		return "", fmt.Errorf("the prebuilt program %s has no path for %s", p.name(), target)
	}
	values := source.values(target)
	values["OS"], values["Arch"] = cmp.Or(p.Rename[target.OS], target.OS), cmp.Or(p.Rename[target.Arch], target.Arch)
	pattern = values.Fill(pattern)
	matches, err := glob(dir, pattern)
	switch {
	case err != nil:
		return "", fmt.Errorf("the prebuilt program %s: %w", p.name(), err)
	case len(matches) == 0:
		return "", lack{
			fmt.Sprintf("the prebuilt program %s has no file for %s: nothing matches %s", p.name(), target, pattern),
			"build it for that platform first",
		}
	case len(matches) > 1:
		return "", fmt.Errorf("the prebuilt program %s has several files for %s: %s", p.name(), target, strings.Join(matches, ", "))
	}
	if info, err := os.Stat(matches[0]); err != nil || !info.Mode().IsRegular() {
		return "", cmp.Or(err, fmt.Errorf("the prebuilt program %s: %s is not a file", p.name(), matches[0]))
	}
	return matches[0], nil
}

// glob returns the files that a pattern names from dir, whose own name is no pattern.
func glob(dir, pattern string) ([]string, error) {
	literal := hostpath.From(dir, pattern)
	if _, err := os.Lstat(literal); err == nil {
		return []string{literal}, nil
	}
	return filepath.Glob(hostpath.From(strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(dir), pattern))
}
