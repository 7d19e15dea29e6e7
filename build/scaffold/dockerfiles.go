package scaffold

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/build/dockerfile"
	"github.com/everyarch/everyarch/build/gobuild"
)

var (
	dockerfileName = regexp.MustCompile(`^(?:(.+)\.)?(?:[Dd]ockerfile|Containerfile)(?:[.-](.+))?$`)
	notDockerfile  = regexp.MustCompile(`\.(dockerignore|go|py|js|ts|md|txt|json|ya?ml|bak|orig|in|tmpl|tpl|template|j2|cross)$|~$`)
	// inPlatformDir matches where the context holds a program.
	inPlatformDir = regexp.MustCompile(`^(\$\{?TARGETPLATFORM\}?/|(linux|\$\{?TARGETOS\}?)/\$\{?TARGETARCH\}?/)`)
)

// plainDirectories say nothing about the image whose Dockerfile they hold.
var plainDirectories = []string{".", "build", "docker", "deploy", "package", "container", "image", "images"}

// editions say what kind of image a Dockerfile makes, and not whose.
var editions = strings.Fields("alpine bundle catalog ci debian debug dev distroless goreleaser index local prod release scratch slim test ubi ubuntu")

func nameOfDockerfile(file, project string) string {
	match := append(dockerfileName.FindStringSubmatch(path.Base(file)), "", "", "")
	dir := path.Base(path.Dir(file))
	if slices.Contains(plainDirectories, dir) {
		word := cmp.Or(match[1], match[2])
		if slices.Contains(editions, word) {
			return project + "-" + word
		}
		return cmp.Or(word, project)
	}
	return dir + "-" + cmp.Or(match[1], match[2])
}

func (d *draft) fromDockerfiles() error {
	return fs.WalkDir(os.DirFS(d.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name()[0] == '.' || slices.Contains([]string{"vendor", "node_modules", "testdata", "dist"}, entry.Name())):
			return fs.SkipDir
		case entry.IsDir() || !dockerfileName.MatchString(entry.Name()) || notDockerfile.MatchString(name) || slices.Contains(d.usedDockerfiles, name):
		case isSide(name):
			d.note("%s has no image, since it does not look like one to ship", name)
		case d.followsGoreleaser:
			d.note("%s has no image, since goreleaser's file does not ship it", name)
		default:
			if err := d.fromDockerfile(name); err != nil {
				d.note("%s is left out: %v", name, err)
			}
		}
		return nil
	})
}

func (d *draft) fromDockerfile(file string) error {
	stages, _, err := d.parse(file)
	if err != nil {
		return err
	}
	image := build.Image{Name: strings.TrimSuffix(nameOfDockerfile(file, d.name), "-"), Dockerfile: file}
	var sources []string
	for _, source := range contextSources(stages) {
		name := inPlatformDir.ReplaceAllString(path.Clean(source)+"/", "")
		info, err := os.Stat(d.path(source))
		isDirectory := err == nil && info.IsDir()
		programs := slices.DeleteFunc(slices.Clone(d.mains), func(main gobuild.Located) bool { return isDirectory || name != "" && name != main.Name+"/" })
		for _, main := range programs {
			if !slices.ContainsFunc(image.Go, func(p gobuild.Program) bool { return p.Package == main.Package }) {
				image.Go = append(image.Go, d.programOf(main))
			}
		}
		if len(programs) == 0 {
			sources = append(sources, source)
		}
	}
	if len(sources) > 0 {
		// What holds a variable or a wildcard may well be there.
		missingIn := func(dir string) int {
			return slices.IndexFunc(sources, func(source string) bool {
				return !strings.ContainsAny(source, "$*?[") && !d.exists(path.Join(dir, source))
			})
		}
		image.Context = path.Dir(file)
		if missingIn(image.Context) >= 0 && missingIn(".") < 0 {
			image.Context = "."
		} else if at := missingIn(image.Context); at >= 0 {
			d.note("%s copies %s, which is not there now; make it before each build, or supply it with go or prebuilt", file, sources[at])
		}
	}
	if d.add(image, image.Name+"-dockerfile") {
		d.noteBuildx(image)
	}
	return nil
}

// programOf returns a program with the options that goreleaser builds it with, if it does.
func (d *draft) programOf(main gobuild.Located) gobuild.Program {
	if r := d.archivesOnly; r != nil {
		for _, program := range r.programs(nil) {
			if program.Package == main.Package {
				program.Name = ""
				return program
			}
		}
	}
	return gobuild.Program{Package: main.Package}
}

func (d *draft) parse(file string) ([]instructions.Stage, []string, error) {
	read, err := dockerfile.Read(d.path(file))
	if err != nil {
		return nil, nil, err
	}
	syntax, err := parser.Parse(bytes.NewReader(read.Text))
	if err != nil {
		return nil, nil, err
	}
	stages, _, err := instructions.Parse(syntax.AST, nil)
	return stages, strings.Split(string(read.Text), "\n"), err
}

// contextSources returns what the stages copy from the context.
func contextSources(stages []instructions.Stage) (sources []string) {
	for _, stage := range stages {
		for _, command := range stage.Commands {
			switch command := command.(type) {
			case *instructions.CopyCommand:
				if command.From == "" {
					sources = append(sources, command.SourcePaths...)
				}
			case *instructions.AddCommand:
				sources = append(sources, slices.DeleteFunc(slices.Clone(command.SourcePaths), func(source string) bool { return strings.Contains(source, ":") })...)
			}
		}
	}
	return sources
}

func (d *draft) noteBuildx(image build.Image) {
	file, err := dockerfile.Read(d.path(image.Dockerfile))
	if err == nil {
		err = dockerfile.Job{File: file, Target: image.Target}.Check(image.Targets()[0])
	}
	if handOver, found := errors.AsType[*dockerfile.HandOver](err); found {
		d.note("%v", handOver)
	}
}

// freeName returns a file name that is not taken.
func (d *draft) freeName(wanted string) string {
	name := wanted
	for n := 2; d.exists(name) || slices.ContainsFunc(d.Files, func(file File) bool { return file.Name == name }); n++ {
		name = fmt.Sprintf("%s-%d", wanted, n)
	}
	return name
}
