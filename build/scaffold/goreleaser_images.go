package scaffold

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/build/gobuild"
)

type goreleaserDockerV2 struct {
	IDs        []string             `yaml:"ids"`
	Dockerfile string               `yaml:"dockerfile"`
	Images     []string             `yaml:"images"`
	Tags       gobuild.List         `yaml:"tags"`
	Platforms  gobuild.List         `yaml:"platforms"`
	Labels     map[string]string    `yaml:"labels"`
	Args       map[string]string    `yaml:"build_args"`
	Files      []string             `yaml:"extra_files"`
	Rest       map[string]yaml.Node `yaml:",inline"`
}

type goreleaserDocker struct {
	IDs        []string             `yaml:"ids"`
	Dockerfile string               `yaml:"dockerfile"`
	Images     []string             `yaml:"image_templates"`
	Flags      []string             `yaml:"build_flag_templates"`
	Files      []string             `yaml:"extra_files"`
	Target     goreleaserTarget     `yaml:",inline"`
	Rest       map[string]yaml.Node `yaml:",inline"`
}

type goreleaserManifestList struct {
	Name   string   `yaml:"name_template"`
	Images []string `yaml:"image_templates"`
}

type goreleaserKo struct {
	Build        string               `yaml:"build"`
	Main         string               `yaml:"main"`
	Dir          string               `yaml:"working_dir"`
	Base         string               `yaml:"base_image"`
	Repository   string               `yaml:"repository"`
	Repositories []string             `yaml:"repositories"`
	Bare         bool                 `yaml:"bare"`
	Platforms    []string             `yaml:"platforms"`
	Tags         gobuild.List         `yaml:"tags"`
	Labels       map[string]string    `yaml:"labels"`
	Env          gobuild.List         `yaml:"env"`
	Flags        flagList             `yaml:"flags"`
	Ldflags      gobuild.List         `yaml:"ldflags"`
	Rest         map[string]yaml.Node `yaml:",inline"`
}

func (r release) fromDockersV2() {
	for _, docker := range r.DockersV2 {
		r.leftOver("dockers_v2: ", docker.Rest, "id", "sbom", "retry")
		r.tags(docker.Tags)
		r.addDocker(build.Image{
			Name: cmp.Or(r.repositories(docker.Images), r.name), Dockerfile: docker.Dockerfile, Go: r.programs(docker.IDs), Files: docker.Files,
			Platforms: r.platforms(either(docker.Platforms, []string{"linux/amd64", "linux/arm64"})),
			Labels:    r.pairs("labels", docker.Labels), Args: r.pairs("build_args", docker.Args),
		})
	}
}

func (r release) addDocker(image build.Image) {
	file, ok := r.text(cmp.Or(image.Dockerfile, "Dockerfile"))
	if !ok || !r.exists(file) {
		r.note("%s: the image %s is left out, since there is no %s", r.file, image.Name, cmp.Or(image.Dockerfile, file))
		return
	}
	image.Dockerfile, image.Files = path.Clean(file), r.texts("extra_files", image.Files)
	if r.add(image, image.Name+"-"+strings.TrimPrefix(nameOfDockerfile(image.Dockerfile, ""), "-")) {
		r.noteBuildx(image)
	}
}

// fromDockers joins the entries that each make one platform of an image.
func (r release) fromDockers() {
	var keys []string
	groups := map[string][]goreleaserDocker{}
	for _, docker := range r.Dockers {
		r.leftOver("dockers: ", docker.Rest, "id", "use", "retry", "goamd64")
		if len(docker.Images) == 0 {
			continue
		}
		repository, _ := splitReference(docker.Images[0])
		key := path.Base(repository)
		// A variant, such as a debug image, has the same platforms and another Dockerfile.
		for slices.ContainsFunc(groups[key], func(other goreleaserDocker) bool {
			return other.Target.platform() == docker.Target.platform() && other.Dockerfile != docker.Dockerfile
		}) {
			key += "+"
		}
		keys, groups[key] = appendNew(keys, key), append(groups[key], docker)
	}
	for _, key := range keys {
		r.fromDockerGroup(groups[key])
	}
}

