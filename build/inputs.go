package build

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/build/dockerfile"
	"github.com/everyarch/everyarch/build/gobuild"
	"github.com/everyarch/everyarch/build/tools"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/hostpath"
)

// findPrograms works out where each program comes from, and returns their names in the order of the description.
func (j *job) findPrograms() (names []string, err error) {
	for _, program := range j.image.Go {
		located, err := gobuild.Locate(j.image.Dir, program)
		switch {
		case err != nil && j.Goreleaser != nil:
			// The job that has goreleaser's output need not have the source.
			names = append(names, cmp.Or(program.Name, path.Base(program.Package)))
		case err != nil:
			return nil, err
		default:
			for _, l := range located {
				j.programs, names = append(j.programs, l), append(names, l.Name)
			}
		}
	}
	if j.Goreleaser != nil {
		j.programs, j.released = nil, slices.Clone(names)
		for _, name := range names {
			if known := j.Goreleaser.Names(); !slices.Contains(known, name) {
				return nil, fmt.Errorf("goreleaser built no program named %s; it built %s, so set the program's name to one of those", name, strings.Join(known, ", "))
			}
		}
	}
	for _, program := range j.image.Prebuilt {
		names = append(names, program.name())
	}
	if len(j.image.Tools) > 0 {
		if j.pinned, err = tools.Select(j.Tools, j.image.Tools); err != nil {
			return nil, err
		}
		names = append(names, j.image.Tools...)
	}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return nil, fmt.Errorf("two programs are named %s; give one of them another name", name)
		}
		if err := validFileName(name); err != nil {
			return nil, err
		}
	}
	return names, nil
}

// files returns the image's files, each at the path that it has from the image's directory.
func (i Image) files() (inputs []dockerfile.Input, err error) {
	for _, pattern := range i.Files {
		if !filepath.IsLocal(filepath.FromSlash(pattern)) {
			return nil, fmt.Errorf("files: %s is not below the config file's directory; use context for another directory", pattern)
		}
		matches, err := glob(i.Dir, pattern)
		if err != nil {
			return nil, fmt.Errorf("files: %s: %w", pattern, err)
		} else if len(matches) == 0 {
			return nil, fmt.Errorf("files: nothing matches %s", hostpath.From(i.Dir, pattern))
		}
		for _, match := range matches {
			relative, err := filepath.Rel(cmp.Or(i.Dir, "."), match)
			if err != nil {
				return nil, err
			}
			inputs = append(inputs, dockerfile.Input{Path: filepath.ToSlash(relative), Source: match})
		}
	}
	return inputs, nil
}

// fetch finds the platform's programs that are not compiled here.
func (t *target) fetch(ctx context.Context) (err error) {
	t.fetched = map[string]string{}
	if err := t.fetchReleased(); err != nil {
		return err
	}
	for _, program := range t.image.Prebuilt {
		if t.fetched[program.name()], err = program.find(t.image.Dir, t.Source, t.platform); err != nil {
			return err
		}
	}
	for _, tool := range t.pinned {
		program, err := t.Fetcher.Program(ctx, tool, t.platform)
		if err != nil {
			return err
		}
		t.fetched[tool.Name], t.findings = program.Path, append(t.findings, program.Findings...)
	}
	return nil
}

func (t *target) fetchReleased() error {
	if t.Goreleaser == nil {
		return nil
	}
	names := t.released
	if !t.image.hasPrograms() {
		// A Dockerfile that was goreleaser's names the programs itself.
		names = slices.DeleteFunc(t.Goreleaser.Names(), func(name string) bool { return !t.mentions(name) })
	}
	for _, name := range names {
		file, err := t.Goreleaser.Find(name, t.platform)
		if err != nil {
			return err
		}
		t.fetched[name] = file
		if file == "" {
			return lack{
				fmt.Sprintf("goreleaser did not build %s for %s: it built only %s", name, t.platform, platform.Join(t.Goreleaser.Platforms(name))),
				"add it to goarch in goreleaser's config",
			}
		}
	}
	return nil
}

// mentions reports whether the Dockerfile may copy a program: by name, or with all that its platform's directory holds.
func (j *job) mentions(name string) bool {
	text := string(j.recipe.File.Text) + strings.Join(slices.Collect(maps.Values(j.recipe.Args)), " ")
	named := func(name string) bool { return strings.Contains(text, name) }
	return named(name) || !slices.ContainsFunc(j.Goreleaser.Names(), named)
}

// inputs waits for the compiler, and returns what is laid over the platform's context.
func (t *target) inputs(ctx context.Context) ([]dockerfile.Input, error) {
	select {
	case <-t.compiled:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	programs := maps.Clone(t.fetched)
	for i, program := range t.programs {
		programs[program.Name] = t.compiledPaths[i]
	}
	inputs := slices.Clone(t.files)
	for _, name := range slices.Sorted(maps.Keys(programs)) {
		inputs = append(inputs, dockerfile.Input{Path: t.platform.String() + "/" + name, Source: programs[name], Mode: 0o755})
		if !t.image.IsBare() && !t.hasDirectory(name) {
			inputs = append(inputs, dockerfile.Input{Path: name, Source: programs[name], Mode: 0o755})
		}
	}
	return inputs, nil
}

// hasDirectory reports whether a directory at the top of the context has the name, which a program then must not hide.
func (t *target) hasDirectory(name string) bool {
	if name == t.platform.OS || t.recipe.Dir != "" && isDirectory(filepath.Join(t.recipe.Dir, name)) {
		return true
	}
	return slices.ContainsFunc(t.files, func(file dockerfile.Input) bool {
		return strings.HasPrefix(file.Path, name+"/") || file.Path == name && isDirectory(file.Source)
	})
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
