package cli

import (
	"strings"
	"testing"

	"github.com/everyarch/everyarch/internal/testkit"
)

func init() {
	image := testkit.Healthy("amd64").Bare()
	proofs["mirror"] = func(t *testing.T, tr trial) bool {
		origin, mirror := testkit.NewRegistry(t), testkit.NewRegistry(t)
		mirror.Put("copies/app:v1", image)
		return tr.run(origin.Host+"="+mirror.Host+"/copies", "verify", origin.Host+"/app:v1").Status == 0
	}
	proofs["ca-file"] = func(t *testing.T, tr trial) bool {
		private := testkit.NewRegistry(t, testkit.RegistryOptions{TLS: true})
		return tr.run(private.CAFile, "verify", private.Put("app:v1", image)).Status == 0
	}
	proofs["insecure-registry"] = func(t *testing.T, tr trial) bool {
		private := testkit.NewRegistry(t, testkit.RegistryOptions{TLS: true})
		return tr.run(private.Host, "verify", private.Put("app:v1", image)).Status == 0
	}
	proofs["registry-timeout"] = func(t *testing.T, tr trial) bool {
		// No answer can come within a nanosecond.
		outcome := tr.run("1ns", "verify", testkit.NewRegistry(t).Put("app:v1", image))
		return outcome.Status == 2 && strings.Contains(outcome.Stdout+outcome.Stderr, "silent for 1ns")
	}
}