func (r release) fromDockerGroup(group []goreleaserDocker) {
	image := build.Image{Dockerfile: group[0].Dockerfile}
	var references, listed, platforms, ids, repositories []string
	for _, docker := range group {
		references, platforms, ids = append(references, docker.Images...), append(platforms, docker.Target.platform()), append(ids, docker.IDs...)
		image.Files = appendNew(image.Files, docker.Files...)
		if docker.Dockerfile != image.Dockerfile {
			r.note("%s: %s is not carried over, since all platforms of an image share one Dockerfile", r.file, docker.Dockerfile)
			r.usedDockerfiles = append(r.usedDockerfiles, path.Clean(docker.Dockerfile))
		}
	}
	for _, list := range r.Manifests {
		if slices.ContainsFunc(list.Images, func(name string) bool { return slices.Contains(references, name) }) {
			listed = append(listed, list.Name)
		}
	}
	for _, reference := range either(listed, references) {
		repository, tag := splitReference(reference)
		repositories = appendNew(repositories, repository)
		r.tags([]string{tag})
	}
	r.takeDockerFlags(&image, group)
	image.Name, image.Platforms, image.Go = cmp.Or(r.repositories(repositories), r.name), r.platforms(platforms), r.programs(ids)
	r.addDocker(image)
}

func (r release) takeDockerFlags(image *build.Image, group []goreleaserDocker) {
	for flags := group[0].Flags; len(flags) > 0; flags = flags[1:] {
		name, value, joined := strings.Cut(flags[0], "=")
		if !joined && len(flags) > 1 && !strings.HasPrefix(flags[1], "-") {
			flags = flags[1:]
			value = flags[0]
		}
		switch {
		case name == "--platform" || name == "--pull":
		case slices.ContainsFunc(group, func(other goreleaserDocker) bool { return !slices.Contains(other.Flags, flags[0]) }):
			r.note("%s: %s %s is not carried over, since it differs between platforms; use TARGETARCH in the Dockerfile", r.file, name, value)
		case name == "--label":
			image.Labels = append(image.Labels, r.texts("a label", []string{value})...)
		case name == "--build-arg":
			image.Args = append(image.Args, r.texts("a build argument", []string{value})...)
		case name == "--target":
			image.Target = value
		default:
			r.note("%s: the build flag %s is not carried over", r.file, name)
		}
	}
}

func (r release) fromKos() {
	for _, ko := range r.Kos {
		r.leftOver("kos: ", ko.Rest, "id", "sbom", "base_import_paths", "creation_time", "ko_data_creation_time")
		b := r.Builds[max(0, slices.IndexFunc(r.Builds, func(b goreleaserBuild) bool { return b.ID == ko.Build }))]
		b.Main, b.Dir = cmp.Or(ko.Main, b.Main), cmp.Or(ko.Dir, b.Dir)
		b.Options = goOptions{either(ko.Env, b.Options.Env), either(ko.Flags, b.Options.Flags), b.Options.Tags, either(ko.Ldflags, b.Options.Ldflags)}
		for _, program := range r.programsOf(b) {
			name := r.nameOf(program)
			repositories := slices.DeleteFunc(append([]string{ko.Repository}, ko.Repositories...), func(text string) bool { return text == "" })
			if len(repositories) == 0 && r.koRegistry() != "" {
				repositories = []string{r.koRegistry()}
			}
			for i := range repositories {
				if !ko.Bare {
					repositories[i] += "/" + build.NameFor(name)
				}
			}
			r.tags(either(ko.Tags, []string{"latest"}))
			r.addKoImage(build.Image{
				Name: cmp.Or(r.repositories(repositories), name), Base: strings.Join(r.texts("base_image", []string{ko.Base}), ""),
				Go: []gobuild.Program{program}, Platforms: r.platforms(ko.Platforms), Labels: r.pairs("labels", ko.Labels),
			}, name)
		}
	}
}
