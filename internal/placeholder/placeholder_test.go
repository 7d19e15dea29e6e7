package placeholder

import (
	"strings"
	"testing"
)

func TestFillAndCheck(t *testing.T) {
	values := Values{"Version": "{{.Arch}}", "Arch": "arm64"}
	if got := values.Fill("{{.Version}}-{{ .Arch }}"); got != "{{.Arch}}-arm64" {
		t.Errorf("got %q", got)
	}
	for _, text := range []string{"{{.Tag}}", "{{Version}}", "{{ .Version | title }}", "{{}}"} {
		if err := values.Check("fine {{.Arch}}", text); err == nil || !strings.Contains(err.Error(), "{{.Arch}}, {{.Version}}") {
			t.Errorf("%s: %v", text, err)
		}
	}
}
