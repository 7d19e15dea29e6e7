//go:build e2e

package e2e

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/everyarch/everyarch/internal/testkit"
)

type githubStep struct {
	ID, Uses, Run string
	With, Env     map[string]string
}

type githubJob struct {
	Strategy    struct{ Matrix string }
	Permissions map[string]string
	Outputs     map[string]string
	Steps       []githubStep
}

// githubRunner carries out a workflow's jobs, as far as GitHub's own actions can be played on one machine.
type githubRunner struct {
	*testkit.Shell // in the repository
	// values holds what each ${{ expression }} stands for.
	values    map[string]string
	artifacts string
}

func readGitHubFile[T any](t *testing.T, name string) (parsed T) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(repository, name))
	testkit.Check(t, err)
	testkit.Check(t, yaml.Unmarshal(content, &parsed))
	return parsed
}

var githubExpression = regexp.MustCompile(`\$\{\{ (.*?) \}\}`)

func (r githubRunner) expand(text string) string {
	return githubExpression.ReplaceAllStringFunc(text, func(expression string) string {
		value, known := r.values[githubExpression.FindStringSubmatch(expression)[1]]
		if !known {
			r.T.Fatalf("%s has no value", expression)
		}
		return value
	})
}

// job runs each of a job's instances in a new directory, with a new home.
func (r githubRunner) job(name string, job githubJob) {
	matrix := struct{ Include []map[string]json.RawMessage }{make([]map[string]json.RawMessage, 1)}
	if job.Strategy.Matrix != "" {
		text := strings.NewReplacer("fromJSON(", "", ")", "").Replace(job.Strategy.Matrix)
		testkit.Check(r.T, json.Unmarshal([]byte(r.expand(text)), &matrix))
	}
	for _, instance := range matrix.Include {
		for key, value := range instance {
			r.values["matrix."+key] = strings.Trim(string(value), `"`)
		}
		machine := r.With(append(testkit.IsolatedEnv(r.T.TempDir()), "RUNNER_TEMP="+r.T.TempDir())...)
		machine.Dir = r.T.TempDir()
		for _, step := range job.Steps {
			if step.Uses != "" {
				r.use(machine, step)
			} else if outcome := r.run(machine, step); outcome.Status != 0 {
				r.T.Fatalf("job %s: %s: exit %d\n%s%s", name, step.Run, outcome.Status, outcome.Stdout, outcome.Stderr)
			}
		}
		for key, value := range job.Outputs {
			r.values["needs."+name+".outputs."+key] = r.expand(value)
		}
	}
}

var githubOutput = regexp.MustCompile(`(?ms)^(\w+)(?:=([^\n]*)|<<END\n(.*?)\nEND)$`)

func (r githubRunner) run(machine *testkit.Shell, step githubStep) testkit.Outcome {
	if githubExpression.MatchString(step.Run) {
		r.T.Fatalf("an expression is pasted into a script: %s", step.Run)
	}
	output := filepath.Join(r.T.TempDir(), "output")
	machine = machine.With("GITHUB_OUTPUT=" + output)
	for name, value := range step.Env {
		machine = machine.With(name + "=" + r.expand(value))
	}
	outcome := machine.Run("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step.Run)
	written, _ := os.ReadFile(output)
	for _, match := range githubOutput.FindAllStringSubmatch(string(written), -1) {
		r.values["steps."+step.ID+".outputs."+match[1]] = match[2] + match[3]
	}
	return outcome
}

func (r githubRunner) use(machine *testkit.Shell, step githubStep) {
	switch action, _, _ := strings.Cut(step.Uses, "@"); action {
	case "actions/checkout":
		machine.Must("git", "clone", "-q", "--depth=1", "--branch="+r.values["github.ref_name"], "file://"+filepath.ToSlash(r.Dir), ".")
	case "actions/upload-artifact":
		for pattern := range strings.FieldsSeq(step.With["path"]) {
			paths, err := filepath.Glob(filepath.Join(machine.Dir, pattern))
			if err != nil || len(paths) == 0 {
				r.T.Fatalf("%s matches nothing to upload: %v", pattern, err)
			}
			for _, path := range paths {
				r.copyAsArtifact(path, filepath.Join(r.artifacts, r.expand(step.With["name"])))
			}
		}
	case "actions/download-artifact":
		r.copyAsArtifact(r.artifacts, filepath.Join(machine.Dir, step.With["path"]))
	case "actions/setup-go", "goreleaser/goreleaser-action", "sigstore/cosign-installer", "docker/login-action":
		// The programs are on PATH already, and the registry is open.
	default:
		r.T.Fatalf("cannot play %s", step.Uses)
	}
}

// copyAsArtifact copies a file, or what a directory holds, into dir. It loses modes and hidden files.
func (r githubRunner) copyAsArtifact(from, dir string) {
	testkit.Check(r.T, filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name := strings.TrimPrefix(path, from)
		if path == from {
			name = entry.Name()
		}
		content, err := os.ReadFile(path)
		if !strings.Contains("/"+filepath.ToSlash(name), "/.") {
			(&testkit.Shell{T: r.T, Dir: dir}).Write(name, string(content))
		}
		return err
	}))
}
