package scaffold

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/build/gobuild"
	"github.com/everyarch/everyarch/images/platform"
)

// goreleaserLdflags are what goreleaser links with when a build has none.
const goreleaserLdflags = "-X main.version={{.Version}} -X main.commit={{.Commit}} -X main.date={{.Date}}"

// onDefaultBase are the platforms that build.DefaultBase has.
var onDefaultBase = []string{"linux/amd64", "linux/arm/v7", "linux/arm64", "linux/ppc64le", "linux/s390x"}

type goreleaserFile struct {
	Name      string                   `yaml:"project_name"`
	Env       []string                 `yaml:"env"`
	Before    yaml.Node                `yaml:"before"`
	Builds    []goreleaserBuild        `yaml:"builds"`
	Dockers   []goreleaserDocker       `yaml:"dockers"`
	DockersV2 []goreleaserDockerV2     `yaml:"dockers_v2"`
	Kos       []goreleaserKo           `yaml:"kos"`
	Manifests []goreleaserManifestList `yaml:"docker_manifests"`
	Signs     yaml.Node                `yaml:"docker_signs"`
}

type goreleaserBuild struct {
	ID        string               `yaml:"id"`
	Builder   string               `yaml:"builder"`
	Skip      string               `yaml:"skip"`
	Dir       string               `yaml:"dir"`
	Main      string               `yaml:"main"`
	Binary    string               `yaml:"binary"`
	Goos      gobuild.List         `yaml:"goos"`
	Goarch    gobuild.List         `yaml:"goarch"`
	Goarm     gobuild.List         `yaml:"goarm"`
	Targets   gobuild.List         `yaml:"targets"`
	Ignore    []goreleaserTarget   `yaml:"ignore"`
	Overrides []goreleaserOverride `yaml:"overrides"`
	Options   goOptions            `yaml:",inline"`
	Rest      map[string]yaml.Node `yaml:",inline"`
}

type goreleaserTarget struct {
	Goos   string `yaml:"goos"`
	Goarch string `yaml:"goarch"`
	Goarm  string `yaml:"goarm"`
}

type goreleaserOverride struct {
	Target  goreleaserTarget `yaml:",inline"`
	Options goOptions        `yaml:",inline"`
}

// platform applies goreleaser's defaults.
func (t goreleaserTarget) platform() string {
	text := cmp.Or(t.Goos, "linux") + "/" + cmp.Or(t.Goarch, "amd64")
	if t.Goarch == "arm" {
		text += "/v" + cmp.Or(t.Goarm, "6")
	}
	return text
}

// release is a goreleaser file being carried over.
type release struct {
	translator
	goreleaserFile
}

func (d *draft) fromGoreleaser() error {
	var r release
	file, err := readYAML(d, &r.goreleaserFile, ".config/goreleaser.yml", ".config/goreleaser.yaml", ".goreleaser.yml", ".goreleaser.yaml", "goreleaser.yml", "goreleaser.yaml")
	if file == "" {
		return err
	}
	r.translator, d.name = d.translatorOf(file), cmp.Or(r.Name, d.name)
	r.fields[".ProjectName"] = d.name
	for _, pair := range r.Env {
		if text, ok := r.text(pair); ok {
			name, value, _ := strings.Cut(text, "=")
			r.fields[".Env."+name] = value
		}
	}
	if len(r.Builds) == 0 {
		r.Builds = []goreleaserBuild{{}}
	}
	if !r.Before.IsZero() {
		d.note("%s: before is not carried over; run its hooks first if they make source files", file)
	}
	if !r.Signs.IsZero() {
		d.note("%s: docker_signs is not carried over; release signs with --key or --keyless", file)
	}
	r.fromDockersV2()
	r.fromDockers()
	r.fromKos()
	d.followsGoreleaser = len(d.Images) > 0
	if !d.followsGoreleaser {
		d.archivesOnly = &r
	}
	return nil
}

// fromGoreleaserBuilds gives an image to each program of a goreleaser file that makes none, unless it has one by now.
func (d *draft) fromGoreleaserBuilds() error {
	r := d.archivesOnly
	if r == nil {
		return nil
	}
	for _, b := range r.Builds {
		for _, program := range r.programsOf(b) {
			d.followsGoreleaser = true
			if d.covers(program.Package) || d.isTakenByDockerfile(program.Package, r.nameOf(program)) {
				continue
			}
			platforms := slices.DeleteFunc(r.platforms(b.platforms()), func(p string) bool {
				lacking := !slices.Contains(onDefaultBase, p)
				if lacking {
					r.note("%s: the platform %s is not carried over, since the default base lacks it", r.file, p)
				}
				return lacking
			})
			r.add(build.Image{Name: r.nameOf(program), Go: []gobuild.Program{program}, Platforms: platforms}, program.Package)
		}
	}
	return nil
}

