package buildx

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/store/layout"
)

// Smoke runs a command in each platform's image, with its user, environment and directory but not its entrypoint.
// A command that fails is a finding. One that could not be tried is an error.
func (e *Engine) Smoke(ctx context.Context, image store.Image, command []string, platforms []platform.Platform) ([]finding.Finding, error) {
	if _, err := e.program(ctx); err != nil {
		return nil, fmt.Errorf("smoke needs buildx, but %w", err)
	}
	argv, err := smokeArgv(command)
	if err != nil {
		return nil, fmt.Errorf("smoke: %w", err)
	}
	work, err := newWorkspace(fmt.Appendf(nil, "FROM built\nRUN %s\n", argv))
	if err != nil {
		return nil, err
	}
	defer work.remove()
	ref := store.Ref{Kind: store.Layout, Repository: filepath.Join(work.dir, "image"), Tag: "built"}
	if err := store.Put(ctx, layout.Opener{}, ref, image); err != nil {
		return nil, err
	}
	findings := make([]finding.Finding, len(platforms))
	failures := make([]error, len(platforms))
	err = store.ForEach(ctx, platforms, func(ctx context.Context, i int, p platform.Platform) error {
		failures[i] = e.execute(ctx, work.dir, strings.NewReplacer(), work.command(
			"--platform="+p.String(), "--no-cache", "--output=type=cacheonly", "--build-arg=BUILDKIT_DISABLE_ONBUILD=1",
			"--build-context=built=oci-layout://"+filepath.ToSlash(ref.Repository)+"@"+image.Root.Digest.String(),
		))
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	var foreign []platform.Platform
	for i, err := range failures {
		f, failed := errors.AsType[*failure](err)
		switch {
		case err == nil:
			continue
		case failed && noBuilder.MatchString(f.summary) && f.line == 0:
			return nil, fmt.Errorf("smoke needs a buildx builder; %s. buildx said: %w", createBuilder, err)
		case !failed || !strings.Contains(f.summary, "did not complete successfully"):
			return nil, fmt.Errorf("smoke on %s: buildx failed: %w", platforms[i], err)
		case f.foreignProgram():
			foreign = append(foreign, platforms[i])
		}
		findings[i] = finding.Finding{
			Severity: finding.Error, Rule: finding.Smoke, Image: image.Name, Platform: platforms[i],
			Message: strings.Join(append([]string{f.summary}, f.output...), "; "),
			Hint:    "Run the command in this platform's image to see why it fails, or correct smoke in the image's settings.",
		}
	}
	if len(foreign) > 0 {
		if lacking := e.cannotRun(ctx, foreign); len(lacking) > 0 {
			return nil, fmt.Errorf("smoke needs an emulator for %s, and the builder has none; %s", platform.Join(lacking), installEmulator)
		}
	}
	return slices.DeleteFunc(findings, func(f finding.Finding) bool { return f.Rule == "" }), nil
}

// smokeArgv returns the command as JSON. One string is split into words, so that an image needs no shell unless the string does.
func smokeArgv(command []string) (_ []byte, err error) {
	if len(command) == 1 && strings.ContainsAny(command[0], "$&|;<>`*?~(\n") {
		command = []string{"/bin/sh", "-c", command[0]}
	} else if len(command) == 1 {
		if command, err = shell.Fields(command[0], func(string) string { return "" }); err != nil {
			return nil, err
		}
	}
	if len(command) == 0 {
		return nil, errors.New("the command is empty")
	}
	return json.Marshal(command)
}
