package asset

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
)

// check is the work on one file.
type check struct {
	*item
	policy       Policy
	mustBeListed bool
	row          string
	platforms    []platform.Platform
	findings     []finding.Finding
	err          error
}

// isAsset reports whether the file is one whose programs are read.
func (c *check) isAsset() bool {
	return c.says.OS != "" && KindOf(c.name) != Package && !slices.Contains([]string{"aix", "plan9", "wasip1", "js"}, c.says.OS)
}

// add records a finding for each platform that the file is for.
func (c *check) add(severity finding.Severity, rule finding.Rule, message, hint string) {
	f := finding.Finding{Severity: severity, Rule: rule, Image: c.row, Path: c.name, Message: message, Hint: hint}
	if len(c.platforms) == 0 {
		c.findings = append(c.findings, f)
	}
	for _, f.Platform = range c.platforms {
		c.findings = append(c.findings, f)
	}
}

func (c *check) run(ctx context.Context) error {
	if c.file == "" {
		rule := finding.AssetMissing
		if c.isAsset() && len(c.platforms) > 0 {
			rule = finding.PlatformMissing
		}
		c.add(finding.Error, rule, c.name+" is listed in the release, but is not there", "restore the file, or make the release again")
		return nil
	}
	if err := c.compareSums(); err != nil {
		return err
	}
	switch kind := KindOf(c.name); {
	case c.isAsset():
		return c.readPrograms(ctx)
	case kind == Package || c.says.OS != "":
		c.add(finding.Note, finding.NotChecked, "the programs in "+c.name+" were not read: its format is not supported", "")
	case kind == Archive:
		c.add(finding.Note, finding.NotChecked, "the programs in "+c.name+" were not read: its name has no platform", "")
	}
	return nil
}

func (c *check) compareSums() error {
	if len(c.sums) == 0 {
		if c.mustBeListed && c.isAsset() {
			c.add(finding.Error, finding.Checksum, "no checksums file lists "+c.name, "write the checksums again, or remove the file if it is left from another release")
		}
		return nil
	}
	sum, err := SumFile(c.file)
	if err != nil {
		return err
	}
	mismatch, err := Mismatch(c.file, sum, c.sums)
	if mismatch != "" {
		c.add(finding.Error, finding.Checksum, fmt.Sprintf("%s has the wrong checksum: %s", c.name, mismatch), "the file changed after its checksum was written; make the release again")
	}
	return err
}

func (c *check) readPrograms(ctx context.Context) error {
	files, err := Read(ctx, c.file, io.Discard)
	if errors.Is(err, ErrDamaged) {
		c.add(finding.Error, finding.NotAProgram, fmt.Sprintf("%s: %v", c.name, err), "make the archive again")
		return nil
	} else if err != nil {
		return err
	}
	files = slices.DeleteFunc(files, func(file File) bool { return file.Link != "" })
	at := slices.IndexFunc(files, File.IsProgram)
	if at < 0 {
		severity := finding.Error
		if len(c.platforms) == 0 && !slices.ContainsFunc(files, File.IsBroken) {
			// A system alone, as in linux-notes.zip, does not promise a program.
			severity = finding.Warning
		}
		c.add(severity, finding.NotAProgram, c.name+" "+withoutProgram(files), "check what the build puts there")
		return nil
	}
	if len(c.platforms) == 0 {
		// The name gives only the system, so the program says which CPUs.
		for _, p := range files[at].Platforms() {
			c.platforms = append(c.platforms, platform.New(c.says.OS, p.Arch, p.Variant))
		}
	}
	for _, p := range c.platforms {
		if !c.policy.Alone || c.policy.covers(p) {
			c.judge(files, p)
		}
	}
	return nil
}

func withoutProgram(files []File) string {
	if len(files) == 1 && files[0].Name == "" {
		return "is " + files[0].What() + ", not a program or an archive"
	}
	var held []string
	for _, file := range files[:min(len(files), 5)] {
		held = append(held, file.Name+" is "+file.What())
	}
	return strings.TrimSuffix("holds no program: "+strings.Join(held, "; "), ": ")
}

// judge reports each kind of fault once, with the first file that has it.
func (c *check) judge(files []File, p platform.Platform) {
	report := func(severity finding.Severity, rule finding.Rule, hint string, fault func(File) string) {
		faulty := slices.DeleteFunc(slices.Clone(files), func(file File) bool { return fault(file) == "" })
		if len(faulty) == 0 {
			return
		}
		f := finding.Finding{
			Severity: severity, Rule: rule, Image: c.row, Platform: p, Path: c.name, Hint: hint,
			Message: faulty[0].Within(c.name) + " " + fault(faulty[0]),
		}
		if faulty[0].Name != "" {
			f.Chain = []string{c.name, faulty[0].Name}
		}
		if len(faulty) > 1 {
			f.Message += fmt.Sprintf(" (and %d more)", len(faulty)-1)
		}
		c.findings = append(c.findings, f)
	}
	when := func(holds bool, text string) string {
		if holds {
			return text
		}
		return ""
	}
	hasOwn := slices.ContainsFunc(files, func(file File) bool { return file.RunsOn(p) })
	// Beside a right program, a library may be one of several, and the CPU may run a 32-bit helper.
	mayBeMeant := func(file File) bool {
		return hasOwn && (!file.IsProgram() || slices.ContainsFunc(file.Platforms(), p.FallsBackTo))
	}
	foreign := func(file File, doubtful bool) string {
		return when(file.IsForeignTo(p) && mayBeMeant(file) == doubtful, fmt.Sprintf("has the wrong architecture for %s: it is %s", p, file.What()))
	}
	const rebuild = "check that the build sets the system and CPU for this archive, and packs that build's output"
	report(finding.Error, finding.WrongArch, rebuild, func(file File) string { return foreign(file, false) })
	report(finding.Warning, finding.WrongArch, rebuild, func(file File) string { return foreign(file, true) })
	report(finding.Error, finding.NotAProgram, "check the step that made or downloaded it", func(file File) string {
		looksLikeOne := file.Mode&0o111 != 0 && KindOf(file.Name) == Bare && !isNotes(file.Name) || path.Ext(file.Name) == ".exe"
		return when(looksLikeOne && file.IsBroken(), "is "+file.What()+", not a program")
	})
	report(finding.Warning, finding.NotExecutable, "chmod +x it before packing", func(file File) string {
		return when(file.RunsOn(p) && p.OS != "windows" && file.Mode != 0 && file.Mode&0o111 == 0, "has no execute permission")
	})
}
