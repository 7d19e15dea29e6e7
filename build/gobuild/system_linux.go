package gobuild

import (
	"os"
	"strconv"
	"strings"
	"syscall"
)

// ownGroup also ends the go command when this process is killed.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func changeTime(stat *syscall.Stat_t) int64 { return stat.Ctim.Nano() }

// memorySize returns the machine's memory in bytes, or the container's where that is less.
func memorySize() uint64 {
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) != nil {
		return 0
	}
	size := uint64(info.Totalram) * uint64(info.Unit) //nolint:unconvert // narrower on 32-bit CPUs
	for _, path := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile(path)
		if limit, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
			size = min(size, limit)
		}
	}
	return size
}
