package scaffold

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/build/gobuild"
)

// sideDirectories hold what a project does not ship.
var sideDirectories = []string{"example", "examples", "hack", "scripts", "test", "tests", "e2e", "tools", "third_party", "docs"}

func isSide(name string) bool {
	first, _, _ := strings.Cut(path.Clean(name), "/")
	return slices.Contains(sideDirectories, first)
}

func (d *draft) findMains() error {
	dir, err := filepath.Abs(d.Dir)
	if err != nil {
		return err
	}
	d.name = filepath.Base(dir)
	if d.exists("go.mod") {
		module, err := gobuild.Locate(d.Dir, gobuild.Program{Package: "."})
		if err != nil {
			return err
		}
		d.name = module[0].Name
	}
	packages, err := gobuild.MainPackages(d.Dir)
	for _, pkg := range packages {
		located, err := gobuild.Locate(d.Dir, gobuild.Program{Package: pkg})
		if err != nil {
			d.note("left out: %v", err)
			continue
		}
		d.mains = append(d.mains, located...)
	}
	return err
}

// uncovered returns the main packages that no image has yet. It leaves out side ones, unless there is nothing else.
func (d *draft) uncovered() (mains []gobuild.Located) {
	hasOthers := len(d.Images) > 0 || slices.ContainsFunc(d.mains, func(main gobuild.Located) bool { return !isSide(main.Package) })
	for _, main := range d.mains {
		switch {
		case d.covers(main.Package):
		case hasOthers && isSide(main.Package) && !slices.Contains(d.wanted, main.Package):
			d.note("%s has no image, since it does not look like a program to ship", main.Package)
		default:
			mains = append(mains, main)
		}
	}
	return mains
}

func (d *draft) covers(pkg string) bool {
	return slices.ContainsFunc(d.config.Images, func(image build.Image) bool {
		return slices.ContainsFunc(image.Go, func(p gobuild.Program) bool { return p.Package == pkg })
	})
}

// isTakenByDockerfile reports, and notes, that a Dockerfile which compiles for itself has a program's name.
func (d *draft) isTakenByDockerfile(pkg, name string) bool {
	at := slices.Index(d.Images, build.NameFor(name))
	taken := at >= 0 && len(d.config.Images[at].Go) == 0
	if taken {
		d.note("%s has no image of its own, since that of %s has its name", pkg, d.config.Images[at].Dockerfile)
	}
	return taken
}

func (d *draft) fromMains() error {
	for _, main := range d.uncovered() {
		switch {
		case d.isTakenByDockerfile(main.Package, main.Name):
		case d.followsGoreleaser:
			d.note("%s has no image, since goreleaser's file does not ship it", main.Package)
		default:
			d.add(build.Image{Name: main.Name, Go: []gobuild.Program{{Package: main.Package}}}, main.Package)
		}
	}
	return nil
}

// packageOf returns the directory that dir and main name together, where main may be a file or an import path.
func (d *draft) packageOf(dir, main string) string {
	if strings.HasSuffix(main, ".go") {
		main = "./" + path.Dir(main)
	}
	joined := path.Join(".", dir, main)
	switch {
	case joined == "." || strings.HasPrefix(joined, "../"):
		return joined
	case !gobuild.IsDirectory(main) && main != "" && !d.exists(strings.TrimSuffix(joined, "...")):
		return main
	}
	return "./" + joined
}

func (d *draft) exists(name string) bool {
	matches, _ := filepath.Glob(d.path(name))
	return len(matches) > 0
}
