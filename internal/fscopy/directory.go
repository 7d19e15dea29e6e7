package fscopy

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

const ownerAccess fs.FileMode = 0o700

type unfinishedDirectory struct {
	task
	existed bool
}

func (c *Copier) directory(t task, exists bool) error {
	id, links := identify(t.info)
	switch {
	case links > 0 && c.ancestors[id]:
		return fmt.Errorf("cannot copy cyclic symbolic link %s", Quote(t.from))
	case links > 0 && c.made[id]:
		return fmt.Errorf("cannot copy a directory, %s, into itself, %s", Quote(t.from), Quote(t.to))
	case !exists:
		if err := c.makeDirectory(t); err != nil {
			return err
		}
	case c.Existing == Replace:
		unlock(t.to)
	}
	c.ancestors[id] = true
	defer delete(c.ancestors, id)

	names, err := list(t.from)
	for _, name := range names {
		child := task{from: Join(t.from, name), to: Join(t.to, name)}
		var err error
		if child.info, err = stat(child.from, c.Follow == FollowAll); err != nil {
			c.record(failure("stat", child.from, err))
		} else {
			c.record(c.entry(child, exists))
		}
	}
	if c.Keep != 0 || !exists && t.info.Mode()&ownerAccess != ownerAccess {
		c.unfinished = append(c.unfinished, unfinishedDirectory{t, exists})
	}
	return failure("access", t.from, err)
}

func (c *Copier) makeDirectory(t task) error {
	if err := os.Mkdir(t.to, c.firstMode(t.info)|t.info.Mode()&fs.ModeSticky|ownerAccess); err != nil {
		return failure("create directory", t.to, err)
	}
	c.logCopy(t)
	// A link or a mount in the source can lead here, and the copy would then never end.
	made, err := os.Lstat(t.to)
	if err == nil {
		id, _ := identify(made)
		c.made[id] = true
	}
	return failure("stat", t.to, err)
}

func (c *Copier) finish(d unfinishedDirectory) error {
	there, err := os.Stat(d.to)
	if err != nil {
		return failure("stat", d.to, err)
	}
	if d.existed && c.Existing == Replace && !isOurs(there) {
		// A volume's root belongs to the kubelet.
		return nil
	}
	if lent := ownerAccess &^ d.info.Mode(); !d.existed && lent != 0 && c.Keep&KeepMode == 0 {
		if err := os.Chmod(d.to, there.Mode()&^lent); err != nil {
			return failure("set permissions of", d.to, err)
		}
	}
	return c.keepAttributes(d.task)
}

func list(directory string) ([]string, error) {
	file, err := os.Open(directory)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

// unlock lets us change a read-only directory. If it is not ours, the change itself reports that.
func unlock(directory string) {
	if info, err := os.Lstat(directory); err == nil && info.IsDir() && info.Mode()&ownerAccess != ownerAccess {
		_ = os.Chmod(directory, info.Mode()|ownerAccess)
	}
}

// Join adds a name to a path. Unlike filepath.Join it leaves ".." to the kernel, which knows the links.
func Join(directory, name string) string {
	return strings.TrimRight(directory, "/") + "/" + name
}
