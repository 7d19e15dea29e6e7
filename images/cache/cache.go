// Package cache keeps answers on disk between runs. It is disposable: any fault is a miss.
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/everyarch/everyarch/internal/atomicfile"
)

// touchAfter spares a write on most hits, while keeping the order of use good enough for Trim.
const touchAfter = time.Hour

// Cache is safe for parallel goroutines and processes. A nil Cache holds nothing.
type Cache struct {
	root  string
	limit int64
	grew  atomic.Bool
}

// Open returns the cache in dir, which Trim keeps under limit bytes.
func Open(dir string, limit int64) *Cache {
	// Everything lives one level down, so that Clean is safe in a directory that holds other things.
	return &Cache{root: filepath.Join(dir, "everyarch-v1"), limit: limit}
}

// Get returns what Put stored. A kind is a directory name; a key is any text, and
// must name everything that the value depends on, its format included.
func (c *Cache) Get(kind, key string) ([]byte, bool) {
	if c == nil {
		return nil, false
	}
	path := c.path(kind, key)
	stored, err := os.ReadFile(path)
	if err != nil || len(stored) < sha256.Size {
		return nil, false
	}
	sum, value := stored[:sha256.Size], stored[sha256.Size:]
	if !bytes.Equal(sum, checksum(key, value)) {
		return nil, false
	}
	touch(path)
	return value, true
}

// Put stores a value if it can.
func (c *Cache) Put(kind, key string, value []byte) {
	path, ok := c.Path(kind, key)
	if !ok {
		return
	}
	file, err := atomicfile.Create(filepath.Dir(path))
	if err != nil {
		return
	}
	defer file.Discard()
	for _, part := range [][]byte{checksum(key, value), value} {
		if _, err := file.Write(part); err != nil {
			return
		}
	}
	_ = file.Commit(path, 0o600)
}

// Path returns a stable place for a file or directory that the caller writes, locks and
// checks itself. Its parent exists. It counts as used now, and Trim removes it as a whole.
func (c *Cache) Path(kind, key string) (path string, ok bool) {
	if c == nil {
		return "", false
	}
	path = c.path(kind, key)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", false
	}
	c.grew.Store(true)
	now := time.Now()
	_ = os.Chtimes(path, now, now)
	return path, true
}

func (c *Cache) path(kind, key string) string {
	name := sha256.Sum256([]byte(key))
	return filepath.Join(c.root, kind, hex.EncodeToString(name[:20]))
}

func checksum(key string, value []byte) []byte {
	hash := sha256.New()
	hash.Write([]byte(key))
	hash.Write(value)
	return hash.Sum(nil)
}

func touch(path string) {
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > touchAfter {
		now := time.Now()
		_ = os.Chtimes(path, now, now)
	}
}
