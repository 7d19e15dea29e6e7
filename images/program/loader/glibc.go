package loader

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var glibcLoaderName = regexp.MustCompile(`^ld(-linux.*|64|-2\.\d+)?\.so`)

// triplets are Debian's names for the architectures, for a loader that does not show its own directories.
var triplets = map[string]string{
	"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu", "ppc64le": "powerpc64le-linux-gnu", "s390x": "s390x-linux-gnu",
	"386": "i386-linux-gnu", "arm": "arm-linux-gnueabihf", "riscv64": "riscv64-linux-gnu",
	"loong64": "loongarch64-linux-gnu", "mips64le": "mips64el-linux-gnuabi64",
}

// hwcaps are the subdirectories for newer CPUs. They are tried last here, since the baseline must work too.
var hwcaps = map[string][]string{
	"amd64":   {"glibc-hwcaps/x86-64-v2", "glibc-hwcaps/x86-64-v3", "glibc-hwcaps/x86-64-v4", "tls", "x86_64"},
	"arm64":   {"tls", "aarch64"},
	"ppc64le": {"glibc-hwcaps/power9", "glibc-hwcaps/power10", "tls"},
	"s390x":   {"glibc-hwcaps/z13", "glibc-hwcaps/z14", "glibc-hwcaps/z15", "tls"},
}

// platformNames are the usual values of $PLATFORM.
var platformNames = map[string]string{"amd64": "x86_64", "arm64": "aarch64", "386": "i686"}

type glibc struct {
	*linker
	arch     string
	defaults []string
	cache    func() map[string][]string
}

// isGlibc also wants a soname, which stubs that only hand over to musl lack.
func isGlibc(loader *Object) bool {
	return glibcLoaderName.MatchString(linking(loader).Soname)
}

func newGlibc(l *linker) *glibc {
	g := &glibc{linker: l, arch: l.Program.Binary.Platforms[0].Arch, defaults: linking(l.Loader).DefaultDirs}
	if g.defaults == nil {
		triplet := triplets[g.arch]
		g.defaults = []string{"/lib/" + triplet, "/usr/lib/" + triplet, "/lib64", "/usr/lib64", "/lib", "/usr/lib"}
	}
	g.cache = sync.OnceValue(func() map[string][]string {
		return parseCache([]byte(l.readFile("/etc/ld.so.cache")), l.Loader.Binary.BigEndian)
	})
	return g
}

func (g *glibc) skipsForeign() bool { return true }

func (g *glibc) provides(name string) bool {
	return name == linking(g.Loader).Soname || name == g.Loader.Path || strings.HasPrefix(name, "linux-vdso") || name == "linux-gate.so.1"
}

func (g *glibc) candidates(name string, neededBy *Object) []string {
	if strings.Contains(name, "/") {
		return []string{g.expand(name, neededBy)}
	}
	var dirs []string
	own := linking(neededBy)
	// RPATH is inherited, unless the object that asks has a RUNPATH.
	for o := neededBy; o != nil && !own.HasRunPath; o = o.NeededBy {
		if !linking(o).HasRunPath {
			dirs = append(dirs, g.searchPath(linking(o).RPath, o)...)
		}
	}
	dirs = append(dirs, g.searchPath(strings.ReplaceAll(g.LibraryPath, ";", ":"), g.Program)...)
	dirs = append(dirs, g.searchPath(own.RunPath, neededBy)...)
	paths := under(dirs, name)
	for _, cached := range g.cache()[name] {
		if !own.NoDefaultDirs || !slices.Contains(g.defaults, path.Dir(cached)) {
			paths = append(paths, cached)
		}
	}
	if !own.NoDefaultDirs {
		paths, dirs = append(paths, under(g.defaults, name)...), append(dirs, g.defaults...)
	}
	for _, subdirectory := range hwcaps[g.arch] {
		paths = append(paths, under(dirs, subdirectory+"/"+name)...)
	}
	return paths
}

// searchPath splits a list of directories, in which an empty one is the working directory.
func (g *glibc) searchPath(list string, owner *Object) (dirs []string) {
	if list == "" {
		return nil
	}
	for dir := range strings.SplitSeq(list, ":") {
		dirs = append(dirs, cmp.Or(g.expand(dir, owner), "."))
	}
	return dirs
}

func (g *glibc) expand(text string, owner *Object) string {
	if !strings.Contains(text, "$") {
		return text
	}
	lib := strings.TrimPrefix(strings.TrimPrefix(g.defaults[0], "/usr"), "/")
	var pairs []string
	for token, value := range map[string]string{"ORIGIN": origin(owner), "LIB": lib, "PLATFORM": platformNames[g.arch]} {
		pairs = append(pairs, "$"+token, value, "${"+token+"}", value)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
