package platform

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"linux/arm64/v8": "linux/arm64", " Linux/AArch64 ": "linux/arm64", "x86_64": "linux/amd64", "linux/amd64/v1": "linux/amd64",
		"arm": "linux/arm/v7", "arm/v6": "linux/arm/v6", "linux/armel": "linux/arm/v6", "darwin/arm64": "darwin/arm64",
		"linux/amd46": "unknown architecture", "linx/amd64": "unknown system", "linux": "is not OS/ARCH", "linux//v7": "is not OS/ARCH",
	} {
		if got, err := Parse(text); err == nil && got.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestPick(t *testing.T) {
	entries := []Platform{Linux("386"), New("linux", "amd64", "v3"), New("linux", "arm", "v5"), New("linux", "arm", "v6"), New("linux", "ppc64le", "power9")}
	for text, want := range map[string]int{"amd64": -1, "amd64/v4": 1, "arm/v7": 3, "arm/v5": 2, "arm64": -1, "ppc64le": -1} {
		if node, _ := Parse(text); node.Pick(entries) != want {
			t.Errorf("%s picks %d, want %d", node, node.Pick(entries), want)
		}
	}
}
