package manifest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/internal/textfile"
)

// Stdin is the path, and the file name, of standard input.
const Stdin = "-"

// IgnoreFile lists, as .gitignore does, the files of a catalog's directory that are not part of it.
const IgnoreFile = ".indexignore"

// Load reads files, standard input, and the YAML and JSON files below directories. Each file comes once.
func Load(paths []string, stdin io.Reader) ([]*File, error) {
	var names []string
	seen := map[string]bool{}
	for _, given := range paths {
		found, err := expand(given)
		if err != nil {
			return nil, err
		}
		for _, name := range found {
			identity := name
			if resolved, err := filepath.EvalSymlinks(name); err == nil && name != Stdin {
				identity, _ = filepath.Abs(resolved)
			}
			if !seen[identity] {
				seen[identity], names = true, append(names, name)
			}
		}
	}
	files, errs := make([]*File, len(names)), make([]error, len(names))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, name := range names {
		group.Go(func() error {
			files[i], errs[i] = open(name, stdin)
			return errs[i]
		})
	}
	if group.Wait() != nil {
		// The first by name, not by time.
		return nil, errs[slices.IndexFunc(errs, func(err error) bool { return err != nil })]
	}
	return files, nil
}

func open(name string, stdin io.Reader) (*File, error) {
	if name == Stdin {
		return read(name, stdin, 0)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return read(name, file, info.Size())
}

func expand(given string) (names []string, err error) {
	if given == Stdin {
		return []string{given}, nil
	}
	if info, err := os.Stat(given); err != nil || !info.IsDir() {
		return []string{given}, err
	}
	var ignored Ignored
	err = fs.WalkDir(os.DirFS(given), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(entry.Name(), "."); {
		case err != nil:
			return err
		case entry.IsDir() && hidden:
			return fs.SkipDir
		case entry.IsDir():
			patterns, err := textfile.Read(filepath.Join(given, name, IgnoreFile))
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			return errors.Join(err, ignored.Add(name, patterns))
		case !hidden && !ignored.Has(name) && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name))):
			names = append(names, filepath.Join(given, name))
		}
		return nil
	})
	return names, err
}

// Ignored holds the patterns of a tree's ignore files. The zero value has none.
type Ignored struct {
	byDirectory map[string]*patternmatcher.PatternMatcher
}

// Add takes the content of the ignore file in dir, a slash-separated path from the tree's root.
func (i *Ignored) Add(dir string, content []byte) error {
	var patterns []string
	for line := range strings.Lines(string(content)) {
		pattern, negated := strings.CutPrefix(strings.TrimSpace(line), "!")
		pattern = strings.TrimSuffix(pattern, "/")
		if pattern == "" || pattern[0] == '#' {
			continue
		}
		if !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		pattern = path.Join(dir, pattern)
		if negated {
			pattern = "!" + pattern
		}
		patterns = append(patterns, pattern)
	}
	matcher, err := patternmatcher.New(patterns)
	if err != nil {
		return &fs.PathError{Op: "read", Path: path.Join(dir, IgnoreFile), Err: err}
	}
	if i.byDirectory == nil {
		i.byDirectory = map[string]*patternmatcher.PatternMatcher{}
	}
	i.byDirectory[dir] = matcher
	return nil
}

// Has reports whether an ignore file above it excludes the file.
func (i *Ignored) Has(name string) bool {
	for dir := name; dir != path.Dir(dir); {
		dir = path.Dir(dir)
		if matcher := i.byDirectory[dir]; matcher != nil {
			if matched, _ := matcher.MatchesOrParentMatches(name); matched {
				return true
			}
		}
	}
	return false
}
