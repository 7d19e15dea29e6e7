package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/program/shell"
	"github.com/everyarch/everyarch/images/rootfs"
	"github.com/everyarch/everyarch/images/store"
)

// Bounds on one start, so that a script cannot make the check itself run for long.
const (
	maxSteps    = 20_000
	maxNesting  = 24
	maxFindings = 50
	maxReadFile = 16 << 20
	// rereadCost is the steps that streaming a layer again counts as.
	rereadCost = 500
)

// container is one start being followed.
type container struct {
	ctx      context.Context
	fs       *rootfs.FS
	platform platform.Platform
	process  Process
	changes  changes
	steps    int
	// started holds the programs whose linking is known to work.
	started map[startKey]bool
	// texts holds the files that have been read.
	texts map[*layer.Entry]string
	// findings start as warnings. Check makes errors of those that end the container.
	findings []*finding.Finding
	err      error
}

// launcher is what looks a command up and executes it.
type launcher uint8

const (
	// byRuntime is runc, or a wrapper that, like it, refuses a file that the kernel does not know.
	byRuntime launcher = iota
	// byShell is a shell or glibc's execvp, which hand such a file to /bin/sh.
	byShell
)

// launch is one exec.
type launch struct {
	shell.Command
	user identity
	by   launcher
	// chain leads here. scriptChain is the part of it that ends at the script being interpreted.
	chain, scriptChain []string
	// shell is the program of the shell that runs the script.
	shell file
	// applets is set if the launcher may be a busybox that needs no links to its commands.
	applets       bool
	nesting, bang int
}

// Check follows a process's start chain. Its findings name no image or platform. Its error
// means that a layer could not be read again.
func Check(ctx context.Context, fs *rootfs.FS, p platform.Platform, process Process) ([]finding.Finding, error) {
	c := newContainer(ctx, fs, p, process)
	for _, fatal := range c.boot().Faults {
		fatal.Severity = finding.Error
		c.findings = append(c.findings, fatal)
	}
	slices.SortStableFunc(c.findings, func(a, b *finding.Finding) int { return rank(a.Severity) - rank(b.Severity) })
	var findings []finding.Finding
	for _, f := range c.findings {
		findings = Append(findings, *f)
	}
	return findings, c.err
}

func rank(severity finding.Severity) int {
	return slices.Index([]finding.Severity{finding.Error, finding.Warning, finding.Note}, severity)
}

// Append adds the findings whose cause the list does not hold yet, or holds with a lower severity.
func Append(list []finding.Finding, more ...finding.Finding) []finding.Finding {
	for _, f := range more {
		at := slices.IndexFunc(list, func(old finding.Finding) bool {
			// One program's CPU level or page size speaks for the others of its layer.
			wholeLayer := f.Rule == finding.CPULevel || f.Rule == finding.PageSize
			return old.Rule == f.Rule && (old.Path == f.Path || wholeLayer && old.Layer == f.Layer)
		})
		if at < 0 {
			list = append(list, f)
		} else if rank(f.Severity) < rank(list[at].Severity) {
			list[at] = f
		}
	}
	return list
}

func newContainer(ctx context.Context, fs *rootfs.FS, p platform.Platform, process Process) *container {
	c := &container{ctx: ctx, fs: fs, platform: p, process: process, started: map[startKey]bool{}, texts: map[*layer.Entry]string{}}
	c.changes.mount(fs, process)
	return c
}

// boot does what runc does: find the user, enter the working directory, execute the command.
func (c *container) boot() shell.Result {
	l := launch{Command: shell.Command{Args: c.process.Args, Env: c.process.environment(), Dir: "/"}}
	var result shell.Result
	if l.user, result = c.identify(l, c.process.User); result.Status == shell.Fails {
		return result
	}
	l.user.groups = append(l.user.groups, c.process.Groups...)
	dir := path.Join("/", c.process.Dir)
	trace, err := c.lookup(launch{user: superuser}, dir+"/")
	if errors.Is(err, rootfs.ErrNotDirectory) || errors.Is(err, rootfs.ErrLoop) {
		return c.fail(l, fault{
			rule: finding.NotFound, path: dir, blame: trace.Node,
			message: fmt.Sprintf("the working directory %s cannot be entered: %s: %v", dir, trace.Path, err),
			hint:    "point WORKDIR at a directory",
		})
	}
	if errors.Is(err, fs.ErrNotExist) && c.isLink(dir) {
		c.warn(l, fault{rule: finding.NotFound, path: dir, blame: trace.Link, message: "the working directory " + dir + " is a link to nothing, which podman refuses", hint: "make its target"})
	}
	l.Dir = path.Join(trace.Path, trace.Rest)
	c.changes.makeDirs(l.Dir)
	if len(l.Args) == 0 {
		return shell.Result{}
	}
	return c.start(l)
}

