package tools

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/everyarch/everyarch/images/cache"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/internal/testkit"
)

func wantContent(t *testing.T, path string, want []byte) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s has other content: %v", path, err)
	}
}

func TestInstallDoesNothingWhileTheProgramIsCurrent(t *testing.T) {
	t.Parallel()
	server := testkit.ServeAssets(t, demoAssets(t))
	tool, to := demoAt(server.URL), Destination{Dir: filepath.Join(t.TempDir(), "bin"), Platform: s390x}
	path := filepath.Join(to.Dir, "demo")
	for _, step := range []struct {
		name    string
		change  func() error
		current bool
	}{
		{"absent", func() error { return nil }, false},
		{"untouched", func() error { return nil }, true},
		{"overwritten", func() error { return os.WriteFile(path, testkit.Static("amd64"), 0o755) }, false},
		{"not executable", func() error { return os.Chmod(path, 0o644) }, false},
		{"removed", func() error { return os.Remove(path) }, false},
		{"another entry", func() error { tool.Path = "demo"; return nil }, false},
		{"other platforms to check", func() error { tool.Platforms = []string{"arm64"}; return nil }, true},
	} {
		testkit.Check(t, step.change())
		result := fetcher(t, Options{}).Install(t.Context(), []Tool{tool}, to)
		if requests, _ := server.Traffic(); !result.OK || result.Tools[0].Current != step.current || (requests == 0) != step.current {
			t.Fatalf("%s: %d requests, %+v", step.name, requests, result)
		}
		wantContent(t, path, testkit.Static("s390x"))
	}
}

func TestAFailedInstallLeavesTheOldProgram(t *testing.T) {
	t.Parallel()
	assets := demoAssets(t)
	assets[onS390x] = assets["v1.2.3/demo_linux_amd64.tar.gz"]
	foreign := demoAt(testkit.ServeAssets(t, assets.WithSums(sums)).URL)
	unsummed := demoAt(testkit.ServeAssets(t, demoAssets(t)).URL)
	unsummed.Checksums = ""
	for _, c := range []struct {
		tool      Tool
		judgement finding.Judgement
		want      string
	}{
		{foreign, finding.Judgement{}, "error wrong-arch"},
		{foreign, finding.Judgement{Ignore: []finding.Ignore{{Rule: finding.WrongArch}}}, "error wrong-arch"},
		{unsummed, finding.Judgement{FailOn: finding.Warning}, "warning checksum"},
	} {
		shell := testkit.NewShell(t)
		path := shell.Write("demo", "old")
		result := fetcher(t, Options{}).Install(t.Context(), []Tool{c.tool}, Destination{shell.Dir, s390x, c.judgement})
		if left, _ := os.ReadDir(shell.Dir); result.OK || len(result.Tools) > 0 || len(left) != 1 {
			t.Errorf("%+v left %v", result, left)
		}
		testkit.Contains(t, told(result.Report), c.want)
		wantContent(t, path, []byte("old"))
	}
}

func TestInstallWritesOnlyTheProgram(t *testing.T) {
	t.Parallel()
	shell := testkit.NewShell(t)
	outside := shell.Write("outside", "untouched")
	to := Destination{Dir: filepath.Join(shell.Dir, "bin"), Platform: s390x}
	testkit.Check(t, errors.Join(os.Mkdir(to.Dir, 0o755), os.Symlink(outside, filepath.Join(to.Dir, "demo"))))
	assets := testkit.Assets{onS390x: testkit.Pack(t, onS390x,
		testkit.Member{Name: "../above", Content: []byte("x")},
		testkit.Member{Name: outside, Content: []byte("x")},
		testkit.Member{Name: "up", Symlink: ".."},
		testkit.Member{Name: "up/through", Content: []byte("x")},
		testkit.Member{Name: "completions/demo", Content: []byte("complete -F _demo demo")},
		testkit.Member{Name: "libexec/real", Content: testkit.Static("s390x")},
		testkit.Member{Name: "bin/demo", Symlink: "../libexec/real"},
	)}
	result := fetcher(t, Options{}).Install(t.Context(), []Tool{demoAt(testkit.ServeAssets(t, assets.WithSums(sums)).URL)}, to)
	var files []string
	testkit.Check(t, fs.WalkDir(os.DirFS(shell.Dir), ".", func(name string, _ fs.DirEntry, err error) error {
		files = append(files, name)
		return err
	}))
	if !result.OK || !slices.Equal(files, []string{".", "bin", "bin/.demo.everyarch", "bin/demo", "outside"}) {
		t.Errorf("%s left %q", told(result.Report), files)
	}
	wantContent(t, outside, []byte("untouched"))
	wantContent(t, filepath.Join(to.Dir, "demo"), testkit.Static("s390x"))
}

func TestACachedProgramServesOnlyWhileItsChecksumStands(t *testing.T) {
	t.Parallel()
	assets := demoAssets(t)
	server := testkit.ServeAssets(t, assets)
	options := Options{Cache: cache.Open(t.TempDir(), 1<<30)}
	get := func(tool Tool, wantRequests int) Program {
		t.Helper()
		program, err := fetcher(t, options).Program(t.Context(), tool, s390x)
		testkit.Check(t, err)
		if requests, _ := server.Traffic(); requests != wantRequests {
			t.Errorf("%d requests, want %d", requests, wantRequests)
		}
		wantContent(t, program.Path, testkit.Static("s390x"))
		return program
	}
	listed, pinned := demoAt(server.URL), demoAt(server.URL)
	pinned.SHA256 = map[string]string{"linux/s390x": fmt.Sprintf("%X", sha256.Sum256(assets[onS390x]))}
	get(listed, 2)
	testkit.Check(t, os.WriteFile(get(listed, 1).Path, []byte("damaged"), 0o755))
	get(listed, 2)
	get(pinned, 2)
	get(pinned, 0)

	assets[onS390x] = testkit.Static("amd64")
	server.Replace(assets.WithSums(sums))
	if _, err := fetcher(t, options).Program(t.Context(), listed, s390x); !errors.Is(err, finding.ErrRefused) {
		t.Errorf("a replaced asset gave %v", err)
	}
}
