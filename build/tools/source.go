package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"golang.org/x/mod/module"

	"github.com/everyarch/everyarch/build/asset"
	"github.com/everyarch/everyarch/build/gobuild"
	"github.com/everyarch/everyarch/images/finding"
)

var errNoModuleVersion = errors.New("its Go module has no such version")

// fallBack builds a tool whose asset is missing, and turns that error into a note.
func (f *Fetcher) fallBack(ctx context.Context, t target, missing finding.Finding) (Program, error) {
	program, err := f.fromSource(ctx, t)
	fault, failed := firstError(program.Findings)
	switch {
	case failed:
		missing.Hint = "it cannot be built from source either: " + fault.Message + "; " + fault.Hint
	case err != nil && missing.Rule == finding.VersionMissing && ctx.Err() == nil:
		missing.Hint += "; building it from source failed too: " + err.Error()
	case err != nil:
		return program, fmt.Errorf("%s; building it from source failed: %w", missing.Message, err)
	default:
		if missing.Rule == finding.VersionMissing {
			missing.Rule, missing.Message = finding.AssetMissing, fmt.Sprintf("%s %s has no asset for any platform", t.tool.Name, t.tool.Version)
		}
		pkg, version := t.tool.goPackage()
		missing.Severity, missing.Hint = finding.Note, ""
		missing.Message += fmt.Sprintf("; built from source (%s@%s)", pkg, version)
	}
	program.Findings = []finding.Finding{missing}
	return program, nil
}

// fromSource builds the tool as a dependency of an empty module. Unlike go install,
// that ignores the replace and exclude lines of the tool's own go.mod.
func (f *Fetcher) fromSource(ctx context.Context, t target) (Program, error) {
	pkg, version := t.tool.goPackage()
	toolchain, err := f.goCommand(ctx, t, os.TempDir(), "env", "GOVERSION")
	if err != nil {
		return Program{}, err
	}
	key := fmt.Sprint("source ", string(toolchain), t.key())
	if program, found := f.recall(t, key); found {
		return program, nil
	}
	defer f.options.Progress.Start(t.tool.String(), t.platform, "build from source")()
	dir, err := f.modules.Do(ctx, pkg+"@"+version, func() (string, error) { return f.requireModule(ctx, t) })
	if errors.Is(err, errNoModuleVersion) {
		return Program{Findings: []finding.Finding{t.finding(finding.VersionMissing,
			fmt.Sprintf("the Go module of %s has no such version: %s", pkg, version),
			"check the version, and the major version in the package's path, such as /v5")}}, nil
	} else if err != nil {
		return Program{}, err
	}
	program := Program{FromSource: true}
	if program.Path, err = f.tempPath(); err != nil {
		return Program{}, err
	}
	if _, err := f.goCommand(ctx, t, dir, "build", "-mod=mod", "-trimpath", "-buildvcs=false", "-ldflags=-s -w "+t.ldflags, "-o", program.Path, pkg); err != nil {
		return Program{}, err
	}
	files, err := asset.Read(ctx, program.Path, io.Discard)
	if err != nil {
		return Program{}, err
	}
	if !slices.ContainsFunc(files, func(file asset.File) bool { return file.RunsOn(t.platform) }) {
		return Program{Findings: []finding.Finding{t.finding(finding.NotAProgram,
			fmt.Sprintf("%s does not build into a program for %s", pkg, t.platform), "set go: to the main package, which is often under cmd/")}}, nil
	}
	// A branch or a query such as latest moves.
	if program.SHA256, err = asset.SumFile(program.Path); err == nil && module.CanonicalVersion(version) == version {
		f.remember(key, program)
	}
	return program, err
}

// requireModule returns the directory of a new module that requires the tool's version.
func (f *Fetcher) requireModule(ctx context.Context, t target) (string, error) {
	dir, err := f.tempPath()
	if err != nil {
		return "", err
	}
	if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module tool\n"), 0o600)); err != nil {
		return "", err
	}
	pkg, version := t.tool.goPackage()
	_, err = f.goCommand(ctx, t, dir, "get", pkg+"@"+version)
	noSuchVersion := regexp.MustCompile(`go: ` + regexp.QuoteMeta(pkg+"@"+version) + `: .*(invalid version|no matching versions|404 Not Found|410 Gone|no such file)`)
	if err != nil && noSuchVersion.MatchString(err.Error()) {
		return "", errNoModuleVersion
	}
	return dir, err
}

// goCommand runs go for the target, outside the workspace of the caller's project.
func (f *Fetcher) goCommand(ctx context.Context, t target, dir string, args ...string) ([]byte, error) {
	return gobuild.Go(ctx, dir, f.options.Environment, t.platform, []string{"GOWORK=off"}, args...)
}
