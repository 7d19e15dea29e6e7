// Package version says which revision is being released, and what its tags mean.
package version

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/everyarch/everyarch/build"
)

// Dev is the version of a tree that has no commit.
const Dev = "dev"

const (
	dirtySuffix = "-dirty"
	// shortCommit is fixed, because git's own abbreviation grows with the size of the clone.
	shortCommit = 7
	// lastEpoch ends the year 9999, the last that an image's config can state.
	lastEpoch = 253402300799
)

// Tree is a directory of source code.
type Tree struct {
	Dir string
	// Env is git's environment, and may hold SOURCE_DATE_EPOCH.
	Env []string
	// Keys are key files. They are not source, so an untracked one does not make the tree dirty.
	Keys []string
}

// Revision is the state of a Tree.
type Revision struct {
	build.Source
	// Changed is the first path that makes the tree dirty.
	Changed string
}

// Read asks git about the tree. Without git, a repository or a commit, the version is Dev.
func (t Tree) Read(ctx context.Context) (Revision, error) {
	revision, err := t.askGit(ctx)
	if err != nil {
		return Revision{}, err
	}
	if text := strings.TrimSpace(t.variable("SOURCE_DATE_EPOCH")); text != "" {
		revision.Epoch, err = strconv.ParseInt(text, 10, 64)
		if err != nil || revision.Epoch < 0 || revision.Epoch > lastEpoch {
			return Revision{}, fmt.Errorf("SOURCE_DATE_EPOCH is %q; it must be a number of seconds since 1970, such as 1700000000", text)
		}
	}
	return revision, nil
}

func (t Tree) askGit(ctx context.Context) (Revision, error) {
	var (
		head, status, remotes string
		headErr, statusErr    error
		group                 sync.WaitGroup
	)
	group.Go(func() {
		// Untracked files count, whatever the user's settings say: the compiler reads them.
		status, statusErr = t.git(ctx, "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")
	})
	group.Go(func() {
		// This fails when there is no remote.
		remotes, _ = t.git(ctx, "config", "--get-regexp", `^remote\..*\.url$`)
	})
	head, headErr = t.git(ctx, "log", "-1", "--ignore-missing", "--no-show-signature", "--no-color", "--encoding=UTF-8",
		"--decorate=short", "--decorate-refs=refs/tags/", "--format=%H%n%ct%n%D", "HEAD", "--")
	group.Wait()

	err := errors.Join(headErr, statusErr)
	switch {
	case err == nil && head == "", errors.Is(err, exec.ErrNotFound), err != nil && strings.Contains(err.Error(), "not a git repository"):
		return Revision{Source: build.Source{Version: Dev}}, nil
	case err != nil && strings.Contains(err.Error(), "safe.directory"):
		return Revision{}, fmt.Errorf("git will not tell the version, because another user owns the repository; if you trust it, run: git config --global --add safe.directory %q", t.root())
	case headErr != nil:
		return Revision{}, headErr
	case statusErr != nil:
		return Revision{}, statusErr
	}

	commit, rest, _ := strings.Cut(head, "\n")
	seconds, decorations, _ := strings.Cut(rest, "\n")
	changed := t.firstChange(status)
	revision := Revision{Source: build.Source{Commit: commit, Dirty: changed != "", URL: webURL(chooseRemote(remotes))}, Changed: changed}
	if revision.Epoch, err = strconv.ParseInt(seconds, 10, 64); err != nil {
		return Revision{}, fmt.Errorf("git log gave no commit time: %q", head)
	}
	revision.Version = highest(tagsIn(decorations), t.pathInRepository())
	if revision.Version == "" {
		revision.Version = fmt.Sprintf("sha-%.*s", shortCommit, commit)
	}
	if revision.Dirty {
		revision.Version += dirtySuffix
	}
	return revision, nil
}

// firstChange returns the first path that counts in git's status, whose entries are two letters, a space and a path.
func (t Tree) firstChange(status string) string {
	for entry := range strings.SplitSeq(status, "\x00") {
		if len(entry) > 3 && (entry[:2] != "??" || !t.isKey(entry[3:])) {
			return entry[3:]
		}
	}
	return ""
}

func (t Tree) isKey(path string) bool {
	file, err := os.Lstat(filepath.Join(t.root(), path))
	return err == nil && slices.ContainsFunc(t.Keys, func(name string) bool {
		key, err := os.Lstat(name)
		return err == nil && os.SameFile(file, key)
	})
}

func tagsIn(decorations string) (tags []string) {
	for decoration := range strings.SplitSeq(strings.TrimSpace(decorations), ", ") {
		if tag, found := strings.CutPrefix(decoration, "tag: "); found {
			tags = append(tags, tag)
		}
	}
	return tags
}

func (t Tree) git(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Stderr = t.Dir, &stderr
	cmd.Env = slices.Concat(t.Env, []string{"LC_ALL=C", "GIT_OPTIONAL_LOCKS=0"})
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("reading the version: git %s: %w: %s", args[0], err, strings.TrimSpace(stderr.String()))
	}
	return string(output), nil
}

func (t Tree) variable(name string) string {
	for _, pair := range slices.Backward(t.Env) {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value
		}
	}
	return ""
}

// root returns the top of the work tree, which spares a fourth git process.
func (t Tree) root() string {
	dir, _ := filepath.Abs(t.Dir)
	for dir != filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

func (t Tree) pathInRepository() string {
	dir, _ := filepath.Abs(t.Dir)
	path, _ := filepath.Rel(t.root(), dir)
	return filepath.ToSlash(path)
}
