package gobuild

import (
	"cmp"
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/internal/hostpath"
)

// Even with nothing to do, go build reads and hashes every source file, for each platform. So it is
// not run for a program when no file has been touched in any tree that it could have read.

const recordKind = "program-records"

// record says how a program in the cache came to be.
type record struct {
	Stamp stamp
	// Own sums up the command and the user's trees, and Borrowed the trees in Libraries.
	// They are empty where that could not be told.
	Own, Borrowed string
	Libraries     []string
}

// inputs are those of a batch that are known before it runs.
type inputs struct {
	tools   toolchain
	own     string
	settled time.Time
}

// selfContained lists the flags that make Go read nothing outside its trees.
var selfContained = []string{"mod", "trimpath", "buildmode", "v", "p"}

func (b *batch) inputs(tools toolchain, shaping []string) inputs {
	readsMore := slices.ContainsFunc(b.options.Flags, func(flag string) bool { return !slices.Contains(selfContained, flagName(flag)) })
	if b.cache == nil || readsMore || b.options.usesCgo() || valueIn(shaping, "GOFLAGS") != "" {
		return inputs{}
	}
	roots, err := ownTrees(b.root, tools["GOWORK"])
	if err != nil {
		return inputs{}
	}
	// What starts the toolchain may be a script that adds flags of its own.
	starter, _ := exec.LookPath("go")
	command := fmt.Sprintf("%q", slices.Concat(b.options.arguments(), shaping, []string{tools["GOVERSION"], tools["GOROOT"], tools["GOMODCACHE"], tools["GOWORK"]}))
	sum, settled := b.sum(command, append(roots, starter), surveyor{skipped: slices.Concat(b.outputs, []string{".git", tools["GOCACHE"], tools["GOMODCACHE"]})})
	return inputs{tools, sum, settled}
}

func (b *batch) borrowed(libraries []string) (sum string, settled time.Time) {
	return b.sum("", libraries, surveyor{skipped: []string{"testdata"}, skipTests: true})
}

func (c *Compiler) sum(command string, roots []string, rules surveyor) (sum string, settled time.Time) {
	surveys := make([]survey, len(roots))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, root := range roots {
		group.Go(func() error {
			surveys[i] = c.trees.Value(fmt.Sprint(root, rules.skipTests), func() survey { return c.survey(root, rules) })
			return nil
		})
	}
	if group.Wait() != nil || slices.Contains(surveys, survey{}) {
		return "", settled
	}
	all := []byte(command)
	for _, s := range surveys {
		all = append(all, s.sum[:]...)
		if s.settled.After(settled) {
			settled = s.settled
		}
	}
	digest := sha256.Sum256(all)
	return hex.EncodeToString(digest[:]), settled
}

// survey returns the zero survey where it cannot tell. It tries a tree that is too large only once a day.
func (c *Compiler) survey(root string, rules surveyor) survey {
	key := "too large on " + time.Now().Format(time.DateOnly) + ": " + root
	if _, known := c.cache.Get(recordKind, key); known {
		return survey{}
	}
	s, err := rules.walk(root)
	if errors.Is(err, errTooLarge) {
		c.cache.Put(recordKind, key, nil)
	}
	if err != nil {
		return survey{}
	}
	return s
}

// recordOf returns a program's record, unless its file has been touched since.
func (b *batch) recordOf(program Located) (r record, intact bool) {
	stored, _ := b.cache.Get(recordKind, b.recordKey(program))
	info, err := os.Stat(b.pathOf(program))
	intact = err == nil && json.Unmarshal(stored, &r) == nil && r.Stamp == stampOf(info)
	return r, intact
}

func (b *batch) recordKey(program Located) string {
	return fmt.Sprintf("1 %q %q", b.pathOf(program), program.importPath)
}

func (b *batch) isIntact(program Located) bool {
	_, intact := b.recordOf(program)
	return intact
}

func (b *batch) isCurrent(program Located, in inputs) bool {
	r, intact := b.recordOf(program)
	if !intact || r.Own == "" || r.Own != in.own {
		return false
	}
	borrowed, _ := b.borrowed(r.Libraries)
	return borrowed != "" && borrowed == r.Borrowed
}

// remember records a program that a run of go build, started at began, has just made.
func (b *batch) remember(program Located, in inputs, began time.Time) {
	info, err := os.Stat(b.pathOf(program))
	if err != nil {
		return
	}
	r := record{Stamp: stampOf(info)}
	if libraries, err := librariesOf(b.pathOf(program), in.tools); err == nil && in.own != "" && in.settled.Before(began) {
		if borrowed, settled := b.borrowed(libraries); settled.Before(began) {
			r.Own, r.Borrowed, r.Libraries = in.own, borrowed, libraries
		}
	}
	if stored, err := json.Marshal(r); err == nil {
		b.cache.Put(recordKind, b.recordKey(program), stored)
	}
}

// librariesOf returns the trees of the toolchain and the module cache that a program was made from.
func librariesOf(path string, tools toolchain) ([]string, error) {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return nil, err
	}
	root := tools["GOROOT"]
	trees := []string{filepath.Join(root, "src"), filepath.Join(root, "pkg", "include"), filepath.Join(root, "bin"), filepath.Join(root, "go.env"), tools["GOTOOLDIR"]}
	for _, dep := range append(info.Deps, &info.Main) {
		dep = cmp.Or(dep.Replace, dep)
		escapedPath, pathErr := module.EscapePath(dep.Path)
		escapedVersion, versionErr := module.EscapeVersion(dep.Version)
		if pathErr == nil && versionErr == nil && strings.HasPrefix(dep.Version, "v") {
			trees = append(trees, filepath.Join(tools["GOMODCACHE"], escapedPath+"@"+escapedVersion))
		}
	}
	return trees, nil
}

// ownTrees returns a module's directory, with those of its workspace and its local replacements.
func ownTrees(root, workFile string) (trees []string, err error) {
	modules := []string{root}
	addLocal := func(from string, replacements []*modfile.Replace) {
		for _, replacement := range replacements {
			if replacement.New.Version == "" {
				trees = append(trees, hostpath.From(from, replacement.New.Path))
			}
		}
	}
	if workFile != "" && workFile != "off" {
		work, err := parse(workFile, modfile.ParseWork)
		if err != nil {
			return nil, err
		}
		top := filepath.Dir(workFile)
		trees = append(trees, workFile, workFile+".sum", filepath.Join(top, "vendor"))
		addLocal(top, work.Replace)
		for _, use := range work.Use {
			modules = append(modules, hostpath.From(top, use.Path))
		}
	}
	for _, dir := range modules {
		mod, err := parse(filepath.Join(dir, "go.mod"), modfile.Parse)
		if err != nil {
			return nil, err
		}
		addLocal(dir, mod.Replace)
	}
	return slices.Compact(slices.Sorted(slices.Values(append(trees, modules...)))), nil
}

func parse[T any](path string, parser func(string, []byte, modfile.VersionFixer) (*T, error)) (*T, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parser(path, content, nil)
}
