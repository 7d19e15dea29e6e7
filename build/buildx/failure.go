package buildx

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/everyarch/everyarch/images/platform"
)

const (
	createBuilder   = "create one with `docker buildx create --use`, or name one with --builder"
	installEmulator = "install QEMU on the builder (`docker run --privileged --rm tonistiigi/binfmt --install all`) or add a native node to it"
	shownLines      = 12
)

var (
	stepOutput  = regexp.MustCompile(`^ > (\[.*?\] .*):$`)
	stepTime    = regexp.MustCompile(`^\d+\.\d+ `)
	sourceLine  = regexp.MustCompile(`^Dockerfile:(\d+)`)
	errorPrefix = regexp.MustCompile(`^(?i:error): (failed to build: )?(failed to solve: )?`)
	noBuilder   = regexp.MustCompile(`(?i)not supported for the docker driver|not supported for docker driver|connect to the docker|no builder .* found|` +
		`waiting for connection|error during connect`)
)

// failure is what buildx said when it gave up.
type failure struct {
	summary string
	// line is in the Dockerfile, or zero.
	line int
	// step is BuildKit's title of the step that failed, and output the end of what that printed.
	step   string
	output []string
}

func newFailure(log []string, exit string) *failure {
	f := &failure{summary: exit}
	inStep := false
	for _, line := range log {
		inStep = inStep && line != "------"
		if match := stepOutput.FindStringSubmatch(line); match != nil && f.step == "" {
			f.step, inStep = match[1], true
		} else if inStep {
			f.output = append(f.output, stepTime.ReplaceAllString(line, ""))
		} else if match := sourceLine.FindStringSubmatch(line); match != nil {
			f.line, _ = strconv.Atoi(match[1])
		} else if errorPrefix.MatchString(line) {
			f.summary = errorPrefix.ReplaceAllString(line, "")
		}
	}
	if f.summary == exit && f.step == "" {
		f.output = log
	}
	f.output = f.output[max(0, len(f.output)-shownLines):]
	return f
}

func (f *failure) Error() string {
	lines := []string{f.summary}
	if f.step != "" {
		lines = append(lines, f.step)
	}
	return strings.Join(append(lines, f.output...), "\n  ")
}

// foreignProgram reports whether the kernel refused a program. That may be the image's fault or the builder's.
func (f *failure) foreignProgram() bool {
	return strings.Contains(strings.ToLower(f.Error()), "exec format error")
}

// explain says which line needed what is missing.
func (b build) explain(ctx context.Context, err error) error {
	need := b.File.Name + " is built with buildx"
	for _, p := range slices.Backward(b.parts) {
		if p.outline.HandOver != nil {
			need = p.outline.HandOver.Error()
		}
	}
	if b.Why != nil {
		need = b.Why.Error()
	}
	f, failed := errors.AsType[*failure](err)
	switch {
	case errors.Is(err, errNotInstalled):
		return fmt.Errorf("%s, but %w", need, err)
	case !failed:
		return err
	case f.line == 0 && noBuilder.MatchString(f.summary):
		return fmt.Errorf("%s, but there is no builder that can export a multi-platform image; %s. buildx said: %w", need, createBuilder, err)
	}
	place := strings.TrimSuffix(fmt.Sprintf("%s:%d", b.File.Name, f.line), ":0")
	if f.foreignProgram() {
		if lacking := b.cannotRun(ctx, b.runsAt(f.line)); len(lacking) > 0 {
			return fmt.Errorf("%s: RUN needs an emulator for %s, and the builder has none; %s, or run the step in a stage FROM --platform=$BUILDPLATFORM",
				place, platform.Join(lacking), installEmulator)
		}
	}
	return fmt.Errorf("%s: buildx failed: %w", place, err)
}

// runsAt returns the platforms on which a line runs. A line that the outline lacks, such as a base's trigger, runs on the targets.
func (b build) runsAt(line int) []platform.Platform {
	var known, targets []platform.Platform
	for _, p := range b.parts {
		targets = append(targets, p.platform)
		for _, run := range p.outline.Runs {
			if run.Line == line && !slices.Contains(known, run.Platform) {
				known = append(known, run.Platform)
			}
		}
	}
	if known == nil {
		return targets
	}
	return known
}

// cannotRun returns those of the platforms that the builder does not list, or none if it does not say.
func (e *Engine) cannotRun(ctx context.Context, platforms []platform.Platform) []platform.Platform {
	cmd, err := e.buildx(ctx, "inspect")
	if err != nil {
		return nil
	}
	description, _ := cmd.Output()
	var listed []platform.Platform
	for line := range strings.Lines(string(description)) {
		if names, found := strings.CutPrefix(line, "Platforms:"); found {
			for name := range strings.SplitSeq(strings.ReplaceAll(names, "*", ""), ",") {
				if p, err := platform.Parse(name); err == nil {
					listed = append(listed, p)
				}
			}
		}
	}
	return slices.DeleteFunc(platforms, func(p platform.Platform) bool { return listed == nil || slices.Contains(listed, p) })
}
