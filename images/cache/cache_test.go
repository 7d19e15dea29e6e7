package cache

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/everyarch/everyarch/internal/atomicfile"
)

func TestTrimKeepsWhatWasUsedLast(t *testing.T) {
	c := Open(t.TempDir(), 2500)
	age := func(path string, days int) {
		then := time.Now().AddDate(0, 0, -days)
		if err := os.Chtimes(path, then, then); err != nil {
			t.Fatal(err)
		}
	}
	for days := range 4 {
		c.Put("kind", fmt.Sprint(days), make([]byte, 1000))
		age(c.path("kind", fmt.Sprint(days)), 1+days)
	}
	abandoned, err := atomicfile.Create(filepath.Join(c.Dir(), "kind"))
	if err != nil {
		t.Fatal(err)
	}
	defer abandoned.Discard()
	age(abandoned.Name(), 1)

	c.Get("kind", "3")
	c.Trim()
	for key, want := range map[string]bool{"0": true, "1": false, "2": false, "3": true} {
		if _, kept := c.Get("kind", key); kept != want {
			t.Errorf("entry %s kept: %v, want %v", key, kept, want)
		}
	}
	if usage := c.Usage(); len(usage) != 1 || usage[0].Entries != 2 {
		t.Errorf("got %+v", usage)
	}
}

func TestParallelRunsSeeWholeValues(t *testing.T) {
	dir := t.TempDir()
	var group sync.WaitGroup
	for writer := range byte(8) {
		group.Go(func() {
			c := Open(dir, 1<<20)
			for range 10 {
				c.Put("kind", "key", bytes.Repeat([]byte{writer}, 50_000))
				if got, found := c.Get("kind", "key"); !found || bytes.Count(got, got[:1]) != 50_000 {
					t.Errorf("found %v, %d bytes", found, len(got))
				}
			}
		})
	}
	group.Wait()
}

func TestCleanLeavesOtherFiles(t *testing.T) {
	dir := t.TempDir()
	c, other := Open(dir, 1<<20), filepath.Join(dir, "notes")
	c.Put("kind", "key", nil)
	if err := os.WriteFile(other, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := c.Clean(); err != nil || len(c.Usage()) > 0 {
		t.Fatal(err, c.Usage())
	}
	if _, err := os.Stat(other); err != nil {
		t.Error(err)
	}
}
