//go:build e2e

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/verify"
	"github.com/everyarch/everyarch/internal/testkit"
)

var (
	startImages = flag.Uint64("start-images", 30, "how many generated images to compare with podman")
	startSeed   = flag.Uint64("start-seed", 0, "the seed of the first")
)

// TestVerdictsAgreeWithPodman wants an error to mean that the image fails, and
// an image that fails to have an error or, where runtimes differ, a warning or note.
func TestVerdictsAgreeWithPodman(t *testing.T) {
	t.Parallel()
	parts, shell, verifier := newStartParts(t), testkit.NewShell(t), verify.New(layer.NewIndexer(nil))
	podman := startPodman(t, shell)
	counts := map[string]int{}
	for seed := *startSeed; seed < *startSeed+*startImages; seed++ {
		image := generateStart(parts, seed)
		report := verifier.Image(t.Context(), image.Bare(), verify.Policy{Platforms: []platform.Platform{image.Platform}})
		findings := report.Findings
		failed := slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Severity == finding.Error })

		ref := fmt.Sprint("oci:images:", seed)
		testkit.Put(t, strings.Replace(ref, "images", filepath.Join(shell.Dir, "images"), 1), image.Bare())
		ran := podman("run", "--rm", "--quiet", "--network=none", "--timeout=60", "--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024", ref)

		var verdict string
		switch {
		case failed && ran.Status == 0 && onPathOnly(findings):
			verdict = "start with a foreign program on PATH"
		case failed && ran.Status == 0:
			verdict = "FALSE ERROR"
		case !failed && ran.Status != 0 && len(findings) == 0:
			verdict = "MISSED"
		case !failed && ran.Status != 0:
			verdict = "fail, in doubt"
		case failed:
			verdict = "fail, and agree"
		default:
			verdict = "start, and agree"
		}
		if counts[verdict]++; !strings.HasSuffix(verdict, "agree") {
			t.Logf("seed %d: %s\n%spodman: exit %d: %.300s\n%s", seed, verdict, describeStart(image), ran.Status, ran.Stderr, describeFindings(findings))
		}
	}
	t.Log(counts)
	if counts["FALSE ERROR"]+counts["MISSED"] > 0 || counts["fail, in doubt"] > int(*startImages)/10 {
		t.Error("the verdicts disagree with podman")
	}
	if *startImages >= 30 && min(counts["fail, and agree"], counts["start, and agree"]) < int(*startImages)/5 {
		t.Error("the generator makes too few of one kind")
	}
}

// onPathOnly reports whether every error is a foreign program that was reached from nothing but PATH.
func onPathOnly(findings []finding.Finding) bool {
	return !slices.ContainsFunc(findings, func(f finding.Finding) bool {
		return f.Severity == finding.Error && (f.Rule != finding.WrongArch || f.Chain[0] != f.Path)
	})
}

// startPodman returns a podman with storage of its own, on overlayfs and runc as production nodes have them.
func startPodman(t *testing.T, shell *testkit.Shell) func(args ...string) testkit.Outcome {
	t.Helper()
	// podman refuses a long run root.
	dir, err := os.MkdirTemp("", "podman")
	testkit.Check(t, err)
	flags := []string{"--root", dir + "/root", "--runroot", dir + "/run", "--tmpdir", dir + "/tmp", "--runtime=runc", "--cgroup-manager=cgroupfs", "--events-backend=none"}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return func(args ...string) testkit.Outcome { return shell.Run("podman", slices.Concat(flags, args)...) }
}

func describeStart(image testkit.Image) string {
	config, _ := json.Marshal(image.Config)
	text := string(config) + "\n"
	for n, l := range image.Layers[1:] {
		for _, entry := range l {
			text += fmt.Sprintf("  %d %s %04o %d:%d %s", n+1, entry.Name, entry.Mode, entry.Uid, entry.Gid, entry.Linkname)
			if len(entry.Content) < 500 && !strings.Contains(string(entry.Content), "\x00") {
				text += fmt.Sprintf("%q", entry.Content)
			}
			text += "\n"
		}
	}
	return text
}

func describeFindings(findings []finding.Finding) (text string) {
	for _, f := range findings {
		text += fmt.Sprintf("  %s %s: %s\n", f.Severity, f.Rule, f.Message)
	}
	return text
}
