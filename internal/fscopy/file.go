package fscopy

import (
	"errors"
	"io/fs"
	"os"
)

// readsContent reports whether a file is copied by reading it. Without -R, pipes and devices are.
func (c *Copier) readsContent(info fs.FileInfo) bool {
	return info.Mode().IsRegular() || !c.Recursive && !isLink(info)
}

// file copies anything but a directory.
func (c *Copier) file(t task, way way) error {
	var err error
	if c.readsContent(t.info) {
		err = c.content(t, way)
	} else {
		err = c.node(t, way)
	}
	if err != nil {
		return err
	}
	return c.keepAttributes(t)
}

func (c *Copier) content(t task, way way) error {
	source, err := open(t.from, os.O_RDONLY, 0)
	if err != nil {
		return failure("open", t.from, err)
	}
	defer source.Close()
	destination, err := c.create(t, way)
	if err != nil {
		return failure("create regular file", t.to, err)
	}
	err = transfer(destination, source, t.info)
	if closeErr := destination.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		return failure("copy "+Quote(t.from)+" to", t.to, err)
	}
	return nil
}

func (c *Copier) create(t task, way way) (handle, error) {
	if way == occupied {
		file, err := open(t.to, os.O_WRONLY|os.O_TRUNC, 0)
		if err == nil || c.Existing != Force || c.remove(t.to) != nil {
			return file, err
		}
	}
	return open(t.to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, c.firstMode(t.info))
}

// node makes a symbolic link, pipe, socket or device.
func (c *Copier) node(t task, way way) error {
	if way == occupied && c.Existing == Force {
		if err := c.remove(t.to); err != nil {
			return err
		}
	}
	if !isLink(t.info) {
		return failure("create special file", t.to, makeNode(t.to, t.info, c.firstMode(t.info)))
	}
	target, err := os.Readlink(t.from)
	if err != nil {
		return failure("read symbolic link", t.from, err)
	}
	return failure("create symbolic link", t.to, os.Symlink(target, t.to))
}

func (c *Copier) hardLink(first, to string, way way) error {
	if way == occupied {
		if sameEntry(first, to) {
			return nil
		}
		if err := c.remove(to); err != nil {
			return err
		}
	}
	return failure("create hard link", to, os.Link(first, to))
}

// firstMode is the mode to create with. Until a copy has its owner, it is closed to the wrong group.
func (c *Copier) firstMode(info fs.FileInfo) fs.FileMode {
	if c.Keep&KeepOwner != 0 && c.Keep&KeepMode != 0 {
		return info.Mode() & ownerAccess
	}
	return info.Mode().Perm()
}

func (c *Copier) keepAttributes(t task) error {
	mode := t.info.Mode()
	if c.Keep&KeepTimes != 0 {
		if err := setTimes(t.to, t.info); err != nil {
			return failure("preserve times for", t.to, err)
		}
	}
	if c.Keep&KeepOwner != 0 {
		if err := setOwner(t.to, t.info); errors.Is(err, errMayNotGiveAway) {
			// These would lend out our own rights, not the original owner's.
			mode &^= fs.ModeSetuid | fs.ModeSetgid
		} else if err != nil {
			return failure("preserve ownership for", t.to, err)
		}
	}
	if isLink(t.info) {
		return nil
	}
	// After the owner, whose change drops file capabilities.
	copyXattrs(t, c.Keep)
	if c.Keep&KeepMode != 0 {
		return failure("preserve permissions for", t.to, os.Chmod(t.to, mode))
	}
	return nil
}

// errMayNotGiveAway is no failure: only root can keep another user's ownership.
var errMayNotGiveAway = errors.New("may not give files away")
