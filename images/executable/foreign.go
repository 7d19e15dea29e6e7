package executable

import (
	"cmp"
	"debug/macho"
	"debug/pe"
	"encoding/binary"

	"github.com/everyarch/everyarch/images/platform"
)

var (
	machOArchitectures = map[macho.Cpu]string{
		macho.CpuAmd64: "amd64", macho.CpuArm64: "arm64", macho.Cpu386: "386", macho.CpuArm: "arm", macho.CpuPpc: "ppc", macho.CpuPpc64: "ppc64",
	}
	peArchitectures = map[uint64]string{
		pe.IMAGE_FILE_MACHINE_AMD64: "amd64", pe.IMAGE_FILE_MACHINE_ARM64: "arm64",
		pe.IMAGE_FILE_MACHINE_I386: "386", pe.IMAGE_FILE_MACHINE_ARMNT: "arm",
	}
)

func readMachO(file *stream) *Facts {
	head := file.read(0, 1024)
	b := &Binary{}
	add := func(cpu uint64) {
		b.Platforms = append(b.Platforms, platform.Platform{OS: "darwin", Arch: cmp.Or(machOArchitectures[macho.Cpu(cpu)], "unknown")})
	}
	thin := head
	if len(head) < 32 {
		return nil
	} else if head[0] != 0xca {
		add(number(binary.LittleEndian, head, 4, 4))
		b.needs(file, machOEnd(file.read(0, maxTable)))
	} else {
		// Java's class files share the universal magic, and have a version of 45 or more here.
		count, entrySize, word := number(binary.BigEndian, head, 4, 4), uint64(20), uint64(4)
		if count == 0 || count > 20 {
			return nil
		}
		if head[3] == 0xbf {
			entrySize, word = 32, 8
		}
		for i := range count {
			slice := head[min(8+i*entrySize, uint64(len(head))):]
			add(number(binary.BigEndian, slice, 0, 4))
			b.needs(file, number(binary.BigEndian, slice, 8, word)+number(binary.BigEndian, slice, 8+word, word))
		}
		thin = file.read(number(binary.BigEndian, head, 16, word), 16)
	}
	if kind := macho.Type(number(binary.LittleEndian, thin, 12, 4)); kind == macho.TypeDylib || kind == macho.TypeBundle {
		b.Role = Library
	}
	return &Facts{Format: MachO, Binary: b}
}

// machOEnd returns where the last segment of a 64-bit file ends.
func machOEnd(head []byte) (end uint64) {
	field := func(offset, size uint64) uint64 { return number(binary.LittleEndian, head, offset, size) }
	for at, count := uint64(32), field(16, 4); count > 0 && field(at+4, 4) > 0; at, count = at+field(at+4, 4), count-1 {
		if macho.LoadCmd(field(at, 4)) == macho.LoadCmdSegment64 {
			end = max(end, field(at+40, 8)+field(at+48, 8))
		}
	}
	return end
}

// needs marks a file that ends before its content does.
func (b *Binary) needs(file *stream, end uint64) {
	if end > uint64(file.size) {
		b.Damage = cutShortOf(file.size, end)
	}
}

func readPE(file *stream) *Facts {
	const optionalAt, widePE = 24, 0x20b
	field := func(data []byte, offset, size uint64) uint64 { return number(binary.LittleEndian, data, offset, size) }
	header := file.read(field(file.read(0, 64), 0x3c, 4), maxPath)
	if len(header) < optionalAt || string(header[:4]) != "PE\x00\x00" {
		return nil
	}
	b := &Binary{Platforms: []platform.Platform{{OS: "windows", Arch: cmp.Or(peArchitectures[field(header, 4, 2)], "unknown")}}}
	for at, count := optionalAt+field(header, 20, 2), field(header, 6, 2); count > 0 && at < maxPath; at, count = at+40, count-1 {
		b.needs(file, field(header, at+16, 4)+field(header, at+20, 4))
	}
	directoriesAt := uint64(optionalAt + 96)
	if field(header, optionalAt, 2) == widePE {
		directoriesAt += 16
	}
	switch {
	case field(header, directoriesAt+8*pe.IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR, 4) != 0:
		// A .NET assembly, which Linux runs through dotnet or mono.
		b.Role = Object
	case field(header, 22, 2)&pe.IMAGE_FILE_DLL != 0:
		b.Role = Library
	}
	return &Facts{Format: PE, Binary: b}
}
