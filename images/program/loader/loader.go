// Package loader finds a dynamic program's libraries as glibc's and musl's loaders do.
package loader

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/executable"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/rootfs"
)

// maxObjects bounds the libraries of one program; large ones have a few hundred.
const maxObjects = 4096

// Object is a program, a loader or a library.
type Object struct {
	// Path is the name that it was found under, and RealPath the file that this leads to.
	Path, RealPath string
	Node           *rootfs.Node
	Binary         *executable.Binary
	// NeededBy is the object that first asked for it.
	NeededBy *Object
}

// Request is a program about to start.
type Request struct {
	Program, Loader *Object
	// Open finds a file that the process may read.
	Open func(name string) (rootfs.Trace, error)
	// Read returns the content of a file that Open found.
	Read func(*rootfs.Node) string
	// LibraryPath and Preload are LD_LIBRARY_PATH and LD_PRELOAD.
	LibraryPath, Preload string
	// Secure is set for a program that gains privileges, for which the loader ignores those two.
	Secure bool
}

// Fault is a reason why linking fails.
type Fault struct {
	Rule finding.Rule
	// Library is the name at fault, and NeededBy the object that asks for it.
	Library  string
	NeededBy *Object
	// Found is the file that was found and will not do, if there is one.
	Found   *Object
	Message string
	// Doubtful is set if it may work all the same.
	Doubtful bool
}

// Linked is the outcome.
type Linked struct {
	Libraries []*Object
	Faults    []Fault
}

// ErrUnknownLoader means that the program's loader is neither glibc's nor musl's.
var ErrUnknownLoader = errors.New("its loader is neither glibc's nor musl's")

// flavour is what differs between the loaders.
type flavour interface {
	// provides reports whether the loader itself stands for a library.
	provides(name string) bool
	// candidates lists the paths to try for a library, in order.
	candidates(name string, neededBy *Object) []string
	// skipsForeign reports whether a library for another CPU is passed over.
	skipsForeign() bool
}

type linker struct {
	Request
	flavour
	Linked
	ctx    context.Context
	byName map[string]*Object
	err    error
}

// Link loads a program's libraries, breadth first. Its error is for a layer that could not be read, or ErrUnknownLoader.
func Link(ctx context.Context, request Request) (Linked, error) {
	if request.Secure {
		request.LibraryPath, request.Preload = "", ""
	}
	l := &linker{Request: request, ctx: ctx, byName: map[string]*Object{}}
	isMusl := strings.Contains(request.Loader.Path+request.Loader.RealPath, "musl")
	switch {
	case isMusl:
		l.flavour = newMusl(l)
	case isGlibc(request.Loader):
		l.flavour = newGlibc(l)
	default:
		return Linked{}, ErrUnknownLoader
	}
	preload := request.Preload
	if !isMusl {
		preload += " " + l.readFile("/etc/ld.so.preload")
	}
	l.loadNeeded(l.Program, splitAny(preload, ": \t\n"), true)
	l.loadNeeded(l.Program, linking(l.Program).Needed, false)
	for i := 0; i < len(l.Libraries) && i < maxObjects; i++ {
		l.loadNeeded(l.Libraries[i], linking(l.Libraries[i]).Needed, false)
	}
	l.checkVersions(isMusl)
	return l.Linked, l.err
}

func linking(o *Object) *executable.Linking {
	if o.Binary.Linking == nil {
		return &executable.Linking{}
	}
	return o.Binary.Linking
}

// loadNeeded loads an object's libraries. The loader goes on without an optional one.
func (l *linker) loadNeeded(neededBy *Object, names []string, optional bool) {
	for _, name := range names {
		if _, tried := l.byName[name]; tried || l.err != nil {
			continue
		}
		if l.provides(name) {
			l.byName[name] = l.Loader
			continue
		}
		library, fault := l.find(name, neededBy)
		if l.byName[name] = library; library == nil {
			fault.Library, fault.NeededBy, fault.Doubtful = name, neededBy, fault.Doubtful || optional
			l.Faults = append(l.Faults, fault)
			continue
		}
		if at := slices.IndexFunc(l.Libraries, func(o *Object) bool { return o.Node.Entry == library.Node.Entry }); at >= 0 {
			l.byName[name] = l.Libraries[at]
			continue
		}
		l.Libraries = append(l.Libraries, library)
		if soname := linking(library).Soname; l.byName[soname] == nil && l.skipsForeign() {
			l.byName[soname] = library
		}
	}
}

