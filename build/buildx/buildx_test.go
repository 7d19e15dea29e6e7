package buildx

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/build/dockerfile"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/testkit"
)

var amd64, arm64 = platform.Linux("amd64"), platform.Linux("arm64")

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// newBuild returns a build of two platforms, each with a program at both of its places.
func newBuild(t *testing.T, text string) build {
	t.Helper()
	file, err := dockerfile.Parse("web/Dockerfile", []byte(text))
	testkit.Check(t, err)
	b := build{Engine: &Engine{Bases: &dockerfile.Engine{}}, Job: dockerfile.Job{File: file}}
	for _, p := range []platform.Platform{amd64, arm64} {
		outline, err := b.Outline(p)
		testkit.Check(t, err)
		program := testkit.NewShell(t).Write("app", p.Arch)
		b.parts = append(b.parts, part{platform: p, outline: outline, inputs: []dockerfile.Input{
			{Path: "app", Source: program}, {Path: p.String() + "/app", Source: program},
		}})
	}
	return b
}

func TestOneRunServesAllPlatformsUnlessTheirFilesClash(t *testing.T) {
	for source, want := range map[string]bool{"$TARGETPLATFORM/app": true, "other": true, "app": false, "a*": false, ".": false, "$UNKNOWN": false} {
		b := newBuild(t, "FROM scratch\nARG TARGETPLATFORM\nCOPY "+source+" /")
		if _, agree := sharedInputs(b.parts); agree != want {
			t.Errorf("COPY %s: agree is %t", source, agree)
		}
	}
}

func TestOnlyWhatCanBeReadIsCopied(t *testing.T) {
	shell := testkit.NewShell(t)
	for _, name := range []string{"a.txt", "dir/b.txt", "dir/c.md", "dir/secret", "large/file"} {
		shell.Write(name, name)
	}
	shell.Write(".dockerignore", "**/secret\n.dockerignore")
	testkit.Check(t, os.Symlink("../a.txt", filepath.Join(shell.Dir, "dir/link")))
	const all = "a.txt dir/b.txt dir/c.md dir/link large/file"
	for sources, want := range map[string]string{
		"a.txt */*.md": "a.txt dir/c.md", "dir": "dir/b.txt dir/c.md dir/link", "dir dir/link": all, ".": all, "**/c.md": all,
	} {
		b := newBuild(t, "FROM scratch\nCOPY "+sources+" /")
		b.Job.Dir, b.parts, b.parts[0].inputs = shell.Dir, b.parts[:1], nil
		dir := t.TempDir()
		testkit.Check(t, b.stage(t.Context(), dir))
		var copied []string
		testkit.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				copied = append(copied, path)
			}
			return err
		}))
		equal(t, strings.Join(copied, " "), want)
	}
}

func TestFlags(t *testing.T) {
	b := newBuild(t, "FROM scratch")
	b.Env, b.Args, b.Secrets = []string{"TOKEN=s3cret"}, map[string]string{"TOKEN": "s3cret", "PLAIN": "a,b"}, []string{"id=a,src=b"}
	equal(t, b.flags("/a,b", []string{"a=b"}), []string{
		"--platform=linux/amd64,linux/arm64", `--output=type=oci,tar=false,rewrite-timestamp=true,"dest=/a,b"`, "--target=",
		"--build-arg=PLAIN=a,b", "--build-arg=SOURCE_DATE_EPOCH=0", "--build-arg=TOKEN", "--secret=id=a,src=b", "--build-context=a=b",
	})
}

