package gobuild

import (
	"cmp"
	"errors"
	"fmt"
	"go/build"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/hostpath"
)

// Located is a Program whose package has been found. Its Name is set.
type Located struct {
	Program
	// root is the directory of the module that the go command runs in.
	root       string
	importPath string
	// dir is the package's directory. It is empty for a package of another module.
	dir string
}

// ImportPath returns the package's import path.
func (l Located) ImportPath() string { return l.importPath }

// IsDirectory reports whether a package is named by its directory, not by an import path.
func IsDirectory(pkg string) bool {
	return build.IsLocalImport(filepath.ToSlash(pkg)) || filepath.IsAbs(pkg)
}

// Locate finds a program's package from dir, without running go. A directory
// that ends in /... stands for every main package below it.
func Locate(dir string, program Program) ([]Located, error) {
	top, wildcard := strings.CutSuffix(filepath.ToSlash(program.Package), "/...")
	if !wildcard {
		located, err := locate(dir, program)
		return []Located{located}, err
	}
	mains, err := MainPackages(hostpath.From(dir, top))
	if err == nil && len(mains) == 0 {
		err = errors.New("there is no main package below it")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", program.Package, err)
	}
	all := make([]Located, len(mains))
	for i, main := range mains {
		program.Package = strings.TrimSuffix(top+main[1:], "/")
		if all[i], err = locate(dir, program); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func locate(from string, program Program) (Located, error) {
	from, err := filepath.Abs(from)
	if err != nil {
		return Located{}, err
	}
	l := Located{Program: program, importPath: program.Package}
	if IsDirectory(program.Package) {
		l.dir = hostpath.From(from, program.Package)
		if info, err := os.Stat(l.dir); err != nil {
			return l, fmt.Errorf("package %s: there is no directory %s", program.Package, l.dir)
		} else if !info.IsDir() {
			return l, fmt.Errorf("%s is a file; name its package's directory, such as ./cmd/app", program.Package)
		}
	}
	var modulePath string
	if l.root, modulePath, err = moduleAround(cmp.Or(l.dir, from)); err != nil {
		return l, fmt.Errorf("package %s: %w", program.Package, err)
	}
	if l.dir != "" {
		relative, _ := filepath.Rel(l.root, l.dir)
		l.importPath = path.Join(modulePath, filepath.ToSlash(relative))
	} else if rest, own := strings.CutPrefix(l.importPath+"/", modulePath+"/"); own && exists(hostpath.From(l.root, rest)) {
		l.dir = hostpath.From(l.root, rest)
	} else if exists(hostpath.From(from, l.importPath)) {
		return l, fmt.Errorf("package %s would be an import path; for the directory, write ./%s", program.Package, program.Package)
	}
	l.Name = cmp.Or(l.Name, lastElement(strings.TrimSuffix(l.importPath, "/cmd")))
	return l, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func moduleAround(dir string) (root, modulePath string, err error) {
	for root = dir; ; root = filepath.Dir(root) {
		content, err := os.ReadFile(filepath.Join(root, "go.mod"))
		switch {
		case err == nil && modfile.ModulePath(content) == "":
			return "", "", fmt.Errorf("%s has no module line that go can read; is it plain UTF-8?", filepath.Join(root, "go.mod"))
		case err == nil:
			return root, modfile.ModulePath(content), nil
		case !errors.Is(err, fs.ErrNotExist):
			return "", "", err
		case root == filepath.Dir(root):
			return "", "", fmt.Errorf("there is no go.mod in %s or above it; run go mod init", dir)
		}
	}
}

// lastElement names a program as the go command does, which passes over a major version.
func lastElement(importPath string) string {
	if prefix, major, ok := module.SplitPathVersion(importPath); ok && strings.HasPrefix(major, "/") {
		return path.Base(prefix)
	}
	return path.Base(importPath)
}

// MainPackages lists the main packages below dir, as ./NAME, and dir itself as a dot.
// It passes over the directories that the go command's wildcards do.
func MainPackages(dir string) (mains []string, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if base := entry.Name(); name != "." && (strings.ContainsAny(base[:1], "._") || slices.Contains([]string{"testdata", "vendor", "node_modules"}, base)) {
			return fs.SkipDir
		}
		if pkg, _ := contextFor(platform.Linux("amd64"), nil).ImportDir(hostpath.From(dir, name), 0); pkg.IsCommand() && len(pkg.GoFiles)+len(pkg.CgoFiles) > 0 {
			mains = append(mains, strings.TrimSuffix("./"+name, "/."))
		}
		return nil
	})
	return mains, err
}

// contextFor selects source files as a build for the platform does, those that need cgo too.
func contextFor(target platform.Platform, tags []string) *build.Context {
	return &build.Context{
		GOOS: target.OS, GOARCH: target.Arch, Compiler: "gc", CgoEnabled: true,
		BuildTags: tags, ReleaseTags: build.Default.ReleaseTags,
	}
}