// platforms returns the Linux targets that a build lists, which are none if it takes goreleaser's defaults.
func (b goreleaserBuild) platforms() (platforms []string) {
	for _, target := range b.Targets {
		if parts := append(strings.Split(target, "_"), "", ""); parts[0] == "linux" {
			platforms = append(platforms, goreleaserTarget{parts[0], parts[1], parts[2]}.platform())
		}
	}
	for _, arch := range b.Goarch {
		for _, arm := range either(b.Goarm, []string{"6"}) {
			ignored := slices.ContainsFunc(b.Ignore, func(t goreleaserTarget) bool {
				return cmp.Or(t.Goos, "linux") == "linux" && cmp.Or(t.Goarch, arch) == arch && (t.Goarm == "" || arch == "arm" && t.Goarm == arm)
			})
			if !ignored && len(b.Targets) == 0 {
				platforms = append(platforms, goreleaserTarget{"linux", arch, arm}.platform())
			}
		}
	}
	return platforms
}

// programs returns those of the builds with the IDs, or of all. Builds that make one
// program for different platforms become that program's overrides.
func (r release) programs(ids []string) (programs []gobuild.Program) {
	first := map[string]goreleaserBuild{}
	for _, b := range r.Builds {
		if len(ids) > 0 && !slices.Contains(ids, cmp.Or(b.ID, r.name)) {
			continue
		}
		for _, program := range r.programsOf(b) {
			name := r.nameOf(program)
			at := slices.IndexFunc(programs, func(p gobuild.Program) bool { return r.nameOf(p) == name })
			if at < 0 {
				programs, first[name] = append(programs, program), b
				continue
			}
			if merged := &programs[at]; !slices.Equal(merged.Texts(), program.Texts()) {
				merged.Overrides = slices.Concat(r.asOverrides(first[name], merged.Options), merged.Overrides, r.asOverrides(b, program.Options), program.Overrides)
				merged.Options, first[name] = gobuild.Options{}, goreleaserBuild{}
			}
		}
	}
	return programs
}

func (r release) asOverrides(b goreleaserBuild, options gobuild.Options) (overrides []gobuild.Override) {
	for _, p := range r.platforms(b.platforms()) {
		overrides = append(overrides, gobuild.Override{Platform: p, Options: options})
	}
	return overrides
}

func (r release) nameOf(program gobuild.Program) string {
	if located, err := gobuild.Locate(r.Dir, program); err == nil {
		return located[0].Name
	}
	return program.Name
}

// programsOf returns a build's programs: none if it makes nothing that we can, and several for ./...
func (r release) programsOf(b goreleaserBuild) (programs []gobuild.Program) {
	binary, ok := r.text(cmp.Or(b.Binary, r.name))
	switch {
	case b.Skip == "true" || len(b.Goos) > 0 && len(b.Targets) == 0 && !slices.Contains(b.Goos, "linux"):
		return nil
	case cmp.Or(b.Builder, "go") != "go":
		r.note("%s: everyarch does not run the builder %s; run goreleaser first, and pass --from-goreleaser dist", r.file, b.Builder)
		return nil
	case !ok:
		r.note("%s: the binary name %s is not carried over", r.file, b.Binary)
	}
	r.leftOver("builds: ", b.Rest, "mod_timestamp", "no_unique_dist_dir", "no_main_check")
	b.Options.Ldflags = either(b.Options.Ldflags, []string{goreleaserLdflags})
	b.Options.Env = slices.Concat(slices.DeleteFunc(slices.Clone(r.Env), func(pair string) bool { return !shapesGo(pair) }), b.Options.Env)
	program := gobuild.Program{Package: r.packageOf(b.Dir, b.Main), Options: r.options(b.Options)}
	for _, override := range b.Overrides {
		if p, err := platform.Parse(override.Target.platform()); err == nil && p.OS == "linux" {
			program.Overrides = append(program.Overrides, gobuild.Override{Platform: p.String(), Options: r.over(program.Options, override.Options)})
		}
	}
	located, err := gobuild.Locate(r.Dir, program)
	if err != nil {
		r.note("%s: left out: %v", r.file, err)
		return nil
	}
	for _, l := range located {
		each := program
		each.Package = l.Package
		if ok && !strings.HasSuffix(program.Package, "...") && l.Name != path.Base(binary) {
			each.Name = path.Base(binary)
		}
		programs = append(programs, each)
	}
	return programs
}

// over translates the options of an override.
func (r release) over(shared gobuild.Options, override goOptions) gobuild.Options {
	own := r.options(override)
	if slices.Contains(shared.Env, cgoOn) && slices.Contains(override.Env, cgoOff) {
		own.Env = append(own.Env, cgoOff)
	}
	if len(shared.Tags)+len(shared.Flags) > 0 && len(override.Tags)+len(override.Flags) > 0 {
		r.note("%s: an override's tags and flags are added to the build's, where goreleaser replaces those", r.file)
	}
	return own
}

// shapesGo tells the variables that are meant for the compiler from those meant for templates.
func shapesGo(pair string) bool {
	name, _, _ := strings.Cut(pair, "=")
	return strings.HasPrefix(name, "CGO_") || slices.Contains([]string{"CC", "CXX", "GOFLAGS", "GOEXPERIMENT", "GOFIPS140"}, name)
}
