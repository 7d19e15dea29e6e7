package testkit

import (
	"debug/elf"
	"encoding/binary"
	"path"
	"strings"
)

// GoProgram returns a static program with Go's build information, whose text is modules.
func GoProgram(arch, modules string) []byte {
	sentinel := strings.Repeat("\xf0", 16)
	info := append([]byte("\xff Go buildinf:\x08\x02"), make([]byte, 16)...)
	for _, text := range []string{"go1.26.0", sentinel + "path\texample.org/app\n" + modules + sentinel} {
		info = append(binary.AppendUvarint(info, uint64(len(text))), text...)
	}
	return ELF{Arch: arch, Type: elf.ET_EXEC, Tail: info}.Bytes()
}

// LoaderCache returns an ld.so.cache that lists the libraries.
func LoaderCache(bigEndian bool, libraries ...string) []byte {
	const headerSize, entrySize = 48, 24
	e := &encoder{machine: machine{big: bigEndian}, out: []byte("glibc-ld.so.cache1.1")}
	e.put(4, len(libraries), 0)
	e.put(1, map[bool]int{false: 2, true: 3}[bigEndian])
	e.out = append(e.out, make([]byte, headerSize-len(e.out))...)
	var names string
	for _, library := range libraries {
		at := headerSize + entrySize*len(libraries) + len(names)
		e.put(4, 3, at+len(library)-len(path.Base(library)), at, 0, 0, 0)
		names += library + "\x00"
	}
	return append(e.out, names...)
}
