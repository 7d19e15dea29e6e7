// Package asset reads the files of a software release: their names, checksums and programs.
package asset

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/platform"
)

// universal stands for the CPU of a macOS program that holds both.
const universal = "universal"

// systems and cpus list the spellings in use, after the name that Go has for each.
var (
	systems = spellings(
		"linux linux64 linux32", "darwin macos macosx osx mac", "windows win win32 win64", "freebsd", "netbsd", "openbsd",
		"dragonfly", "solaris", "illumos", "aix", "android", "ios", "plan9", "wasip1 wasi", "js",
	)
	cpus = spellings(
		"amd64 amd64v1 x8664 x64 64bit", "amd64/v2 amd64v2", "amd64/v3 amd64v3", "amd64/v4 amd64v4",
		"386 i386 i586 i686 x86 x8632 ia32 32bit", "arm64 aarch64 arm64v8 armv8",
		"arm armv7 armv7l arm7 armhf arm32 arm32v7", "arm/v6 armv6 armv6l arm6 arm32v6", "arm/v5 armv5 arm5 armel",
		"ppc64le ppc64el powerpc64le ppcle64", "ppc64 powerpc64", "s390x s39064", "riscv64 riscv64gc", "loong64 loongarch64",
		"mips64le mips64el", "mips64", "mipsle mipsel", "mips", "wasm wasm32",
	)
	// words keeps together the few spellings that hold a separator.
	words = regexp.MustCompile(`(?i)(?:x86|aarch|ppcle|s390)[_-](?:64|32)|(?:32|64)-bit|[a-z0-9]+`)
	// level follows a CPU, as in arm-v6 or amd64_v3, and is not the start of a version.
	level = regexp.MustCompile(`(?i)^[_/-]?v?([1-7])(?:$|[_/-]|\.[a-z])`)
	// extension does not take the end of a version for one.
	extension = regexp.MustCompile(`\.([a-z][a-z0-9]*|7z)$`)

	separators = strings.NewReplacer("_", "", "-", "")
)

func spellings(groups ...string) map[string]string {
	names := map[string]string{}
	for _, group := range groups {
		list := strings.Fields(group)
		for _, spelling := range list {
			names[spelling] = list[0]
		}
	}
	return names
}

// Name is what a file's name promises.
type Name struct {
	// Product is the part before the platform, which the files of one program share.
	Product string
	// OS and CPU are empty where the name does not say. CPU may end in /VARIANT.
	OS, CPU string
}

// ParseName finds the platform in a file name or a slash-separated path. The last mention
// counts, since the product may itself be called arm-tools.
func ParseName(text string) Name {
	var name Name
	systemAt, cpuAt, universalAt := len(text), len(text), -1
	implied := ""
	for _, span := range words.FindAllStringIndex(text, -1) {
		word := separators.Replace(strings.ToLower(text[span[0]:span[1]]))
		inVersion := word == "386" && span[0] > 1 && text[span[0]-1] == '.' && isDigit(text[span[0]-2])
		isWidthOfARM := strings.HasSuffix(word, "bit") && strings.HasPrefix(name.CPU, "arm")
		switch {
		case systems[word] != "" && (word != "js" || span[1] < len(text)):
			name.OS, systemAt = systems[word], span[0]
			implied = map[string]string{"linux64": "amd64", "win64": "amd64", "linux32": "386"}[word]
		case cpus[word] != "" && !inVersion && !isWidthOfARM:
			name.CPU, cpuAt = withLevel(cpus[word], text[span[1]:]), span[0]
		case word == "universal" || word == "universal2" || word == "all" && name.OS == "darwin":
			universalAt = span[0]
		}
	}
	if name.OS == "darwin" && universalAt >= 0 && (name.CPU == "" || universalAt > cpuAt) {
		name.CPU, cpuAt = universal, universalAt
	}
	name.CPU = cmp.Or(name.CPU, implied)
	if name.OS == "" && name.CPU != "" {
		name.OS = "linux"
		if strings.EqualFold(path.Ext(text), ".exe") {
			name.OS = "windows"
		}
	}
	name.Product = strings.TrimRight(text[:min(systemAt, cpuAt)], "_-./ ")
	return name
}

func withLevel(cpu, rest string) string {
	if match := level.FindStringSubmatch(rest); match != nil && cpus[cpu+"v"+match[1]] != "" {
		return cpus[cpu+"v"+match[1]]
	}
	return cpu
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// Platforms returns none where the name has no CPU, and two for a universal macOS program.
func (n Name) Platforms() []platform.Platform {
	switch n.CPU {
	case "":
		return nil
	case universal:
		return []platform.Platform{platform.New(n.OS, "amd64", ""), platform.New(n.OS, "arm64", "")}
	}
	arch, variant, _ := strings.Cut(n.CPU, "/")
	return []platform.Platform{platform.New(n.OS, arch, variant)}
}

// Kind is what a file is, by its extension.
type Kind int

// The kinds.
const (
	Other   Kind = iota // a signature, an SBOM, notes
	Bare                // may be a program
	Archive             // or one compressed program
	Package             // holds programs, in a format that is not read here
)

// KindOf sorts a file by its name.
func KindOf(file string) Kind {
	file = strings.ToLower(path.Base(file))
	ending := strings.TrimPrefix(extension.FindString(file), ".")
	among := func(list string) bool { return slices.Contains(strings.Fields(list), ending) }
	switch {
	case among("tar tgz txz tzst tbz tbz2 zip"):
		return Archive
	case among("gz xz zst bz2"):
		if KindOf(strings.TrimSuffix(file, "."+ending)) == Other {
			return Other
		}
		return Archive
	case among("deb rpm apk ipk msi msix dmg pkg snap nupkg whl 7z rar"):
		return Package
	case ending == "" || among("exe bin appimage static musl gnu") || cpus[ending] != "" || systems[ending] != "" && ending != "js":
		return Bare
	}
	return Other
}
