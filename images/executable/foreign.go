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
			add(number(binary.BigEndian, head, 8+i*entrySize, 4))
		}
		thin = file.read(number(binary.BigEndian, head, 16, word), 16)
	}
	if kind := macho.Type(number(binary.LittleEndian, thin, 12, 4)); kind == macho.TypeDylib || kind == macho.TypeBundle {
		b.Role = Library
	}
	return &Facts{Format: MachO, Binary: b}
}

func readPE(file *stream) *Facts {
	const optionalAt, widePE = 24, 0x20b
	field := func(data []byte, offset, size uint64) uint64 { return number(binary.LittleEndian, data, offset, size) }
	header := file.read(field(file.read(0, 64), 0x3c, 4), 264)
	if len(header) < optionalAt || string(header[:4]) != "PE\x00\x00" {
		return nil
	}
	b := &Binary{Platforms: []platform.Platform{{OS: "windows", Arch: cmp.Or(peArchitectures[field(header, 4, 2)], "unknown")}}}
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
