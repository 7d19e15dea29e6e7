package executable

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/platform"
)

const (
	cutShort  = "is cut short"
	largePage = 64 << 10
	maxPath   = 4096
)

// elfFile reads program headers only: sections can be stripped, and neither kernel nor loader needs them.
type elfFile struct {
	*stream
	order    binary.ByteOrder
	wide     bool
	machine  elf.Machine
	header   []byte
	segments []elf.ProgHeader
}

// number decodes an unsigned field, or gives zero if data ends before it does.
func number(order binary.ByteOrder, data []byte, offset, size uint64) uint64 {
	switch {
	case offset > uint64(len(data)) || size > uint64(len(data))-offset:
		return 0
	case size == 2:
		return uint64(order.Uint16(data[offset:]))
	case size == 4:
		return uint64(order.Uint32(data[offset:]))
	}
	return order.Uint64(data[offset:])
}

func (f *elfFile) field(data []byte, offset, size uint64) uint64 {
	return number(f.order, data, offset, size)
}

// word is the size of an address.
func (f *elfFile) word() uint64 {
	if f.wide {
		return 8
	}
	return 4
}

func readELF(file *stream) *Facts {
	b := &Binary{}
	facts := &Facts{Format: ELF, Binary: b}
	header := file.read(0, 64)
	if len(header) < 52 {
		b.Damage = cutShort
		return facts
	}
	f := &elfFile{stream: file, order: binary.LittleEndian, wide: elf.Class(header[elf.EI_CLASS]) == elf.ELFCLASS64, header: header}
	if b.BigEndian = elf.Data(header[elf.EI_DATA]) == elf.ELFDATA2MSB; b.BigEndian {
		f.order = binary.BigEndian
	}
	f.machine = elf.Machine(f.field(header, 18, 2))
	b.Platforms = []platform.Platform{{OS: elfSystem(elf.OSABI(header[elf.EI_OSABI])), Arch: elfArch(f.machine, f.wide, b.BigEndian)}}
	kind := elf.Type(f.field(header, 16, 2))
	if kind != elf.ET_EXEC && kind != elf.ET_DYN {
		b.Role = Object
		return facts
	}
	if b.Damage = f.readSegments(); b.Damage != "" {
		return facts
	}
	f.describe(b)
	if kind == elf.ET_DYN && b.Interp == "" && (f.field(header, 24, f.word()) == 0 || b.Linking != nil && len(b.Linking.Needed) > 0) {
		b.Role = Library
	}
	return facts
}

// readSegments reads the program headers, and returns what is wrong with them.
func (f *elfFile) readSegments() (damage string) {
	word := f.word()
	start, entrySize, count := f.field(f.header, 24+word, word), f.field(f.header, 30+3*word, 2), f.field(f.header, 32+3*word, 2)
	if uint64(len(f.header)) < 40+3*word {
		return cutShort
	}
	// The kernel has the same limit.
	if entrySize != 8+6*word || count == 0 || entrySize*count > 64<<10 {
		return "has no valid program headers"
	}
	f.keep(0, min(start, windowSize))
	table := f.read(start, entrySize*count)
	if uint64(len(table)) < entrySize*count {
		return cutShort
	}
	flagsAt := uint64(24)
	if f.wide {
		flagsAt = 4
	}
	for entry := range slices.Chunk(table, int(entrySize)) {
		s := elf.ProgHeader{
			Type: elf.ProgType(f.field(entry, 0, 4)), Flags: elf.ProgFlag(f.field(entry, flagsAt, 4)),
			Off: f.field(entry, word, word), Vaddr: f.field(entry, 2*word, word),
			Filesz: f.field(entry, 4*word, word), Align: f.field(entry, entrySize-word, word),
		}
		if from, to := f.clip(s.Off, s.Filesz); s.Type == elf.PT_LOAD && uint64(to-from) < s.Filesz {
			return cutShortOf(f.size, s.Off+s.Filesz)
		}
		f.segments = append(f.segments, s)
	}
	return ""
}

func (f *elfFile) describe(b *Binary) {
	var interp, dynamic *elf.ProgHeader
	for i, s := range f.segments {
		switch {
		case s.Type == elf.PT_LOAD:
			b.SmallPages = b.SmallPages || s.Align > 1 && s.Align < largePage || (s.Vaddr-s.Off)%largePage != 0
		case s.Type == elf.PT_INTERP && interp == nil:
			interp = &f.segments[i]
			f.keep(s.Off, maxPath)
		case s.Type == elf.PT_DYNAMIC:
			dynamic = &f.segments[i]
			f.keep(0, windowSize)
			f.keep(s.Off, maxTable)
		}
	}
	f.readLevel(b, interp == nil && dynamic == nil)
	// The level only ever adds a finding, and is not worth reading a layer again.
	f.missed = nil
	if interp != nil {
		b.Interp = cString(f.read(interp.Off, min(interp.Filesz, maxPath)))
	}
	if dynamic != nil {
		b.Linking = f.linking(*dynamic)
	}
	slices.Sort(f.missed)
	b.Missed = slices.Compact(f.missed)
}

// offsetOf returns where an address is in the file, or the file's end.
func (f *elfFile) offsetOf(address uint64) uint64 {
	for _, s := range f.segments {
		if s.Type == elf.PT_LOAD && address >= s.Vaddr && address-s.Vaddr < s.Filesz {
			return s.Off + address - s.Vaddr
		}
	}
	return uint64(f.size)
}

func cutShortOf(size int64, needed uint64) string {
	return fmt.Sprintf("%s: it has %d bytes, and its headers speak of %d or more", cutShort, size, needed)
}

func cString(data []byte) string {
	text, _, _ := bytes.Cut(data, []byte{0})
	return string(text)
}

func elfSystem(abi elf.OSABI) string {
	switch abi {
	case elf.ELFOSABI_FREEBSD, elf.ELFOSABI_NETBSD, elf.ELFOSABI_OPENBSD, elf.ELFOSABI_SOLARIS, elf.ELFOSABI_AIX, elf.ELFOSABI_HPUX:
		return strings.ToLower(strings.TrimPrefix(abi.String(), "ELFOSABI_"))
	}
	return "linux"
}

type cpu struct {
	machine   elf.Machine
	wide, big bool
}

var architectures = map[cpu]string{
	{elf.EM_X86_64, true, false}:    "amd64",
	{elf.EM_X86_64, false, false}:   "x32",
	{elf.EM_386, false, false}:      "386",
	{elf.EM_AARCH64, true, false}:   "arm64",
	{elf.EM_ARM, false, false}:      "arm",
	{elf.EM_PPC64, true, false}:     "ppc64le",
	{elf.EM_PPC64, true, true}:      "ppc64",
	{elf.EM_PPC, false, true}:       "ppc",
	{elf.EM_S390, true, true}:       "s390x",
	{elf.EM_RISCV, true, false}:     "riscv64",
	{elf.EM_LOONGARCH, true, false}: "loong64",
	{elf.EM_MIPS, true, false}:      "mips64le",
	{elf.EM_MIPS, true, true}:       "mips64",
	{elf.EM_MIPS, false, false}:     "mipsle",
	{elf.EM_MIPS, false, true}:      "mips",
	{elf.EM_SPARCV9, true, true}:    "sparc64",
}

func elfArch(machine elf.Machine, wide, big bool) string {
	if name, known := architectures[cpu{machine, wide, big}]; known {
		return name
	}
	name := strings.ToLower(strings.TrimPrefix(machine.String(), "EM_"))
	if wide {
		name += "-64"
	} else {
		name += "-32"
	}
	if big {
		return name + "be"
	}
	return name + "le"
}
