//go:build e2e

// Package bench times everyarch's commands beside their peers. docs/performance.md gives the method.
package bench

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

var (
	roundsFlag = flag.Int("rounds", 0, "time each scenario `N` times (default: as often as its length allows)")
	peersFlag  = flag.Bool("peers", true, "run the peers and the floors too")
	largeFlag  = flag.String("large", "", "use the image at `oci:/DIR:TAG` as the large one")
)

// TestMain puts this checkout's programs first on PATH, and prints the table at the end.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == floorProgram {
		must(fetchInflateHash(os.Args[1:]))
		return
	}
	flag.Parse()
	if flag.Lookup("test.bench").Value.String() == "" {
		return
	}
	bin, err := os.MkdirTemp("", "everyarch-bench")
	must(err)
	defer os.RemoveAll(bin)
	for name, source := range map[string]string{"everyarch": "everyarch", "everyarch-cp": "cp"} {
		build := exec.CommandContext(context.Background(), "go", "build", "-ldflags=-s -w", "-o", filepath.Join(bin, name), "../../cmd/"+source)
		build.Stderr = os.Stderr
		must(build.Run())
	}
	self, err := os.Executable()
	must(err)
	must(os.Symlink(self, filepath.Join(bin, floorProgram)))
	must(os.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH")))
	m.Run()
	fmt.Print("\n", table.String(), "\n")
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
