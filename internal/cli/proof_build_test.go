package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/internal/testkit"
)

func init() {
	proofs["base"] = func(t *testing.T, tr trial) bool {
		writePrebuilt(tr.Shell, "")
		// The default base is read from an empty registry.
		return tr.run("scratch", "build", "--mirror", "gcr.io="+testkit.NewRegistry(t).Host).Status == 0
	}
	proofs["engine"] = func(t *testing.T, tr trial) bool {
		tr.WriteProject("", "app")
		return strings.Contains(withBuildxEcho(t, tr).run("buildx", "build").Stderr, "buildx got")
	}
	proofs["builder"] = func(t *testing.T, tr trial) bool {
		tr.WriteProject("", "app")
		return strings.Contains(withBuildxEcho(t, tr).run("big", "build", "--engine=buildx").Stderr, "--builder=big")
	}
	proofs["build-arg"] = func(_ *testing.T, tr trial) bool {
		tr.WriteProject("", "app")
		tr.Write("Dockerfile", "FROM scratch\nARG FROM=absent\nCOPY $FROM /data\n")
		return tr.run("FROM=amd64", "build").Status == 0
	}
	proofs["from-goreleaser"] = func(_ *testing.T, tr trial) bool {
		writeGoreleaserDist(tr.Shell, "released", "amd64")
		return tr.run("released", "build", "--base=scratch", "--platform=amd64").Status == 0
	}
	proofs["out"] = func(_ *testing.T, tr trial) bool {
		tr.WriteProject("", "app")
		tr.run("elsewhere", "build")
		_, err := os.Stat(filepath.Join(tr.Dir, "elsewhere", "index.json"))
		return err == nil
	}
}

// withBuildxEcho puts a docker first on PATH that repeats its arguments and fails.
func withBuildxEcho(t *testing.T, tr trial) trial {
	dir := t.TempDir()
	testkit.Check(t, os.Symlink(buildxEcho, filepath.Join(dir, "docker")))
	tr.Shell = tr.With("PATH=" + dir + string(os.PathListSeparator) + os.Getenv("PATH"))
	return tr
}

var buildxEcho, _ = filepath.Abs("testdata/buildx-echo")
