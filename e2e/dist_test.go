//go:build e2e

package e2e

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/internal/testkit"
)

var fullDist = flag.Bool("full-dist", false, "run make dist on everyarch itself, which compiles it for eight platforms")

const (
	distModule  = "github.com/everyarch/everyarch"
	distVersion = "v1.23.0"
)

var distEmulators = map[string]string{"amd64": "x86_64", "arm64": "aarch64", "ppc64le": "ppc64le", "s390x": "s390x"}

// distCopy copies files of this checkout into the shell's directory.
func distCopy(shell *testkit.Shell, names ...string) {
	shell.T.Helper()
	for _, name := range names {
		// Git still lists a file that was deleted and not staged.
		if content, err := os.ReadFile(filepath.Join(repository, name)); !os.IsNotExist(err) {
			testkit.Check(shell.T, err)
			shell.Write(name, string(content))
		}
	}
}

// distCheckout returns a new repository with this checkout's files, tagged as a release.
func distCheckout(t *testing.T, change func(*testkit.Shell)) *testkit.Shell {
	t.Helper()
	shell := testkit.NewShell(t)
	distCopy(shell, strings.Split(shell.Must("git", "-C", repository, "ls-files", "--cached", "--others", "--exclude-standard"), "\n")...)
	change(shell)
	shell.Commit(distVersion)
	return shell
}

// distMake runs the dist target alone, with the everyarch under test.
func distMake(shell *testkit.Shell, variables ...string) string {
	shell.T.Helper()
	shell.Must("sh", "-c", `mkdir -p bin && ln -sf "$(command -v everyarch)" bin/`)
	return shell.Must("make", append([]string{"--old-file=build", "dist"}, variables...)...)
}

// distUnpack returns the program in a Linux archive.
func distUnpack(shell *testkit.Shell, version, arch string) string {
	shell.T.Helper()
	dir := shell.T.TempDir()
	shell.Must("tar", "-xzf", "dist/archives/everyarch_"+version+"_linux_"+arch+".tar.gz", "-C", dir)
	return filepath.Join(dir, "everyarch")
}

// distStandIn returns a repository that ships as everyarch does, with a program that only prints its version.
func distStandIn(t *testing.T) *testkit.Shell {
	t.Helper()
	shell := testkit.NewShell(t)
	distCopy(shell, "Makefile", ".goreleaser.yaml", ".gitignore", "LICENSE")
	shell.Write("README.md", "A stand-in.\n")
	shell.Write("go.mod", "module "+distModule+"\n\ngo 1.26\n")
	shell.Write("internal/cli/version.go", "package cli\n\nvar stampedVersion string\n\nfunc Main() { print(stampedVersion) }\n")
	shell.Write("cmd/everyarch/main.go", "package main\n\nimport \""+distModule+"/internal/cli\"\n\nfunc main() { cli.Main() }\n")
	shell.Commit()
	return shell
}

func TestMakeDistNeedsNoTagAndItsArchivesAreChecked(t *testing.T) {
	t.Parallel()
	shell := distStandIn(t)
	shell.Must("goreleaser", "check")
	testkit.Contains(t, distMake(shell), "darwin/arm64", "windows/arm64", "OK")
	version := "sha-" + shell.Must("git", "rev-parse", "--short=7", "HEAD")
	for arch, emulator := range distEmulators {
		if got := shell.Want(0, "qemu-"+emulator+"-static", distUnpack(shell, version, arch)).Stderr; got != version {
			t.Errorf("%s says %q, want %q", arch, got, version)
		}
	}

	archive := "dist/archives/everyarch_" + version + "_linux_"
	shell.Must("sh", "-c", "cp "+archive+"amd64.tar.gz "+archive+"s390x.tar.gz && cd dist/archives && sha256sum *.gz *.zip > checksums.txt")
	testkit.Contains(t, shell.Want(1, "everyarch", "verify", "--assets", "dist").Stdout, "wrong-arch", "linux/s390x", "a program for linux/amd64")
	shell.Must("sh", "-c", "rm "+archive+"s390x.tar.gz && cd dist/archives && sha256sum *.gz *.zip > checksums.txt")
	testkit.Contains(t, shell.Want(1, "everyarch", "verify", "--assets", "dist").Stdout, "platform-missing", "linux/s390x")
}

