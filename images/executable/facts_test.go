package executable_test

import (
	"bytes"
	"debug/elf"
	"errors"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/everyarch/everyarch/images/executable"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/testkit"
)

func inspect(t testing.TB, content []byte, keep ...executable.Part) *executable.Facts {
	t.Helper()
	facts, err := executable.Inspect(bytes.NewReader(content), int64(len(content)), keep...)
	testkit.Check(t, err)
	return facts
}

func sample(arch string, gap int) []byte {
	return testkit.ELF{
		Arch: arch, Type: elf.ET_DYN, Gap: gap, Interp: "/ld", Soname: "self", Needed: []string{"a", "b"}, RPath: strings.Repeat("/r", 900), RunPath: "/run",
		Needs: map[string][]string{"a": {"A1", "A2"}, "b": {"B1"}}, Defines: []string{"D1", "D2"},
	}.Bytes()
}

var sampleLinking = &executable.Linking{
	Soname: "self", Needed: []string{"a", "b"}, RPath: strings.Repeat("/r", 900), RunPath: "/run", HasRunPath: true,
	Needs: []executable.VersionNeed{{Library: "a", Version: "A1"}, {Library: "a", Version: "A2"}, {Library: "b", Version: "B1"}}, Defines: []string{"D1", "D2"},
}

func TestLinkingInEveryWidthAndByteOrder(t *testing.T) {
	for arch := range strings.FieldsSeq("amd64 arm64 ppc64le ppc64 s390x 386 arm riscv64 loong64 mips64le") {
		b := inspect(t, sample(arch, 70_000)).Binary
		if diff := cmp.Diff(sampleLinking, b.Linking); diff != "" || b.Interp != "/ld" || !b.RunsOn(platform.Linux(arch)) {
			t.Errorf("%s: %+v\n%s", arch, b, diff)
		}
	}
}

func TestTablesBeyondTheWindowTakeOneMorePass(t *testing.T) {
	content := sample("arm64", 9<<20)
	first := inspect(t, content).Binary
	if len(first.Missed) == 0 {
		t.Fatal("the first pass held more than its window")
	}
	second := inspect(t, content, first.Missed...).Binary
	if diff := cmp.Diff(sampleLinking, second.Linking); diff != "" || len(second.Missed) > 0 {
		t.Errorf("missed %v\n%s", second.Missed, diff)
	}
}

func TestEveryCutIsNoticed(t *testing.T) {
	content := sample("s390x", 0)
	for size := 4; size < len(content); size++ {
		if inspect(t, content[:size]).Binary.Damage == "" {
			t.Fatalf("%d of %d bytes pass as whole", size, len(content))
		}
	}
}

func TestARealProgram(t *testing.T) {
	self, err := os.Executable()
	testkit.Check(t, err)
	content, err := os.ReadFile(self)
	testkit.Check(t, err)
	b := inspect(t, content).Binary
	if !b.RunsOn(platform.New(runtime.GOOS, runtime.GOARCH, "")) || b.Role != executable.Program || b.Damage != "" {
		t.Fatalf("got %+v", b)
	}
	if inspect(t, content[:len(content)/10]).Binary.Damage == "" {
		t.Error("a tenth of it passes as whole")
	}
	if runtime.GOOS == "linux" {
		info, err := debug.ParseBuildInfo(b.GoModules)
		if own, _ := debug.ReadBuildInfo(); err != nil || b.GoVersion != own.GoVersion || info.Path != own.Path {
			t.Errorf("got %s, %v, %v", b.GoVersion, info, err)
		}
	}
}

func TestFormats(t *testing.T) {
	for content, want := range map[string]executable.Format{
		"": executable.Empty, "#!/bin/sh": executable.Script, "\xff\xfe#\x00!\x00": executable.BOMScript, "echo": executable.Text,
		"\n <!doctype html>": executable.ErrorPage, "Not Found": executable.ErrorPage, `{"errors":[]}`: executable.ErrorPage,
		"PK\x03\x04": executable.Archive, "a\x00": executable.Data, "MZ is how this text starts": executable.Text,
		"\xca\xfe\xba\xbe\x00\x00\x00\x3d" + strings.Repeat("\x00", 40): executable.Data,
	} {
		if got := inspect(t, []byte(content)).Format; got != want {
			t.Errorf("%q is %s, want %s", content, got, want)
		}
	}
}

func TestAFailedReadIsNoVerdict(t *testing.T) {
	content, broken := sample("amd64", 200_000), errors.New("reset")
	_, err := executable.Inspect(io.MultiReader(bytes.NewReader(content[:100_000]), iotest.ErrReader(broken)), int64(len(content)))
	if !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

func FuzzInspect(f *testing.F) {
	for _, seed := range [][]byte{
		sample("amd64", 0), sample("arm", 0), sample("s390x", 0), testkit.GoProgram("amd64", "build\tGOAMD64=v3\n"),
		testkit.ELF{Arch: "amd64", Type: elf.ET_DYN, Soname: "ld-linux.so", Tail: []byte("/lib/\x00/usr/lib/\x00"), Note: make([]byte, 24)}.Bytes(),
		testkit.ProgramFor("darwin/arm64"), testkit.ProgramFor("windows/amd64"), []byte("\xca\xfe\xba\xbf\x00\x00\x00\x02" + strings.Repeat("\x01", 64)),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		facts := inspect(t, content)
		if binary := facts.Format == executable.ELF || facts.Format == executable.MachO || facts.Format == executable.PE; binary != (facts.Binary != nil) || facts.Describe() == "" {
			t.Errorf("got %+v", facts)
		}
	})
}
