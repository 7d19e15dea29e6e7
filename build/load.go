package build

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// Runtimes are the programs that Load tries, in order, unless it is told which.
var Runtimes = []string{"docker", "podman"}

// Load puts a docker-archive into the first of the runtimes that takes it, and returns that one.
func Load(ctx context.Context, archive string, runtimes, env []string) (string, error) {
	var failures error
	for _, runtime := range runtimes {
		cmd := exec.CommandContext(ctx, runtime, "load", "--input", archive)
		cmd.Env = env
		output, err := cmd.CombinedOutput()
		switch {
		case err == nil:
			return runtime, nil
		case errors.Is(err, exec.ErrNotFound):
			failures = errors.Join(failures, fmt.Errorf("%s is not on PATH", runtime))
		default:
			failures = errors.Join(failures, fmt.Errorf("%s load: %w: %s", runtime, err, strings.TrimSpace(string(output))))
		}
	}
	return "", fmt.Errorf("nothing took the image; --out docker-archive:FILE writes it to a file instead\n%w", failures)
}
