package filetree

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// Add places a file or directory of this machine at a path, with modes that do not depend on
// the umask: mode if it is set, else 0755 for directories and programs and 0644 for the rest.
// A link is followed if it is the source itself, and kept if it is inside.
// A file that is added twice becomes a hard link, so that a layer with both paths stores it once.
func (e *Edit) Add(name, source string, mode fs.FileMode) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if err := e.makeAll(path.Dir(Clean(name)), directoryMode, nil); err != nil {
		return err
	}
	return e.add(Clean(name), source, info, mode)
}

// Exclude makes Add pass over some files and directories, under any of their names.
func (e *Edit) Exclude(paths []string) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			e.excluded = append(e.excluded, info)
		}
	}
}

func (e *Edit) add(name, source string, info fs.FileInfo, mode fs.FileMode) error {
	if slices.ContainsFunc(e.excluded, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
		return nil
	}
	switch info.Mode().Type() {
	case 0:
		return e.addFile(name, source, info, mode)
	case fs.ModeSymlink:
		target, err := os.Readlink(source)
		if err != nil {
			return err
		}
		return e.put(name, &Node{Mode: fs.ModeSymlink | fs.ModePerm, Target: filepath.ToSlash(target)})
	case fs.ModeDir:
		return e.addDirectory(name, source, mode)
	}
	return fmt.Errorf("%s is not a file, a directory or a link", source)
}

type addedFile struct {
	source string
	mode   fs.FileMode
}

func (e *Edit) addFile(name, source string, info fs.FileInfo, mode fs.FileMode) error {
	if info.Mode()&0o100 != 0 {
		mode = cmp.Or(mode, 0o755)
	}
	file := addedFile{source, cmp.Or(mode, 0o644)}
	if e.added == nil {
		e.added = map[addedFile]*Body{}
	}
	if e.added[file] == nil {
		e.added[file] = &Body{Size: info.Size(), Path: source, Stamp: stamp(info)}
	}
	return e.put(name, &Node{Mode: file.mode, Body: e.added[file]})
}

func (e *Edit) addDirectory(name, source string, mode fs.FileMode) error {
	if err := e.makeAll(name, directoryMode, nil); err != nil {
		return err
	}
	entries, err := os.ReadDir(source)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		inside := filepath.Join(source, entry.Name())
		if entry.IsDir() && onlyOutput(inside) {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if err := e.add(path.Join(name, entry.Name()), inside, info, mode); err != nil {
			return err
		}
	}
	return nil
}

// onlyOutput reports whether a directory is an output, or exists just to hold some.
func onlyOutput(dir string) bool {
	if isOutput(dir) {
		return true
	}
	entries, _ := os.ReadDir(dir)
	return len(entries) > 0 && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return !entry.IsDir() || !onlyOutput(filepath.Join(dir, entry.Name()))
	})
}