func TestAssetsOfGoreleaserInItsOtherForms(t *testing.T) {
	t.Parallel()
	shell := distStandIn(t)
	shell.Write(".goreleaser.yaml", `version: 2
project_name: app
builds:
  - {main: ./cmd/everyarch, env: [CGO_ENABLED=0], flags: [-trimpath, -gcflags=all=-dwarf=false], goos: [linux, darwin], goarch: [amd64, arm64]}
universal_binaries: [{replace: true}]
archives:
  - {id: bare, formats: [binary]}
  - {id: packed, formats: [tar.xz], wrap_in_directory: true, name_template: 'app_{{ title .Os }}_{{ replace .Arch "amd64" "x86_64" }}'}
checksum: {split: true, algorithm: sha512}
`)
	shell.Must("goreleaser", "release", "--snapshot")
	shell.Must("mv", "dist", "moved")
	args := []string{"verify", "--assets", "moved", "--fail-on", "warning", "--platform", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64"}
	shell.Must("everyarch", args...)
	shell.Must("sh", "-c", "cp moved/app_linux_amd64*/app moved/app_linux_arm64*/")
	testkit.Contains(t, shell.Want(1, "everyarch", args...).Stdout, "wrong checksum", "wrong architecture for linux/arm64")
}

// distProve checks an installed everyarch's version, and has it release a project of its own.
func distProve(t *testing.T, everyarch string) {
	t.Helper()
	shell := testkit.NewShell(t)
	testkit.Contains(t, shell.Must(everyarch, "version"), "everyarch "+distVersion+" (")
	shell.Write("go.mod", "module example.test/hello\n\ngo 1.26\n")
	shell.Write("cmd/hello/main.go", "package main\n\nfunc main() {}\n")
	testkit.Contains(t, shell.Must(everyarch, "release", "./cmd/hello", "--base", "scratch"), "@sha256:")
	shell.Must(everyarch, "verify", "oci:dist/release:hello", "--platform", "linux/amd64,linux/arm64,linux/ppc64le,linux/s390x")
}

func TestInstalledEveryarchReleasesAnotherProject(t *testing.T) {
	t.Parallel()
	shell := distCheckout(t, func(shell *testkit.Shell) {
		config, err := os.ReadFile(filepath.Join(repository, ".goreleaser.yaml"))
		testkit.Check(t, err)
		targets := regexp.MustCompile(`targets:\n(\s+- \w+_.*\n)+`)
		shell.Write(".goreleaser.yaml", targets.ReplaceAllString(string(config), "targets: [linux_"+runtime.GOARCH+"]\n"))
	})
	distMake(shell, "DIST_PLATFORMS=linux/"+runtime.GOARCH)
	distProve(t, distUnpack(shell, distVersion, runtime.GOARCH))

	// A module cache of its own keeps this made-up version out of the real one, which serves
	// the dependencies. With the archive's build flags, they are compiled already.
	bin := t.TempDir()
	shell.Must("git", "config", "--global", "url.file://"+shell.Dir+".insteadOf", "https://"+distModule)
	shell.With(
		"GOPROXY=file://"+shell.Must("go", "env", "GOMODCACHE")+"/cache/download", "GOMODCACHE="+t.TempDir(), "GOPRIVATE="+distModule,
		"GONOPROXY="+distModule, "GOSUMDB=off", "GOFLAGS=-modcacherw -trimpath -gcflags=all=-dwarf=false", "CGO_ENABLED=0", "GOBIN="+bin, "GIT_ALLOW_PROTOCOL=file",
	).Must("go", "install", distModule+"/cmd/everyarch@"+distVersion)
	distProve(t, filepath.Join(bin, "everyarch"))
}

func TestFullDistRunsUnderQEMU(t *testing.T) {
	if !*fullDist {
		t.Skip("it takes minutes; ask for it with -full-dist")
	}
	shell := distCheckout(t, func(*testkit.Shell) {})
	t.Log(shell.Must("make", "dist"))
	testkit.Contains(t, shell.Must("bin/everyarch", "version"), "everyarch "+distVersion+" (")
	for arch, emulator := range distEmulators {
		qemu, program := "qemu-"+emulator+"-static", distUnpack(shell, distVersion, arch)
		testkit.Contains(t, shell.Must(qemu, program, "version"), "everyarch "+distVersion+" (", "linux/"+arch)
		shell.Must(qemu, program, "verify", "--assets", "dist/archives", "--platform", "linux/"+arch)
	}
}
