//go:build !linux && !darwin

package filetree

import "io/fs"

// stamp is empty without a change time, so contents are always read.
func stamp(fs.FileInfo) string { return "" }

func hardLinkID(fs.FileInfo) (id fileID, linked bool) { return id, false }

func deviceNumbers(fs.FileInfo) (major, minor int64) { return 0, 0 }
