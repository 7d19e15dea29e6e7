// Package atomicfile writes files so that readers see the old content or the whole new one.
package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// TempPrefix starts the name of a file that is still being written.
const TempPrefix = ".tmp-"

// File is a temporary file that becomes visible on Commit.
type File struct{ *os.File }

// Create starts a file in dir. Call Discard when done, whether or not it was committed.
func Create(dir string) (File, error) {
	file, err := os.CreateTemp(dir, TempPrefix+"*")
	return File{file}, err
}

// Commit moves the file to path, on the same file system. Call Sync first where the
// content must outlast a power cut.
func (f File) Commit(path string, mode fs.FileMode) error {
	if err := errors.Join(f.Chmod(mode), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// Discard removes the file unless it was committed.
func (f File) Discard() {
	_ = f.Close()
	_ = os.Remove(f.Name())
}

// Write replaces path, durably, with what fill writes.
func Write(path string, mode fs.FileMode, fill func(io.Writer) error) error {
	file, err := Create(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := fill(file); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return file.Commit(path, mode)
}

// WriteBytes replaces path, durably, with data.
func WriteBytes(path string, mode fs.FileMode, data []byte) error {
	return Write(path, mode, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}
