package testkit

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"maps"
	"slices"
)

// ELF describes a program or library. Bytes gives it real headers, and no code to run.
type ELF struct {
	Arch    string // as GOARCH names it
	Type    elf.Type
	OSABI   elf.OSABI
	Flags   uint32
	Align   uint64 // of its segment; 64K by default
	Interp  string
	Soname  string
	Needed  []string
	RPath   string
	RunPath string
	// Needs lists symbol versions by library; Defines lists those that this file has.
	Needs   map[string][]string
	Defines []string
	Note    []byte // the content of a PT_NOTE segment
	Tail    []byte // more of the file, inside its segment
	// Gap is the room before and after the string table, as large programs have.
	Gap int
}

type machine struct {
	id     elf.Machine
	wide   bool
	big    bool
	loader string
}

var machines = map[string]machine{
	"amd64":    {elf.EM_X86_64, true, false, "/lib64/ld-linux-x86-64.so.2"},
	"arm64":    {elf.EM_AARCH64, true, false, "/lib/ld-linux-aarch64.so.1"},
	"ppc64le":  {elf.EM_PPC64, true, false, "/lib64/ld64.so.2"},
	"ppc64":    {elf.EM_PPC64, true, true, "/lib64/ld64.so.1"},
	"s390x":    {elf.EM_S390, true, true, "/lib/ld64.so.1"},
	"386":      {elf.EM_386, false, false, "/lib/ld-linux.so.2"},
	"arm":      {elf.EM_ARM, false, false, "/lib/ld-linux-armhf.so.3"},
	"riscv64":  {elf.EM_RISCV, true, false, "/lib/ld-linux-riscv64-lp64d.so.1"},
	"loong64":  {elf.EM_LOONGARCH, true, false, "/lib64/ld-linux-loongarch-lp64d.so.1"},
	"mips64le": {elf.EM_MIPS, true, false, "/lib64/ld.so.1"},
}

// Loader returns the path of glibc's loader for an architecture.
func Loader(arch string) string { return machines[arch].loader }

// Static returns a static program.
func Static(arch string) []byte { return ELF{Arch: arch}.Bytes() }

// Dynamic returns a program that needs glibc's loader and the libraries.
func Dynamic(arch string, needed ...string) []byte {
	return ELF{Arch: arch, Type: elf.ET_DYN, Interp: Loader(arch), Needed: needed}.Bytes()
}

// Library returns a shared library that needs the others.
func Library(arch, soname string, needed ...string) []byte {
	return ELF{Arch: arch, Type: elf.ET_DYN, Soname: soname, Needed: needed}.Bytes()
}

// encoder appends numbers in one machine's width and byte order.
type encoder struct {
	machine
	out []byte
}

func (e *encoder) put(size int, values ...int) {
	for _, value := range values {
		bytes := binary.LittleEndian.AppendUint64(nil, uint64(value))[:size]
		if e.big {
			slices.Reverse(bytes)
		}
		e.out = append(e.out, bytes...)
	}
}

func (e *encoder) word() int {
	if e.wide {
		return 8
	}
	return 4
}

type segment struct {
	kind         elf.ProgType
	offset, size int
}

const (
	headerRoom  = 512
	loadAddress = 0x400000
)

// Bytes returns the file.
func (f ELF) Bytes() []byte {
	body := &encoder{machine: machines[f.Arch], out: make([]byte, headerRoom)}
	var segments []segment
	add := func(kind elf.ProgType, content []byte) {
		if len(content) > 0 {
			segments = append(segments, segment{kind, len(body.out), len(content)})
			body.out = append(body.out, content...)
			body.out = append(body.out, make([]byte, -len(body.out)&7)...)
		}
	}
	add(elf.PT_NOTE, f.Note)
	if f.Interp != "" {
		add(elf.PT_INTERP, []byte(f.Interp+"\x00"))
	}
	if f.Type == elf.ET_DYN {
		add(elf.PT_DYNAMIC, f.dynamic(body))
	}
	body.out = append(body.out, f.Tail...)
	copy(body.out, f.header(append(segments, segment{elf.PT_LOAD, 0, len(body.out)})))
	return body.out
}

