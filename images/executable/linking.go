package executable

import (
	"cmp"
	"debug/elf"
	"regexp"
	"slices"
	"strings"
)

const (
	// maxTable bounds the dynamic segment and each version table; real ones have a few kilobytes.
	maxTable = 64 << 10
	// maxText bounds the names taken from one file.
	maxText     = 256 << 10
	weakVersion = 2
)

// Linking is what the dynamic loader reads from a file.
type Linking struct {
	Soname         string
	Needed         []string
	RPath, RunPath string
	HasRunPath     bool // even an empty one switches RPath off
	NoDefaultDirs  bool
	Needs          []VersionNeed
	Defines        []string
	// DefaultDirs is set for glibc's loader: the directories that its distribution built into it.
	DefaultDirs []string
}

// VersionNeed is a symbol version that a library must define.
type VersionNeed struct{ Library, Version string }

// Size is about how much memory the names take.
func (l *Linking) Size() int {
	size := len(l.Soname) + len(l.RPath) + len(l.RunPath)
	for _, name := range slices.Concat(l.Needed, l.Defines, l.DefaultDirs) {
		size += len(name) + 16
	}
	for _, need := range l.Needs {
		size += len(need.Library) + len(need.Version) + 32
	}
	return size
}

// name is a string table offset, with the place for its text.
type name struct {
	offset uint64
	text   *string
}

func (f *elfFile) linking(segment elf.ProgHeader) *Linking {
	word := f.word()
	tags := map[elf.DynTag]uint64{}
	var needed []uint64
	for entry := range slices.Chunk(f.read(segment.Off, min(segment.Filesz, maxTable)), int(2*word)) {
		tag, value := elf.DynTag(f.field(entry, 0, word)), f.field(entry, word, word)
		if tag == elf.DT_NULL {
			break
		}
		if tags[tag] = value; tag == elf.DT_NEEDED {
			needed = append(needed, value)
		}
	}
	table := func(tag elf.DynTag) []byte {
		if address, found := tags[tag]; found {
			return f.read(f.offsetOf(address), maxTable)
		}
		return nil
	}
	// Any of the tables may come first in the file.
	stringsAt := f.offsetOf(tags[elf.DT_STRTAB])
	f.keep(stringsAt, min(tags[elf.DT_STRSZ], windowSize/2))
	f.keep(f.offsetOf(tags[elf.DT_VERNEED]), maxTable)
	defines, needs := f.definedVersions(table(elf.DT_VERDEF)), f.neededVersions(table(elf.DT_VERNEED))

	l := &Linking{Needed: make([]string, len(needed)), Defines: make([]string, len(defines)), Needs: make([]VersionNeed, len(needs))}
	_, l.HasRunPath = tags[elf.DT_RUNPATH]
	l.NoDefaultDirs = elf.DynFlag1(tags[elf.DT_FLAGS_1])&elf.DF_1_NODEFLIB != 0
	var names []name
	for tag, text := range map[elf.DynTag]*string{elf.DT_SONAME: &l.Soname, elf.DT_RPATH: &l.RPath, elf.DT_RUNPATH: &l.RunPath} {
		if offset, found := tags[tag]; found {
			names = append(names, name{offset, text})
		}
	}
	for i, offset := range needed {
		names = append(names, name{offset, &l.Needed[i]})
	}
	for i, offset := range defines {
		names = append(names, name{offset, &l.Defines[i]})
	}
	for i, need := range needs {
		names = append(names, name{need[0], &l.Needs[i].Library}, name{need[1], &l.Needs[i].Version})
	}
	f.readNames(stringsAt, names)
	if len(l.Needed) == 0 && (strings.HasPrefix(l.Soname, "ld-linux") || strings.HasPrefix(l.Soname, "ld64.so") || strings.HasPrefix(l.Soname, "ld.so")) {
		l.DefaultDirs = defaultDirs(f.read(0, 1<<20))
	}
	return l
}

func (f *elfFile) readNames(table uint64, names []name) {
	slices.SortFunc(names, func(a, b name) int { return cmp.Compare(a.offset, b.offset) })
	total := 0
	for _, n := range names {
		// Search paths can be long, as Nix and Bazel write them.
		for length := uint64(128); length <= maxTable/2; length *= 16 {
			if *n.text = cString(f.read(table+n.offset, length)); uint64(len(*n.text)) < length {
				break
			}
		}
		if total += len(*n.text); total > maxText {
			return
		}
	}
}

// records walks a linked list in a table. Each record holds the distance to the next one.
func (f *elfFile) records(table []byte, start, size, nextAt uint64, visit func(at uint64)) {
	for at := start; at+size <= uint64(len(table)); {
		visit(at)
		next := f.field(table, at+nextAt, 4)
		if next < size {
			return
		}
		at += next
	}
}

// neededVersions returns the library and version names that are not weak.
func (f *elfFile) neededVersions(table []byte) (needs [][2]uint64) {
	f.records(table, 0, 16, 12, func(library uint64) {
		if len(needs) > maxTable/16 {
			return
		}
		f.records(table, library+f.field(table, library+8, 4), 16, 12, func(version uint64) {
			if f.field(table, version+4, 2)&weakVersion == 0 {
				needs = append(needs, [2]uint64{f.field(table, library+4, 4), f.field(table, version+8, 4)})
			}
		})
	})
	return needs
}

func (f *elfFile) definedVersions(table []byte) (names []uint64) {
	f.records(table, 0, 20, 16, func(at uint64) {
		names = append(names, f.field(table, at+f.field(table, at+12, 4), 4))
	})
	return names
}

// glibc holds its default directories as one run of strings that end in a slash.
var builtInDirs = regexp.MustCompile(`^(?:(?:/[\w.+-]+)+/\x00)+`)

func defaultDirs(loader []byte) []string {
	var longest string
	for text := string(loader); ; {
		end := strings.Index(text, "/\x00")
		if end < 0 {
			break
		}
		start := strings.LastIndexFunc(text[:end], func(r rune) bool { return r <= ' ' || r > '~' }) + 1
		// The bytes before the first string are other data, which may look like text.
		start += strings.IndexByte(text[start:], '/')
		run := builtInDirs.FindString(text[start:min(len(text), start+maxPath)])
		if strings.Contains(run, "/lib") && len(run) > len(longest) {
			longest = run
		}
		text = text[end+2:]
	}
	if longest == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(longest, "/\x00"), "/\x00")
}
