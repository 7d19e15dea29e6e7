package program

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/executable"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/program/loader"
	"github.com/everyarch/everyarch/images/program/shell"
	"github.com/everyarch/everyarch/images/rootfs"
)

const setUID, setGID = 0o4000, 0o2000

// injected matches the driver libraries that a GPU runtime adds to a container.
var injected = regexp.MustCompile(`^lib(cuda|nvidia-[\w-]+|nvcuvid)\.so`)

// startKey is what decides whether a program links.
type startKey struct {
	path, dir, libraryPath, preload string
	uid                             uint32
}

// load starts machine code.
func (c *container) load(l launch, f file) shell.Result {
	binary, err := f.Node.WholeBinary(c.ctx)
	if !c.keep(err) {
		return shell.Result{}
	}
	if problem, found := headerFault(c.platform, f); found {
		if result := c.fail(l, problem); result.Status == shell.Fails {
			return result
		}
	}
	if binary.Role != executable.Program {
		return c.fail(l, notAProgram(f))
	}
	key := startKey{f.Path, l.Dir, l.Env.Values["LD_LIBRARY_PATH"], l.Env.Values["LD_PRELOAD"], l.user.uid}
	if !c.started[key] {
		result := c.fail(l, append(c.capabilityFaults(f.name, f.Node), cpuFaults(c.platform, f.name, f.Node)...)...)
		if result.Status != shell.Fails && binary.Interp != "" {
			result = c.link(l, &loader.Object{Path: f.name, RealPath: f.Path, Node: f.Node, Binary: binary})
		}
		if result.Status == shell.Fails {
			return result
		}
		c.started[key] = !l.Maybe
	}
	if f.Node.Mode&(setUID|setGID) != 0 {
		l.user = unknownUser
	}
	return c.behave(l, programName(l.Args, f), f)
}

// headerFault finds machine code that the kernel refuses.
func headerFault(p platform.Platform, f file) (problem fault, found bool) {
	binary := f.Node.Binary
	problem = fault{rule: finding.WrongArch, path: f.name, blame: f.Node}
	switch {
	case len(binary.Platforms) > 0 && !binary.RunsOn(p):
		problem.message = fmt.Sprintf("%s is %s, in an image for %s", f.name, f.Node.Describe(), p)
		problem.hint = "build or download it for " + p.String() + "; check that no FROM or COPY --from is pinned to another platform"
		if problem.doubtful = p.Arch == "amd64" && binary.RunsOn(platform.Linux("386")); problem.doubtful {
			problem.message += ", and runs only where the kernel has 32-bit support"
		}
	case binary.Damage != "":
		problem.rule, problem.message, problem.hint = finding.NotAProgram, f.name+" "+binary.Damage, "check the download or the build that made it"
	}
	return problem, problem.message != ""
}

// link follows a dynamic program to its loader and its libraries.
func (c *container) link(l launch, program *loader.Object) shell.Result {
	interp, err := c.open(l, program.Binary.Interp, execute)
	if errors.Is(err, rootfs.ErrMounted) {
		return c.explain(l, "loader", interp, err)
	}
	if err != nil {
		return c.fail(l.through(interp.steps()...), c.loaderFault(l, program, interp, err))
	}
	if problem, found := loaderHeaderFault(program, interp); found {
		return c.fail(l.through(interp.steps()...), problem)
	}
	linked, err := loader.Link(c.ctx, loader.Request{
		Program: program, Loader: &loader.Object{Path: interp.name, RealPath: interp.Path, Node: interp.Node, Binary: interp.Node.Binary},
		LibraryPath: l.Env.Values["LD_LIBRARY_PATH"], Preload: strings.ReplaceAll(l.Env.Values["LD_PRELOAD"], Unknown, ""),
		Secure: l.user.changesBy(program.Node),
		Read:   c.read,
		Open: func(name string) (rootfs.Trace, error) {
			trace, err := c.lookup(l, name)
			if err == nil && !l.user.may(read, trace.Node) {
				err = fs.ErrPermission
			}
			if err != nil && c.changes.made.hold(path.Join(trace.Path, trace.Rest)) {
				err = rootfs.ErrMounted
			}
			return trace, err
		},
	})
	if errors.Is(err, loader.ErrUnknownLoader) {
		return c.stop(l, program.Path, fmt.Sprintf("the libraries of %s were not checked: %v", program.Path, err))
	}
	var result shell.Result
	if !c.keep(err) {
		return result
	}
	add := func(more shell.Result) {
		result.Status, result.Faults = max(result.Status, more.Status), append(result.Faults, more.Faults...)
	}
	for _, library := range linked.Libraries {
		add(c.fail(l.through(libraryChain(library)...), cpuFaults(c.platform, library.Path, library.Node)...))
	}
	for _, problem := range linked.Faults {
		add(c.fail(l.through(append(libraryChain(problem.NeededBy), problem.Library)...), c.libraryFault(problem)))
	}
	return result
}

func (c *container) loaderFault(l launch, program *loader.Object, interp file, err error) fault {
	problem := c.lookupFault(l, "loader", interp, err)
	problem.message = program.Path + " is dynamically linked, and " + problem.message
	if problem.rule == finding.NotFound {
		problem.rule = finding.LoaderMissing
	}
	if problem.layer == nil && problem.blame == nil {
		libc := "glibc"
		if strings.Contains(interp.name, "musl") {
			libc = "musl"
		}
		problem.blame, problem.hint = program.Node, "link it statically (CGO_ENABLED=0 for Go), or use a base with "+libc
	}
	return problem
}

func loaderHeaderFault(program *loader.Object, interp file) (fault, bool) {
	if interp.Node.Format != executable.ELF {
		problem := notAProgram(interp)
		problem.rule = finding.LoaderMissing
		return problem, true
	}
	problem, found := headerFault(program.Binary.Platforms[0], interp)
	problem.doubtful = false
	return problem, found
}

func (c *container) libraryFault(linking loader.Fault) fault {
	problem := fault{
		rule: linking.Rule, path: linking.Library, blame: linking.NeededBy.Node,
		doubtful: linking.Doubtful || injected.MatchString(linking.Library),
		message:  fmt.Sprintf("%s needs %s, %s", linking.NeededBy.Path, linking.Library, linking.Message),
	}
	switch {
	case linking.Rule == finding.SymbolVersion:
		problem.hint = "build it on a system no newer than the base, use a newer base, or link it statically"
	case linking.Found != nil:
		problem.blame, problem.hint = linking.Found.Node, "replace it with the library for "+c.platform.String()
	default:
		problem.layer, problem.hint = c.whereabouts(path.Base(linking.Library), "make it readable there, and add its directory to LD_LIBRARY_PATH or run ldconfig")
	}
	return problem
}

// libraryChain leads from the first library that the program needs to this one.
func libraryChain(o *loader.Object) (chain []string) {
	for ; o.NeededBy != nil; o = o.NeededBy {
		chain = append(chain, o.Path)
	}
	slices.Reverse(chain)
	return chain
}
