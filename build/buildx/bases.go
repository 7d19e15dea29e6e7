package buildx

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/build/dockerfile"
	"github.com/everyarch/everyarch/images/store"
)

var fromLine = regexp.MustCompile(`(?i)^(\s*FROM\s+(?:--\S+\s+)*)(\S+)(.*)$`)

// pinBases makes BuildKit read each base at the digest that was checked here, and from its mirror.
// It returns named contexts, and the Dockerfile to use them with.
func (b build) pinBases() (contexts []string, text []byte, err error) {
	lines := strings.Split(string(b.File.Text), "\n")
	rewritten := map[int]string{}
	for _, p := range b.parts {
		for _, use := range p.outline.Images {
			source, mirrored, err := b.locate(use.Name)
			if err != nil {
				return nil, nil, err
			}
			base := p.bases[slices.IndexFunc(p.bases, func(base dockerfile.Base) bool { return base.Name == use.Name })]
			pinned, stage := source.At(base.Index).String(), familiarName(use.Name)
			if !slices.Contains(p.outline.Stages, stage) {
				contexts = append(contexts, use.Name+"=docker-image://"+pinned)
				continue
			}
			// A named context would also replace the stage of that name, with all its steps.
			if match := fromLine.FindStringSubmatch(lines[use.Line-1]); match != nil && match[2] == use.Name {
				rewritten[use.Line-1] = match[1] + pinned + match[3]
			} else if mirrored {
				return nil, nil, fmt.Errorf("%s:%d: buildx cannot read %s from a mirror while a stage is called %s; rename the stage", b.File.Name, use.Line, use.Name, stage)
			}
		}
	}
	for at, line := range rewritten {
		lines[at] = line
	}
	if frontend := b.File.Frontend; frontend != "" {
		if source, mirrored, _ := b.locate(frontend); mirrored {
			contexts = append(contexts, frontend+"=docker-image://"+source.String())
		}
	}
	slices.Sort(contexts)
	return slices.Compact(contexts), []byte(strings.Join(lines, "\n")), nil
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
