package version

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/testkit"
)

func TestRead(t *testing.T) {
	t.Parallel()
	shell := testkit.NewShell(t).With("GIT_COMMITTER_DATE=1700000000 +0200")
	want := func(dir, version string) Revision {
		t.Helper()
		got, err := Tree{Dir: filepath.Join(shell.Dir, dir), Env: shell.Env}.Read(t.Context())
		testkit.Check(t, err)
		if got.Version != version {
			t.Fatalf("version %q, want %q", got.Version, version)
		}
		return got
	}
	shell = shell.With("GIT_CEILING_DIRECTORIES=" + filepath.Dir(shell.Dir))
	want(".", Dev)
	shell.Must("git", "init", "-q")
	shell.Write("api/HEAD", "one")
	want(".", Dev)

	shell.Must("git", "add", ".")
	shell.Must("git", "commit", "-qm", "one")
	shell.Must("git", "remote", "add", "origin", "https://me:secret@example.org/acme/app.git")
	commit := shell.Must("git", "rev-parse", "HEAD")
	if got := want(".", "sha-"+commit[:7]); got.Commit != commit || got.Epoch != 1700000000 || got.URL != "https://example.org/acme/app" {
		t.Errorf("got %+v", got)
	}

	for _, tag := range []string{"nightly", "v1.9.0", "v1.10", "v1.10.0-rc.1", "api/v2.0.0"} {
		shell.Must("git", "tag", tag)
	}
	shell.Must("git", "tag", "-a", "-m", "annotated", "v1.10.0")
	shell.Must("git", "config", "log.excludeDecoration", "refs/tags/*")
	shell.Must("git", "config", "status.showUntrackedFiles", "no")
	shell.Must("git", "checkout", "-q", "--detach")
	want(".", "v1.10.0")
	want("api", "v2.0.0")

	shell.Write("new file.go", "")
	if got := want(".", "v1.10.0-dirty"); got.Changed != "new file.go" {
		t.Errorf("changed: %q", got.Changed)
	}

	shell.Must("git", "clone", "-q", "--depth=1", "--branch=v1.9.0", "file://"+filepath.ToSlash(shell.Dir), "shallow")
	shell = shell.With("SOURCE_DATE_EPOCH=5")
	if got := want("shallow", "v1.10.0"); got.URL != "" || got.Epoch != 5 {
		t.Errorf("got %+v", got)
	}

	for variable, message := range map[string]string{"SOURCE_DATE_EPOCH=today": "seconds", "GIT_TEST_ASSUME_DIFFERENT_OWNER=1": "another user owns"} {
		_, err := Tree{Dir: shell.Dir, Env: shell.With(variable).Env}.Read(t.Context())
		if err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%s: %v", variable, err)
		}
	}
}

func TestOnlyUntrackedKeysLeaveATreeClean(t *testing.T) {
	t.Parallel()
	shell := testkit.NewShell(t)
	shell.Write("app/tracked.pub", "one")
	shell.Commit()
	tree := Tree{Dir: filepath.Join(shell.Dir, "app"), Env: shell.Env}
	for _, name := range []string{"keys/release.key", "app/tracked.pub"} {
		tree.Keys = append(tree.Keys, filepath.Join(shell.Dir, name))
	}
	for _, step := range []struct{ write, changed string }{
		{"keys/release.key", ""},
		{"keys/other.key", "keys/other.key"},
		{"app/tracked.pub", "app/tracked.pub"},
	} {
		shell.Write(step.write, "two")
		got, err := tree.Read(t.Context())
		if err != nil || got.Changed != step.changed || got.Dirty != (step.changed != "") {
			t.Errorf("after writing %s: %+v, %v", step.write, got, err)
		}
	}
}

func TestReadWithoutGit(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if got, err := (Tree{Dir: ".", Env: os.Environ()}).Read(t.Context()); err != nil || got.Version != Dev {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestWebURL(t *testing.T) {
	for want, addresses := range map[string][]string{
		"https://example.org/a/b": {
			"git@example.org:a/b.git", "example.org:/a/b", "ssh://git@Example.org:2222/a/b.git/",
			"https://token@example.org:443/a/b?key=secret", "git://example.org/a/b", "https://me:p@ss@example.org/a/b",
		},
		"": {"", "/srv/a.git", "../a", `C:\src\a`, "C:/src/a", "file:///srv/a", "./a:b", "ext::ssh host", "https://me:12/secret@example.org/a"},
	} {
		for _, address := range addresses {
			if got := webURL(address); got != want {
				t.Errorf("%q: got %q, want %q", address, got, want)
			}
		}
	}
}

func TestKindsOfTag(t *testing.T) {
	type kinds struct{ full, stable, floating bool }
	for tag, want := range map[string]kinds{
		"v1.2.3": {full: true, stable: true}, "1.2.3": {full: true, stable: true}, Tag("v1.2.3+b7"): {full: true, stable: true},
		"v1.2.3-rc.1": {full: true}, "2026.01.05": {full: true},
		"v1.2.3-dirty": {}, Tag("v1.2.3+b7-dirty"): {}, "v1.2.3-arm64": {}, "v1.2.3-linux-arm-v7": {}, Tag("api/v1.2.3"): {}, "sha-1234567": {},
		"v1": {floating: true}, "1.2": {floating: true}, "latest": {floating: true},
	} {
		if got := (kinds{IsFull(tag), IsStable(tag), IsFloating(tag)}); got != want {
			t.Errorf("%s: got %+v, want %+v", tag, got, want)
		}
	}
}

func FuzzTag(f *testing.F) {
	for _, seed := range []string{"v1.0.0+build", "api/v1.2.3", "-", "é", strings.Repeat("v", 200) + "-dirty"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, version string) {
		if tag := Tag(version); !store.ValidTag(tag) {
			t.Errorf("%q gives %q", version, tag)
		}
	})
}
