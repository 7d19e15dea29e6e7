package program_test

import (
	"cmp"
	"debug/elf"
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/program"
	"github.com/everyarch/everyarch/images/rootfs"
	. "github.com/everyarch/everyarch/internal/testkit" //nolint:revive // the tables read as file listings
)

// start is an arm64 container on top of a small glibc system, and what is said about it.
type start struct {
	files Layer
	// above is one more layer.
	above   Layer
	process program.Process
	arch    string
	// want lists the findings as "severity rule path", joined by "; ".
	want string
}

const libDir = "/usr/lib/aarch64-linux-gnu"

var (
	native  = Static("arm64")
	foreign = Static("amd64")
)

func system(arch string) Layer {
	loader := ELF{Arch: arch, Type: elf.ET_DYN, Soname: "ld-linux.so.1", Tail: []byte("\x00/lib/aarch64-linux-gnu/\x00/usr/lib/\x00")}
	base := Layer{
		Dir("/usr/bin"), Dir(libDir), Symlink("/bin", "usr/bin"), Symlink("/lib", "usr/lib"), Dir("/tmp").WithMode(0o1777),
		File(Loader(arch), loader.Bytes()), Symlink("/usr/bin/sh", "dash"),
		File(libDir+"/libc.so.6", ELF{Arch: arch, Type: elf.ET_DYN, Soname: "libc.so.6", Defines: []string{"GLIBC_2.17", "GLIBC_2.36"}}.Bytes()),
		File("/etc/passwd", "root:x:0:0::/:/bin/sh\nsvc:x:1001:1001::/:/bin/sh\n"), File("/etc/group", "root:x:0:\nsvc:x:1001:\nops:x:2000:other,svc\n"),
	}
	for name := range strings.FieldsSeq("dash bash env tini gosu cp chmod mkdir id dirname tar ok") {
		base = append(base, File("/usr/bin/"+name, Dynamic(arch, "libc.so.6")))
	}
	return base
}

func load(t testing.TB, layers ...Layer) *rootfs.FS {
	t.Helper()
	image := Image{Platform: platform.Linux("arm64"), Layers: layers}.Bare()
	child, err := index.Select(t.Context(), image, platform.Linux("arm64"))
	Check(t, err)
	fs, err := rootfs.Load(t.Context(), layer.NewIndexer(nil), image.Store, child)
	Check(t, err)
	return fs
}

func (s start) findings(t testing.TB) []finding.Finding {
	t.Helper()
	p, err := platform.Parse(cmp.Or(s.arch, "arm64"))
	Check(t, err)
	if s.process.Args == nil {
		s.process.Args = []string{"/app"}
	}
	fs := load(t, system(p.Arch), s.files, s.above)
	findings, err := program.Check(t.Context(), fs, p, s.process)
	Check(t, err)
	return program.Survey(t.Context(), fs, p, s.process, findings, func(finding.Finding) bool { return false })
}

func judge(t *testing.T, starts map[string]start) {
	t.Helper()
	t.Parallel()
	for name, s := range starts {
		t.Run(name, func(t *testing.T) {
			var got, messages []string
			for _, f := range s.findings(t) {
				got, messages = append(got, fmt.Sprint(f.Severity, " ", f.Rule, " ", f.Path)), append(messages, f.Message)
			}
			if strings.Join(got, "; ") != s.want {
				t.Errorf("got %q, want %q\n%s", got, s.want, strings.Join(messages, "\n"))
			}
		})
	}
}

func run(args ...string) program.Process { return program.Process{Args: args} }

func as(user string) program.Process { return program.Process{User: user} }

func app[T string | []byte](content T) Layer { return Layer{File("/app", content)} }