// find returns the library, or else why there is none.
func (l *linker) find(name string, neededBy *Object) (*Object, Fault) {
	missing := Fault{Rule: finding.LibraryMissing, Message: "which is not in any directory that the loader searches"}
	for _, candidate := range l.candidates(name, neededBy) {
		trace, err := l.Open(candidate)
		switch {
		case errors.Is(err, rootfs.ErrMounted):
			missing.Doubtful, missing.Message = true, "which is not in the image, unless a mount or an earlier command supplies it"
		case errors.Is(err, fs.ErrPermission):
			missing.Message = fmt.Sprintf("and the user may not read %s (mode %04o)", trace.Path, trace.Node.Mode)
		case err != nil && len(trace.Aliases) > 0:
			missing.Message = fmt.Sprintf("and %s is a link to %s, which does not exist", candidate, trace.Aliases[len(trace.Aliases)-1])
		}
		if err != nil {
			continue
		}
		found := &Object{Path: candidate, RealPath: trace.Path, Node: trace.Node, NeededBy: neededBy}
		if found.Binary, l.err = trace.Node.WholeBinary(l.ctx); l.err != nil {
			break
		}
		problem := Fault{Rule: finding.LibraryMissing, Found: found, Message: fmt.Sprintf("and %s is %s", candidate, trace.Node.Describe())}
		switch {
		case trace.Node.Kind != layer.File:
			problem.Message = fmt.Sprintf("and %s is not a file", candidate)
		case trace.Node.Format != executable.ELF || found.Binary.Role == executable.Object:
		case len(found.Binary.Platforms) > 0 && !found.Binary.RunsOn(l.Program.Binary.Platforms[0]):
			if l.skipsForeign() {
				missing = problem
				continue
			}
			problem.Rule = finding.WrongArch
		case found.Binary.Damage != "":
			problem.Message = fmt.Sprintf("and %s %s", candidate, found.Binary.Damage)
		default:
			return found, Fault{}
		}
		return nil, problem
	}
	return nil, missing
}

func (l *linker) checkVersions(isMusl bool) {
	reported := map[string]bool{}
	for _, object := range append([]*Object{l.Program}, l.Libraries...) {
		for _, need := range linking(object).Needs {
			library, asked := l.byName[need.Library]
			if !asked && !isMusl && !l.provides(need.Library) && len(l.Faults) == 0 {
				l.Faults = append(l.Faults, Fault{
					Rule: finding.LibraryMissing, Library: need.Library, NeededBy: object, Message: "for its symbol versions, and no longer asks for it to be loaded",
				})
			}
			if library == nil || reported[need.Library] {
				continue
			}
			fault := Fault{Rule: finding.SymbolVersion, Library: need.Library, NeededBy: object, Found: library}
			defines := linking(library).Defines
			switch {
			case isMusl && library == l.Loader && strings.HasPrefix(need.Version, "GLIBC_"):
				fault.Doubtful, fault.Message = true, "from glibc, and gets musl, which lacks many of glibc's symbols"
			// musl ignores versions.
			case isMusl || slices.Contains(defines, need.Version):
				continue
			case len(defines) == 0:
				fault.Doubtful, fault.Message = true, fmt.Sprintf("with version %s, and %s has no versions at all", need.Version, library.Path)
			default:
				fault.Message = fmt.Sprintf("with version %s, which %s does not have%s", need.Version, library.Path, newest(defines, need.Version))
			}
			reported[need.Library] = true
			l.Faults = append(l.Faults, fault)
		}
	}
}

// newest names the last version of the same family, since a library lists them oldest first.
func newest(defines []string, wanted string) string {
	family := strings.TrimRight(wanted, "0123456789.")
	for _, version := range slices.Backward(defines) {
		if strings.TrimRight(version, "0123456789.") == family {
			return " (its newest is " + version + ")"
		}
	}
	return ""
}

// readFile returns one of the loader's own files, or nothing.
func (l *linker) readFile(name string) string {
	if trace, err := l.Open(name); err == nil && trace.Node.Kind == layer.File {
		return l.Read(trace.Node)
	}
	return ""
}

// origin is the value of $ORIGIN: the kernel resolves the program's links, and nothing resolves a library's.
func origin(o *Object) string {
	if o.NeededBy == nil {
		return path.Dir(o.RealPath)
	}
	return o.Path[:max(1, strings.LastIndex(o.Path, "/"))]
}

func splitAny(text, separators string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(separators, r) })
}

// under joins without cleaning, since .. after a symbolic link is not the directory before it.
func under(dirs []string, name string) (paths []string) {
	for _, dir := range dirs {
		paths = append(paths, strings.TrimRight(dir, "/")+"/"+name)
	}
	return paths
}
