// Package platform names an operating system and CPU, normalised as containerd does.
package platform

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/containerd/platforms"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Platform is comparable. Every constructor in this package normalises it.
type Platform struct {
	OS      string
	Arch    string
	Variant string
}

var (
	knownSystems       = []string{"linux", "darwin", "windows", "freebsd", "netbsd", "openbsd", "wasip1"}
	knownArchitectures = []string{
		"amd64", "arm64", "ppc64le", "s390x", "386", "arm", "riscv64", "loong64",
		"mips64le", "mips64", "mipsle", "mips", "ppc64", "wasm",
	}
)

// Default returns the four platforms that everyarch builds unless told otherwise.
func Default() []Platform {
	return []Platform{Linux("amd64"), Linux("arm64"), Linux("ppc64le"), Linux("s390x")}
}

// Linux returns the baseline Linux platform of an architecture.
func Linux(arch string) Platform { return New("linux", arch, "") }

// New returns the normalised platform: aarch64 is arm64, arm64/v8 is arm64, arm is arm/v7.
func New(system, arch, variant string) Platform {
	if system == "" {
		// Normalize would fill in the host's system.
		system = "linux"
	}
	p := platforms.Normalize(platforms.Platform{OS: system, Architecture: arch, Variant: variant})
	return Platform{OS: p.OS, Arch: p.Architecture, Variant: p.Variant}
}

// FromOCI converts an index entry's or a config's platform.
func FromOCI(p v1.Platform) Platform { return New(p.OS, p.Architecture, p.Variant) }

// Parse reads OS/ARCH[/VARIANT]. A bare ARCH[/VARIANT] means Linux on every host.
func Parse(text string) (Platform, error) {
	parts := strings.Split(strings.ToLower(strings.TrimSpace(text)), "/")
	if slices.Contains(knownArchitectures, Linux(parts[0]).Arch) {
		parts = slices.Insert(parts, 0, "linux")
	}
	if len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") {
		return Platform{}, fmt.Errorf("platform %q is not OS/ARCH[/VARIANT], such as linux/arm64", text)
	}
	p := New(parts[0], parts[1], strings.Join(parts[2:], ""))
	if !slices.Contains(knownSystems, p.OS) {
		return Platform{}, fmt.Errorf("platform %q: unknown system %q; use one of %s", text, p.OS, strings.Join(knownSystems, ", "))
	}
	if !slices.Contains(knownArchitectures, p.Arch) {
		return Platform{}, fmt.Errorf("platform %q: unknown architecture %q; use one of %s", text, p.Arch, strings.Join(knownArchitectures, ", "))
	}
	return p, nil
}

// ParseList parses each text, and returns the platforms sorted and without repeats.
func ParseList(texts []string) ([]Platform, error) {
	var list []Platform
	for _, text := range texts {
		p, err := Parse(text)
		if err != nil {
			return nil, err
		}
		list = append(list, p)
	}
	slices.SortFunc(list, Compare)
	return slices.Compact(list), nil
}

// Compare orders platforms as index entries are sorted.
func Compare(a, b Platform) int {
	return cmp.Or(cmp.Compare(a.OS, b.OS), cmp.Compare(a.Arch, b.Arch), cmp.Compare(a.Variant, b.Variant))
}

// Join lists platforms for a message.
func Join(list []Platform) string {
	names := make([]string, len(list))
	for i, p := range list {
		names[i] = p.String()
	}
	return strings.Join(names, ", ")
}

// String returns OS/ARCH[/VARIANT], or nothing for the zero Platform.
func (p Platform) String() string {
	return strings.TrimRight(p.OS+"/"+p.Arch+"/"+p.Variant, "/")
}

// MarshalText implements encoding.TextMarshaler.
func (p Platform) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. Unlike Parse it takes any names,
// since reports repeat what images claim.
func (p *Platform) UnmarshalText(text []byte) error {
	var rest string
	p.OS, rest, _ = strings.Cut(string(text), "/")
	p.Arch, p.Variant, _ = strings.Cut(rest, "/")
	return nil
}

// OCI returns the platform as an index entry states it.
func (p Platform) OCI() *v1.Platform {
	return &v1.Platform{OS: p.OS, Architecture: p.Arch, Variant: p.Variant}
}

// Pick returns the position of the entry that a node of platform p pulls, or -1.
// A 32-bit fallback is not support, so the architecture must be the same.
func (p Platform) Pick(entries []Platform) int {
	matcher := platforms.Only(p.spec())
	best := -1
	for i, entry := range entries {
		if entry.Arch == p.Arch && matcher.Match(entry.spec()) &&
			(best < 0 || matcher.Less(entry.spec(), entries[best].spec())) {
			best = i
		}
	}
	return best
}

// FallsBackTo reports whether a node of platform p pulls entry when nothing fits better.
func (p Platform) FallsBackTo(entry Platform) bool {
	return entry.Arch != p.Arch && platforms.Only(p.spec()).Match(entry.spec())
}

func (p Platform) spec() platforms.Platform {
	return platforms.Platform{OS: p.OS, Architecture: p.Arch, Variant: p.Variant}
}
