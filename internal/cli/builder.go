package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/build/gobuild"
	"github.com/everyarch/everyarch/build/goreleaser"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/verify"
	"github.com/everyarch/everyarch/internal/config"
	"github.com/everyarch/everyarch/release/version"
)

// buildSettings are those of planBuild and gate.
var buildSettings = slices.Concat([]*config.Entry{
	config.Base.Entry, config.Engine.Entry, config.Builder.Entry,
	config.BuildArgs.Entry, config.FromGoreleaser.Entry,
}, storeSettings, gateSettings)

// planBuild returns the images that [NAME | ./PKG]... name, and a builder that is closed with the command.
func (a *app) planBuild(ctx context.Context, args []string) (images []build.Image, builder *build.Builder, err error) {
	// This comes first, since on a terminal it replaces a.stderr.
	steps := a.progress()
	builder = &build.Builder{
		Indexer: a.indexer(), Cache: a.cache(), Engine: config.Engine.In(a.config), Tools: a.declaredTools(),
		Env: os.Environ(), Progress: steps,
		BuildxBuilder: config.Builder.In(a.config), Mirrors: config.Mirrors.In(a.config), Log: a.stderr,
		Outputs: []string{outRef(config.Out.In(a.config)).Repository, config.Out.Default, localRelease},
		Keys:    a.keyFiles(),
	}
	a.onClose(builder.Close)
	if builder.Goreleaser, err = a.goreleaser(); err != nil {
		return nil, nil, err
	}
	if images, err = a.imagesNamed(args); err != nil {
		return nil, nil, err
	}
	for i := range images {
		if images[i], err = a.withSettings(images[i]); err != nil {
			return nil, nil, err
		}
	}
	if builder.Stores, err = a.stores(); err != nil {
		return nil, nil, err
	}
	if builder.Fetcher, err = a.toolFetcher(); err != nil {
		return nil, nil, err
	}
	if builder.Goreleaser != nil {
		builder.Source, err = a.sourceOf(ctx, builder.Goreleaser)
	} else {
		builder.Source, err = a.source(ctx)
	}
	return images, builder, err
}

// goreleaser returns nil without --from-goreleaser.
func (a *app) goreleaser() (*goreleaser.Dist, error) {
	if dir := config.FromGoreleaser.In(a.config); dir != "" {
		return goreleaser.Read(dir)
	}
	return nil, nil
}

// sourceOf returns the revision that goreleaser built, which the tree here need not be at.
func (a *app) sourceOf(ctx context.Context, dist *goreleaser.Dist) (build.Source, error) {
	here, err := version.Tree{Dir: a.config.Dir(), Env: os.Environ()}.Read(ctx)
	source := build.Source{Version: dist.Version, URL: here.URL, Epoch: here.Epoch}
	// A snapshot outside git has the commit "none".
	if dist.Commit != "none" {
		source.Commit = dist.Commit
	}
	if here.Commit != source.Commit && os.Getenv("SOURCE_DATE_EPOCH") == "" {
		source.Epoch = max(0, dist.Date.Unix())
	}
	return source, err
}

// imagesNamed returns images as the config file describes them, whatever --platform says.
// With no arguments that is all of them.
func (a *app) imagesNamed(args []string) (images []build.Image, err error) {
	configured := config.Images.In(a.config)
	if len(configured) == 0 {
		dist, err := a.goreleaser()
		if err != nil {
			return nil, err
		}
		configured = build.FromGoreleaser(dist)
	}
	names := make([]string, len(configured))
	for i := range configured {
		if slices.Contains(names, configured[i].Name) {
			return nil, fmt.Errorf("%s: a second image is named %s", cmp.Or(a.config.Path(), "goreleaser's output"), configured[i].Name)
		}
		configured[i].Dir, names[i] = a.config.Dir(), configured[i].Name
	}
	if len(args) == 0 {
		args = names
	}
	if len(args) == 0 {
		return nil, errors.New("there is nothing to build; name a Go package, such as ./cmd/app, or run everyarch init")
	}
	for i, arg := range args {
		var named []build.Image
		switch at := slices.Index(names, arg); {
		case slices.Contains(args[:i], arg):
		case at >= 0:
			named = configured[at : at+1]
		case gobuild.IsDirectory(arg):
			if named, err = a.imagesOfPackage(arg, configured); err != nil {
				return nil, err
			}
		default:
			return nil, unknownImage(arg, names)
		}
		for _, image := range named {
			if slices.ContainsFunc(images, func(other build.Image) bool { return other.Name == image.Name }) {
				return nil, fmt.Errorf("two images would be named %s; give each a name of its own under images in %s", image.Name, config.FileName)
			}
			if shared, _ := config.Platforms.InFile(a.config); len(image.Platforms) == 0 {
				image = image.For(shared)
			}
			images = append(images, image)
		}
	}
	return images, nil
}

