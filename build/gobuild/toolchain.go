package gobuild

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/everyarch/everyarch/images/platform"
)

// toolchain is what `go env` says in one module.
type toolchain map[string]string

// askToolchain reads the user's Go settings, so that builds can run without their file.
func askToolchain(ctx context.Context, root string, env []string) (toolchain, error) {
	args := slices.Concat([]string{"env", "-json", "GOROOT", "GOTOOLDIR", "GOVERSION", "GOWORK"}, accessVariables)
	// An empty variable would not hide a faulty one in the user's file.
	env = slices.Concat(env, []string{"GOOS=linux", "GOARCH=amd64", "GOAMD64=v1", "GOFLAGS=-trimpath", "GOEXPERIMENT=,", "GOFIPS140=off", "GO111MODULE=on"})
	output, err := runGo(ctx, root, env, args)
	if err != nil {
		return nil, err
	}
	var tools toolchain
	if err := json.Unmarshal(output, &tools); err != nil {
		return nil, fmt.Errorf("go env printed no JSON: %w", err)
	}
	return tools, nil
}

func (t toolchain) variables() []string {
	env := []string{"GOENV=off"}
	for _, name := range accessVariables {
		env = append(env, name+"="+t[name])
	}
	return env
}

// runGo returns the go command's output. Its error is what the command said.
func runGo(ctx context.Context, dir string, env, args []string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = dir, append(slices.Clip(env), "PWD="+dir), &stderr, 5*time.Second
	stopAsGroup(cmd)
	output, err := cmd.Output()
	switch {
	case err == nil:
		return output, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("there is no go command on PATH; install Go, or use programs that are built already (prebuilt, --from-goreleaser)")
	}
	said := slices.DeleteFunc(slices.Collect(strings.Lines(stderr.String())), func(line string) bool { return strings.HasPrefix(line, "go: downloading ") })
	return nil, fmt.Errorf("go %s: %w\n%s", args[0], err, strings.TrimSpace(strings.Join(said, "")))
}

// Go runs any go command for a platform, as Compile does: of env only what finds modules, toolchains
// and caches counts, and overrides come last. It returns the command's output.
func Go(ctx context.Context, dir string, env []string, target platform.Platform, overrides []string, args ...string) ([]byte, error) {
	shaping, err := Options{Env: overrides}.variables(target)
	if err != nil {
		return nil, err
	}
	tools, err := askToolchain(ctx, dir, slices.Concat(neutral(env), overrides))
	if err != nil {
		return nil, err
	}
	return runGo(ctx, dir, slices.Concat(neutral(env), tools.variables(), shaping), args)
}
