// Package executable reads what a kernel and a loader look at in a file, from a stream.
package executable

import (
	"bytes"
	"io"
	"slices"

	"github.com/everyarch/everyarch/images/platform"
)

// Format is what a file's first bytes say it is.
type Format uint8

// The formats.
const (
	Empty Format = iota
	Data
	Text
	Script    // starts with #!
	BOMScript // has a byte order mark before its #!
	ErrorPage // HTML, XML, JSON or a web server's plain refusal
	LFSPointer
	Archive
	ELF
	MachO
	PE
)

// String names the format as the object of a sentence.
func (f Format) String() string {
	return [...]string{
		Empty: "an empty file", Data: "a data file", Text: "a text file with no #! line", Script: "a script",
		BOMScript: "a script with a byte order mark before its #!", ErrorPage: "a web page or a server's error message",
		LFSPointer: "a Git LFS pointer", Archive: "an archive or a compressed file",
		ELF: "an ELF file", MachO: "a macOS program", PE: "a Windows program",
	}[f]
}

// Facts describe one file.
type Facts struct {
	Format Format
	// Shebang is a script's first line after the #!, as far as the kernel reads it.
	Shebang string
	// Binary is set for ELF, MachO and PE.
	Binary *Binary
}

// Role is what a binary is for.
type Role uint8

// The roles.
const (
	Program Role = iota
	Library
	Object // relocatable code, a core dump, or bytecode for a virtual machine
)

// Binary describes machine code. All but its first three fields are for ELF.
type Binary struct {
	// Platforms has one entry, or more for a universal Mach-O file, or none if the header is cut short.
	Platforms []platform.Platform
	Role      Role
	// Damage says why the file cannot be loaded, such as "is cut short".
	Damage string

	BigEndian bool
	// Level is the CPU that the code needs, as a platform's variant names it; LevelFrom says how that is known.
	Level, LevelFrom string
	// GoVersion and GoModules are a Go program's build information; debug.ParseBuildInfo reads the second.
	GoVersion, GoModules string
	// SmallPages is set if the segments cannot be loaded with 64K pages.
	SmallPages bool
	Interp     string
	Linking    *Linking
	// Missed lists the parts that had gone by before they were known to be needed.
	// Until Inspect has been given them and missed nothing, Interp and Linking are not whole.
	Missed []Part
}

// RunsOn reports whether the file holds code for the platform's system and architecture.
func (b *Binary) RunsOn(p platform.Platform) bool {
	return slices.ContainsFunc(b.Platforms, func(own platform.Platform) bool { return own.OS == p.OS && own.Arch == p.Arch })
}

// Describe names the file for a message, such as "a program for linux/arm64".
func (f Facts) Describe() string {
	if f.Binary == nil || len(f.Binary.Platforms) == 0 {
		return f.Format.String()
	}
	role := [...]string{Program: "a program", Library: "a library", Object: "an object file"}[f.Binary.Role]
	return role + " for " + platform.Join(f.Binary.Platforms)
}

// headSize is how much of a file the kernel reads to choose its format.
const headSize = 256

// Inspect reads a file of the given size from its start, as far as it needs and in bounded memory.
// It returns an error only if r does. To complete facts that Missed something, pass all that was
// missed so far as keep.
func Inspect(r io.Reader, size int64, keep ...Part) (*Facts, error) {
	head := make([]byte, min(size, headSize))
	if _, err := io.ReadFull(r, head); err != nil {
		return nil, err
	}
	read := binaryReader(head)
	if read == nil {
		return sniff(head), nil
	}
	file := newStream(io.MultiReader(bytes.NewReader(head), r), size, keep)
	defer file.release()
	facts := read(file)
	if facts == nil {
		facts = sniff(head)
	}
	return facts, file.err
}

// binaryReader returns the reader for a file's magic number. That gives nil if the file only looked like one.
func binaryReader(head []byte) func(*stream) *Facts {
	switch string(head[:min(4, len(head))]) {
	case "\x7fELF":
		return readELF
	case "\xcf\xfa\xed\xfe", "\xce\xfa\xed\xfe", "\xca\xfe\xba\xbe", "\xca\xfe\xba\xbf":
		return readMachO
	}
	if bytes.HasPrefix(head, []byte("MZ")) {
		return readPE
	}
	return nil
}
