package buildx

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// workspace is a private directory with a Dockerfile and an empty context.
type workspace struct {
	dir, dockerfile, context string
}

func newWorkspace(dockerfile []byte) (w workspace, err error) {
	if w.dir, err = os.MkdirTemp("", "everyarch-"); err != nil {
		return w, err
	}
	// BuildKit reuses files by size and time between contexts of one name, so each gets a new name.
	w.dockerfile, w.context = filepath.Join(w.dir, "Dockerfile"), filepath.Join(w.dir, filepath.Base(w.dir))
	err = errors.Join(
		os.WriteFile(w.dockerfile, dockerfile, 0o600),
		os.WriteFile(w.dockerfile+".dockerignore", []byte("# The context is filtered already.\n"), 0o600),
		os.Mkdir(w.context, 0o700),
	)
	if err != nil {
		w.remove()
	}
	return w, err
}

// command returns the arguments of buildx that build the workspace.
func (w workspace) command(flags ...string) []string {
	return slices.Concat([]string{"build", "--progress=plain", "--file=" + w.dockerfile}, flags, []string{w.context})
}

func (w workspace) remove() {
	// The copy of a context keeps its read-only directories.
	_ = filepath.WalkDir(w.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(w.dir)
}
