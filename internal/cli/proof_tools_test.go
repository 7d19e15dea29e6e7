package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/everyarch/everyarch/internal/config"
	"github.com/everyarch/everyarch/internal/testkit"
)

func init() {
	proofs["bin-dir"] = func(t *testing.T, trial trial) bool {
		server := testkit.ServeAssets(t, testkit.AssetsFor(t, "demo", "demo_OS_ARCH", "linux/s390x"))
		trial.Write(config.FileName, "tools:\n- {name: demo, version: v1, url: '"+server.URL+"/demo_{{.OS}}_{{.Arch}}'}\n")
		if outcome := trial.run("elsewhere", "tools", "install", "--platform", "linux/s390x"); outcome.Status != 0 {
			t.Fatal(outcome)
		}
		_, err := os.Stat(filepath.Join(trial.Dir, "elsewhere", "demo"))
		return err == nil
	}
}
