package gobuild

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/everyarch/everyarch/images/platform"
)

var errNotMain = errors.New("not a main package")

// batch is the programs that one run of go build makes.
type batch struct {
	*Compiler
	key, dir, root string
	target         platform.Platform
	options        Options
	programs       []Located
}

func (b *batch) pathOf(program Located) string {
	name := lastElement(program.importPath)
	if b.target.OS == "windows" {
		name += ".exe"
	}
	return filepath.Join(b.dir, "bin", name)
}

func (b *batch) clashesWith(program Located) bool {
	return slices.ContainsFunc(b.programs, func(other Located) bool {
		return other.importPath != program.importPath && strings.EqualFold(b.pathOf(other), b.pathOf(program))
	})
}

func (b *batch) add(program Located) (path string) {
	if !slices.ContainsFunc(b.programs, func(other Located) bool { return other.importPath == program.importPath }) {
		b.programs = append(b.programs, program)
	}
	return b.pathOf(program)
}

func (b *batch) compile(ctx context.Context) (err error) {
	defer func() {
		if err != nil && ctx.Err() == nil {
			err = fmt.Errorf("compiling %s for %s: %w", strings.Join(packagesOf(b.programs), ", "), b.target, err)
		}
	}()
	shaping, err := b.options.variables(b.target)
	if err != nil {
		return err
	}
	tools, err := b.toolchains.Do(ctx, fmt.Sprintf("%q %q", b.root, b.options.Env), func() (toolchain, error) {
		return askToolchain(ctx, b.root, slices.Concat(b.env, b.options.Env))
	})
	if err != nil {
		return err
	}
	inputs := b.inputs(tools, shaping)
	stale := slices.DeleteFunc(slices.Clone(b.programs), func(program Located) bool { return b.isCurrent(program, inputs) })
	if len(stale) == 0 {
		return nil
	}
	began := time.Now()
	if err := b.run(ctx, stale, slices.Concat(b.env, tools.variables(), shaping)); err != nil {
		return err
	}
	for _, program := range stale {
		if _, err := os.Stat(b.pathOf(program)); err != nil {
			return cmp.Or(b.whyNoProgram(program), fmt.Errorf("%s is %w", program.Package, errNotMain))
		}
		b.remember(program, inputs, began)
	}
	return nil
}

func (b *batch) run(ctx context.Context, programs []Located, env []string) error {
	flags, threads := sharing(min(b.Platforms, b.builds), runtime.GOMAXPROCS(0))
	args := slices.Concat([]string{"build"}, flags, b.options.arguments(), []string{"-o", filepath.Join(b.dir, "bin") + string(filepath.Separator)})
	var doubts error
	for _, program := range programs {
		doubt := b.whyNoProgram(program)
		doubts = errors.Join(doubts, doubt)
		// Go keeps a file whose first bytes hold the right ID, and one whose package is no longer
		// main. It does not see C libraries change.
		if doubt != nil || program.dir == "" || b.options.usesCgo() || !b.isIntact(program) {
			if err := os.RemoveAll(b.pathOf(program)); err != nil {
				return err
			}
		}
		args = append(args, program.importPath)
	}
	if err := b.turns.Acquire(ctx, 1); err != nil {
		return err
	}
	defer b.turns.Release(1)
	// A killed go command leaves its files behind. Here, too, it can rename a program into place.
	scratch := filepath.Join(b.dir, "tmp")
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	env = slices.Concat(env, threads, collectLess(env, memorySize(), b.builds), []string{"GOTMPDIR=" + scratch, "TMPDIR=" + scratch})
	_, err := runGo(ctx, b.root, env, args)
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case errors.Is(doubts, errNotMain):
		// Go would advise fetching the package.
		return doubts
	case strings.Contains(err.Error(), "no space left on device"):
		return fmt.Errorf("%w\nthe disk of %s, or of Go's cache, is full; everyarch cache clean and go clean -cache make room", err, b.dir)
	}
	return errors.Join(doubts, err)
}

// whyNoProgram reads a package's clauses, and says why it seems to make no program. Go has the last word.
func (b *batch) whyNoProgram(program Located) error {
	if program.dir == "" {
		return nil
	}
	switch pkg, _ := contextFor(b.target, b.options.Tags).ImportDir(program.dir, 0); {
	case pkg.Name != "" && !pkg.IsCommand():
		return fmt.Errorf("%s is package %s, %w%s", program.Package, pkg.Name, errNotMain, b.mainsHint())
	case pkg.Name == "" && len(pkg.InvalidGoFiles) == 0:
		return fmt.Errorf("%s is %w: it has no Go files for this platform%s", program.Package, errNotMain, b.mainsHint())
	case len(pkg.CgoFiles) > 0 && !b.options.usesCgo():
		return fmt.Errorf("%s uses cgo, which is off; turn it on with env: [CGO_ENABLED=1] for the program in everyarch.yaml", program.Package)
	}
	return nil
}

func (b *batch) mainsHint() string {
	mains, _ := MainPackages(b.root)
	if len(mains) == 0 {
		return ""
	}
	return "; the module's programs are " + strings.Join(mains[:min(len(mains), 10)], ", ")
}

func packagesOf(programs []Located) (packages []string) {
	for _, program := range programs {
		packages = append(packages, program.Package)
	}
	return packages
}
