package testkit

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Tree maps each file's path to its content, or a symbolic link's to "-> TARGET".
// A path that ends in a slash is an empty directory.
type Tree map[string]string

// Write makes the tree below dir.
func (tree Tree) Write(t testing.TB, dir string) {
	t.Helper()
	for name, content := range tree {
		path := filepath.Join(dir, name)
		Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			Check(t, os.Symlink(target, path))
		} else if strings.HasSuffix(name, "/") {
			Check(t, os.MkdirAll(path, 0o755))
		} else {
			Check(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
}

// Match fails the test unless dir holds exactly the tree.
func (tree Tree) Match(t testing.TB, dir string) {
	t.Helper()
	got := Tree{}
	Check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		delete(got, filepath.Dir(name)+"/")
		var content []byte
		switch path := filepath.Join(dir, name); entry.Type() {
		case fs.ModeDir:
			got[name+"/"] = ""
		case fs.ModeSymlink:
			got[name], err = os.Readlink(path)
			got[name] = "-> " + got[name]
		default:
			content, err = os.ReadFile(path)
			got[name] = string(content)
		}
		return err
	}))
	if diff := cmp.Diff(tree, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", dir, diff)
	}
}
