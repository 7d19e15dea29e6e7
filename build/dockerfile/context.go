package dockerfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/moby/patternmatcher/ignorefile"

	"github.com/everyarch/everyarch/build/dockerfile/filetree"
	"github.com/everyarch/everyarch/internal/textfile"
)

// Context returns the files that COPY and ADD see. Every platform sees the same reading of the job's directory.
func (e *Engine) Context(ctx context.Context, job Job, inputs []Input) (root *filetree.Node, err error) {
	root = filetree.Empty()
	if job.Dir != "" {
		key := fmt.Sprintf("%q %q %q", job.Dir, job.File.path, job.Excluded)
		root, err = e.directories.Do(ctx, key, func() (*filetree.Node, error) {
			ignore, err := job.ignorePatterns()
			if err != nil {
				return nil, err
			}
			return filetree.Directory(job.Dir, ignore, job.Excluded)
		})
		if err != nil {
			return nil, fmt.Errorf("read the context %s: %w", job.Dir, err)
		}
	}
	edit := filetree.NewEdit(root)
	edit.Exclude(job.Excluded)
	for _, input := range inputs {
		if err := edit.Add(input.Path, input.Source, input.Mode); err != nil {
			return nil, fmt.Errorf("put %s in the context: %w", input.Path, err)
		}
	}
	return edit.Root(), nil
}

func (j Job) ignorePatterns() ([]string, error) {
	candidates := []string{filepath.Join(j.Dir, ".dockerignore")}
	if j.File.path != "" {
		candidates = []string{j.File.path + ".dockerignore", candidates[0]}
	}
	for _, path := range candidates {
		text, err := textfile.Read(path)
		if err == nil {
			// Read as one line, a file with only carriage returns would ignore nothing.
			return ignorefile.ReadAll(bytes.NewReader(bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return nil, nil
}
