//go:build e2e

package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/internal/testkit"
)

func TestWorkflowsPassActionlint(t *testing.T) {
	t.Parallel()
	shell := testkit.NewShell(t)
	testkit.Check(t, os.CopyFS(filepath.Join(shell.Dir, ".github"), os.DirFS(filepath.Join(repository, ".github"))))
	// actionlint checks an action only where a workflow uses it.
	action, err := os.ReadFile(filepath.Join(repository, "action.yml"))
	testkit.Check(t, err)
	shell.Write("action.yml", string(action))
	shell.Write(".github/workflows/user.yaml", `on: push
jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - {id: check, uses: ./, with: {images: app}}
      - {run: printenv DIGESTS, env: {DIGESTS: "${{ steps.check.outputs.digests }}"}}
`)
	shell.Commit()
	shell.Must("actionlint")
}

func TestReleaseWorkflow(t *testing.T) {
	t.Parallel()
	shell, key := releaseKey(releaseOffline(testkit.NewShell(t)))
	host, tools := testkit.StartDockerRegistry(t), t.TempDir()
	// The project is a small stand-in, since the real one compiles everyarch for eight platforms.
	shell.WriteProject("", "util", "opm", "everyarch")
	shell.Write(".gitignore", "/bin\n/dist\n")
	shell.Write("Makefile", `build:
	mkdir -p bin && cp "$$(command -v everyarch)" bin
dist:
	mkdir -p dist/archives && cd dist/archives && touch a.tar.gz a.zip config.yaml && sha256sum a.* >checksums.txt
`)
	shell.Commit("v1.2.3")
	// gh keeps the files that it is given.
	testkit.Check(t, os.WriteFile(filepath.Join(tools, "gh"), []byte("#!/bin/sh\nfor a; do if [ -f \"$a\" ]; then cp \"$a\" \"${0%/*}\"; fi; done\n"), 0o755))
	private, err := os.ReadFile(key + ".key")
	testkit.Check(t, err)
	runner := githubRunner{
		Shell: shell.With("PATH="+tools+":"+os.Getenv("PATH"), "GITHUB_REF_NAME=v1.2.3", "COSIGN_PASSWORD=", "GITHUB_STEP_SUMMARY="+filepath.Join(tools, "summary")),
		values: map[string]string{
			"github.ref_name": "v1.2.3", "github.token": "token", "secrets.COSIGN_PRIVATE_KEY": string(private), "secrets.COSIGN_PASSWORD": "secret",
			"vars.REGISTRY || format('ghcr.io/{0}', github.repository_owner)": host + "/Acme",
		},
		artifacts: t.TempDir(),
	}
	workflow := readGitHubFile[struct {
		Permissions map[string]string
		Jobs        map[string]githubJob
	}](t, ".github/workflows/release.yaml")
	if !maps.Equal(workflow.Permissions, map[string]string{"contents": "read"}) || len(workflow.Jobs) != 4 {
		t.Fatalf("%d jobs, which may %v", len(workflow.Jobs), workflow.Permissions)
	}
	for _, name := range []string{"plan", "build", "archives", "publish"} {
		if job := workflow.Jobs[name]; name != "publish" && job.Permissions != nil {
			t.Errorf("job %s may %v", name, job.Permissions)
		}
		runner.job(name, workflow.Jobs[name])
	}

	oneJob := shell.Must("everyarch", "release", "--no-sign")
	for _, image := range []string{"util", "opm", "everyarch"} {
		merged, promoted := host+"/acme/"+image+":v1.2.3", host+"/production/"+image+":v1.2.3"
		testkit.Contains(t, oneJob, "oci:dist/release@"+shell.Must("crane", "digest", merged))
		shell.Must("everyarch", "publish", merged, "--to", promoted, "--public-key", key+".pub", "--key", key+".key")
		shell.Must("cosign", "verify", "--key", key+".pub", "--insecure-ignore-tlog", promoted)
	}
	shell.Must("cosign", "verify-attestation", "--key", key+".pub", "--insecure-ignore-tlog", "--type", "slsaprovenance1", host+"/production/util:v1.2.3")
	shell.Dir = tools
	shell.Must("cosign", "verify-blob", "--key", key+".pub", "--insecure-ignore-tlog", "--bundle", "checksums.txt.sigstore.json", "checksums.txt")
	shell.Must("sha256sum", "--check", "checksums.txt")
	testkit.Contains(t, shell.Must("cat", "summary"), "s390x")
}

func TestAction(t *testing.T) {
	t.Parallel()
	shell, key := releaseKey(testkit.NewShell(t))
	shell.WriteProject("", "app", "web")
	shell.Commit("v1.0.0")
	host := testkit.NewRegistry(t).Host
	action := readGitHubFile[struct {
		Inputs  map[string]struct{ Default string }
		Outputs map[string]struct{ Value string }
		Runs    struct{ Steps []githubStep }
	}](t, "action.yml")

	use := func(status int, inputs map[string]string) (digests, summary string) {
		t.Helper()
		temp := t.TempDir()
		runner := githubRunner{Shell: shell, values: map[string]string{"steps.run.outputs.digests": ""}}
		for name, input := range action.Inputs {
			runner.values["inputs."+name] = input.Default
		}
		for name, value := range inputs {
			runner.values["inputs."+name] = value
		}
		machine := shell.With("GITHUB_ACTION_PATH="+repository, "RUNNER_TEMP="+temp, "GITHUB_STEP_SUMMARY="+temp+"/summary", "COSIGN_PASSWORD=")
		if outcome := runner.run(machine, action.Runs.Steps[0]); outcome.Status != status {
			t.Fatalf("%v: exit %d, want %d\n%s%s", inputs["images"], outcome.Status, status, outcome.Stdout, outcome.Stderr)
		}
		if left, _ := filepath.Glob(temp + "/*/*.key"); len(left) > 0 {
			t.Errorf("%v is left behind", left)
		}
		written, _ := os.ReadFile(temp + "/summary")
		return runner.expand(action.Outputs["digests"].Value), string(written)
	}

	private, err := os.ReadFile(key + ".key")
	testkit.Check(t, err)
	released, summary := use(0, map[string]string{"command": "release", "images": "app web", "registry": host, "key": string(private), "password": "secret"})
	app, web := host+"/app:v1.0.0", host+"/web:v1.0.0"
	if want := host + "/app@" + shell.Must("crane", "digest", app) + "\n" + host + "/web@" + shell.Must("crane", "digest", web); released != want {
		t.Errorf("the digests are %q, want %q", released, want)
	}
	testkit.Contains(t, summary, "s390x")

	verified, summary := use(0, map[string]string{"images": app + "\r\n  " + web + "\n", "public-key": key + ".pub"})
	if verified != released || strings.Count(summary, "s390x") != 1 {
		t.Errorf("the digests are %q, and the summary is:\n%s", verified, summary)
	}
	if digests, summary := use(1, map[string]string{"images": app, "platforms": "riscv64"}); digests != "" || !strings.Contains(summary, "platform-missing") {
		t.Errorf("the digests are %q, and the summary is:\n%s", digests, summary)
	}

	for _, input := range []string{"command", "platforms", "manifests", "public-key"} {
		use(2, map[string]string{"images": app, input: `$(touch read-as-shell)"; touch read-as-shell; "`})
	}
	use(2, map[string]string{"images": "oci:$(touch${IFS}read-as-shell) oci:*"})
	if _, err := os.Stat(filepath.Join(shell.Dir, "read-as-shell")); err == nil {
		t.Error("an input was read as shell")
	}
}
