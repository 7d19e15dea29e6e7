package cli

import (
	"strings"
	"testing"
)

func init() {
	plans := func(value, line string, args ...string) proof {
		return func(_ *testing.T, tr trial) bool {
			tr.WriteProject("", "app")
			tr.Commit()
			return strings.Contains(tr.run(value, append([]string{"release", "--dry-run", "--no-sign"}, args...)...).Stdout, line)
		}
	}
	proofs["registry"] = plans("oci:elsewhere", "oci:elsewhere/app:edge", "--tag=edge")
	proofs["tag"] = plans("edge", "oci:elsewhere/app:edge", "--registry=oci:elsewhere")
	proofs["floating-tags"] = plans("minor", "oci:elsewhere/app:v1.2\n", "--registry=oci:elsewhere", "--tag=v1.2.3")
}
