package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/build/asset"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
)

// expectation is what the config file and the release say about an asset's bytes.
type expectation struct {
	list         listing
	pinned, sums []asset.Sum
}

func (t target) pinned() (sums []asset.Sum) {
	for key, sum := range t.tool.SHA256 {
		if p, _ := platform.Parse(key); p == t.platform {
			sums = append(sums, asset.Sum(strings.ToLower(strings.TrimPrefix(sum, "sha256:"))))
		}
	}
	slices.Sort(sums)
	return sums
}

func (f *Fetcher) expect(ctx context.Context, t target) (expectation, error) {
	list, err := f.listing(ctx, t)
	return expectation{list: list, pinned: t.pinned(), sums: list.sums.For(t.url.Path)}, err
}

// examined is an asset with its verdict. Unless there is an error among the findings, it has a program.
type examined struct {
	download
	program  asset.File
	findings []finding.Finding
}

// examine downloads a target's asset and judges it. It gives errNotModified if the asset still has the ETag.
func (f *Fetcher) examine(ctx context.Context, t target, want expectation, etag string, spool io.Writer) (e examined, err error) {
	defer f.options.Progress.Start(t.tool.String(), t.platform, "download")()
	if e.download, err = f.download(ctx, t, etag); errors.Is(err, store.ErrNotFound) {
		missing, err := f.explainMissing(ctx, t, want.list)
		return examined{findings: []finding.Finding{missing}}, err
	} else if err != nil {
		return e, err
	}
	files, readErr := asset.Read(ctx, e.file, spool)
	if e.findings, err = t.judgeSums(e.download, want); err != nil {
		return e, err
	}
	fault, failed := firstError(e.findings)
	switch isJunk := readErr == nil && len(files) == 1 && files[0].Name == "" && !files[0].IsProgram(); {
	case isJunk && (!failed || files[0].IsErrorPage()):
		// An error page has the wrong checksum too, but that is not its cause.
		e.findings = []finding.Finding{t.finding(finding.NotAProgram,
			fmt.Sprintf("the download of %s is %s, not a program or an archive", t.assetName(), files[0].What()),
			fmt.Sprintf("open %s to see what the server sends, and correct the url", shown(t.url)))}
	case isJunk:
		fault.Message += "; the download is " + files[0].What()
		e.findings = []finding.Finding{fault}
	case failed:
	case errors.Is(readErr, asset.ErrDamaged):
		e.findings = append(e.findings, t.finding(finding.NotAProgram, fmt.Sprintf("%s: %v", t.assetName(), readErr), "pin another version, and tell the tool's makers"))
	case readErr != nil:
		return e, fmt.Errorf("%s: %w", t.assetName(), readErr)
	default:
		var faults []finding.Finding
		e.program, faults = t.findProgram(files)
		e.findings = append(e.findings, faults...)
	}
	return e, nil
}

func (t target) judgeSums(got download, want expectation) ([]finding.Finding, error) {
	name := t.assetName()
	mismatch, err := asset.Mismatch(got.file, got.sha256, slices.Concat(want.pinned, want.sums))
	var f finding.Finding
	switch {
	case err != nil:
		return nil, err
	case mismatch != "":
		f = t.finding(finding.Checksum, fmt.Sprintf("%s has the wrong checksum: %s", name, mismatch),
			"if you changed the version, update sha256:; otherwise the asset was damaged or replaced, so do not use it")
	case want.list.fault != "":
		f = t.finding(finding.Checksum, fmt.Sprintf("the checksums file %s cannot be used: %s", shown(t.checksums), want.list.fault),
			"correct checksums:, or pin the assets under sha256:")
	case len(want.pinned) > 0:
		return nil, nil
	case t.checksums != nil && want.sums == nil:
		f = t.finding(finding.Checksum, fmt.Sprintf("%s has no checksum for %s", shown(t.checksums), name), t.pinHint(got))
	case t.checksums == nil:
		f = t.finding(finding.Checksum, name+" was not compared with any checksum", "set checksums:, or "+t.pinHint(got))
		f.Severity = finding.Warning
	case isExposed(t.checksums):
		f = t.finding(finding.Checksum, "the checksum of "+name+" came over plain HTTP, where it can be forged", "use https://, or "+t.pinHint(got))
		f.Severity = finding.Warning
	default:
		return nil, nil
	}
	return []finding.Finding{f}, nil
}

func (t target) pinHint(got download) string {
	return fmt.Sprintf("if you trust this download, pin it with sha256: {%s: %s}", t.platform, got.sha256)
}

// findProgram picks the tool's program from an asset's files, and checks that it suits the platform.
func (t target) findProgram(files []asset.File) (asset.File, []finding.Finding) {
	candidates := t.candidates(files)
	if len(candidates) == 0 {
		var names []string
		for _, file := range files {
			names = append(names, file.Name)
		}
		message := fmt.Sprintf("%s has no program named %s; it holds %s", t.assetName(), t.wantedName(), abridged(names))
		if len(files) == 0 {
			message = t.assetName() + " holds no files"
		}
		return asset.File{}, []finding.Finding{t.finding(finding.NotAProgram, message, "set path: to the program's name in the archive")}
	}
	if at := slices.IndexFunc(candidates, func(file asset.File) bool { return file.RunsOn(t.platform) }); at >= 0 {
		return candidates[at], nil
	}
	// A completion script may share the program's name.
	file := candidates[max(0, slices.IndexFunc(candidates, asset.File.IsProgram))]
	fault := t.finding(finding.NotAProgram, fmt.Sprintf("%s is %s, not a program", file.Within(t.assetName()), file.What()),
		"set path: to the program's name in the archive, or pin another version")
	if file.IsProgram() {
		fault = t.finding(finding.WrongArch, fmt.Sprintf("%s has the wrong architecture for %s: it is %s", file.Within(t.assetName()), t.platform, file.What()),
			"check that the url uses {{.OS}} and {{.Arch}}; if it does, the release is mislabelled, so pin another version")
	}
	fault.Path = file.Name
	return file, []finding.Finding{fault}
}

func (t target) wantedName() string {
	if t.path != "" {
		return path.Clean(t.path)
	}
	return t.tool.FileName(t.platform)
}

// candidates returns the files with the wanted name. Where the user gave no path, it then
// tries the programs named as in yq_linux_amd64, and last the archive's only program.
func (t target) candidates(files []asset.File) []asset.File {
	matching := func(match func(asset.File) bool) []asset.File {
		return slices.DeleteFunc(slices.Clone(files), func(file asset.File) bool { return !match(file) })
	}
	wanted := "/" + strings.TrimSuffix(t.wantedName(), ".exe")
	named := matching(func(file asset.File) bool {
		return file.Name == "" || strings.HasSuffix("/"+strings.TrimSuffix(file.Name, ".exe"), wanted)
	})
	if t.path != "" || slices.ContainsFunc(named, asset.File.IsProgram) {
		return named
	}
	programs := matching(asset.File.IsProgram)
	suffixed := matching(func(file asset.File) bool {
		product := asset.ParseName(path.Base(file.Name)).Product
		return file.IsProgram() && slices.Contains([]string{"", t.tool.Version, strings.TrimPrefix(t.tool.Version, "v")},
			strings.TrimLeft(strings.TrimPrefix(product, t.tool.Name), "_-"))
	})
	switch {
	case len(suffixed) > 0:
		return suffixed
	case len(programs) == 1 && len(named) == 0:
		return programs
	}
	return named
}
