package executable

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"math/bits"
	"regexp"
)

const (
	noteProperty     = 5          // NT_GNU_PROPERTY_TYPE_0
	propertyX86Needs = 0xc0008002 // GNU_PROPERTY_X86_ISA_1_NEEDED
	sectionARMAttrs  = 0x70000003 // SHT_ARM_ATTRIBUTES
	maxBuildInfo     = 256 << 10
)

var (
	buildInfoMagic = []byte("\xff Go buildinf:")
	goLevelSetting = regexp.MustCompile(`\nbuild\t(GOAMD64|GOARM64|GOARM|GOPPC64)=([\w.]+)`)
)

// readLevel finds the CPU that the file says it needs, and its Go build information.
func (f *elfFile) readLevel(b *Binary, static bool) {
	// Without a build ID, a Go program has no note either.
	mayBeGo := static
	for _, s := range f.segments {
		if s.Type != elf.PT_NOTE || s.Off > windowSize {
			continue
		}
		f.eachNote(f.read(s.Off, min(s.Filesz, maxTable)), s.Align, func(owner string, kind uint64, content []byte) {
			mayBeGo = mayBeGo || owner == "Go"
			if owner == "GNU" && kind == noteProperty && f.machine == elf.EM_X86_64 {
				if needs := bits.Len64(f.x86Needs(content)); needs > 1 {
					b.Level, b.LevelFrom = fmt.Sprintf("v%d", needs), "its ELF note"
				}
			}
		})
	}
	if f.machine == elf.EM_ARM {
		// The attributes lie just before the section table, at the end.
		f.keep(uint64(max(0, f.size-2*partSize)), 2*partSize)
	}
	if mayBeGo {
		b.GoVersion, b.GoModules = f.goBuildInfo()
	}
	if setting := goLevelSetting.FindStringSubmatch(b.GoModules); setting != nil {
		name, level := setting[1], setting[2]
		if name == "GOARM" {
			level = "v" + level
		}
		if level > b.Level {
			b.Level, b.LevelFrom = level, name+"="+setting[2]
		}
	} else if f.machine == elf.EM_ARM && !f.wide {
		b.Level, b.LevelFrom = f.armLevel(), "its ARM attributes"
	}
}

func (f *elfFile) eachNote(notes []byte, align uint64, visit func(owner string, kind uint64, content []byte)) {
	if align != 8 {
		align = 4
	}
	for len(notes) >= 12 {
		ownerEnd := 12 + f.field(notes, 0, 4)
		start := roundUp(ownerEnd, align)
		end := start + f.field(notes, 4, 4)
		if end > uint64(len(notes)) {
			return
		}
		visit(cString(notes[12:ownerEnd]), f.field(notes, 8, 4), notes[start:end])
		notes = notes[min(uint64(len(notes)), roundUp(end, align)):]
	}
}

// x86Needs returns a bit for each of the levels v1 to v4 that the properties ask for.
func (f *elfFile) x86Needs(properties []byte) uint64 {
	for at := uint64(0); at+12 <= uint64(len(properties)); at += 8 + roundUp(f.field(properties, at+4, 4), 8) {
		if f.field(properties, at, 4) == propertyX86Needs {
			return f.field(properties, at+8, 4) & 0xf
		}
	}
	return 0
}

func roundUp(n, unit uint64) uint64 { return (n + unit - 1) / unit * unit }

// goBuildInfo reads what Go 1.18 and later put in a writable segment. debug/buildinfo needs the whole file.
func (f *elfFile) goBuildInfo() (version, modules string) {
	const headerSize, flagsAt, inlineFlag, sentinelSize = 32, 15, 2, 16
	for _, s := range f.segments {
		if s.Type != elf.PT_LOAD || s.Flags&elf.PF_W == 0 {
			continue
		}
		at, found := f.search(s.Off, s.Filesz, func(part []byte) int { return bytes.Index(part, buildInfoMagic) })
		if !found {
			continue
		}
		info := f.read(at, maxBuildInfo)
		if len(info) < headerSize || info[flagsAt]&inlineFlag == 0 {
			break
		}
		version, info = cutString(info[headerSize:])
		if modules, _ = cutString(info); len(modules) > 2*sentinelSize {
			return version, modules[sentinelSize : len(modules)-sentinelSize]
		}
	}
	return version, ""
}

// cutString takes a string with its length before it from the start of data.
func cutString(data []byte) (text string, rest []byte) {
	length, n := binary.Uvarint(data)
	if n <= 0 || length > uint64(len(data)-n) {
		return "", nil
	}
	return string(data[n:][:length]), data[n:][length:]
}

// armLevel reads Tag_CPU_arch, which only a section holds.
func (f *elfFile) armLevel() string {
	const entrySize = 40
	sections := f.read(f.field(f.header, 32, 4), min(maxTable, entrySize*f.field(f.header, 48, 2)))
	for at := uint64(0); at < uint64(len(sections)); at += entrySize {
		if f.field(sections, at+4, 4) == sectionARMAttrs {
			return armArchitecture(f.read(f.field(sections, at+16, 4), min(maxPath, f.field(sections, at+20, 4))))
		}
	}
	return ""
}

func armArchitecture(section []byte) string {
	const tagRawName, tagName, tagArch, tagConformance = 4, 5, 6, 67
	// The file's attributes follow the vendor's name, their own tag and a length.
	_, attributes, _ := bytes.Cut(section, []byte("aeabi\x00\x01"))
	for attributes = attributes[min(4, len(attributes)):]; len(attributes) >= 2; {
		switch attributes[0] {
		case tagRawName, tagName, tagConformance:
			_, attributes, _ = bytes.Cut(attributes, []byte{0})
		case tagArch:
			switch arch, _ := binary.Uvarint(attributes[1:]); {
			case arch <= 5:
				return "v5"
			case arch == 10 || arch == 13:
				return "v7"
			case arch <= 12:
				return "v6"
			}
			return "v8"
		default:
			return ""
		}
	}
	return ""
}