func (c *container) isLink(name string) bool {
	node, err := c.fs.Lstat(name)
	return err == nil && node.Kind == layer.Symlink
}

// fault is a reason why a launch fails.
type fault struct {
	rule finding.Rule
	path string
	// blame is a file of the layer that brought the fault, if layer does not say.
	blame         *rootfs.Node
	layer         *rootfs.Layer
	message, hint string
	// doubtful keeps it a warning.
	doubtful bool
}

func (f fault) finding(severity finding.Severity, chain []string) finding.Finding {
	result := finding.Finding{Severity: severity, Rule: f.rule, Path: f.path, Chain: slices.Clone(chain), Message: f.message, Hint: f.hint}
	if f.layer == nil && f.blame != nil {
		f.layer = f.blame.Layer
	}
	if f.layer != nil {
		result.Layer, result.Step = f.layer.Desc.Digest.String(), f.layer.Step
	}
	return result
}

// fail records faults as warnings, and returns them for the caller's caller to make fatal.
func (c *container) fail(l launch, faults ...fault) (result shell.Result) {
	for _, f := range faults {
		if l.Script != "" && f.rule != finding.ScriptCRLF {
			f.message += fmt.Sprintf(" (%s, line %d)", l.Script, l.Line)
		}
		recorded := f.finding(finding.Warning, l.chain)
		// Scripts try programs that may be absent; none means to try one for another CPU.
		expected := l.Maybe || l.Tested && !f.doubtful && (f.rule == finding.NotFound || f.rule == finding.NotExecutable)
		if !expected || f.rule == finding.WrongArch {
			c.record(&recorded)
		}
		if !f.doubtful {
			result.Status, result.Faults = shell.Fails, append(result.Faults, &recorded)
		}
	}
	return result
}

// warn records what does not stop the start.
func (c *container) warn(l launch, f fault) {
	f.doubtful = true
	c.fail(l, f)
}

// stop notes where the chain cannot be followed.
func (c *container) stop(l launch, where, reason string) shell.Result {
	if l.Script != "" {
		where, reason = cmp.Or(where, l.Script), fmt.Sprintf("%s (%s, line %d)", reason, l.Script, l.Line)
	}
	if !l.Maybe {
		note := fault{rule: finding.NotFollowed, path: shown(where), message: "the start chain ends here: " + shown(reason)}
		c.record(new(note.finding(finding.Note, l.chain)))
		c.changes.mayHaveMade("/")
	}
	return shell.Result{}
}

func (c *container) record(f *finding.Finding) {
	known := slices.ContainsFunc(c.findings, func(old *finding.Finding) bool { return old.Rule == f.Rule && old.Path == f.Path })
	if !known && len(c.findings) < maxFindings {
		c.findings = append(c.findings, f)
	}
}

// read returns a file's content, or nothing after a failure.
func (c *container) read(node *rootfs.Node) string {
	if node.Size > maxReadFile {
		c.keep(fmt.Errorf("%w: %s has %d bytes, and a file that the start reads may have %d MiB", store.ErrLimit, node.Path, node.Size, maxReadFile>>20))
		return ""
	}
	text, known := c.texts[node.Entry]
	if !known {
		content, err := node.Read(c.ctx)
		c.keep(err)
		text = string(content)
		if c.texts[node.Entry] = text; node.Body != text {
			c.steps += rereadCost + len(text)>>10
		}
	}
	return text
}

// keep remembers the first failure to read a layer, and reports whether there has been none.
func (c *container) keep(err error) bool {
	if c.err == nil {
		c.err = err
	}
	return c.err == nil
}

// shown spells out the unknown parts of a value.
func shown(text string) string { return strings.ReplaceAll(text, Unknown, "...") }

// through returns the launch with more steps on its chain.
func (l launch) through(steps ...string) launch {
	l.chain = slices.Compact(slices.Concat(l.chain, steps))
	return l
}
