package loader

import (
	"path"
	"regexp"
	"strings"
)

// builtIntoMusl matches the libraries that musl's loader is itself.
var builtIntoMusl = regexp.MustCompile(`^lib(c|pthread|rt|m|dl|util|xnet)\.`)

const muslSeparators = ":\n"

type musl struct {
	*linker
	system []string
}

func newMusl(l *linker) *musl {
	m := &musl{linker: l, system: []string{"/lib", "/usr/local/lib", "/usr/lib"}}
	// The loader /PREFIX/lib/ld-musl-ARCH.so.1 reads /PREFIX/etc/ld-musl-ARCH.path.
	name := path.Base(l.Loader.Path)
	if !strings.HasPrefix(name, "ld-musl-") {
		name = path.Base(l.Loader.RealPath)
	}
	file := path.Join(path.Dir(path.Dir(l.Loader.Path)), "etc", strings.TrimSuffix(name, ".so.1")+".path")
	if _, err := l.Open(file); err == nil {
		m.system = splitAny(l.readFile(file), muslSeparators)
	}
	return m
}

func (m *musl) skipsForeign() bool { return false }

func (m *musl) provides(name string) bool {
	return builtIntoMusl.MatchString(name) || name == m.Loader.Path
}

func (m *musl) candidates(name string, neededBy *Object) []string {
	if strings.Contains(name, "/") {
		return []string{name}
	}
	dirs := splitAny(m.LibraryPath, muslSeparators)
	// musl makes no difference between RPATH and RUNPATH, and both are inherited.
	for o := neededBy; o != nil; o = o.NeededBy {
		list := linking(o).RPath
		if linking(o).HasRunPath {
			list = linking(o).RunPath
		}
		// Any other token makes it ignore the whole list.
		if list = strings.NewReplacer("$ORIGIN", origin(o), "${ORIGIN}", origin(o)).Replace(list); !strings.Contains(list, "$") {
			dirs = append(dirs, splitAny(list, muslSeparators)...)
		}
	}
	return under(append(dirs, m.system...), name)
}
