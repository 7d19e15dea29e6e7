package program_test

import (
	"debug/elf"
	"testing"

	"github.com/everyarch/everyarch/images/program"
	. "github.com/everyarch/everyarch/internal/testkit" //nolint:revive // the tables read as file listings
)

const muslLoader = "/lib/ld-musl-aarch64.so.1"

// linked returns /app, which needs libouter, which needs libinner.
func linked(f ELF, more ...Entry) Layer {
	f.Arch, f.Type, f.Needed = "arm64", elf.ET_DYN, append(f.Needed, "libouter.so")
	if f.Interp == "" {
		f.Interp = Loader("arm64")
	}
	return append(Layer{File("/app", f.Bytes()), File("/usr"+muslLoader, Library("arm64", "libc.so"))}, more...)
}

func outer(dir string) Entry {
	return File(dir+"/libouter.so", Library("arm64", "libouter.so", "libinner.so"))
}
func inner(dir string) Entry { return File(dir+"/libinner.so", Library("arm64", "libinner.so")) }

func TestLoaders(t *testing.T) {
	const noOuter, noInner = "error library-missing libouter.so", "error library-missing libinner.so"
	decoy := File("/opt/a/libouter.so", Library("amd64", "libouter.so"))
	withPath := func(list string) program.Process { return program.Process{Env: []string{"LD_LIBRARY_PATH=" + list}} }
	needs := func(version string) ELF {
		return ELF{Needed: []string{"libc.so.6"}, Needs: map[string][]string{"libc.so.6": {"GLIBC_2.17", version}}}
	}
	cache := func(bigEndian bool) Entry {
		return File("/etc/ld.so.cache", LoaderCache(bigEndian, "/opt/a/libouter.so", "/opt/a/libinner.so"))
	}
	judge(t, map[string]start{
		"no loader":                        {files: app(ELF{Arch: "arm64", Interp: muslLoader}.Bytes()), want: "error loader-missing " + muslLoader},
		"foreign loader":                   {files: app(Dynamic("arm64")), above: Layer{File("/usr"+Loader("arm64"), Library("amd64", "ld.so"))}, want: "error wrong-arch " + Loader("arm64")},
		"/lib is replaced":                 {files: app(Dynamic("arm64")), above: Layer{File("/lib/note", "")}, want: "error loader-missing " + Loader("arm64")},
		"default directory":                {files: linked(ELF{}, outer(libDir), inner("/usr/lib"))},
		"another distribution's directory": {files: linked(ELF{}, outer("/usr/lib64")), want: noOuter},
		"ld.so.conf is not read":           {files: linked(ELF{}, outer("/opt/a"), File("/etc/ld.so.conf", "/opt/a\n")), want: noOuter},
		"ld.so.cache":                      {files: linked(ELF{}, outer("/opt/a"), inner("/opt/a"), cache(false))},
		"cache in the other byte order":    {files: linked(ELF{}, outer("/opt/a"), inner("/opt/a"), cache(true)), want: noOuter},
		"big-endian cache": {arch: "s390x", files: Layer{
			File("/app", Dynamic("s390x", "libouter.so")), File("/opt/a/libouter.so", Library("s390x", "libouter.so")), cache(true),
		}},
		"RPATH is inherited": {files: linked(ELF{RPath: "/x:$ORIGIN/opt/a"}, outer("/opt/a"), inner("/opt/a"))},
		"RUNPATH is not":     {files: linked(ELF{RunPath: "${ORIGIN}/opt/a"}, outer("/opt/a"), inner("/opt/a")), want: noInner},
		"RUNPATH over RPATH": {files: linked(ELF{RPath: "/opt/a", RunPath: "/x"}, outer("/opt/a")), want: noOuter},
		"loaded already":     {files: linked(ELF{RunPath: "/opt/a", Needed: []string{"libinner.so"}}, outer("/opt/a"), inner("/opt/a"))},
		"$ORIGIN is real": {
			files: linked(ELF{RPath: "$ORIGIN/a"}, HardLink("/opt/app", "/app"), Symlink("/usr/bin/app", "/opt/app"), outer("/opt/a"), inner("/opt/a")), process: run("app"),
		},
		"foreign is skipped": {files: linked(ELF{}, decoy, outer("/opt/b"), inner("/opt/b")), process: withPath("/opt/a;/opt/b")},
		"only foreign":       {files: linked(ELF{}, decoy), process: withPath("/opt/a"), want: noOuter},
		"text is not":        {files: linked(ELF{}, File("/opt/a/libouter.so", "INPUT(x)"), outer(libDir), inner(libDir)), process: withPath("/opt/a"), want: noOuter},
		"unreadable":         {files: linked(ELF{}, outer(libDir), inner(libDir).WithMode(0o600)), process: as("svc"), want: noInner},
		"under a mount": {
			files: linked(ELF{RunPath: "/opt/gpu"}), process: program.Process{Mounts: []program.Mount{{Path: "/opt/gpu"}}}, want: "warning library-missing libouter.so",
		},
		"missing preload":    {files: app(Dynamic("arm64")), process: program.Process{Env: []string{"LD_PRELOAD=libx.so"}}, want: "warning library-missing libx.so"},
		"version":            {files: linked(needs("GLIBC_2.36"), outer(libDir), inner(libDir))},
		"no versions at all": {files: linked(ELF{Needs: map[string][]string{"libouter.so": {"V1"}}}, outer(libDir), inner(libDir)), want: "warning symbol-version libouter.so"},
		"copied at run time": {
			files: linked(ELF{RunPath: "/opt"}, Dir("/opt")), process: run("sh", "-c", "cp -r /src/. /opt; exec /app"), want: "warning library-missing libouter.so",
		},
		"setuid ignores the path": {
			files: Layer{linked(ELF{})[0].WithMode(0o4755), outer("/opt/a"), inner("/opt/a")}, process: program.Process{User: "svc", Env: []string{"LD_LIBRARY_PATH=/opt/a"}}, want: noOuter,
		},
		"setgid to its own group": {files: Layer{linked(ELF{})[0].WithMode(0o2755), outer("/opt/a"), inner("/opt/a")}, process: withPath("/opt/a")},
		"needed is removed":       {files: linked(ELF{Needs: map[string][]string{"libc.so.6": {"GLIBC_2.17"}}}, outer(libDir), inner(libDir)), want: "error library-missing libc.so.6"},
		"a GPU's driver":          {files: app(Dynamic("arm64", "libcuda.so.1")), want: "warning library-missing libcuda.so.1"},
		"newer version":           {files: linked(needs("GLIBC_2.38"), outer(libDir), inner(libDir)), want: "error symbol-version libc.so.6"},
		"tables far apart":        {files: linked(ELF{Gap: 9 << 20}), want: noOuter},
		"musl":                    {files: linked(ELF{Interp: muslLoader, Needed: []string{"libc.musl-aarch64.so.1", "libm.so.6"}}, outer("/usr/local/lib"), inner("/usr/lib"))},
		"musl inherits RUNPATH":   {files: linked(ELF{Interp: muslLoader, RunPath: "/opt/a"}, outer("/opt/a"), inner("/opt/a"))},
		"musl's path file":        {files: linked(ELF{Interp: muslLoader}, outer("/opt/a"), inner("/usr/lib"), File("/etc/ld-musl-aarch64.path", "/opt/a\n")), want: noInner},
		"musl takes the foreign":  {files: linked(ELF{Interp: muslLoader}, decoy, outer("/usr/lib")), process: withPath("/opt/a"), want: "error wrong-arch libouter.so"},
	})
}
