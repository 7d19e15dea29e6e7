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
	Flags     flagList             `yaml:"defaultFlags"`
	Ldflags   gobuild.List         `yaml:"defaultLdflags"`
	Builds    []koBuild            `yaml:"builds"`
	Rest      map[string]yaml.Node `yaml:",inline"`
}

type koBuild struct {
	Dir     string               `yaml:"dir"`
	Main    string               `yaml:"main"`
	Env     gobuild.List         `yaml:"env"`
	Flags   flagList             `yaml:"flags"`
	Ldflags gobuild.List         `yaml:"ldflags"`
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
	builds := map[string]koBuild{}
	for _, b := range ko.Builds {
		t.leftOver("builds: ", b.Rest, "id")
		pkg := d.packageOf(b.Dir, b.Main)
		builds[pkg] = b
		if !slices.ContainsFunc(d.mains, func(main gobuild.Located) bool { return main.Package == pkg }) {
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
		own := builds[main.Package]
		options := t.options(goOptions{Env: either(own.Env, ko.Env), Flags: either(own.Flags, ko.Flags), Ldflags: either(own.Ldflags, ko.Ldflags)})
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
		if _, listed := builds[main.Package]; !listed && len(builds) > 0 {
			d.note("%s: builds does not list %s; remove its image if you do not ship it", file, main.Package)
		}
	}
	t.tags([]string{"latest"})
	if d.koRegistry() == "" {
		d.note("%s: KO_DOCKER_REPO names no registry here; set registry, or pass --registry", file)
	} else {
		t.registries("ko's images", []string{withHost(d.koRegistry())})
	}
	d.note("%s: images are named as by ko's --base-import-paths, with no hash, and tagged with the version", file)
	return nil
}

// koRegistry returns KO_DOCKER_REPO, unless that names a local runtime.
func (d *draft) koRegistry() string {
	if host, _, _ := strings.Cut(d.KoRepository, "/"); host == "ko.local" || host == "kind.local" {
		return ""
	}
	return strings.TrimSuffix(d.KoRepository, "/")
}

func either[L ~[]string](own, shared L) L {
	if len(own) > 0 {
		return own
	}
	return shared
}

// dataFiles returns the entry of files for a kodata directory. ko copies what a link leads to, and so does
// files for a link that it names, if only through a wildcard.
func (t translator) dataFiles(data string) string {
	pattern := data
	_ = fs.WalkDir(os.DirFS(t.path(data)), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.Type() != fs.ModeSymlink:
		case path.Dir(name) == ".":
			pattern = data + "/*"
		default:
			t.note("%s stays a symbolic link, where ko copied its target", path.Join(data, name))
		}
		return nil
	})
	return pattern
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
	lines := []string{
		"FROM " + cmp.Or(image.Base, build.DefaultBase), "ARG TARGETPLATFORM",
		`COPY ["` + data + `", "/var/run/ko"]`, "ENV KO_DATA_PATH=/var/run/ko",
		"COPY $TARGETPLATFORM/" + program + " /usr/local/bin/", `ENTRYPOINT ["/usr/local/bin/` + program + `"]`, "",
	}
	image.Base, image.Files, image.Dockerfile = "", []string{t.dataFiles(data)}, t.freeName("Dockerfile."+build.NameFor(image.Name))
	if t.add(image, image.Go[0].Package) {
		t.Files = append(t.Files, File{image.Dockerfile, []byte(strings.Join(lines, "\n"))})
	}
}
