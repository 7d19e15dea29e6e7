package build

import (
	"context"
	"path"
	"runtime/debug"
	"slices"

	"github.com/everyarch/everyarch/build/dockerfile"
	"github.com/everyarch/everyarch/build/gobuild"
	"github.com/everyarch/everyarch/build/sbom"
	"github.com/everyarch/everyarch/images/executable"
	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/rootfs"
)

// describe writes a platform's SBOM from the files that its image really holds.
func (t *target) describe(ctx context.Context, image *dockerfile.Image, part Part) ([]byte, error) {
	child, err := index.Entry{Desc: part.Image.Root, Platform: part.Platform}.Load(ctx, part.Image.Store)
	if err != nil {
		return nil, err
	}
	files, err := rootfs.Load(ctx, t.Indexer, part.Image.Store, child)
	if err != nil {
		return nil, err
	}
	subject := sbom.Image{
		Name: t.image.Name, Version: t.Source.Version, Platform: image.Platform, Digest: part.Image.Root.Digest, Created: t.Source.date(),
	}
	for _, base := range image.Bases {
		name, found := fullName(base.Name)
		if !found {
			name = "local"
		}
		subject.Sources = append(subject.Sources, sbom.Source{Name: name, Digest: base.Manifest, IsBase: base.Final})
	}
	subject.Programs = t.programsIn("/", files.Root)
	return sbom.SPDX(subject)
}

func (t *target) programsIn(dir string, node *rootfs.Node) (programs []sbom.Program) {
	for name, child := range node.Children() {
		switch {
		case child.Kind == layer.Dir:
			programs = append(programs, t.programsIn(path.Join(dir, name), child)...)
		case child.Format == executable.ELF && (child.Binary.Role == executable.Program || child.Binary.GoVersion != ""):
			program := sbom.Program{Path: path.Join(dir, name)}
			if info, err := debug.ParseBuildInfo(child.Binary.GoModules); err == nil && child.Binary.GoVersion != "" {
				program.Info, info.GoVersion = info, child.Binary.GoVersion
				if slices.ContainsFunc(t.programs, func(own gobuild.Located) bool { return own.ImportPath() == info.Path }) {
					program.Version = t.Source.Version
				}
			}
			programs = append(programs, program)
		}
	}
	return programs
}
