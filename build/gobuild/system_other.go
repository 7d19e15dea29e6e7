//go:build !linux && !darwin

package gobuild

import (
	"io/fs"
	"os/exec"
)

// stopAsGroup has nothing to do: a console sends Ctrl-C to all its processes.
func stopAsGroup(*exec.Cmd) {}

func stampOf(info fs.FileInfo) stamp {
	return stamp{Size: info.Size(), Modified: info.ModTime().UnixNano()}
}

func memorySize() uint64 { return 0 }
