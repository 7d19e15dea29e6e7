package cli

import (
	"runtime/debug"
	"strings"
	"testing"
)

func TestOwnVersionComesFromTheStampThenFromGo(t *testing.T) {
	t.Parallel()
	checkout := []debug.BuildSetting{{Key: "vcs.revision", Value: "0123456789abcdef0123456789abcdef01234567"}}
	for _, c := range []struct {
		name, stamp, module string
		settings            []debug.BuildSetting
		want                string
	}{
		{"archive", "v1.2.3", "v1.2.3+dirty", checkout, "v1.2.3 (commit 0123456789ab, go"},
		{"go install", "", "v1.2.3", nil, "v1.2.3 (go"},
		{"checkout", "", "v0.0.0-20260102030405-0123456789ab+dirty", checkout, "v0.0.0-20260102030405-0123456789ab+dirty (commit 0123456789ab, go"},
		{"no git", "", "(devel)", nil, "dev (go"},
		{"no module", "", "", nil, "dev (go"},
	} {
		info := &debug.BuildInfo{Main: debug.Module{Version: c.module}, Settings: c.settings}
		if got := describeBuild(c.stamp, info).String(); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q...", c.name, got, c.want)
		}
	}
}
