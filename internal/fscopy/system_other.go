//go:build !linux

package fscopy

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// The programs ship for Linux. Elsewhere they copy content, symbolic links, modes and times.

type handle = *os.File

func open(path string, flags int, mode fs.FileMode) (handle, error) {
	return os.OpenFile(path, flags, mode)
}

func transfer(to, from handle, _ fs.FileInfo) error {
	_, err := io.Copy(to, from)
	return err
}

// identify gives no links for a file that it cannot tell from others.
func identify(fs.FileInfo) (id identity, links uint64) { return identity{}, 0 }

func isOurs(fs.FileInfo) bool { return true }

func makeNode(string, fs.FileInfo, fs.FileMode) error { return errors.ErrUnsupported }

func setTimes(path string, info fs.FileInfo) error {
	if isLink(info) {
		return nil
	}
	return os.Chtimes(path, info.ModTime(), info.ModTime())
}

func setOwner(string, fs.FileInfo) error { return errMayNotGiveAway }

func copyXattrs(task, Keep) {}
