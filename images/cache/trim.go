package cache

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/everyarch/everyarch/internal/atomicfile"
)

// inUseFor is how long another run may still be working in a directory or a temporary file.
const inUseFor = time.Hour

// Usage is what one kind of entry takes up.
type Usage struct {
	Kind    string `json:"kind"`
	Entries int    `json:"entries"`
	Bytes   int64  `json:"bytes"`
}

type entry struct {
	kind, path string
	size       int64
	used       time.Time
	directory  bool
}

// Dir returns the directory that holds the entries.
func (c *Cache) Dir() string { return c.root }

// Limit returns the size in bytes that Trim keeps to.
func (c *Cache) Limit() int64 { return c.limit }

// Usage returns the size of each kind, sorted by name.
func (c *Cache) Usage() []Usage {
	usage := []Usage{}
	for _, e := range c.entries() {
		if len(usage) == 0 || usage[len(usage)-1].Kind != e.kind {
			usage = append(usage, Usage{Kind: e.kind})
		}
		usage[len(usage)-1].Entries++
		usage[len(usage)-1].Bytes += e.size
	}
	return usage
}

// Clean removes every entry.
func (c *Cache) Clean() error { return os.RemoveAll(c.root) }

// Trim removes what killed runs left, then the entries longest unused until the
// cache is within its limit. It costs nothing after a run that stored nothing.
func (c *Cache) Trim() {
	if c == nil || !c.grew.Swap(false) {
		return
	}
	entries := c.entries()
	slices.SortFunc(entries, func(a, b entry) int { return b.used.Compare(a.used) })
	var kept int64
	for _, e := range entries {
		temporary := strings.HasPrefix(filepath.Base(e.path), atomicfile.TempPrefix)
		inUse := (temporary || e.directory) && time.Since(e.used) < inUseFor
		if !inUse && (temporary || kept+e.size > c.limit) {
			_ = os.RemoveAll(e.path)
			continue
		}
		kept += e.size
	}
}

func (c *Cache) entries() []entry {
	var entries []entry
	kinds, _ := os.ReadDir(c.root)
	for _, kind := range kinds {
		children, _ := os.ReadDir(filepath.Join(c.root, kind.Name()))
		for _, child := range children {
			info, err := child.Info()
			if err != nil {
				continue
			}
			e := entry{kind.Name(), filepath.Join(c.root, kind.Name(), child.Name()), info.Size(), info.ModTime(), info.IsDir()}
			if e.directory {
				e.size = treeSize(e.path)
			}
			entries = append(entries, e)
		}
	}
	return entries
}

func treeSize(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, child fs.DirEntry, err error) error {
		if err == nil && !child.IsDir() {
			if info, err := child.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
