package buildx

import (
	"fmt"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/store"
)

// namedContexts makes BuildKit read each base at the digest that was checked here, and from its mirror.
func (b build) namedContexts() (contexts []string, err error) {
	stages := b.parts[0].outline.Stages
	for _, p := range b.parts {
		for _, base := range p.bases {
			source, mirrored, err := b.locate(base.Name)
			if err != nil {
				return nil, err
			}
			// A named context would replace a stage of the same name, with all its steps.
			if stage := familiarName(base.Name); !slices.Contains(stages, stage) {
				contexts = append(contexts, base.Name+"=docker-image://"+source.At(base.Index).String())
			} else if mirrored {
				return nil, fmt.Errorf("%s: buildx cannot read %s from a mirror while a stage is called %s; rename the stage", b.File.Name, base.Name, stage)
			}
		}
	}
	if frontend := b.File.Frontend; frontend != "" {
		if source, mirrored, _ := b.locate(frontend); mirrored {
			contexts = append(contexts, frontend+"=docker-image://"+source.String())
		}
	}
	slices.Sort(contexts)
	return slices.Compact(contexts), nil
}

func (e *Engine) locate(image string) (source store.Ref, mirrored bool, err error) {
	ref, err := store.ParseRef(image)
	if err != nil {
		return ref, false, err
	}
	if ref.Kind != store.Registry {
		return ref, false, fmt.Errorf("buildx reads bases only from registries, and %s is not in one; push it, or remove what needs buildx", image)
	}
	if e.Mirror == nil {
		return ref, false, nil
	}
	source = e.Mirror(ref)
	return source, source != ref, nil
}

// familiarName is the name under which BuildKit looks for a named context.
func familiarName(image string) string {
	for _, prefix := range []string{"index.", "docker.io/", "library/"} {
		image = strings.TrimPrefix(image, prefix)
	}
	return strings.TrimSuffix(image, ":latest")
}
