package cli

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/build/tools"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/internal/config"
	"github.com/everyarch/everyarch/internal/testkit"
)

func toolProject(t *testing.T, serverURL, more string) *testkit.Shell {
	t.Helper()
	shell := testkit.NewShell(t)
	shell.Write(config.FileName, `tools:
  - name: kustomize
    version: v3.8.7
    url: `+serverURL+`/{{.Version}}/kustomize_{{.Version}}_{{.OS}}_{{.Arch}}.tar.gz
    checksums: `+serverURL+`/{{.Version}}/checksums.txt
`+more)
	return shell
}

func kustomizeRelease(t *testing.T, targets ...string) *testkit.AssetServer {
	t.Helper()
	assets := testkit.AssetsFor(t, "kustomize", "v3.8.7/kustomize_v3.8.7_OS_ARCH.tar.gz", targets...)
	return testkit.ServeAssets(t, assets.WithSums("v3.8.7/checksums.txt"))
}

func TestToolsCheckNamesTheMissingPlatformAndThoseThatExist(t *testing.T) {
	t.Parallel()
	shell := toolProject(t, kustomizeRelease(t, "linux/amd64", "linux/arm64", "darwin/amd64").URL, "")
	out := shell.Want(1, "everyarch", "tools", "check").Stdout
	testkit.Contains(t, out, "kustomize v3.8.7 has no asset for darwin/arm64; it has darwin/amd64, linux/amd64, linux/arm64", "everyarch.yaml:2")
	if strings.Contains(out, "no such version") {
		t.Errorf("the version is blamed:\n%s", out)
	}
	shell.Want(0, "everyarch", "tools", "check", "--platform", "linux/arm64,darwin/amd64")
	testkit.Contains(t, shell.Want(2, "everyarch", "tools", "check", "helm").Stderr, `no tool "helm"`, "kustomize")
}

func TestToolsCheckChoosesPlatforms(t *testing.T) {
	t.Parallel()
	server := kustomizeRelease(t, "linux/amd64")
	for _, c := range []struct{ config, variable, want string }{
		{"", "", "darwin/amd64 darwin/arm64 linux/amd64 linux/arm64 linux/ppc64le linux/s390x"},
		{"platforms: [linux/arm64]", "", "darwin/amd64 darwin/arm64 linux/arm64"},
		{"    platforms: [windows/amd64]\nplatforms: [linux/arm64]", "", "windows/amd64"},
		{"    platforms: [windows/amd64]", "linux/s390x", "linux/s390x"},
	} {
		shell := toolProject(t, server.URL, c.config).With("EVERYARCH_PLATFORM=" + c.variable)
		var r finding.Report
		testkit.Check(t, json.Unmarshal([]byte(shell.Want(1, "everyarch", "tools", "check", "--format", "json").Stdout), &r))
		var got []string
		for _, verdict := range r.Images[0].Platforms {
			got = append(got, verdict.Platform.String())
		}
		if !slices.Equal(got, strings.Fields(c.want)) {
			t.Errorf("%+v: checked %v", c, got)
		}
	}
}

func TestToolsInstallIsForThisMachineWhateverTheImagesAreFor(t *testing.T) {
	t.Parallel()
	host := runtime.GOOS + "/" + runtime.GOARCH
	shell := toolProject(t, kustomizeRelease(t, host, "linux/riscv64").URL, "platforms: [linux/riscv64]").With("EVERYARCH_PLATFORM=linux/riscv64")
	testkit.Contains(t, shell.Must("everyarch", "tools", "install"), "installed kustomize v3.8.7 for "+host)
	got, err := os.ReadFile(filepath.Join(shell.Dir, "bin", "kustomize"))
	if err != nil || !slices.Equal(got, testkit.ProgramFor(host)) {
		t.Errorf("bin/kustomize is not this machine's program: %v", err)
	}
	var again tools.Installation
	testkit.Check(t, json.Unmarshal([]byte(shell.Must("everyarch", "tools", "install", "--format", "json")), &again))
	if !again.OK || len(again.Tools) != 1 || !again.Tools[0].Current {
		t.Errorf("the second run gave %+v", again)
	}
	testkit.Contains(t, shell.Want(1, "everyarch", "tools", "install", "--platform", "linux/mips").Stdout, "no asset for linux/mips")
	shell.Want(2, "everyarch", "tools", "install", "--platform", "linux/riscv64,linux/amd64")
}

func TestToolsExitWithTwoOnARateLimit(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) }))
	defer server.Close()
	for _, command := range []string{"check", "install"} {
		testkit.Contains(t, toolProject(t, server.URL, "").Want(2, "everyarch", "tools", command).Stdout, "rate limit")
	}
}

func TestToolsTrustTheCAFile(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(kustomizeRelease(t, "linux/s390x"))
	defer server.Close()
	shell := toolProject(t, server.URL, "").With("EVERYARCH_PLATFORM=linux/s390x")
	testkit.Contains(t, shell.Want(2, "everyarch", "tools", "check").Stdout, "certificate")
	shell.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	shell.Want(0, "everyarch", "tools", "check", "--ca-file", "ca.pem")
}

func TestAnImageGetsEachPlatformsTool(t *testing.T) {
	t.Parallel()
	shell := toolProject(t, kustomizeRelease(t, "linux/arm64", "linux/s390x").URL, "images: [{name: deployer, dockerfile: Dockerfile, tools: [kustomize]}]\n")
	shell.Write("Dockerfile", "FROM scratch\nARG TARGETPLATFORM\nCOPY $TARGETPLATFORM/kustomize /bin/\nENTRYPOINT [\"/bin/kustomize\"]\n")
	shell.Want(0, "everyarch", "build", "--platform", "linux/arm64,linux/s390x")
	shell.Want(0, "everyarch", "verify", "oci:dist/images:deployer", "--platform", "linux/arm64,linux/s390x", "--require", "/bin/kustomize")
	refused := shell.Want(1, "everyarch", "build", "--platform", "linux/arm64,linux/ppc64le")
	testkit.Contains(t, refused.Stdout+refused.Stderr, "no asset for linux/ppc64le; it has linux/arm64, linux/s390x")
}
