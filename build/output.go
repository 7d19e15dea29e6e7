package build

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/internal/atomicfile"
)

const (
	ignoreFile = ".gitignore"
	ignoreAll  = "*\n"
)

// layoutNames are what a layout adds to a directory.
var layoutNames = []string{"blobs", "index.json", "oci-layout", ".everyarch.lock"}

// PrepareOutput creates the directory of a layout, and keeps the layout from git. Call it just before the
// first write. It hides nothing of the user's, and never changes a .gitignore.
func PrepareOutput(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A killed or parallel run may be behind a temporary file.
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return strings.HasPrefix(e.Name(), atomicfile.TempPrefix) })
	rules := ignoreAll
	if len(entries) > 0 {
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ignoreFile || slices.Contains(layoutNames, e.Name()) }) {
			return nil
		}
		rules = "/" + strings.Join(append([]string{ignoreFile}, layoutNames...), "\n/") + "\n"
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return atomicfile.WriteBytes(filepath.Join(dir, ignoreFile), 0o644, []byte(rules))
}

// outputsIn returns the absolute paths that layouts in dirs take up:
// a whole directory, unless it holds files of the user's too.
func outputsIn(dirs []string) (outputs []string) {
	for _, dir := range dirs {
		dir, err := filepath.Abs(dir)
		if err != nil {
			continue
		}
		entries, _ := os.ReadDir(dir)
		rules, _ := os.ReadFile(filepath.Join(dir, ignoreFile))
		if len(entries) == 0 || string(rules) == ignoreAll {
			outputs = append(outputs, dir)
			continue
		}
		if _, err := os.Stat(filepath.Join(dir, "oci-layout")); err == nil {
			for _, name := range layoutNames {
				outputs = append(outputs, filepath.Join(dir, name))
			}
		}
		if strings.HasPrefix(string(rules), "/"+ignoreFile+"\n/"+layoutNames[0]) {
			outputs = append(outputs, filepath.Join(dir, ignoreFile))
		}
	}
	return outputs
}
