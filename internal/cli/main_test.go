package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/everyarch/everyarch/internal/testkit"
)

// TestMain puts this test binary on PATH as everyarch.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"everyarch": func() { os.Exit(Main()) }})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, testkit.IsolatedEnv(filepath.Join(env.WorkDir, ".home"))...)
			return nil
		},
	})
}
