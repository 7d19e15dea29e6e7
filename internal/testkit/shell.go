// Package testkit makes programs, layers and images for tests, and runs commands.
package testkit

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Shell runs programs in a directory, apart from the user's credentials, keys and cache.
type Shell struct {
	T     testing.TB
	Dir   string
	Env   []string // later entries win
	Stdin string
}

// Outcome is what a program did.
type Outcome struct {
	Status         int
	Stdout, Stderr string
}

// NewShell returns a Shell in a new empty directory, with a new home. Go's caches stay shared.
func NewShell(t testing.TB) *Shell {
	t.Helper()
	return &Shell{T: t, Dir: t.TempDir(), Env: append(inherited(), IsolatedEnv(t.TempDir())...)}
}

// With returns a copy with more variables, as NAME=VALUE.
func (s *Shell) With(variables ...string) *Shell {
	with := *s
	with.Env = slices.Concat(s.Env, variables)
	return &with
}

// Command returns the command that Run would run, for a caller that needs to start and signal it.
func (s *Shell) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.T.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stdin = s.Dir, s.Env, strings.NewReader(s.Stdin)
	return cmd
}

// Run runs a program to its end. It fails the test if the program is missing.
func (s *Shell) Run(program string, args ...string) Outcome {
	s.T.Helper()
	var stdout, stderr bytes.Buffer
	cmd := s.Command(program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	var exit *exec.ExitError
	if err := cmd.Run(); err != nil && !errors.As(err, &exit) {
		s.T.Fatalf("%v (.ci/install installs the programs that the tests need)", err)
	}
	return Outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Want runs a program and fails the test unless it exits with status.
func (s *Shell) Want(status int, program string, args ...string) Outcome {
	s.T.Helper()
	outcome := s.Run(program, args...)
	if outcome.Status != status {
		s.T.Fatalf("%s %q: exit %d, want %d\n%s%s", program, args, outcome.Status, status, outcome.Stdout, outcome.Stderr)
	}
	return outcome
}

// Must runs a program that has to succeed, and returns its trimmed standard output.
func (s *Shell) Must(program string, args ...string) string {
	s.T.Helper()
	return strings.TrimSpace(s.Want(0, program, args...).Stdout)
}

// Write creates a file below the directory, with its parents, and returns its path.
func (s *Shell) Write(name, content string) string {
	s.T.Helper()
	path := filepath.Join(s.Dir, name)
	Check(s.T, os.MkdirAll(filepath.Dir(path), 0o755))
	Check(s.T, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Contains fails the test unless text holds every part.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
