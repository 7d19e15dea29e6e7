// Package goreleaser reads the programs and the version that goreleaser leaves in its dist directory.
package goreleaser

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/textfile"
)

// Dist is one run's output.
type Dist struct {
	Version string    `json:"version"`
	Commit  string    `json:"commit"`
	Date    time.Time `json:"date"`

	dir      string
	programs []program
}

type program struct {
	name, id, path string
	platform       platform.Platform
}

type artifact struct {
	Name, Path, Type                            string
	Goos, Goarch                                string
	Goamd64, Goarm, Goarm64, Goppc64, Goriscv64 string
	Extra                                       struct{ Binary, ID string }
}

// Read reads artifacts.json and metadata.json. The directory may have been moved or renamed.
func Read(dir string) (*Dist, error) {
	dist := &Dist{dir: dir}
	var artifacts []artifact
	if err := cmp.Or(readJSON(dir, "artifacts.json", &artifacts), readJSON(dir, "metadata.json", dist)); err != nil {
		return nil, err
	}
	if dist.Version == "" {
		return nil, fmt.Errorf("%s names no version", filepath.Join(dir, "metadata.json"))
	}
	for _, a := range artifacts {
		p := program{path.Base(cmp.Or(a.Extra.Binary, a.Name)), a.Extra.ID, strings.ReplaceAll(a.Path, `\`, "/"), a.platform()}
		// A program that is uploaded bare is listed twice.
		if a.Type == "Binary" && a.Goos == "linux" && !slices.ContainsFunc(dist.programs, func(other program) bool { return other.path == p.path }) {
			dist.programs = append(dist.programs, p)
		}
	}
	if len(dist.programs) == 0 {
		return nil, fmt.Errorf("%s lists no program for Linux", filepath.Join(dir, "artifacts.json"))
	}
	slices.SortStableFunc(dist.programs, func(a, b program) int { return platform.Compare(a.platform, b.platform) })
	return dist, nil
}

func readJSON[T any](dir, name string, into *T) error {
	file := filepath.Join(dir, name)
	text, err := textfile.Read(file)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no %s; run goreleaser first, and name its dist directory", file)
	}
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

func (a artifact) platform() platform.Platform {
	levels := map[string]string{"amd64": a.Goamd64, "arm": a.Goarm, "arm64": a.Goarm64, "ppc64le": a.Goppc64, "riscv64": a.Goriscv64}
	level, _, _ := strings.Cut(levels[a.Goarch], ",")
	if level == "power8" || level == "rva20u64" {
		level = ""
	}
	return platform.New(a.Goos, a.Goarch, level)
}

// Names returns the programs' names, sorted.
func (d *Dist) Names() (names []string) {
	for _, p := range d.programs {
		names = append(names, p.name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Platforms returns those that a program was built for.
func (d *Dist) Platforms(name string) (platforms []platform.Platform) {
	for _, p := range d.programs {
		if p.name == name {
			platforms = append(platforms, p.platform)
		}
	}
	return slices.Compact(platforms)
}

// Find returns a program's file for a platform, or nothing if it has none. Where
// all need a newer CPU than the platform promises, it leaves the judgement to the gate.
func (d *Dist) Find(name string, target platform.Platform) (string, error) {
	platforms := d.Platforms(name)
	best := target.Pick(platforms)
	if best < 0 {
		best = slices.IndexFunc(platforms, func(p platform.Platform) bool { return p.OS == target.OS && p.Arch == target.Arch })
	}
	if best < 0 {
		return "", nil
	}
	fitting := slices.DeleteFunc(slices.Clone(d.programs), func(p program) bool { return p.name != name || p.platform != platforms[best] })
	if len(fitting) > 1 {
		return "", fmt.Errorf("goreleaser's builds %s and %s both make %s for %s; give each a binary name of its own", fitting[0].id, fitting[1].id, name, target)
	}
	return d.locate(fitting[0].path)
}

// locate drops the first elements of a listed path, which name the directory as it was then.
func (d *Dist) locate(listed string) (string, error) {
	elements := strings.Split(listed, "/")
	// A file's name alone is too little to tell one platform's from another's.
	for skip := 1; skip < max(2, len(elements)-1); skip++ {
		inside := filepath.Join(elements[skip:]...)
		if info, err := os.Stat(filepath.Join(d.dir, inside)); filepath.IsLocal(inside) && err == nil && info.Mode().IsRegular() {
			return filepath.Join(d.dir, inside), nil
		}
	}
	return "", fmt.Errorf("artifacts.json lists %s, which is not in %s; keep goreleaser's whole dist directory", listed, d.dir)
}
