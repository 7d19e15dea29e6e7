package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/internal/config"
	"github.com/everyarch/everyarch/internal/testkit"
)

// A proof runs everyarch through a trial, and reports whether the setting had its effect.
type proof func(t *testing.T, trial trial) (hadEffect bool)

// proofs holds a proof for each flag. The proof_*_test.go files fill it.
var proofs = map[string]proof{}

// trial gives one setting to everyarch in one way, or not at all.
type trial struct {
	*testkit.Shell
	entry *config.Entry
	way   string
}

// run runs everyarch with the setting at value, beside what the directory's config file holds.
func (tr trial) run(value string, args ...string) testkit.Outcome {
	tr.T.Helper()
	shell := tr.Shell
	switch tr.way {
	case "flag":
		args = append(args, "--"+tr.entry.Flag+"="+value)
	case "variable":
		shell = shell.With(tr.entry.Variables()[0] + "=" + value)
	case "key":
		path := filepath.Join(tr.Dir, config.FileName)
		before, _ := os.ReadFile(path)
		quoted, _ := json.Marshal(value)
		tr.Write(config.FileName, tr.entry.Key+": "+string(quoted)+"\n"+string(before))
		defer tr.Write(config.FileName, string(before))
	}
	return shell.Run("everyarch", args...)
}

func TestEverySettingWorksAsFlagVariableAndKey(t *testing.T) {
	t.Parallel()
	for _, entry := range config.Table() {
		prove, found := proofs[entry.Flag]
		if !found {
			t.Errorf("--%s has no proof", entry.Flag)
			continue
		}
		for way := range strings.FieldsSeq("unset flag variable key") {
			t.Run(entry.Flag+"/"+way, func(t *testing.T) {
				t.Parallel()
				if got, want := prove(t, trial{testkit.NewShell(t), entry, way}), way != "unset"; got != want {
					t.Errorf("had its effect: %v, want %v", got, want)
				}
			})
		}
	}
}
