//go:build linux || darwin

package filetree

import (
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// settleTime exceeds the coarsest file system clock. Within one tick, a second write would leave the times as they are.
const settleTime = 3 * time.Second

// stamp rests on the inode's change time, which no program can set back.
func stamp(info fs.FileInfo) string {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return ""
	}
	changed := changeTime(stat)
	if changed.Unix() <= 1 || time.Since(changed) < settleTime {
		return ""
	}
	return fmt.Sprintf("%x.%x.%x.%x", stat.Dev, stat.Ino, info.ModTime().UnixNano(), changed.UnixNano())
}

func hardLinkID(info fs.FileInfo) (id fileID, linked bool) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return id, false
	}
	return fileID{device: widen(stat.Dev), inode: stat.Ino}, stat.Nlink > 1
}

func deviceNumbers(info fs.FileInfo) (major, minor int64) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return 0, 0
	}
	return int64(unix.Major(widen(stat.Rdev))), int64(unix.Minor(widen(stat.Rdev)))
}

// widen takes a device number, whose type differs between systems.
func widen[T int32 | uint32 | uint64](number T) uint64 { return uint64(number) }
