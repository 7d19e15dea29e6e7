package dockerfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/util/system"
	"github.com/moby/patternmatcher"

	"github.com/everyarch/everyarch/build/dockerfile/filetree"
)

// step is an instruction that makes a layer, with its variables expanded.
type step struct {
	where []parser.Range
	owner string
	dest  string

	// The rest is empty for WORKDIR.
	from     *state // nil for the context
	sources  []string
	heredocs []instructions.SourceContent
	options  filetree.CopyOptions
	parents  bool
	// link copies onto an empty tree, and lays that over the image.
	link bool
}

func (s *state) workdir(c *instructions.WorkdirCommand) (history string, err error) {
	err = s.changeDir(c.Path)
	dir := s.image.Config.WorkingDir
	if err == nil && dir != "/" {
		err = s.push(&step{where: c.Location(), owner: s.image.Config.User, dest: dir})
	}
	return "WORKDIR " + dir, err
}

func (s *state) push(next *step) error {
	switch {
	case !namesOwner(next.owner):
	case next.link:
		return fmt.Errorf("--link cannot look up the names in --chown=%s; give numbers", next.owner)
	case len(s.steps) == 0 && (s.base == nil || len(s.base.layers) == 0):
		return fmt.Errorf("the owner %s cannot be looked up in an empty image; give numbers, or copy /etc/passwd and /etc/group first", next.owner)
	}
	s.steps = append(s.steps, next)
	return nil
}

func (s *state) copy(ctx context.Context, c *instructions.CopyCommand) (history string, err error) {
	next := &step{where: c.Location(), owner: c.Chown, link: c.Link, parents: c.Parents, options: filetree.CopyOptions{Exclude: c.ExcludePatterns}}
	if c.From != "" {
		source, err := s.source(c.From, s.stage, c.Location())
		if err != nil {
			return "", err
		}
		if next.from, err = s.evaluate(ctx, source); err != nil {
			return "", err
		}
	}
	return s.addStep("COPY", next, c.SourcesAndDest, c.Chmod)
}

func (s *state) add(c *instructions.AddCommand) (history string, err error) {
	options := filetree.CopyOptions{Exclude: c.ExcludePatterns}
	if c.Unpack == nil || *c.Unpack {
		options.Unpack = s.engine.archives
	}
	return s.addStep("ADD", &step{where: c.Location(), owner: c.Chown, link: c.Link, options: options}, c.SourcesAndDest, c.Chmod)
}

func (s *state) addStep(verb string, next *step, paths instructions.SourcesAndDest, chmod string) (history string, err error) {
	if err := s.push(next); err != nil {
		return "", err
	}
	if next.options.Chmod, err = filetree.ParseChmod(chmod); err != nil {
		return "", err
	}
	// BuildKit drops --link when --chmod is given.
	next.link = next.link && chmod == ""
	next.sources, next.heredocs = paths.SourcePaths, paths.SourceContents
	dest := paths.DestPath
	if dest == "" || dest == "." {
		dest = "./"
	}
	if next.dest, err = system.NormalizePath(cmp.Or(s.image.Config.WorkingDir, "/"), dest, "linux", true); err != nil {
		return "", err
	}

	words := []string{verb}
	if next.parents {
		words = append(words, "--parents")
	}
	if next.owner != "" {
		words = append(words, "--chown="+next.owner)
	}
	if chmod != "" {
		words = append(words, "--chmod="+chmod)
	}
	words = append(words, next.sources...)
	for _, heredoc := range next.heredocs {
		words = append(words, "<<"+heredoc.Path)
	}
	return strings.Join(append(words, paths.DestPath, "# buildkit"), " "), nil
}

// apply carries out the step on a tree, with files from another.
func (s *step) apply(ctx context.Context, root, from *filetree.Node) (*filetree.Edit, error) {
	owner, err := lookUpOwner(ctx, root, s.owner)
	if err != nil {
		return nil, err
	}
	edit := filetree.NewEdit(root)
	switch {
	case len(s.sources)+len(s.heredocs) == 0:
		return edit, edit.MakeDir(s.dest, owner)
	case s.link:
		alone := filetree.NewEdit(filetree.Empty())
		if err := s.copy(ctx, alone, from, owner); err != nil {
			return nil, err
		}
		return edit, edit.Overlay(alone.Root())
	}
	return edit, s.copy(ctx, edit, from, owner)
}

func (s *step) copy(ctx context.Context, edit *filetree.Edit, from *filetree.Node, owner *filetree.Owner) error {
	options := s.options
	options.Owner = owner
	for _, source := range s.sources {
		if err := s.copySource(ctx, edit, from, source, options); err != nil {
			return s.explain(err, from)
		}
	}
	options.Unpack = nil
	for _, heredoc := range s.heredocs {
		document, err := filetree.Inline(heredoc.Path, heredoc.Data)
		if err != nil {
			return err
		}
		if err := edit.Copy(ctx, document, heredoc.Path, s.dest, options); err != nil {
			return err
		}
	}
	return nil
}

func (s *step) copySource(ctx context.Context, edit *filetree.Edit, from *filetree.Node, source string, options filetree.CopyOptions) error {
	if s.parents {
		// What comes before "/./" is not kept.
		above, kept, found := strings.Cut(source, "/./")
		if !found {
			above, kept = "/", source
		}
		kept = filetree.Clean(kept)[1:]
		if !filetree.HasWildcard(source) {
			if err := s.require(from, source, kept); err != nil {
				return err
			}
		}
		source, options.Include = above, []string{kept}
	}
	return edit.Copy(ctx, from, source, s.dest, options)
}

// require checks a source of --parents that is no pattern.
func (s *step) require(from *filetree.Node, source, kept string) error {
	source = filetree.Clean(source)
	parent, dir, err := from.Resolve(path.Dir(source))
	if err != nil {
		return err
	}
	var siblings map[string]*filetree.Node
	if dir != nil {
		if siblings, err = dir.Children(); err != nil {
			return err
		}
	}
	if source != "/" && siblings[path.Base(source)] == nil {
		return &filetree.NotFoundError{Path: source}
	}
	if excluded, _ := patternmatcher.MatchesOrParentMatches(kept, s.options.Exclude); excluded || kept == "" || parent != path.Dir(source) {
		return fmt.Errorf("--parents names %s, which is a root, excluded or behind a link, and there %w", source, filetree.ErrUnsupported)
	}
	return nil
}

// explain says where a missing source was looked for.
func (s *step) explain(err error, from *filetree.Node) error {
	missing, ok := errors.AsType[*filetree.NotFoundError](err)
	switch {
	case !ok:
		return err
	case s.from != nil:
		return fmt.Errorf("%s has no %s", cmp.Or(s.from.stage.Name, s.from.stage.BaseName), missing.Path)
	}
	return fmt.Errorf("the context has no %s%s; check the path, .dockerignore and the image's context, go and files settings", missing.Path[1:], neighbours(from, missing.Path))
}

// neighbours says what is where a missing file should be, if that is little.
func neighbours(root *filetree.Node, missing string) string {
	const most = 8
	_, dir, err := root.Resolve(path.Dir(missing))
	if err != nil || dir == nil {
		return ""
	}
	children, _ := dir.Children()
	if len(children) == 0 || len(children) > most {
		return ""
	}
	return ": " + cmp.Or(path.Dir(missing)[1:], "it") + " holds only " + strings.Join(slices.Sorted(maps.Keys(children)), ", ")
}
