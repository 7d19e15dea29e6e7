package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/everyarch/everyarch/internal/testkit"
)

// outputTrial gives a shell with a healthy image, and one whose arm64 program has a hostile name and another CPU.
func outputTrial(t *testing.T) (shell *testkit.Shell, healthy, broken string) {
	const name = "/a\x1b[2J\n::set-output name=a::##[b]"
	foreign := testkit.Healthy("arm64")
	foreign.Config.Entrypoint, foreign.Layers = []string{name}, []testkit.Layer{{testkit.File(name, testkit.Static("amd64"))}}
	shell = testkit.NewShell(t)
	healthy = testkit.Put(t, "oci:"+filepath.Join(shell.Dir, "images")+":healthy", testkit.Index(testkit.Each(testkit.Healthy)...))
	broken = testkit.Put(t, "oci:"+filepath.Join(shell.Dir, "images")+":broken", testkit.Index(testkit.Healthy("amd64"), foreign))
	return shell, healthy, broken
}

func TestFormatsAgreeOnTheVerdict(t *testing.T) {
	t.Parallel()
	shell, healthy, broken := outputTrial(t)
	for format, marks := range map[string][3]string{
		"text":   {"OK: 1 image checked", "error wrong-arch", "INCOMPLETE"},
		"json":   {`"ok": true`, `"rule": "wrong-arch"`, `"error": "`},
		"sarif":  {`"results": []`, `"ruleId": "wrong-arch"`, `"executionSuccessful": false`},
		"junit":  {`tests="4" failures="0"`, `type="wrong-arch"`, `errors="1"`},
		"github": {"OK: 1 image checked", "\n::error title=wrong-arch::", "\n::error title=not-checked::"},
	} {
		for status, ref := range []string{healthy, broken, "oci:absent:tag"} {
			outcome := shell.Want(status, "everyarch", "verify", ref, "--format", format)
			testkit.Contains(t, outcome.Stdout, marks[status])
			for _, unsafe := range []string{"\x1b", "\n::set-output", "##["} {
				if strings.Contains(outcome.Stdout+outcome.Stderr, unsafe) {
					t.Errorf("%s lets %q through:\n%s%s", format, unsafe, outcome.Stdout, outcome.Stderr)
				}
			}
		}
	}
}

func TestRealReportsFitTheSchema(t *testing.T) {
	t.Parallel()
	schema, err := jsonschema.NewCompiler().Compile("../../docs/schema/report.schema.json")
	testkit.Check(t, err)
	shell, healthy, broken := outputTrial(t)
	for status, args := range [][]string{{healthy}, {broken, "--platform", "arm64,s390x"}, {healthy, broken, "oci:absent:tag"}} {
		outcome := shell.Want(status, "everyarch", append([]string{"verify", "--format", "json"}, args...)...)
		report, err := jsonschema.UnmarshalJSON(strings.NewReader(outcome.Stdout))
		testkit.Check(t, err)
		testkit.Check(t, schema.Validate(report))
	}
}

func TestJobSummaryIsAppended(t *testing.T) {
	t.Parallel()
	shell, healthy, broken := outputTrial(t)
	path := shell.Write("summary.md", "an earlier step")
	shell.With("GITHUB_STEP_SUMMARY="+path).Want(1, "everyarch", "verify", broken, "--format", "github")
	summary, err := os.ReadFile(path)
	testkit.Check(t, err)
	testkit.Contains(t, string(summary), "an earlier step\n### everyarch: FAILED", "| ✅ ok | ❌ FAILED |", "wrong-arch")

	unwritable := shell.With("GITHUB_STEP_SUMMARY="+shell.Dir).Want(0, "everyarch", "verify", healthy, "--format", "github")
	testkit.Contains(t, unwritable.Stderr, "warning: no job summary")
}

func TestFilesAreNamedFromTheWorkspace(t *testing.T) {
	workspace := t.TempDir()
	testkit.Tree{"deploy/olm.yaml": ""}.Write(t, workspace)
	t.Chdir(filepath.Join(workspace, "deploy"))
	t.Setenv("GITHUB_WORKSPACE", workspace)
	for file, want := range map[string]string{"./olm.yaml": "deploy/olm.yaml", filepath.Join(workspace, "deploy/olm.yaml"): "deploy/olm.yaml", "-": ""} {
		if got := inWorkspace(file); got != want {
			t.Errorf("%s is %q, want %q", file, got, want)
		}
	}
}
