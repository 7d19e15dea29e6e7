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
	proofs["nodes"] = func(_ *testing.T, trial trial) bool {
		trial.Write("nodes.json", `{"kind": "Node", "status": {"nodeInfo": {"architecture": "s390x"}}}`)
		return strings.Contains(trial.run("nodes.json", "verify", "-f", "-", "--allow-empty", "--format", "json").Stdout, "linux/s390x")
	}
	proofs["skip-image"] = func(_ *testing.T, trial trial) bool {
		trial.Write("pod.yaml", "kind: Pod\nspec: {containers: [{image: PLACEHOLDER}]}\n")
		return trial.run("PLACE*", "verify", "-f", "pod.yaml").Status == 0
	}
}
