package buildx

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/everyarch/everyarch/internal/memo"
)

const (
	stopTimeout = 10 * time.Second
	keptLines   = 200
	maxLine     = 64 << 10
	// Shorter values, such as 1 or yes, occur in every message and are no secret.
	shortestSecret = 4
)

var errNotInstalled = errors.New("neither `docker buildx` nor `docker-buildx` is installed; install buildx (https://github.com/docker/buildx#installing)")

// state is what an Engine keeps between calls.
type state struct {
	found   memo.Map[struct{}, []string]
	logging sync.Mutex
}

// program returns the command that starts buildx.
func (e *Engine) program(ctx context.Context) ([]string, error) {
	return e.found.Do(ctx, struct{}{}, func() ([]string, error) {
		// podman's docker answers to buildx too, but is another program.
		if version, _ := e.command(ctx, "docker", "buildx", "version").Output(); bytes.Contains(version, []byte("docker/buildx")) {
			return []string{"docker", "buildx"}, nil
		}
		if _, err := exec.LookPath("docker-buildx"); err != nil || ctx.Err() != nil {
			return nil, cmp.Or(ctx.Err(), errNotInstalled)
		}
		return []string{"docker-buildx"}, nil
	})
}

func (e *Engine) command(ctx context.Context, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	// BuildKit's own provenance holds the time, so no two builds would have the same digest.
	cmd.Env, cmd.WaitDelay = append(slices.Clone(e.Env), "BUILDX_NO_DEFAULT_ATTESTATIONS=1"), stopTimeout
	// On an interrupt, buildx cancels the work on the builder. Windows cannot send one.
	cmd.Cancel = func() error {
		if cmd.Process.Signal(os.Interrupt) != nil {
			return cmd.Process.Kill()
		}
		return nil
	}
	return cmd
}

func (e *Engine) buildx(ctx context.Context, args ...string) (*exec.Cmd, error) {
	program, err := e.program(ctx)
	if err != nil {
		return nil, err
	}
	if e.Builder != "" {
		args = slices.Insert(args, 1, "--builder="+e.Builder)
	}
	return e.command(ctx, slices.Concat(program, args)...), nil
}

// execute runs buildx in dir. If buildx itself fails, the error is a *failure.
func (e *Engine) execute(ctx context.Context, dir string, redactor *strings.Replacer, args []string) error {
	cmd, err := e.buildx(ctx, args...)
	if err != nil {
		return err
	}
	output, writer := io.Pipe()
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, writer, writer
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() {
		ended <- cmd.Wait()
		_ = writer.Close()
	}()
	var last []string
	for lines := bufio.NewReaderSize(output, maxLine); ; {
		raw, _, err := lines.ReadLine()
		if err != nil {
			break
		}
		line := redactor.Replace(string(raw))
		e.log(line)
		last = append(last[max(0, len(last)-keptLines):], line)
	}
	if err := <-ended; err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return newFailure(last, cmd.ProcessState.String())
}

func (e *Engine) log(line string) {
	if e.Log != nil {
		e.logging.Lock()
		defer e.logging.Unlock()
		fmt.Fprintln(e.Log, line)
	}
}

// newRedactor puts the names of arguments in place of their values, which BuildKit prints with each step.
func newRedactor(args map[string]string) *strings.Replacer {
	names := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(args)) {
		for line := range strings.Lines(args[name]) {
			line = strings.TrimSpace(line)
			if len(line) >= shortestSecret {
				quoted := fmt.Sprintf("%q", line)
				names[line], names[quoted[1:len(quoted)-1]] = name, name
			}
		}
	}
	var pairs []string
	for _, value := range slices.SortedFunc(maps.Keys(names), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, value, "${"+names[value]+"}")
	}
	return strings.NewReplacer(pairs...)
}