// imagesOfPackage returns an image for each program of ./PKG. Where the config file describes that
// very image, its description holds: both would be published to one repository.
func (a *app) imagesOfPackage(pkg string, configured []build.Image) ([]build.Image, error) {
	images, err := build.FromPackage(".", pkg)
	baseIsGiven := a.config.Origin(config.Base.Entry) > config.FromFile
	for i, plain := range images {
		for _, image := range configured {
			if image.Name == plain.Name && image.Compiles(plain) && (image.IsBare() || !baseIsGiven) {
				images[i] = image
			}
		}
	}
	return images, err
}

func unknownImage(name string, known []string) error {
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return fmt.Errorf("there is no image named %s; for the Go package in that directory, write ./%s", name, name)
	}
	if len(known) == 0 {
		return fmt.Errorf("there is no image named %s, since no %s lists any; name a Go package as ./DIR, or run everyarch init", name, config.FileName)
	}
	return fmt.Errorf("there is no image named %s; the images are %s", name, strings.Join(known, ", "))
}

// withSettings lays flags and variables over an image's own keys, and the file's shared keys under them.
func (a *app) withSettings(image build.Image) (build.Image, error) {
	overrides := func(e *config.Entry) bool { return a.config.Origin(e) > config.FromFile }
	if overrides(config.Platforms.Entry) {
		image = image.For(config.Platforms.In(a.config))
	}
	if image.IsBare() {
		if overrides(config.Base.Entry) {
			image.Base = ""
		}
		image.Base = cmp.Or(image.Base, config.Base.In(a.config))
	}
	shared, _ := config.BuildArgs.InFile(a.config)
	image.Args = slices.Concat(shared, image.Args)
	if overrides(config.BuildArgs.Entry) {
		image.Args = append(image.Args, config.BuildArgs.In(a.config)...)
	}
	return image, image.Validate()
}

// buildFailed returns the command's error for one of Builder.Build, after printing its findings if it has any.
func (a *app) buildFailed(err error) error {
	refusal, refused := errors.AsType[*build.Refusal](err)
	if !refused {
		return err
	}
	// No ignore entry helps, since there is no image.
	refusal.Report.Conclude(finding.Judgement{})
	return cmp.Or(a.printReport(refusal.Report), errFindings)
}

// gate checks a built image: that each platform starts, its contract and required programs,
// and then its smoke command. The report is not concluded.
func (a *app) gate(ctx context.Context, builder *build.Builder, image build.Image, result build.Result) finding.Report {
	policy := a.policy()
	policy.Platforms, policy.Require = image.Targets(), slices.Concat(image.Require, policy.Require)
	// Validate has checked the name.
	if own, _ := verify.ParseContract(image.Contract); own.Name != "" && a.config.Origin(config.Contract.Entry) <= config.FromFile {
		policy.Contract = own
	}
	done := builder.Progress.Start(image.Name, platform.Platform{}, "verify")
	report := a.verifier().Image(ctx, result.Image, policy)
	done()
	report.Findings = append(report.Findings, result.Findings...)

	var sofar finding.Report
	sofar.Add(report)
	sofar.Conclude(a.judgement())
	if !sofar.OK {
		return report
	}
	failures, err := builder.Smoke(ctx, image, result)
	report.Findings = append(report.Findings, failures...)
	if err != nil {
		report.Images[0].Error = "the smoke command: " + err.Error()
	}
	return report
}
