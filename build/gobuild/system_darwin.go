package gobuild

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func changeTime(stat *syscall.Stat_t) int64 { return stat.Ctimespec.Nano() }

func memorySize() uint64 {
	size, _ := unix.SysctlUint64("hw.memsize")
	return size
}
