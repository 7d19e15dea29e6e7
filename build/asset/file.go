package asset

import (
	"context"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/everyarch/everyarch/images/executable"
	"github.com/everyarch/everyarch/images/platform"
)

const maxLinks = 40

// File is an entry with what it holds. A link holds what it leads to within the archive.
type File struct {
	Entry
	facts executable.Facts
	// offset and length say where Read put the content.
	offset, length int64
}

// Read describes the files in an archive, or the one file that is no archive, in one pass.
// It writes their contents to spool one after another, so that none is unpacked twice.
func Read(ctx context.Context, archive string, spool io.Writer) ([]File, error) {
	var entries []File
	var spooled int64
	last := map[string]int{}
	err := walk(ctx, archive, func(entry Entry, content io.Reader) error {
		file := File{Entry: entry}
		if entry.Link == "" {
			facts, err := executable.Inspect(io.TeeReader(content, spool), entry.Size)
			if err == nil {
				_, err = io.Copy(spool, content)
			}
			if err != nil {
				return err
			}
			file.facts, file.offset, file.length = *facts, spooled, entry.Size
			spooled += entry.Size
		}
		last[entry.Name], entries = len(entries), append(entries, file)
		return nil
	})
	var files []File
	for position, file := range entries {
		// Unpacking keeps the last of two namesakes, and refuses what leaves the directory.
		if last[file.Name] != position || !fs.ValidPath(path.Join("./", file.Name)) {
			continue
		}
		if target, found := follow(file, entries, last); found {
			file.facts, file.offset, file.length = target.facts, target.offset, target.length
			files = append(files, file)
		}
	}
	return files, err
}

func follow(file File, entries []File, positions map[string]int) (target File, found bool) {
	for range maxLinks {
		if file.Link == "" {
			return file, true
		}
		at, found := positions[file.Link]
		if !found {
			break
		}
		file = entries[at]
	}
	return File{}, false
}

// Content reads the file from the spool that Read filled.
func (f File) Content(spool io.ReaderAt) io.Reader {
	return io.NewSectionReader(spool, f.offset, f.length)
}

// IsProgram reports whether the file is a whole program, for any platform.
func (f File) IsProgram() bool {
	b := f.facts.Binary
	return b != nil && b.Role == executable.Program && b.Damage == ""
}

// IsErrorPage reports whether the file is a server's message.
func (f File) IsErrorPage() bool { return f.facts.Format == executable.ErrorPage }

// IsBroken reports whether the file is what a failed build or download leaves.
func (f File) IsBroken() bool {
	if b := f.facts.Binary; b != nil {
		return b.Damage != ""
	}
	return slices.Contains([]executable.Format{executable.Empty, executable.ErrorPage, executable.LFSPointer}, f.facts.Format)
}

// Platforms returns those that the file has code for.
func (f File) Platforms() []platform.Platform {
	if f.facts.Binary == nil {
		return nil
	}
	return f.facts.Binary.Platforms
}

// RunsOn reports whether the file is a program for the platform.
func (f File) RunsOn(p platform.Platform) bool { return f.IsProgram() && !f.IsForeignTo(p) }

// IsForeignTo reports whether the file is a program or library for another platform.
func (f File) IsForeignTo(p platform.Platform) bool {
	b := f.facts.Binary
	if b == nil || b.Role == executable.Object || b.Damage != "" {
		return false
	}
	if p.Arch == "arm" && b.Level > p.Variant {
		return true
	}
	return !slices.ContainsFunc(append([]string{p.OS}, alsoMarkedAs[p.OS]...), func(system string) bool {
		return b.RunsOn(platform.Platform{OS: system, Arch: p.Arch})
	})
}

// alsoMarkedAs lists the systems whose programs' headers may not name them.
var alsoMarkedAs = map[string][]string{
	"android": {"linux"}, "dragonfly": {"linux"}, "netbsd": {"linux"}, "openbsd": {"linux"},
	"solaris": {"linux"}, "illumos": {"linux", "solaris"}, "ios": {"darwin"},
}

// What describes the file for a message, such as "a program for linux/arm64".
func (f File) What() string {
	switch b := f.facts.Binary; {
	case f.IsErrorPage():
		return "an error page (HTML or another message from a server)"
	case f.facts.Format == executable.Text:
		return "plain text"
	case b != nil && b.Damage != "":
		return f.facts.Format.String() + " that " + b.Damage
	case b != nil && b.Level != "" && b.Platforms[0].Arch == "arm":
		return f.facts.Describe() + "/" + b.Level
	}
	return f.facts.Describe()
}

// Within names the file for a message.
func (f File) Within(archive string) string {
	if f.Name == "" {
		return archive
	}
	return f.Name + " in " + archive
}
