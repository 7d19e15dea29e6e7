package buildx

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/build/dockerfile"
	"github.com/everyarch/everyarch/build/dockerfile/filetree"
)

// stage copies what the Dockerfile can read of the context into dir. Every copy is newer than
// the epoch, so BuildKit gives it the epoch's time, however old the checkout is.
func (b build) stage(ctx context.Context, dir string) error {
	inputs, _ := sharedInputs(b.parts)
	root, err := b.Bases.Context(ctx, b.Job, inputs)
	if err != nil {
		return err
	}
	var sources []string
	for _, p := range b.parts {
		sources = append(sources, p.sources()...)
	}
	if root, err = root.Only(sources); err != nil {
		return err
	}
	return root.Export(ctx, dir)
}

// sources returns the paths and patterns that the platform's build may read.
func (p part) sources() []string {
	if slices.ContainsFunc(p.bases, func(b dockerfile.Base) bool { return b.HasTriggers }) {
		return []string{"."}
	}
	return p.outline.Sources
}

// sharedInputs merges the platforms' inputs. They agree unless two differ at a path that one of them reads.
func sharedInputs(parts []part) (merged []dockerfile.Input, agree bool) {
	for _, p := range parts {
		for _, input := range p.inputs {
			if !slices.Contains(merged, input) {
				merged = append(merged, input)
			}
		}
	}
	for _, p := range parts {
		for _, input := range merged {
			if !slices.Contains(p.inputs, input) && slices.ContainsFunc(p.sources(), func(source string) bool { return overlaps(source, input.Path) }) {
				return merged, false
			}
		}
	}
	return merged, true
}

// overlaps reports whether a pattern can match a path, or something above or below it.
func overlaps(pattern, name string) bool {
	patterns, names := filetree.Split(pattern), filetree.Split(name)
	for i := range min(len(patterns), len(names)) {
		if strings.Contains(patterns[i], "**") {
			return true
		}
		if matched, _ := path.Match(patterns[i], names[i]); !matched {
			return false
		}
	}
	return true
}
