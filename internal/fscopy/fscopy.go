// Package fscopy copies files and trees as GNU cp does. The util image's programs
// share it, so it links little, and needs no temporary directory or user database.
package fscopy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
)

// Follow says which symbolic links are replaced by what they point to.
type Follow int

// The choices of cp's -P, -H and -L.
const (
	FollowNone Follow = iota
	FollowSource
	FollowAll
)

// Keep is a set of attributes that a copy takes from its original.
type Keep uint

// Without KeepMode, a new file gets its original's permissions less the umask.
const (
	KeepMode Keep = 1 << iota
	KeepOwner
	KeepTimes
	KeepHardLinks
	KeepXattrs
)

// Existing says what happens to a file that is in the way.
type Existing int

const (
	// Overwrite writes into the file, and through a symbolic link.
	Overwrite Existing = iota
	// Force is Overwrite, but removes a file that cannot be opened.
	Force
	// Skip leaves the file alone.
	Skip
	// Replace removes the file first, even from a read-only directory of ours.
	Replace
)

// Options say how to copy. The zero value copies one file or link.
type Options struct {
	Recursive bool
	Follow    Follow
	Keep      Keep
	Existing  Existing
	// SkipDevices leaves out devices and sockets.
	SkipDevices bool
	// Log, if set, receives the lines of cp -v.
	Log func(line string)
}

// Mirror returns the options for an OLM init container: exact modes, links as links,
// and success on top of whatever an earlier run left.
func Mirror() Options {
	return Options{Recursive: true, Follow: FollowSource, Keep: KeepMode, Existing: Replace, SkipDevices: true}
}

// Copier copies one source after another, and keeps hard links among them.
type Copier struct {
	Options
	firstCopies map[identity]string
	// made holds the directories that were created, and ancestors those being read.
	made, ancestors map[identity]bool
	// unfinished directories, deepest first, get their attributes once their files are written.
	unfinished []unfinishedDirectory
	pool       pool
	mutex      sync.Mutex
	errs       []error
}

// task is one entry to copy.
type task struct {
	from, to string
	info     fs.FileInfo // of from
}

// New returns a Copier.
func New(options Options) *Copier {
	return &Copier{Options: options, firstCopies: map[identity]string{}, made: map[identity]bool{}, ancestors: map[identity]bool{}}
}

// Copy makes to a copy of from. It goes on after a failure, and returns every error.
func (c *Copier) Copy(from, to string) error {
	info, err := stat(from, c.Follow != FollowNone)
	if err != nil {
		return failure("stat", from, err)
	}
	if info.IsDir() {
		if !c.Recursive {
			return fmt.Errorf("-r not specified; omitting directory %s", Quote(from))
		}
		if Within(to, from) {
			return fmt.Errorf("cannot copy a directory, %s, into itself, %s", Quote(from), Quote(to))
		}
	}
	c.errs, c.unfinished = nil, nil
	c.record(c.entry(task{from, to, info}, true))
	c.pool.wait()
	for _, directory := range c.unfinished {
		c.record(c.finish(directory))
	}
	return errors.Join(c.errs...)
}

// entry copies anything. Where nothing can be in the way, it saves the look.
func (c *Copier) entry(t task, mayExist bool) error {
	if c.SkipDevices && t.info.Mode()&(fs.ModeDevice|fs.ModeSocket) != 0 {
		return nil
	}
	way := free
	if mayExist {
		var err error
		if way, err = c.makeWay(t); err != nil || way == skipped {
			return err
		}
	}
	if t.info.IsDir() {
		return c.directory(t, way == occupied)
	}
	c.logCopy(t)
	id, links := identify(t.info)
	if c.Keep&KeepHardLinks == 0 || links == 0 || links == 1 && c.Follow != FollowAll {
		if way == free && t.info.Mode().IsRegular() && len(c.ancestors) > 0 {
			c.pool.add(t.info.Size(), func() { c.record(c.file(t, free)) })
			return nil
		}
		return c.file(t, way)
	}
	if first, found := c.firstCopies[id]; found {
		return c.hardLink(first, t.to, way)
	}
	err := c.file(t, way)
	if err == nil {
		c.firstCopies[id] = t.to
	}
	return err
}

func (c *Copier) record(err error) {
	if err != nil {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.errs = append(c.errs, err)
	}
}

func (c *Copier) logCopy(t task) {
	if c.Log != nil {
		c.Log(Quote(t.from) + " -> " + Quote(t.to))
	}
}

func stat(path string, follow bool) (fs.FileInfo, error) {
	if follow {
		return os.Stat(path)
	}
	return os.Lstat(path)
}

// failure words an error as cp does, with the name quoted. It returns nil for nil.
func failure(action, path string, err error) error {
	if err == nil {
		return nil
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("cannot %s %s: %w", action, Quote(path), err)
}