func TestRuntime(t *testing.T) {
	group := Layer{File("/app", native).WithMode(0o750).WithOwner(0, 2000)}
	closed := Layer{Dir("/opt").WithMode(0o700), File("/opt/app", native)}
	netAdmin := Layer{File("/app", native).WithXattr("security.capability", "\x01\x00\x00\x02\x00\x10\x00\x00"+strings.Repeat("\x00", 12))}
	judge(t, map[string]start{
		"healthy":            {files: app(native)},
		"absent":             {want: "error not-found /app"},
		"default PATH":       {files: Layer{File("/usr/local/sbin/app", native)}, process: run("app")},
		"last PATH wins":     {files: app(native), process: program.Process{Args: []string{"app"}, Env: []string{"PATH=/", "PATH=/x"}}, want: "error not-found app"},
		"PATH skips":         {files: Layer{File("/usr/local/bin/ok", "").WithMode(0o644), Dir("/usr/sbin/ok")}, process: run("ok")},
		"PATH has only 0644": {files: Layer{File("/usr/bin/app", native).WithMode(0o644)}, process: run("app"), want: "error not-executable /usr/bin/app"},
		"runtimes differ on PATH": {
			files: Layer{File("/usr/local/bin/ok", native).WithMode(0o700)}, process: program.Process{Args: []string{"ok"}, User: "svc"}, want: "warning not-executable /usr/local/bin/ok",
		},
		"WORKDIR dangles":    {files: append(app(native), Symlink("/w", "gone")), process: program.Process{Dir: "/w"}, want: "warning not-found /w"},
		"one word":           {files: app(native), process: run("/app --serve"), want: "error not-found /app --serve"},
		"working directory":  {files: closed, process: program.Process{Args: []string{"./app"}, Dir: "/opt"}},
		"WORKDIR is a file":  {files: app(native), process: program.Process{Dir: "/app"}, want: "error not-found /app"},
		"directory":          {files: Layer{Dir("/app")}, want: "error not-executable /app"},
		"link loop":          {files: Layer{Symlink("/app", "app")}, want: "error not-found /app"},
		"root needs one bit": {files: Layer{File("/app", native).WithMode(0o001).WithOwner(5, 5)}},
		"root without its capability": {
			files:   Layer{File("/app", native).WithMode(0o700).WithOwner(5, 5)},
			process: program.Process{Capabilities: &program.Capabilities{Drop: []string{"ALL"}}}, want: "error not-executable /app",
		},
		"owner bits come first": {files: Layer{File("/app", native).WithMode(0o055).WithOwner(1001, 0)}, process: as("svc"), want: "error not-executable /app"},
		"supplementary group":   {files: group, process: as("1001")},
		"a named group is all":  {files: group, process: as("svc:svc"), want: "error not-executable /app"},
		"the Pod's groups":      {files: group, process: program.Process{User: "7:7", Groups: []uint32{2000}}},
		"unlisted uid, gid 0":   {files: Layer{File("/app", native).WithMode(0o750)}, process: as("4000")},
		"unknown user":          {files: app(native), process: as("nobody"), want: "error user-unknown /etc/passwd"},
		"unknown group":         {files: app(native), process: as("1001:staff"), want: "error user-unknown /etc/group"},
		"closed directory":      {files: closed, process: program.Process{Args: []string{"/opt/app"}, User: "1001"}, want: "error not-executable /opt/app"},
		"runtimes differ on an unlisted directory": {
			files: closed, above: Layer{File("/opt/x", "")}, process: program.Process{Args: []string{"/opt/app"}, User: "1001"}, want: "warning not-executable /opt/app",
		},
		"under a mount":           {files: app(foreign), process: program.Process{Mounts: []program.Mount{{Path: "/app"}}}, want: "note not-followed /app"},
		"capability may be added": {files: netAdmin, want: "warning capability /app"},
		"capability is not added": {files: netAdmin, process: program.Process{Capabilities: &program.Capabilities{}}, want: "error capability /app"},
		"capability is added":     {files: netAdmin, process: program.Process{Capabilities: &program.Capabilities{Add: []string{"NET_ADMIN"}, Drop: []string{"ALL"}}}},
		"copied and dynamic":      {files: app(Dynamic("arm64")), process: program.Process{Copied: true}, want: "error not-static /app"},
	})
}

func TestSuppliedProgramIsJudgedInItsNewImage(t *testing.T) {
	node, err := load(t, app(Dynamic("arm64", "libgone.so"))).Stat("/app")
	Check(t, err)
	judge(t, map[string]start{"copied by an init container": {
		process: program.Process{Args: []string{"/util/bin/cpb"}, Mounts: []program.Mount{{Path: "/util", Files: map[string]*rootfs.Node{"bin/cpb": node}}}},
		want:    "error library-missing libgone.so",
	}})
}

