//go:build e2e

// Package e2e tests everyarch against real registries, runtimes and signing tools, all on loopback.
package e2e

import (
	"context"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// repository is the absolute path of this checkout.
var repository string

// TestMain builds everyarch and puts it first on PATH.
func TestMain(m *testing.M) {
	var err error
	if repository, err = filepath.Abs(".."); err != nil {
		log.Fatal(err)
	}
	bin, err := os.MkdirTemp("", "everyarch-e2e")
	if err != nil {
		log.Fatal(err)
	}
	build := exec.CommandContext(context.Background(), "go", "build", "-o", bin, "../cmd/everyarch")
	if output, err := build.CombinedOutput(); err != nil {
		log.Fatalf("%v\n%s", err, output)
	}
	if err := os.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH")); err != nil {
		log.Fatal(err)
	}
	m.Run()
	_ = os.RemoveAll(bin)
}
