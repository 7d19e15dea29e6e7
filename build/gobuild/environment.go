package gobuild

import (
	"cmp"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/everyarch/everyarch/images/platform"
)

// shapingVariables change the bytes of a program, as do all that start with CGO_.
// Only the config file may set them.
var shapingVariables = strings.Fields(`
	GOOS GOARCH GO386 GOAMD64 GOARM GOARM64 GOMIPS GOMIPS64 GOPPC64 GORISCV64 GOWASM
	GOFLAGS GOEXPERIMENT GOFIPS140 GO111MODULE GO_EXTLINK_ENABLED GO_LDSO GOROOT_FINAL GOBIN
	GOCOMPILEDEBUG GOCLOBBERDEADHASH GOSSAFUNC GOSSADIR GOSSAHASH GO_GCFLAGS
	AR CC CXX FC GCCGO PKG_CONFIG PKG_CONFIG_PATH PKG_CONFIG_LIBDIR PKG_CONFIG_SYSROOT_DIR
	CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH LD_RUN_PATH`)

// accessVariables say where modules, toolchains and the caches are. They are all that counts of `go env -w`.
var accessVariables = strings.Fields(`
	GOAUTH GOCACHE GOCACHEPROG GOINSECURE GOMODCACHE GONOPROXY GONOSUMDB GOPATH GOPRIVATE GOPROXY GOSUMDB GOTOOLCHAIN GOVCS`)

// levels holds the variable that chooses each architecture's CPU level, and its baseline.
// Stating the baseline matters, since a distribution's Go may have a higher default.
var levels = map[string]struct{ variable, baseline string }{
	"386": {"GO386", "sse2"}, "amd64": {"GOAMD64", "v1"}, "arm": {"GOARM", "7"}, "arm64": {"GOARM64", "v8.0"},
	"ppc64": {"GOPPC64", "power8"}, "ppc64le": {"GOPPC64", "power8"}, "riscv64": {"GORISCV64", "rva20u64"},
}

// triplets start the names of the usual GNU cross compilers.
var triplets = map[string]string{
	"386": "i686-linux-gnu", "amd64": "x86_64-linux-gnu", "arm": "arm-linux-gnueabihf", "arm64": "aarch64-linux-gnu",
	"loong64": "loongarch64-linux-gnu", "mips64le": "mips64el-linux-gnuabi64", "ppc64le": "powerpc64le-linux-gnu",
	"riscv64": "riscv64-linux-gnu", "s390x": "s390x-linux-gnu",
}

// neutral returns the caller's environment without what would change a program.
func neutral(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		if runtime.GOOS == "windows" {
			name = strings.ToUpper(name)
		}
		return strings.HasPrefix(name, "CGO_") || slices.Contains(shapingVariables, name)
	})
}

// valueIn returns the last value that env gives a variable.
func valueIn(env []string, name string) string {
	for _, pair := range slices.Backward(env) {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value
		}
	}
	return ""
}

func (o Options) usesCgo() bool { return valueIn(o.Env, "CGO_ENABLED") == "1" }

// variables returns all that shapes a program for the platform.
func (o Options) variables(target platform.Platform) ([]string, error) {
	env := []string{"GOOS=" + target.OS, "GOARCH=" + target.Arch, "CGO_ENABLED=0"}
	if level, found := levels[target.Arch]; found {
		env = append(env, level.variable+"="+cmp.Or(levelOf(target), level.baseline))
	}
	if o.usesCgo() && valueIn(o.Env, "CC") == "" && (target.OS != runtime.GOOS || target.Arch != runtime.GOARCH) {
		triplet := cmp.Or(triplets[target.Arch], target.Arch+"-linux-gnu")
		if _, err := exec.LookPath(triplet + "-gcc"); err != nil || target.OS != "linux" {
			return nil, fmt.Errorf("cgo needs a C compiler for that platform; install %s-gcc, or name another with CC=... in the env of an override for %s", triplet, target)
		}
		env = append(env, "CC="+triplet+"-gcc", "CXX="+triplet+"-g++")
	}
	return append(env, o.Env...), nil
}

// levelOf spells a platform's variant as Go does.
func levelOf(target platform.Platform) string {
	switch {
	case target.Arch == "arm":
		return min(strings.TrimPrefix(target.Variant, "v"), "7")
	case target.Arch == "arm64" && target.Variant != "" && !strings.Contains(target.Variant, "."):
		return target.Variant + ".0"
	}
	return target.Variant
}

// collectLess lets the compiler and linker trade memory for time, where each of several builds
// has enough. Nearing the limit they collect as usual, so a very large package still fits.
func collectLess(env []string, memory uint64, builds int) []string {
	const leastLimit = 1 << 30
	limit := memory / uint64(2*builds)
	if limit < leastLimit || valueIn(env, "GOGC") != "" || valueIn(env, "GOMEMLIMIT") != "" {
		return nil
	}
	return []string{"GOGC=800", "GOMEMLIMIT=" + strconv.FormatUint(limit, 10)}
}
