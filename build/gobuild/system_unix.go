//go:build linux || darwin

package gobuild

import (
	"io/fs"
	"os/exec"
	"syscall"
)

// stopAsGroup makes a cancelled command end with its compilers and linker.
func stopAsGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = ownGroup()
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}

func stampOf(info fs.FileInfo) stamp {
	stat := info.Sys().(*syscall.Stat_t)
	return stamp{Size: info.Size(), Modified: info.ModTime().UnixNano(), Changed: changeTime(stat), Inode: stat.Ino}
}