func TestKernel(t *testing.T) {
	goProgram := func(arch, setting string) []byte { return GoProgram(arch, "build\t"+setting+"\n") }
	starts := map[string]start{
		"i386 on amd64":    {arch: "amd64", files: app(Static("386")), want: "warning wrong-arch /app"},
		"arm on arm64":     {files: app(Static("arm")), want: "error wrong-arch /app"},
		"byte order":       {arch: "ppc64le", files: app(Static("ppc64")), want: "error wrong-arch /app"},
		"FreeBSD":          {files: app(ELF{Arch: "arm64", OSABI: elf.ELFOSABI_FREEBSD}.Bytes()), want: "error wrong-arch /app"},
		"macOS":            {files: app(ProgramFor("darwin/arm64")), want: "error wrong-arch /app"},
		"Windows":          {files: app(ProgramFor("windows/arm64")), want: "error wrong-arch /app"},
		"cut in a segment": {files: app(native[:len(native)-1]), want: "error not-a-program /app"},
		"cut in its magic": {files: app(native[:20]), want: "error not-a-program /app"},
		"library":          {files: app(Library("arm64", "libx.so", "libc.so.6")), want: "error not-a-program /app"},
		"object file":      {files: app(ELF{Arch: "arm64", Type: elf.ET_REL}.Bytes()), want: "error not-a-program /app"},
		"small pages":      {files: app(ELF{Arch: "arm64", Align: 4096}.Bytes()), want: "warning page-size /app"},
		"amd64's pages":    {arch: "amd64", files: app(ELF{Arch: "amd64", Align: 4096}.Bytes())},
		"GOAMD64":          {arch: "amd64", files: app(goProgram("amd64", "GOAMD64=v3")), want: "warning cpu-level /app"},
		"GOAMD64 as said":  {arch: "amd64/v3", files: app(goProgram("amd64", "GOAMD64=v3"))},
		"GOARM64":          {files: app(goProgram("arm64", "GOARM64=v8.2,lse")), want: "warning cpu-level /app"},
		"GOARM64 baseline": {files: app(goProgram("arm64", "GOARM64=v8.0"))},
		"GOPPC64":          {arch: "ppc64le", files: app(goProgram("ppc64le", "GOPPC64=power10")), want: "warning cpu-level /app"},
		"ARMv7 under v6":   {arch: "arm/v6", files: app(goProgram("arm", "GOARM=7")), want: "error cpu-level /app"},
		"ARMv6 under v7":   {arch: "arm/v7", files: app(goProgram("arm", "GOARM=6"))},
		"x86 note": {arch: "amd64", want: "warning cpu-level /app", files: app(ELF{Arch: "amd64",
			Note: []byte("\x04\x00\x00\x00\x10\x00\x00\x00\x05\x00\x00\x00GNU\x00\x02\x80\x00\xc0\x04\x00\x00\x00\x07\x00\x00\x00\x00\x00\x00\x00")}.Bytes())},
		"script":                {files: app("#!  /bin/sh  -e \nok\n")},
		"no interpreter":        {files: app("#!/bin/zsh\n"), want: "error not-found /bin/zsh"},
		"interpreter off PATH":  {files: app("#!sh\n"), want: "error not-found sh"},
		"one argument":          {files: app("#!/usr/bin/env sh -e\n"), want: "error not-found sh -e"},
		"two options":           {files: app("#!/bin/sh -e -u\n"), want: "error not-a-program /app"},
		"env -S":                {files: app("#!/usr/bin/env -S A=b sh -e\ngone\nok\n"), want: "error not-found gone"},
		"CR":                    {files: app("#!/usr/bin/env sh\r\n"), want: "error script-crlf /app"},
		"Perl forgives a CR":    {files: append(app("#!/usr/bin/perl -w\r\n"), File("/usr/bin/perl", native))},
		"own interpreter":       {files: app("#!/app\n"), want: "error not-a-program /app"},
		"unreadable script":     {files: Layer{File("/app", "#!/bin/sh\n").WithMode(0o711)}, process: as("svc"), want: "error not-executable /app"},
		"unreadable program":    {files: Layer{File("/app", native).WithMode(0o711)}, process: as("svc")},
		"unreadable plain text": {files: Layer{File("/app", "ok\n").WithMode(0o711)}, process: run("tini", "--", "gosu", "svc", "tini", "/app"), want: "error not-executable /app"},
		"unreadable bare #!":    {files: Layer{File("/app", "#!\nok\n").WithMode(0o711)}, process: run("tini", "--", "gosu", "svc", "tini", "/app"), want: "error not-executable /app"},
		"shell runs plain text": {files: app("ok\n"), process: run("tini", "--", "/app")},
		"gosu does not":         {files: app("ok\n"), process: run("gosu", "svc", "/app"), want: "error not-a-program /app"},
		"gosu's user":           {files: Layer{File("/app", native).WithMode(0o700)}, process: run("tini", "-p", "TERM", "gosu", "svc", "/app"), want: "error not-executable /app"},
	}
	for i, text := range []string{"", "ok\n", "\ufeff#!/bin/sh\n", "<html>", "version https://git-lfs.github.com/spec/v1\n", "\x1f\x8b\x08"} {
		starts[fmt.Sprint("no program ", i)] = start{files: app(text), want: "error not-a-program /app"}
	}
	for _, arch := range strings.Fields("amd64 ppc64le s390x 386 arm riscv64 loong64 mips64le") {
		starts[arch] = start{arch: arch, files: app(Dynamic(arch, "libc.so.6"))}
		starts["arm64 on "+arch] = start{arch: arch, files: app(native), want: "error wrong-arch /app"}
	}
	judge(t, starts)
}

