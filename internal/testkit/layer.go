package testkit

import (
	"archive/tar"
	"bytes"
	"path"
	"strings"
)

// Entry is one member of a layer.
type Entry struct {
	tar.Header
	Content []byte
}

// Layer is a list of entries, in the order of its tar.
type Layer []Entry

func entry(kind byte, name string, mode int64) Entry {
	return Entry{Header: tar.Header{Typeflag: kind, Name: strings.TrimPrefix(name, "/"), Mode: mode}}
}

// File returns a regular file of mode 0755.
func File[T string | []byte](name string, content T) Entry {
	file := entry(tar.TypeReg, name, 0o755)
	file.Content, file.Size = []byte(content), int64(len(content))
	return file
}

// Dir returns a directory of mode 0755.
func Dir(name string) Entry { return entry(tar.TypeDir, name+"/", 0o755) }

// Symlink returns a symbolic link.
func Symlink(name, target string) Entry {
	link := entry(tar.TypeSymlink, name, 0o777)
	link.Linkname = target
	return link
}

// HardLink returns a hard link.
func HardLink(name, target string) Entry {
	link := entry(tar.TypeLink, name, 0o755)
	link.Linkname = strings.TrimPrefix(target, "/")
	return link
}

// Whiteout returns the entry that removes a path of the layers below.
func Whiteout(name string) Entry { return File(path.Join(path.Dir(name), ".wh."+path.Base(name)), "") }

// Opaque returns the entry that hides what the layers below have in a directory.
func Opaque(dir string) Entry { return File(path.Join(dir, ".wh..wh..opq"), "") }

// WithMode returns the entry with another mode.
func (e Entry) WithMode(mode int64) Entry {
	e.Mode = mode
	return e
}

// WithOwner returns the entry with another owner.
func (e Entry) WithOwner(uid, gid int) Entry {
	e.Uid, e.Gid = uid, gid
	return e
}

// WithXattr returns the entry with one extended attribute.
func (e Entry) WithXattr(name, value string) Entry {
	e.PAXRecords = map[string]string{"SCHILY.xattr." + name: value}
	return e
}

// Tar returns the layer uncompressed.
func (l Layer) Tar() []byte {
	var out bytes.Buffer
	writer := tar.NewWriter(&out)
	for _, e := range l {
		must(writer.WriteHeader(&e.Header))
		_, err := writer.Write(e.Content)
		must(err)
	}
	must(writer.Close())
	return out.Bytes()
}

// must is for writes to memory, which fail only on a mistake in the test.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
