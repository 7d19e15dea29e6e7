package check

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/program"
	"github.com/everyarch/everyarch/images/rootfs"
)

// supplies says which init container put a file at a path of a container.
type supplies map[string]*manifest.Container

func earlierInits(c *manifest.Container) (inits []*manifest.Container) {
	for _, other := range c.Pod.Containers {
		if other == c || !other.Init {
			break
		}
		inits = append(inits, other)
	}
	return inits
}

// below returns name's path from dir, if it is dir or lies in it.
func below(dir, name string) (string, bool) {
	rest, found := strings.CutPrefix(name, strings.TrimSuffix(dir, "/"))
	return strings.TrimPrefix(rest, "/"), found && (rest == "" || rest[0] == '/')
}

// mountAt returns the innermost mount that holds a path, with the path inside its volume.
func mountAt(c *manifest.Container, name string) (mount manifest.Mount, inVolume string, found bool) {
	for _, candidate := range c.Mounts {
		if rest, holds := below(candidate.Path, name); holds && len(candidate.Path) > len(mount.Path) {
			mount, inVolume, found = candidate, path.Join("/", candidate.SubPath, rest), true
		}
	}
	return mount, inVolume, found
}

func sharesVolume(a, b *manifest.Container) bool {
	return slices.ContainsFunc(a.Mounts, func(ours manifest.Mount) bool {
		return ours.Volume != "" && !strings.HasPrefix(ours.Path, "/var/run/secrets/") && mounts(b, ours.Volume)
	})
}

func mounts(c *manifest.Container, volume string) bool {
	return slices.ContainsFunc(c.Mounts, func(mount manifest.Mount) bool { return mount.Volume == volume })
}

// supply puts what earlier init containers copy into the mounts of a container's process.
func (j *judge) supply(ctx context.Context, c *manifest.Container, process *program.Process) supplies {
	supplied := supplies{}
	for _, init := range earlierInits(c) {
		if !sharesVolume(init, c) {
			continue
		}
		copied := j.copiedBy(ctx, init)
		for i, mount := range c.Mounts {
			switch {
			case !mounts(init, mount.Volume):
			case copied.rewrites:
				clear(process.Mounts[i].Files)
			case copied.setsModes:
				makeExecutable(process.Mounts[i].Files)
			}
		}
		for name, node := range copied.files {
			from, inVolume, _ := mountAt(init, name)
			for i, mount := range c.Mounts {
				rest, visible := below(path.Join("/", mount.SubPath), inVolume)
				if !visible || mount.Volume == "" || mount.Volume != from.Volume {
					continue
				}
				if process.Mounts[i].Files == nil {
					process.Mounts[i].Files = map[string]*rootfs.Node{}
				}
				process.Mounts[i].Files[rest], supplied[path.Join(mount.Path, rest)] = node, init
			}
		}
	}
	return supplied
}

// copiedBy finds no copy in an image that cannot be read: its own row of the report says why.
func (j *judge) copiedBy(ctx context.Context, init *manifest.Container) *copies {
	unknown := &copies{setsModes: true}
	if j.skipping(init.Image) != "" {
		return unknown
	}
	image, err := j.find(ctx, init.Image)
	if err != nil {
		return unknown
	}
	child, err := index.Select(ctx, image, j.target.Platform)
	if err != nil {
		return unknown
	}
	fs, err := rootfs.Load(ctx, j.Indexer, image.Store, child)
	if err != nil {
		return unknown
	}
	return copiesOf(init, processOf(init, child.Config.Config), fs)
}

// explain says where a file at fault came from.
func (s supplies) explain(findings []finding.Finding) []finding.Finding {
	for i := range findings {
		f := &findings[i]
		for at, name := range slices.Backward(f.Chain) {
			init := s[name]
			if init == nil || f.Severity == finding.Note {
				continue
			}
			f.Message += fmt.Sprintf(" (init container %s copies %s from %s)", init.Name, name, init.Image)
			if f.Rule == finding.LoaderMissing && at+1 < len(f.Chain) && f.Chain[at+1] == f.Path {
				f.Rule, f.Path = finding.NotStatic, name
			}
			break
		}
	}
	return findings
}
