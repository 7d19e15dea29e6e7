package fscopy

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// identity tells files apart.
type identity struct{ device, inode uint64 }

// Within reports whether path is directory, or lies below it, once links and mounts
// are resolved. The end of path need not exist.
func Within(path, directory string) bool {
	outer, err := os.Stat(directory)
	if err != nil {
		return false
	}
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		if os.SameFile(info, outer) {
			return true
		}
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
	}
	for err != nil || !info.IsDir() {
		parent, _ := filepath.Split(strings.TrimRight(path, "/"))
		if parent == path || parent == "" && path == "." {
			return false
		} else if path = parent; path == "" {
			path = "."
		}
		info, err = os.Stat(path)
	}
	for !os.SameFile(info, outer) {
		path = Join(path, "..")
		parent, err := os.Stat(path)
		if err != nil || os.SameFile(parent, info) {
			return false
		}
		info = parent
	}
	return true
}

// SameDevice reports whether two files are on one file system.
func SameDevice(a, b fs.FileInfo) bool {
	idA, _ := identify(a)
	idB, _ := identify(b)
	return idA.device == idB.device
}

// Clear removes path and all below it, read-only directories included, and follows no link.
// A directory that can only be emptied, such as a mount point, stays.
func Clear(path string) error {
	path = filepath.Clean(path)
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return failure("stat", path, err)
	} else if !info.IsDir() {
		return failure("remove", path, os.Remove(path))
	}
	unlock(path)
	names, err := list(path)
	if err != nil {
		return failure("access", path, err)
	}
	for _, name := range names {
		if child := Join(path, name); os.Remove(child) != nil {
			if err := Clear(child); err != nil {
				return err
			}
		}
	}
	_ = os.Remove(path)
	return nil
}
