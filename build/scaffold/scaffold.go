// Package scaffold proposes an everyarch.yaml from what a project holds.
package scaffold

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/build/gobuild"
	"github.com/everyarch/everyarch/internal/textfile"
)

// Project is a directory to look at.
type Project struct {
	Dir string
	// ConfigName is the name of the file to propose.
	ConfigName string
	// KoRepository is KO_DOCKER_REPO, which ko's file does not hold.
	KoRepository string
}

// Proposal is a config file, and any Dockerfile that it needs.
type Proposal struct {
	Files  []File
	Images []string
	// Notes say what could not be carried over, and what will differ.
	Notes []string
}

// File is a file to create, by its path from the project's directory.
type File struct {
	Name    string
	Content []byte
}

type config struct {
	Registry     []string      `yaml:"registry,omitempty,flow"`
	Platforms    []string      `yaml:"platforms,omitempty,flow"`
	FloatingTags []string      `yaml:"floating-tags,omitempty,flow"`
	Images       []build.Image `yaml:"images"`
}

// draft is a Proposal in the making.
type draft struct {
	Project
	Proposal
	config config
	// name is the project's, and mains are its programs.
	name  string
	mains []gobuild.Located
	// wanted are the packages that another tool's file names.
	wanted []string
	// usedDockerfiles are those that an image has already, or has replaced.
	usedDockerfiles []string
	// followsGoreleaser is set once goreleaser's file has said what the project ships.
	followsGoreleaser bool
	archivesOnly      *release
}

// Propose reads the project. It writes nothing.
func (p Project) Propose() (Proposal, error) {
	d := &draft{Project: p}
	if err := d.findMains(); err != nil {
		return Proposal{}, err
	}
	// Each source leaves alone what an earlier one has covered.
	for _, source := range []func() error{d.fromGoreleaser, d.fromKo, d.fromKubebuilder, d.fromDockerfiles, d.fromGoreleaserBuilds, d.fromMains} {
		if err := source(); err != nil {
			return Proposal{}, err
		}
	}
	if len(d.config.Images) == 0 {
		return Proposal{}, errors.New(strings.Join(append([]string{"there is no Go main package and no Dockerfile to make an image of; run init at the top of the project"}, d.Notes...), "\n"))
	}
	d.sharePlatforms()
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(d.config), encoder.Close()); err != nil {
		return Proposal{}, err
	}
	d.Files = append(d.Files, File{p.ConfigName, text.Bytes()})
	return d.Proposal, nil
}

// Write creates all the files or none, and replaces nothing.
func (p Proposal) Write(dir string) error {
	for i, file := range p.Files {
		err := create(filepath.Join(dir, file.Name), file.Content)
		if err == nil {
			continue
		}
		for _, created := range p.Files[:i] {
			_ = os.Remove(filepath.Join(dir, created.Name))
		}
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s exists, and init overwrites nothing; move it away to start again", file.Name)
		}
		return err
	}
	return nil
}

func create(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}

func (d *draft) note(format string, args ...any) {
	d.Notes = appendNew(d.Notes, fmt.Sprintf(format, args...))
}

func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// add takes an image under the first of its name and the alternatives that is free.
func (d *draft) add(image build.Image, alternatives ...string) bool {
	wanted := build.NameFor(image.Name)
	for _, name := range append([]string{wanted}, alternatives...) {
		image.Name = build.NameFor(name)
		if !slices.Contains(d.Images, image.Name) {
			break
		}
	}
	for n := 2; slices.Contains(d.Images, image.Name); n++ {
		image.Name = fmt.Sprintf("%s-%d", wanted, n)
	}
	if err := image.Validate(); err != nil {
		d.note("left out: %v", err)
		return false
	}
	if image.Name != wanted {
		d.note("a second image would be named %s, so it is %s", wanted, image.Name)
	}
	d.config.Images, d.Images = append(d.config.Images, image), append(d.Images, image.Name)
	d.usedDockerfiles = append(d.usedDockerfiles, image.Dockerfile)
	return true
}

// sharePlatforms moves a list that all images have to the top.
func (d *draft) sharePlatforms() {
	images := d.config.Images
	if slices.ContainsFunc(images, func(image build.Image) bool { return !slices.Equal(image.Platforms, images[0].Platforms) }) {
		return
	}
	d.config.Platforms = images[0].Platforms
	for i := range images {
		images[i].Platforms = nil
	}
}

func (d *draft) path(name string) string { return filepath.Join(d.Dir, filepath.FromSlash(name)) }

// readYAML decodes the first of the files that exists, and returns its name, or nothing.
func readYAML[T any](d *draft, into *T, names ...string) (string, error) {
	for _, name := range names {
		text, err := textfile.Read(d.path(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err = cmp.Or(err, yaml.Unmarshal(text, into)); err != nil {
			return "", fmt.Errorf("%s: %w", name, textfile.ExplainYAML(text, err))
		}
		return name, nil
	}
	return "", nil
}
