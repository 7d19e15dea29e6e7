package build

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/everyarch/everyarch/internal/atomicfile"
)

// PrepareOutput creates an output directory that git does not see. Call it just before the
// first write. A directory that holds anything already is the user's, and is left as it is.
func PrepareOutput(dir string) error {
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return atomicfile.WriteBytes(filepath.Join(dir, ".gitignore"), 0o644, []byte("*\n"))
}
