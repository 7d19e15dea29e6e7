package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/deploy/olm"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/internal/atomicfile"
	"github.com/everyarch/everyarch/internal/report"
)

// manifestFlags are the flags of the commands that read manifests.
type manifestFlags struct {
	paths      []string
	allowEmpty bool
	write      bool
}

func (m *manifestFlags) addFile(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&m.paths, "file", "f", nil, "read manifests from `PATH`: a file, a directory, or - for standard input")
}

func (m *manifestFlags) addAllowEmpty(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&m.allowEmpty, "allow-empty", false, "accept manifests that name no image")
}

func (m *manifestFlags) addWrite(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&m.write, "write", "w", false, "rewrite the files in place, instead of printing the result")
}

// loadManifests also takes the arguments as paths, so that -f *.yaml works.
func (a *app) loadManifests(m *manifestFlags, args []string) ([]*manifest.File, error) {
	paths := slices.Concat(m.paths, args)
	if len(paths) == 0 {
		return nil, errors.New("name the manifests with -f PATH, or -f - for standard input")
	}
	for _, path := range paths {
		if m.write && isStream(path) {
			return nil, errors.New("-w rewrites files, and cannot rewrite standard input or a pipe; leave it out to print the result")
		}
	}
	return manifest.Load(paths, a.stdin)
}

func isStream(path string) bool {
	info, err := os.Stat(path)
	return path == manifest.Stdin || err == nil && !info.IsDir() && !info.Mode().IsRegular()
}

var errNoImages = errors.New("the manifests name no image, as happens when the command that made them failed; if that is right, pass --allow-empty")

func (a *app) survey(m *manifestFlags, args []string, versions olm.Versions) ([]*manifest.File, *olm.Survey, error) {
	files, err := a.loadManifests(m, args)
	if err != nil {
		return nil, nil, err
	}
	if err := manifest.ReadVariables(files, os.Environ()); err != nil {
		return nil, nil, err
	}
	survey, err := olm.Scan(files, versions)
	if err == nil && len(survey.Images) == 0 && len(survey.Subscriptions) == 0 && !m.allowEmpty {
		a.sayUnchecked(survey)
		err = errNoImages
	}
	return files, survey, err
}

// sayUnchecked names the images that the manifests leave open, where there is no report to hold them.
func (a *app) sayUnchecked(survey *olm.Survey) {
	for _, f := range survey.Findings {
		if f.Rule == finding.NotChecked {
			a.say("warning: %s:%d: %s; %s", f.Source.File, f.Source.Line, f.Message, f.Hint)
		}
	}
}

// editOutcome is the JSON form of a command that edits. It holds no content, which may have Secrets.
type editOutcome struct {
	Changes []manifest.Change `json:"changes"`
	Written []string          `json:"written"`
}

// finishEdit prints the edited files, or rewrites those that changed. It writes none unless all could be edited.
func (a *app) finishEdit(m *manifestFlags, files []*manifest.File, editor *manifest.Editor) error {
	outcome := editOutcome{append([]manifest.Change{}, editor.Changes...), []string{}}
	slices.SortStableFunc(outcome.Changes, func(a, b manifest.Change) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	contents, changed := make([][]byte, len(files)), make([]bool, len(files))
	for i, file := range files {
		var err error
		if contents[i], changed[i], err = editor.Result(file); err != nil {
			return err
		}
	}
	for i, file := range files {
		if m.write && changed[i] {
			if err := rewrite(file.Name, contents[i]); err != nil {
				return fmt.Errorf("rewriting %s: %w", file.Name, err)
			}
			outcome.Written = append(outcome.Written, file.Name)
		}
	}
	if a.wantsJSON() {
		return report.JSON(a.stdout, outcome)
	}
	for _, change := range outcome.Changes {
		a.say("%s:%d: %s", change.File, change.Line, change.Message)
	}
	if len(outcome.Changes) == 0 {
		a.say("nothing to change")
	}
	if m.write {
		return nil
	}
	stream, err := manifest.Join(contents)
	if err == nil {
		_, err = a.stdout.Write(stream)
	}
	return err
}

// rewrite keeps the file's mode, and writes through a link.
func rewrite(name string, content []byte) error {
	target, err := filepath.EvalSymlinks(name)
	if err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(target, info.Mode().Perm(), content)
}
