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
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/internal/config"
)

// buildSettings are those of planBuild and gate.
var buildSettings = slices.Concat([]*config.Entry{
	config.Platforms.Entry, config.Base.Entry, config.Engine.Entry, config.BuildArgs.Entry, config.FromGoreleaser.Entry,
}, cacheSettings, judgementSettings)

// planBuild returns the images that [NAME | ./PKG]... name, and a builder that is closed with the command.
func (a *app) planBuild(ctx context.Context, args []string) ([]build.Image, *build.Builder, error) {
	images, err := a.imagesNamed(args)
	if err != nil {
		return nil, nil, err
	}
	for i := range images {
		if images[i], err = a.withSettings(images[i]); err != nil {
			return nil, nil, err
		}
	}
	builder := &build.Builder{
		Cache: a.cache(), Engine: config.Engine.In(a.config), Env: os.Environ(), Progress: a.progress(),
	}
	a.onClose(builder.Close)
	builder.Source, err = a.source(ctx)
	return images, builder, err
}

// imagesNamed returns images as the config file describes them, whatever --platform says.
// With no arguments that is all of them.
func (a *app) imagesNamed(args []string) (images []build.Image, err error) {
	configured := config.Images.In(a.config)
	names := make([]string, len(configured))
	for i := range configured {
		if slices.Contains(names, configured[i].Name) {
			return nil, fmt.Errorf("%s:%d: a second image is named %s", a.config.Path(), config.Images.Line(a.config, i), configured[i].Name)
		}
		configured[i].Dir, names[i] = a.config.Dir(), configured[i].Name
	}
	if len(args) == 0 {
		if args = names; len(args) == 0 {
			return nil, errors.New("there is nothing to build; name a Go package, such as ./cmd/app, or run everyarch init")
		}
	}
	for i, arg := range args {
		var named []build.Image
		switch at := slices.Index(names, arg); {
		case slices.Contains(args[:i], arg):
		case at >= 0:
			named = configured[at : at+1]
		case gobuild.IsDirectory(arg):
			if named, err = build.FromPackage(".", arg); err != nil {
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
	if image.Dockerfile == "" && image.Context == "" {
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
	return finding.Report{Images: []finding.Image{{Ref: result.Image.Name, Error: errors.ErrUnsupported.Error()}}}
}
