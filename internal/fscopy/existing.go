package fscopy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// way is the state of a destination.
type way int

const (
	free way = iota
	occupied
	skipped
)

// makeWay decides about whatever is at the destination, and removes it if it must go.
func (c *Copier) makeWay(t task) (way, error) {
	there, err := os.Lstat(t.to)
	if errors.Is(err, fs.ErrNotExist) {
		return free, nil
	} else if err != nil {
		return skipped, failure("stat", t.to, err)
	}
	if isLink(there) && c.readsContent(t.info) && c.Existing != Replace {
		switch there, err = os.Stat(t.to); {
		case errors.Is(err, fs.ErrNotExist):
			c.logCopy(t)
			return skipped, fmt.Errorf("not writing through dangling symlink %s", Quote(t.to))
		case errors.Is(err, syscall.ELOOP) && c.Existing == Force:
			return occupied, nil
		case err != nil:
			return skipped, failure("stat", t.to, err)
		}
	}
	if t.info.IsDir() && there.IsDir() && !os.SameFile(t.info, there) {
		return occupied, nil
	}
	// What is about to change may be a file that the pool is still reading.
	c.pool.wait()
	_, links := identify(there)
	switch {
	case c.Existing == Skip && !t.info.IsDir():
		return skipped, nil
	case isLink(t.info) && os.SameFile(t.info, there) && !sameEntry(t.from, t.to):
		return skipped, nil
	case os.SameFile(t.info, there) || pointsAt(t, there):
		return skipped, fmt.Errorf("%s and %s are the same file", Quote(t.from), Quote(t.to))
	case there.IsDir():
		return skipped, fmt.Errorf("cannot overwrite directory %s with non-directory", Quote(t.to))
	case c.Existing == Replace:
		return free, c.remove(t.to)
	case t.info.IsDir():
		return skipped, fmt.Errorf("cannot overwrite non-directory %s with directory %s", Quote(t.to), Quote(t.from))
	case c.Keep&KeepHardLinks != 0 && links > 1, c.Follow == FollowNone && !t.info.Mode().IsRegular():
		return free, c.remove(t.to)
	}
	return occupied, nil
}

// pointsAt reports whether the source is a link to the destination, whose only copy it would replace.
func pointsAt(t task, there fs.FileInfo) bool {
	if !isLink(t.info) || isLink(there) {
		return false
	}
	target, err := os.Stat(t.from)
	if err != nil || !os.SameFile(target, there) {
		return false
	}
	resolved, err := filepath.EvalSymlinks(t.from)
	return err != nil || sameEntry(resolved, t.to)
}

// sameEntry reports whether two paths are one name in one directory, which hard links are not.
func sameEntry(a, b string) bool {
	directoryA, nameA := filepath.Split(a)
	directoryB, nameB := filepath.Split(b)
	infoA, errA := os.Stat(directoryA + ".")
	infoB, errB := os.Stat(directoryB + ".")
	return nameA == nameB && errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (c *Copier) remove(path string) error {
	err := os.Remove(path)
	if err == nil && c.Log != nil {
		c.Log("removed " + Quote(path))
	}
	return failure("remove", path, err)
}

func isLink(info fs.FileInfo) bool { return info.Mode()&fs.ModeSymlink != 0 }