func TestBasesArePinnedAndMirrored(t *testing.T) {
	digest := store.Describe("", nil).Digest
	pin := func(text string) ([]string, []byte, error) {
		b := newBuild(t, text)
		for i, p := range b.parts {
			for _, use := range p.outline.Images {
				b.parts[i].bases = append(b.parts[i].bases, dockerfile.Base{Name: use.Name, Index: digest})
			}
		}
		b.Mirror = func(ref store.Ref) store.Ref {
			if !strings.HasPrefix(ref.Repository, "quay.io/") {
				ref.Repository = "example.org/" + ref.Repository
			}
			return ref
		}
		return b.pinBases()
	}
	contexts, text, err := pin("# syntax=docker/dockerfile:1\nFROM alpine AS alpine\nFROM debian:13\nCOPY --from=alpine / /\nCOPY --from=quay.io/a/b / /")
	testkit.Check(t, err)
	equal(t, contexts, []string{
		"debian:13=docker-image://example.org/debian@" + digest.String(),
		"docker/dockerfile:1=docker-image://example.org/docker/dockerfile:1",
		"quay.io/a/b=docker-image://quay.io/a/b@" + digest.String(),
	})
	testkit.Contains(t, string(text), "\nFROM example.org/alpine@"+digest.String()+" AS alpine\nFROM debian:13\n")
	if _, _, err := pin("ARG BASE=alpine\nFROM $BASE AS alpine"); err == nil || !strings.Contains(err.Error(), "rename the stage") {
		t.Errorf("a mirrored base with the name of a stage: %v", err)
	}
}

func TestEachPlatformHasItsOwnCache(t *testing.T) {
	for spec, want := range map[string]string{
		"localhost:5000/app":                   "type=registry,ref=localhost:5000/app:latest-linux-arm64",
		"type=registry,ref=app:cache,mode=max": "type=registry,ref=app:cache-linux-arm64,mode=max",
		`type=local,"dest=a,b"`:                `type=local,"dest=a,b/linux-arm64"`,
		"type=gha":                             "type=gha,scope=buildkit-linux-arm64",
		"type=gha,scope=web":                   "type=gha,scope=web-linux-arm64",
		"type=inline":                          "type=inline",
	} {
		equal(t, cachesOf(arm64, []string{spec}), []string{want})
	}
}

func TestValuesOfArgumentsAreHidden(t *testing.T) {
	redactor := newRedactor(map[string]string{"SHORT": "1", "TOKEN": "abcd", "LONGER": "abcdef", "KEY": "first line\nsay \"it\""})
	equal(t, redactor.Replace(`1 abcdef abcd first line "say \"it\""`), `1 ${LONGER} ${TOKEN} ${KEY} "${KEY}"`)
}

func TestMissingBuildxNamesTheLine(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := newBuild(t, "FROM scratch\n\nRUN make").run(t.Context(), &store.Memory{})
	if !errors.Is(err, errNotInstalled) {
		t.Fatal(err)
	}
	testkit.Contains(t, err.Error(), "web/Dockerfile:3 needs buildx: RUN executes a command, but neither")
}

func TestBuilderThatCannotExport(t *testing.T) {
	said := newFailure([]string{"ERROR: failed to build: OCI exporter is not supported for the docker driver.", "Switch to a different driver"}, "exit status 1")
	err := newBuild(t, "FROM scratch\nRUN make").explain(t.Context(), said)
	testkit.Contains(t, err.Error(), "web/Dockerfile:2 needs buildx", "docker buildx create --use", "OCI exporter is not supported")
}

func TestSmokeNeedsAShellOnlyForShellSyntax(t *testing.T) {
	for want, command := range map[string][]string{
		`["/app","a b"]`:               {`/app "a b"`},
		`["/app","$A"]`:                {"/app", "$A"},
		`["/bin/sh","-c","app | cat"]`: {"app | cat"},
	} {
		argv, err := smokeArgv(command)
		testkit.Check(t, err)
		equal(t, string(argv), want)
	}
}

func TestAttestationsFollowTheFinalManifest(t *testing.T) {
	memory, final := &store.Memory{}, store.Describe("final", []byte("{}"))
	entries, err := Attach(memory, &dockerfile.Image{Attestations: []v1.Manifest{{Subject: &v1.Descriptor{}}}}, final)
	testkit.Check(t, err)
	content, err := memory.Manifest(t.Context(), entries[0])
	testkit.Check(t, err)
	testkit.Contains(t, string(content), final.Digest.String())
	equal(t, entries[0].Annotations[referenceDigest], final.Digest.String())
}
