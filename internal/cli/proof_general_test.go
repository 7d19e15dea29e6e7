package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/internal/testkit"
)

// verifyHealthy verifies a layout with only an amd64 image.
func verifyHealthy(t *testing.T, tr trial, value string) testkit.Outcome {
	return tr.run(value, "verify", testkit.Put(t, "oci:"+filepath.Join(tr.Dir, "image")+":app", testkit.Index(testkit.Healthy("amd64"))))
}

func init() {
	fails := func(value, saying string) proof {
		return func(t *testing.T, tr trial) bool {
			outcome := verifyHealthy(t, tr, value)
			return outcome.Status == 1 && strings.Contains(outcome.Stdout, saying)
		}
	}
	leavesCacheEmpty := func(value string) proof {
		return func(t *testing.T, tr trial) bool {
			verifyHealthy(t, tr, value)
			return !strings.Contains(tr.Must("everyarch", "cache"), "layer-indexes")
		}
	}
	proofs["platform"] = fails("linux/s390x", "no linux/s390x image")
	proofs["fail-on"] = fails("warning", "linux/amd64 only")
	proofs["require"] = fails("/bin/tool", "/bin/tool does not exist")
	proofs["contract"] = fails("olm-util", "/bin/cpb")
	proofs["no-cache"] = leavesCacheEmpty("true")
	proofs["cache-size"] = leavesCacheEmpty("0")
	proofs["format"] = func(t *testing.T, tr trial) bool {
		return strings.Contains(verifyHealthy(t, tr, "junit").Stdout, "<testsuite")
	}
	proofs["cache-dir"] = func(t *testing.T, tr trial) bool {
		verifyHealthy(t, tr, "moved")
		entries, _ := os.ReadDir(filepath.Join(tr.Dir, "moved"))
		return len(entries) > 0
	}
}
