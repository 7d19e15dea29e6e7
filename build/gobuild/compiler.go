package gobuild

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/everyarch/everyarch/images/cache"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/memo"
	"github.com/everyarch/everyarch/internal/placeholder"
)

// mostBuilds at once keep any machine busy, since each is parallel too.
const mostBuilds = 4

// Compiler compiles for many platforms at once. It serves one run: it looks at each source tree once.
type Compiler struct {
	// Platforms is how many the run compiles for, if that is known.
	Platforms int

	env     []string
	cache   *cache.Cache
	outputs []string

	builds int
	turns  *semaphore.Weighted

	toolchains memo.Map[string, toolchain]
	trees      memo.Map[string, survey]

	mu       sync.Mutex
	releases []func()
}

// NewCompiler returns a Compiler that runs go in env. The cache may be nil.
// Outputs are paths that runs write to, and that hold no source.
func NewCompiler(env []string, c *cache.Cache, outputs []string) *Compiler {
	builds := min(runtime.GOMAXPROCS(0), mostBuilds)
	return &Compiler{env: neutral(env), cache: c, outputs: outputs, builds: builds, turns: semaphore.NewWeighted(int64(builds))}
}

// Compile returns the path of each program for a platform. They stay as they are until Close.
func (c *Compiler) Compile(ctx context.Context, target platform.Platform, programs []Located, values placeholder.Values) ([]string, error) {
	paths := make([]string, len(programs))
	var batches []*batch
	for i, program := range programs {
		key := fmt.Sprintf("%q %s %q", program.root, target, program.optionsFor(target))
		// Go names each file after its package, so namesakes need a directory each.
		for slices.ContainsFunc(batches, func(b *batch) bool { return b.key == key && b.clashesWith(program) }) {
			key += "+"
		}
		at := slices.IndexFunc(batches, func(b *batch) bool { return b.key == key })
		if at < 0 {
			dir, err := c.claim(key)
			if err != nil {
				return nil, err
			}
			options := program.optionsFor(target).filled(values)
			at = len(batches)
			batches = append(batches, &batch{Compiler: c, key: key, dir: dir, root: program.root, target: target, options: options})
		}
		paths[i] = batches[at].add(program)
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, b := range batches {
		group.Go(func() error { return b.compile(ctx) })
	}
	return paths, group.Wait()
}

// sharing returns the flags and variables with which one of several builds shares the machine. Once each
// core has a build, threads inside the compiler and linker only get in each other's way.
func sharing(builds, cores int) (flags, env []string) {
	if builds < cores {
		return nil, nil
	}
	return []string{"-p=2"}, []string{"GOMAXPROCS=1"}
}

// claim returns a directory for this run alone. It is the same one each time, so that Go can skip
// the link, unless there is no cache to write to or another run has it. Nothing ever waits for it.
func (c *Compiler) claim(key string) (string, error) {
	if dir, ok := c.cache.Path("programs", key); ok && os.MkdirAll(dir, 0o700) == nil {
		lock := flock.New(filepath.Join(dir, "lock"), flock.SetFlag(os.O_CREATE|os.O_RDWR))
		if locked, _ := lock.TryLock(); locked {
			c.onClose(func() { _ = lock.Unlock() })
			return filepath.Abs(dir)
		}
	}
	dir, err := os.MkdirTemp("", "everyarch-go-")
	if err != nil {
		return "", fmt.Errorf("compiling needs a cache directory or a temporary one to write to: %w", err)
	}
	c.onClose(func() { _ = os.RemoveAll(dir) })
	return filepath.Abs(dir)
}

func (c *Compiler) onClose(release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.releases = append(c.releases, release)
}

// Close gives up the programs.
func (c *Compiler) Close() {
	for _, release := range c.releases {
		release()
	}
	c.releases = nil
}
