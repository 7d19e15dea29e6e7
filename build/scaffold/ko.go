package scaffold

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/build/gobuild"
)

type koFile struct {
	Base      string               `yaml:"defaultBaseImage"`
	Overrides map[string]string    `yaml:"baseImageOverrides"`
	Platforms gobuild.List         `yaml:"defaultPlatforms"`
	Env       gobuild.List         `yaml:"defaultEnv"`
	Flags     gobuild.List         `yaml:"defaultFlags"`
	Ldflags   gobuild.List         `yaml:"defaultLdflags"`
	Builds    []koBuild            `yaml:"builds"`
	Rest      map[string]yaml.Node `yaml:",inline"`
}

type koBuild struct {
	Dir     string               `yaml:"dir"`
	Main    string               `yaml:"main"`
	Options goOptions            `yaml:",inline"`
	Rest    map[string]yaml.Node `yaml:",inline"`
}

func (d *draft) fromKo() error {
	var ko koFile
	file, err := readYAML(d, &ko, ".ko.yaml", ".ko.yml")
	if file == "" {
		return err
	}
	t := d.translatorOf(file)
	t.leftOver("", ko.Rest)
	// ko has no version of its own, so projects pass one in.
	for _, flags := range ko.allLdflags() {
		for _, match := range action.FindAllStringSubmatch(flags, -1) {
			if variable, found := strings.CutPrefix(match[1], ".Env."); found && strings.HasSuffix(variable, "VERSION") {
				t.fields[match[1]] = "{{.Version}}"
				d.note("%s: $%s in ldflags becomes the version from git", file, variable)
			}
		}
	}
	builds := map[string]koBuild{}
	for _, b := range ko.Builds {
		t.leftOver("builds: ", b.Rest, "id")
		pkg := d.packageOf(b.Dir, b.Main)
		if builds[pkg] = b; !slices.ContainsFunc(d.mains, func(main gobuild.Located) bool { return main.Package == pkg }) {
			located, err := gobuild.Locate(d.Dir, gobuild.Program{Package: pkg})
			if err != nil {
				d.note("%s: left out: %v", file, err)
				continue
			}
			d.mains = append(d.mains, located...)
		}
		d.wanted = append(d.wanted, pkg)
	}
	for _, main := range d.uncovered() {
		own := builds[main.Package].Options
		options := t.options(goOptions{Env: either(own.Env, ko.Env), Flags: either(own.Flags, ko.Flags), Ldflags: either(own.Ldflags, ko.Ldflags), Tags: own.Tags})
		image := build.Image{
			Name: main.Name, Base: ko.Base, Go: []gobuild.Program{{Package: main.Package, Options: options}},
			Platforms: t.platforms(strings.Fields(strings.ReplaceAll(strings.Join(ko.Platforms, " "), ",", " "))),
		}
		for importPath, base := range ko.Overrides {
			if strings.EqualFold(importPath, main.ImportPath()) {
				image.Base = base
			}
		}
		t.addKoImage(image, main.Name)
	}
	t.tags([]string{"latest"})
	if host, _, _ := strings.Cut(d.KoRepository, "/"); host == "" || host == "ko.local" || host == "kind.local" {
		d.note("%s: KO_DOCKER_REPO names no registry here; set registry, or pass --registry", file)
	} else {
		t.registries("ko's images", []string{withHost(strings.TrimSuffix(d.KoRepository, "/"))})
	}
	d.note("%s: images are named as by ko's --base-import-paths, with no hash, and tagged with the version", file)
	return nil
}

func (ko koFile) allLdflags() []string {
	all := slices.Clone(ko.Ldflags)
	for _, b := range ko.Builds {
		all = append(all, b.Options.Ldflags...)
	}
	return all
}

func either(own, shared gobuild.List) gobuild.List {
	if len(own) > 0 {
		return own
	}
	return shared
}

// addKoImage adds an image of one program, with a Dockerfile of its own if the package has a kodata directory.
func (t translator) addKoImage(image build.Image, program string) {
	t.note("%s: a program is at /usr/local/bin/NAME, not /ko-app/NAME; change any command that names that path", t.file)
	if image.Base == "" {
		t.note("%s: the base is %s, not ko's default; set base to keep that", t.file, build.DefaultBase)
	}
	data := path.Join(image.Go[0].Package, "kodata")
	if !t.exists(data) {
		t.add(image, image.Go[0].Package)
		return
	}
	_ = fs.WalkDir(os.DirFS(t.path(data)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeSymlink {
			t.note("%s stays a symbolic link, where ko copied its target", path.Join(data, name))
		}
		return nil
	})
	lines := []string{
		"FROM " + cmp.Or(image.Base, build.DefaultBase), "ARG TARGETPLATFORM",
		`COPY ["` + data + `", "/var/run/ko"]`, "ENV KO_DATA_PATH=/var/run/ko",
		"COPY $TARGETPLATFORM/" + program + " /usr/local/bin/", `ENTRYPOINT ["/usr/local/bin/` + program + `"]`, "",
	}
	image.Base, image.Files, image.Dockerfile = "", []string{data}, t.freeName("Dockerfile."+build.NameFor(image.Name))
	if t.add(image, image.Go[0].Package) {
		t.Files = append(t.Files, File{image.Dockerfile, []byte(strings.Join(lines, "\n"))})
	}
}
