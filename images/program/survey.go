package program

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/executable"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/rootfs"
)

var (
	// An emulator is built for the machine that hosts the image.
	qemuUser  = regexp.MustCompile(`^(buildkit-)?qemu-(aarch64|alpha|arm|hppa|i386|loongarch|m68k|mips|ppc|riscv|s390x|sh4|sparc|x86_64)`)
	wellKnown = []string{"cp", "sh"}
)

// stranger is a program on PATH that the platform cannot run.
type stranger struct {
	file
	problem fault
}

// Survey adds to the findings of a process's start those about what else the image could run:
// the programs on its PATH, and native modules. One cause stays one finding, except that a
// finding for which standsAlone is true speaks for no other file, so that it can be ignored.
func Survey(ctx context.Context, fs *rootfs.FS, p platform.Platform, process Process, findings []finding.Finding, standsAlone func(finding.Finding) bool) []finding.Finding {
	c := newContainer(ctx, fs, p, process)
	strangers, firstNative := c.surveyPath(&findings)

	// Layers below the first native program are one foreign base.
	type cause struct {
		layer    int
		severity finding.Severity
		alone    string
	}
	position := func(digest string) int {
		at := slices.IndexFunc(fs.Layers, func(l *rootfs.Layer) bool { return l.Desc.Digest.String() == digest })
		if at < firstNative {
			return -1
		}
		return at
	}
	causeOf := func(f finding.Finding) cause {
		if standsAlone(f) {
			return cause{alone: f.Path}
		}
		return cause{layer: position(f.Layer), severity: f.Severity}
	}
	speaksFor, others := map[cause]int{}, map[int][]string{}
	for i, f := range slices.Backward(findings) {
		if f.Rule == finding.WrongArch {
			speaksFor[causeOf(f)] = i
		}
	}
	for _, s := range strangers {
		f := s.problem.finding(finding.Error, s.steps())
		if s.problem.doubtful {
			f.Severity = finding.Warning
		}
		at, found := speaksFor[causeOf(f)]
		if asError := causeOf(f); !found && asError.alone == "" {
			asError.severity = finding.Error
			at, found = speaksFor[asError]
		}
		if !found {
			findings = Append(findings, f)
			speaksFor[causeOf(f)] = slices.IndexFunc(findings, func(old finding.Finding) bool { return old.Rule == f.Rule && old.Path == f.Path })
		} else if path.Base(findings[at].Path) != path.Base(f.Path) {
			others[at] = append(others[at], f.Path)
		}
	}
	for at, names := range others {
		findings[at].Message += alsoTheseOnPath(names)
	}
	return append(findings, c.foreignModules()...)
}

func alsoTheseOnPath(names []string) string {
	const listed = 3
	if len(names) <= listed {
		return "; on PATH, the same goes for " + strings.Join(names, ", ")
	}
	return fmt.Sprintf("; on PATH, the same goes for %s and %d more", strings.Join(names[:listed], ", "), len(names)-listed)
}

// surveyPath returns the foreign programs on PATH, most telling first, and the first layer that has a native one.
func (c *container) surveyPath(findings *[]finding.Finding) (strangers []stranger, firstNative int) {
	l := launch{user: superuser}
	l.Dir = c.realPath(l, path.Join("/", c.process.Dir), true)
	nativeLayers, seenDirs := map[*rootfs.Layer]bool{}, map[*rootfs.Node]bool{}
	var natives []string
	for _, dir := range searchPath(c.process.environment()) {
		trace, err := c.lookup(l, dir)
		if err != nil || seenDirs[trace.Node] {
			continue
		}
		seenDirs[trace.Node] = true
		for name, node := range trace.Node.Children() {
			if node.Kind != layer.Symlink && node.Binary == nil {
				continue
			}
			f, err := c.open(l, path.Join(dir, name), execute)
			if err != nil {
				continue
			}
			if f.Node.Binary == nil || f.Node.Binary.Role != executable.Program || qemuUser.MatchString(name) || qemuUser.MatchString(path.Base(f.Path)) {
				continue
			}
			if problem, found := headerFault(c.platform, f); found && problem.rule == finding.WrongArch {
				strangers = append(strangers, stranger{f, problem})
				continue
			}
			nativeLayers[f.Node.Layer] = true
			natives = append(natives, name)
			for _, problem := range cpuFaults(c.platform, f.name, f.Node) {
				*findings = Append(*findings, problem.finding(finding.Warning, f.steps()))
			}
		}
	}
	if len(strangers) > 0 {
		// A launcher picks among tool-amd64 and tool-arm64.
		families := map[string]bool{}
		for _, name := range natives {
			families[withoutPlatform(name)] = true
		}
		for i, s := range strangers {
			name := path.Base(s.name)
			strangers[i].problem.doubtful = s.problem.doubtful || withoutPlatform(name) != name && families[withoutPlatform(name)]
		}
	}
	slices.SortStableFunc(strangers, func(a, b stranger) int { return b.interest() - a.interest() })
	return strangers, slices.IndexFunc(append(slices.Clip(c.fs.Layers), nil), func(l *rootfs.Layer) bool { return l == nil || nativeLayers[l] })
}

// interest prefers an error, then a link that a later layer made on purpose, then a name that everyone knows.
func (s stranger) interest() (score int) {
	if !s.problem.doubtful {
		score += 4
	}
	if len(s.Aliases) > 0 && s.Link.Layer != s.Node.Layer {
		score += 2
	}
	if slices.Contains(wellKnown, path.Base(s.name)) {
		score++
	}
	return score
}
