package build

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/build/gobuild"
	"github.com/everyarch/everyarch/build/goreleaser"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/verify"
)

// DefaultBase is what programs are put on when an image names no Dockerfile and no base.
const DefaultBase = "gcr.io/distroless/static:nonroot"

// Image says how to build one image. It is an entry of images: in everyarch.yaml.
type Image struct {
	// Name ends the image's repository.
	Name string `yaml:"name"`
	// Dockerfile describes the image. An image of programs needs none: they go on Base.
	Dockerfile string `yaml:"dockerfile,omitempty"`
	Base       string `yaml:"base,omitempty"`
	// Platforms are the four default ones unless given.
	Platforms []string `yaml:"platforms,omitempty,flow"`

	// What the Dockerfile can copy. Programs are at $TARGETPLATFORM/NAME, and at NAME.
	Context  string            `yaml:"context,omitempty"`
	Go       []gobuild.Program `yaml:"go,omitempty"`
	Prebuilt []Prebuilt        `yaml:"prebuilt,omitempty"`
	Tools    []string          `yaml:"tools,omitempty,flow"`
	Files    []string          `yaml:"files,omitempty,flow"`

	// Args and Labels hold KEY=VALUE entries. An arg with no value takes the environment's.
	Args   []string `yaml:"args,omitempty"`
	Labels []string `yaml:"labels,omitempty"`
	Target string   `yaml:"target,omitempty"`

	// These reach docker buildx as they are.
	Secrets   []string `yaml:"secrets,omitempty"`
	SSH       []string `yaml:"ssh,omitempty"`
	CacheFrom []string `yaml:"cache-from,omitempty"`
	CacheTo   []string `yaml:"cache-to,omitempty"`

	// What the gate asks of the image, beside starting.
	Contract string       `yaml:"contract,omitempty"`
	Require  []string     `yaml:"require,omitempty,flow"`
	Smoke    gobuild.List `yaml:"smoke,omitempty,flow"`

	// Dir is what the paths above are relative to.
	Dir string `yaml:"-"`
}

var (
	// namePattern fits both a repository's last element and a tag.
	namePattern = regexp.MustCompile(`^[a-z0-9]+((\.|_|__|-+)[a-z0-9]+)*$`)
	filePattern = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.+~-]*$`)
	notInName   = regexp.MustCompile(`[^a-z0-9]+`)
)

const maxNameLength = 128

// NameFor turns a program's name into an image's.
func NameFor(program string) string {
	name := strings.ToLower(program)
	if namePattern.MatchString(name) {
		return name
	}
	return strings.Trim(notInName.ReplaceAllString(name, "-"), "-")
}

// Validate finds what is wrong without reading any file.
func (i Image) Validate() error {
	switch {
	case i.Name == "":
		return errors.New("an image needs a name")
	case !namePattern.MatchString(i.Name) || len(i.Name) > maxNameLength:
		return fmt.Errorf("the image name %q may hold only lower-case letters and digits, joined by . _ or -; the rest of the repository belongs in registry", i.Name)
	}
	if err := i.validate(); err != nil {
		return fmt.Errorf("image %s: %w", i.Name, err)
	}
	return nil
}

func (i Image) validate() error {
	platforms, err := platform.ParseList(i.Platforms)
	if err != nil {
		return err
	}
	for _, p := range platforms {
		if p.OS != "linux" {
			return fmt.Errorf("%s cannot be built: everyarch makes Linux images", p)
		}
	}
	if _, err := verify.ParseContract(i.Contract); err != nil {
		return err
	}
	switch {
	case i.Base != "" && !i.IsBare():
		return errors.New("base is for an image of programs with no Dockerfile; name the base in the FROM line")
	case i.IsBare() && len(i.Files) > 0:
		return errors.New("files need a dockerfile that copies them")
	case i.IsBare() && i.Target != "":
		return errors.New("target needs a dockerfile that has the stage")
	}
	for _, program := range i.Go {
		if err := cmp.Or(program.Validate(), validFileName(program.Name), checkPlaceholders(program.Texts())); err != nil {
			return err
		}
	}
	for _, program := range i.Prebuilt {
		if err := program.validate(); err != nil {
			return err
		}
	}
	for _, label := range i.Labels {
		if key, _, found := strings.Cut(label, "="); !found || key == "" {
			return fmt.Errorf("the label %q is not KEY=VALUE", label)
		}
	}
	if slices.ContainsFunc(i.Args, func(arg string) bool { return arg == "" || arg[0] == '=' }) {
		return errors.New("an entry of args has no name")
	}
	return Source{}.values(platform.Platform{}).Check(slices.Concat(i.Args, i.Labels)...)
}

// checkPlaceholders is for texts that are filled in for each platform.
func checkPlaceholders(texts []string) error {
	return Source{}.values(platform.Linux("amd64")).Check(texts...)
}

func validFileName(name string) error {
	if name != "" && !filePattern.MatchString(name) {
		return fmt.Errorf("the program name %q may hold only letters, digits and _ . + ~ -; give it another with name", name)
	}
	return nil
}

func (i Image) hasPrograms() bool { return len(i.Go)+len(i.Prebuilt)+len(i.Tools) > 0 }

// IsBare reports whether the image is only programs on a base, with no Dockerfile.
func (i Image) IsBare() bool { return i.hasPrograms() && i.Dockerfile == "" && i.Context == "" }

// Targets returns the platforms that the image is built for, sorted.
func (i Image) Targets() []platform.Platform {
	if targets, _ := platform.ParseList(i.Platforms); len(targets) > 0 {
		return targets
	}
	return platform.Default()
}

// For returns the image with other platforms.
func (i Image) For(targets []platform.Platform) Image {
	i.Platforms = nil
	for _, target := range targets {
		i.Platforms = append(i.Platforms, target.String())
	}
	return i
}

// FromPackage returns an image for each main package that a directory, or DIR/..., names.
func FromPackage(dir, pkg string) (images []Image, err error) {
	programs, err := gobuild.Locate(dir, gobuild.Program{Package: pkg})
	if err != nil {
		return nil, err
	}
	for _, program := range programs {
		image := Image{Name: NameFor(program.Name), Go: []gobuild.Program{program.Program}, Dir: dir}
		if err := image.Validate(); err != nil {
			return nil, fmt.Errorf("package %s: %w", pkg, err)
		}
		images = append(images, image)
	}
	return images, nil
}

// Compiles reports whether the image's programs include the one of an image from FromPackage.
func (i Image) Compiles(other Image) bool {
	wanted, err := gobuild.Locate(other.Dir, other.Go[0])
	if err != nil {
		return false
	}
	return slices.ContainsFunc(i.Go, func(program gobuild.Program) bool {
		own, err := gobuild.Locate(i.Dir, program)
		return err == nil && slices.ContainsFunc(own, func(l gobuild.Located) bool { return l.ImportPath() == wanted[0].ImportPath() })
	})
}

// FromGoreleaser returns an image for each program in goreleaser's output, which may be nil.
func FromGoreleaser(dist *goreleaser.Dist) (images []Image) {
	if dist == nil {
		return nil
	}
	for _, name := range dist.Names() {
		images = append(images, Image{Name: NameFor(name), Go: []gobuild.Program{{Package: ".", Name: name}}})
	}
	return images
}
