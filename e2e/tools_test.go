//go:build e2e

package e2e

import (
	"flag"
	"runtime"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/internal/testkit"
)

var realKustomize = flag.Bool("kustomize", false, "build kustomize v3.8.7 from its real module, which go downloads")

func TestOldKustomizeIsBuiltFromSource(t *testing.T) {
	if !*realKustomize {
		t.Skip("it takes minutes; ask for it with -kustomize")
	}
	server := testkit.ServeAssets(t, testkit.AssetsFor(t, "kustomize", "kustomize_v3.8.7_OS_ARCH.tar.gz", "darwin/amd64").WithSums("checksums.txt"))
	shell := testkit.NewShell(t)
	// The module comes through Go's proxy, and never from its own host.
	shell = shell.With("GOPROXY=" + strings.TrimSuffix(shell.Must("go", "env", "GOPROXY"), ",direct"))
	shell.Write("everyarch.yaml", `tools:
  - name: kustomize
    version: v3.8.7
    url: `+server.URL+`/kustomize_{{.Version}}_{{.OS}}_{{.Arch}}.tar.gz
    checksums: `+server.URL+`/checksums.txt
    go: sigs.k8s.io/kustomize/kustomize/v3
    ldflags: -X sigs.k8s.io/kustomize/api/provenance.version={{.Version}}
`)
	testkit.Contains(t, shell.Want(1, "everyarch", "tools", "check").Stdout, "darwin/arm64", "it has darwin/amd64")
	testkit.Contains(t, shell.Must("everyarch", "tools", "install"), "for linux/"+runtime.GOARCH, "built from source")
	testkit.Contains(t, shell.Must("bin/kustomize", "version"), "v3.8.7")
	shell.Write("kustomization.yaml", "configMapGenerator: [{name: greeting, literals: [word=hello]}]\n")
	testkit.Contains(t, shell.Must("bin/kustomize", "build", "."), "kind: ConfigMap", "word: hello")
}
