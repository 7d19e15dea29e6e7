package cli

import (
	"strings"
	"testing"

	"github.com/everyarch/everyarch/internal/testkit"
)

func init() {
	for flag, value := range map[string]string{"util-image": "example.org/util:1", "opm-image": "example.org/opm:1", "catalog-namespace": "elsewhere"} {
		proofs[flag] = func(_ *testing.T, trial trial) bool {
			trial.Write("olm.yaml", testkit.OLM("v0.25.0"))
			return strings.Contains(trial.run(value, "olm", "configure", "-f", "olm.yaml").Stdout, value)
		}
	}
}
