// Package hostpath resolves the paths that files give for other files on this machine.
package hostpath

import "path/filepath"

// From returns where name leads from dir. It may be absolute, and may have slashes on any system.
func From(dir, name string) string {
	name = filepath.FromSlash(name)
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}