func TestSurvey(t *testing.T) {
	on := func(entries ...Entry) Layer { return append(app(native), entries...) }
	module := Library("amd64", "x", "libc.so.6")
	judge(t, map[string]start{
		"on PATH":           {files: on(File("/usr/bin/a", foreign), File("/usr/bin/b", foreign)), want: "error wrong-arch /usr/bin/a"},
		"two causes":        {files: on(File("/usr/bin/a", foreign)), above: Layer{File("/usr/bin/b", foreign)}, want: "error wrong-arch /usr/bin/a; error wrong-arch /usr/bin/b"},
		"with the start":    {files: Layer{File("/app", foreign), File("/usr/bin/a", foreign)}, want: "error wrong-arch /app"},
		"off PATH":          {files: on(File("/opt/a", foreign), File("/usr/bin/sub/a", foreign))},
		"not executable":    {files: on(File("/usr/bin/a", foreign).WithMode(0o644), File("/usr/bin/liba.so", module))},
		"qemu-user":         {files: on(File("/usr/bin/qemu-aarch64-static", foreign))},
		"not any qemu":      {files: on(File("/usr/bin/qemu-img", foreign)), want: "error wrong-arch /usr/bin/qemu-img"},
		"shadowed":          {files: on(File("/usr/local/bin/a", native), File("/usr/bin/a", foreign)), want: "error wrong-arch /usr/bin/a"},
		"one of a family":   {files: on(File("/usr/bin/a-arm64", native), File("/usr/bin/a-x86_64", foreign)), want: "warning wrong-arch /usr/bin/a-x86_64"},
		"node module":       {files: on(File("/node_modules/a/build/a.node", module)), want: "warning native-module /node_modules/a/build/a.node"},
		"removed module":    {files: on(File("/node_modules/a/a.node", module)), above: Layer{Whiteout("/node_modules")}},
		"prebuilds":         {files: on(File("/node_modules/a/prebuilds/linux-x64/a.node", module), File("/node_modules/a/prebuilds/linux-arm64/a.node", Library("arm64", "x")))},
		"sibling package":   {files: on(File("/node_modules/@s/a-linux-x64-gnu/a.node", module), File("/node_modules/@s/a-linux-arm64-musl/a.node", Library("arm64", "x")))},
		"Python module":     {files: on(File("/v/m.cpython-311-x86_64-linux-gnu.so", module)), want: "warning native-module /v/m.cpython-311-x86_64-linux-gnu.so"},
		"Python, both ways": {files: on(File("/v/m.cpython-311-x86_64-linux-gnu.so", module), File("/v/m.cpython-311-aarch64-linux-gnu.so", Library("arm64", "x")))},
	})
}

func TestFindingNamesTheChainAndTheStep(t *testing.T) {
	t.Parallel()
	got := start{
		files:   Layer{File("/busybox/busybox", foreign), Symlink("/busybox/cp", "busybox")},
		above:   Layer{File("/entry", "#!/usr/bin/env sh\nexec /opt/cp\n"), Symlink("/opt/cp", "../busybox/cp")},
		process: program.FromConfig(v1.Config{Entrypoint: []string{"tini", "--"}, Cmd: []string{"/entry"}}),
	}.findings(t)
	if len(got) != 1 || !slices.Equal(got[0].Chain, []string{"/usr/bin/tini", "/entry", "/opt/cp", "/busybox/cp", "/busybox/busybox"}) || got[0].Step != "COPY layer1 /" {
		t.Fatalf("got %+v", got)
	}
	Contains(t, got[0].Message, "linux/amd64", "/entry, line 2")
}
