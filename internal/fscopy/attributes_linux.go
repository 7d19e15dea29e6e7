package fscopy

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

func raw(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

//nolint:unconvert // The fields' widths differ between architectures.
func identify(info fs.FileInfo) (id identity, links uint64) {
	return identity{uint64(raw(info).Dev), raw(info).Ino}, uint64(raw(info).Nlink)
}

func isOurs(info fs.FileInfo) bool { return int(raw(info).Uid) == os.Geteuid() }

func makeNode(path string, info fs.FileInfo, mode fs.FileMode) error {
	return unix.Mknod(path, raw(info).Mode&unix.S_IFMT|uint32(mode), int(raw(info).Rdev))
}

// linkFlags makes a call act on a copied link itself, but through a link that a file was written through.
func linkFlags(info fs.FileInfo) int {
	if isLink(info) {
		return unix.AT_SYMLINK_NOFOLLOW
	}
	return 0
}

func setTimes(path string, info fs.FileInfo) error {
	times := []unix.Timespec{unix.Timespec(raw(info).Atim), unix.Timespec(raw(info).Mtim)}
	return unix.UtimesNanoAt(unix.AT_FDCWD, path, times, linkFlags(info))
}

func setOwner(path string, info fs.FileInfo) error {
	err := unix.Fchownat(unix.AT_FDCWD, path, int(raw(info).Uid), int(raw(info).Gid), linkFlags(info))
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.EINVAL) {
		_ = unix.Fchownat(unix.AT_FDCWD, path, -1, int(raw(info).Gid), linkFlags(info))
		return errMayNotGiveAway
	}
	return err
}

// copyXattrs does what the destination allows, as cp -a does. Access control lists count as the mode.
func copyXattrs(t task, keep Keep) {
	if keep&(KeepXattrs|KeepMode) == 0 {
		return
	}
	if size, err := unix.Listxattr(t.from, nil); err != nil || size == 0 {
		return
	}
	const kernelLimit = 64 << 10
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	size, err := unix.Listxattr(t.from, buffer[:kernelLimit])
	if err != nil || size == 0 {
		return
	}
	for name := range strings.SplitSeq(string(buffer[:size-1]), "\x00") {
		needs := KeepXattrs
		if strings.HasPrefix(name, "system.posix_acl_") {
			needs = KeepMode
		}
		if size, err := unix.Getxattr(t.from, name, buffer[:kernelLimit]); err == nil && keep&needs != 0 {
			_ = unix.Setxattr(t.to, name, buffer[:size], 0)
		}
	}
}
