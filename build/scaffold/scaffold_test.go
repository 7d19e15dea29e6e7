package scaffold

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
	"go.yaml.in/yaml/v3"

	"github.com/everyarch/everyarch/internal/testkit"
)

var update = flag.Bool("update", false, "rewrite what the archives in testdata want")

// Each archive holds a project, and last the proposal that it should give.
func TestProposals(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txtar")
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := txtar.ParseFile(path)
			testkit.Check(t, err)
			want := &archive.Files[len(archive.Files)-1]
			if *update {
				want.Data = []byte(proposalFor(t, archive, "", "\n"))
				testkit.Check(t, os.WriteFile(path, txtar.Format(archive), 0o644))
			}
			for _, saved := range [][2]string{{"", "\n"}, {"\ufeff", "\r\n"}} {
				if diff := cmp.Diff(string(want.Data), proposalFor(t, archive, saved[0], saved[1])); diff != "" {
					t.Errorf("saved with %q:\n%s", saved, diff)
				}
			}
		})
	}
}

func proposalFor(t *testing.T, archive *txtar.Archive, mark, newline string) string {
	t.Helper()
	shell := testkit.NewShell(t)
	for _, file := range archive.Files {
		text := strings.ReplaceAll(string(file.Data), "\n", newline)
		if file.Name != "go.mod" {
			text = mark + text
		}
		shell.Write(file.Name, text)
	}
	proposal, err := Project{Dir: shell.Dir, ConfigName: "everyarch.yaml", KoRepository: "ghcr.io/acme"}.Propose()
	testkit.Check(t, err)
	var text strings.Builder
	for _, file := range proposal.Files {
		fmt.Fprintf(&text, "== %s\n%s", file.Name, file.Content)
	}
	for _, note := range proposal.Notes {
		fmt.Fprintln(&text, "note:", strings.ReplaceAll(note, shell.Dir+string(filepath.Separator), ""))
	}
	var read config
	testkit.Check(t, yaml.Unmarshal(proposal.Files[len(proposal.Files)-1].Content, &read))
	for _, image := range read.Images {
		testkit.Check(t, image.Validate())
	}
	return text.String()
}

func TestLinksInKodataAreFollowed(t *testing.T) {
	shell := testkit.NewShell(t)
	shell.WriteGoModule("cmd")
	shell.Write(".ko.yaml", "")
	shell.Write("cmd/kodata/page", "")
	testkit.Check(t, os.Symlink("../../go.mod", filepath.Join(shell.Dir, "cmd/kodata/link")))
	proposal, err := Project{Dir: shell.Dir}.Propose()
	testkit.Check(t, err)
	testkit.Contains(t, string(proposal.Files[1].Content), "files: [cmd/kodata/*]")
}

func TestAPastedFileNamesItsMistake(t *testing.T) {
	shell := testkit.NewShell(t)
	shell.Write(".ko.yaml", "defaultFlags: []\ndefaultBaseImage:\u00a0scratch\n")
	_, err := Project{Dir: shell.Dir}.Propose()
	testkit.Contains(t, fmt.Sprint(err), ".ko.yaml: line 2: this line has a no-break space")
}

func TestWriteCreatesAllOrNothing(t *testing.T) {
	shell := testkit.NewShell(t)
	kept := shell.Write("second", "the user's")
	err := Proposal{Files: []File{{"first", nil}, {"second", []byte("ours")}}}.Write(shell.Dir)
	if err == nil || !strings.Contains(err.Error(), "second exists") {
		t.Errorf("got %v", err)
	}
	entries, _ := os.ReadDir(shell.Dir)
	if content, _ := os.ReadFile(kept); len(entries) != 1 || string(content) != "the user's" {
		t.Errorf("left %v, and %q", entries, content)
	}
}

func FuzzOtherToolsFiles(f *testing.F) {
	paths, _ := filepath.Glob("testdata/*.txtar")
	for _, path := range paths {
		archive, _ := txtar.ParseFile(path)
		f.Add(string(archive.Files[len(archive.Files)-2].Data))
	}
	f.Fuzz(func(t *testing.T, text string) {
		// A wildcard above the project would walk the machine.
		if strings.Contains(text, "/...") {
			t.Skip()
		}
		for _, name := range []string{".ko.yaml", ".goreleaser.yaml", "Dockerfile"} {
			dir := t.TempDir()
			for file, content := range map[string]string{"go.mod": "module a\n", "main.go": "package main\n", name: text} {
				testkit.Check(t, os.WriteFile(filepath.Join(dir, file), []byte(content), 0o644))
			}
			if proposal, err := (Project{Dir: dir}).Propose(); err == nil && len(proposal.Images) == 0 {
				t.Error("a proposal with no image")
			}
		}
	})
}