func (f ELF) header(segments []segment) []byte {
	e := &encoder{machine: machines[f.Arch]}
	order, word := elf.ELFDATA2LSB, e.word()
	if e.big {
		order = elf.ELFDATA2MSB
	}
	e.out = append([]byte(elf.ELFMAG), byte(word/4), byte(order), 1, byte(f.OSABI), 0, 0, 0, 0, 0, 0, 0, 0)
	headerSize, entrySize := 40+3*word, 8+6*word
	e.put(2, int(cmp.Or(f.Type, elf.ET_EXEC)), int(e.id))
	e.put(4, 1)
	entry := loadAddress
	if f.Soname != "" && f.Interp == "" && f.Needed != nil {
		entry = 0
	}
	e.put(word, entry, headerSize, 0)
	e.put(4, int(f.Flags))
	e.put(2, headerSize, entrySize, len(segments), 0, 0, 0)
	for _, s := range segments {
		access, align := int(elf.PF_R|elf.PF_W|elf.PF_X), 4
		if s.kind == elf.PT_LOAD {
			align = int(cmp.Or(f.Align, 0x10000))
		}
		e.put(4, int(s.kind))
		if e.wide {
			e.put(4, access)
		}
		e.put(word, s.offset, loadAddress+s.offset, loadAddress+s.offset, s.size, s.size)
		if !e.wide {
			e.put(4, access)
		}
		e.put(word, align)
	}
	return e.out
}

// dynamic appends the version and string tables to body, and returns the dynamic segment.
func (f ELF) dynamic(body *encoder) []byte {
	names := []byte{0}
	name := func(text string) int {
		names = append(append(names, text...), 0)
		return len(names) - len(text) - 1
	}
	tags := &encoder{machine: body.machine}
	tag := func(kind elf.DynTag, value int) { tags.put(tags.word(), int(kind), value) }
	for _, library := range f.Needed {
		tag(elf.DT_NEEDED, name(library))
	}
	for i, text := range []string{f.Soname, f.RPath, f.RunPath} {
		if text != "" {
			tag([]elf.DynTag{elf.DT_SONAME, elf.DT_RPATH, elf.DT_RUNPATH}[i], name(text))
		}
	}
	// next is the distance to the following record of a list, or zero at its end.
	next := func(position, count, size int) int { return size * min(1, count-1-position) }
	if len(f.Needs) > 0 {
		tag(elf.DT_VERNEED, loadAddress+len(body.out))
		tag(elf.DT_VERNEEDNUM, len(f.Needs))
	}
	for i, library := range slices.Sorted(maps.Keys(f.Needs)) {
		versions := f.Needs[library]
		body.put(2, 1, len(versions))
		body.put(4, name(library), 16, next(i, len(f.Needs), 16+16*len(versions)))
		for j, version := range versions {
			body.put(4, 0, 0, name(version), next(j, len(versions), 16))
		}
	}
	if len(f.Defines) > 0 {
		tag(elf.DT_VERDEF, loadAddress+len(body.out))
		tag(elf.DT_VERDEFNUM, len(f.Defines))
	}
	for i, version := range f.Defines {
		body.put(2, 1, 0, i+2, 1)
		body.put(4, 0, 20, next(i, len(f.Defines), 28), name(version), 0)
	}
	body.out = append(body.out, make([]byte, f.Gap)...)
	tag(elf.DT_STRTAB, loadAddress+len(body.out))
	tag(elf.DT_STRSZ, len(names))
	tag(elf.DT_NULL, 0)
	body.out = append(append(body.out, names...), make([]byte, f.Gap+-len(names)&7)...)
	return tags.out
}
