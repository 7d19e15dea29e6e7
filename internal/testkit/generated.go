package testkit

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Generated fails the test unless the file holds the text. With update, it writes the file.
func Generated(t testing.TB, path, text string, update bool) {
	t.Helper()
	if update {
		Check(t, os.WriteFile(path, []byte(text), 0o644))
	}
	current, err := os.ReadFile(path)
	Check(t, err)
	if diff := cmp.Diff(string(current), text); diff != "" {
		t.Errorf("%s is out of date; run make docs\n%s", path, diff)
	}
}
