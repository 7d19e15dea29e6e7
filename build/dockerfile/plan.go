package dockerfile

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/build/dockerfile/filetree"
	"github.com/everyarch/everyarch/build/dockerfile/pack"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
)

// Plan is a Dockerfile worked out for one platform, up to the point where it needs the context.
type Plan struct{ target *state }

// Plan reads the bases. It needs no context, so it can run while the programs are compiled.
// If a base lacks the platform, the error wraps an *index.MissingPlatformError.
func (e *Engine) Plan(ctx context.Context, job Job, target platform.Platform) (*Plan, error) {
	e.prepare()
	outline, err := job.Outline(target)
	if err != nil {
		return nil, err
	}
	if outline.HandOver != nil {
		return nil, outline.HandOver
	}
	if _, err := e.Bases(ctx, job.File, outline.Images); err != nil {
		return nil, err
	}
	g, err := newGraph(job, target)
	if err != nil {
		return nil, err
	}
	// Outline has checked that it is a number.
	seconds, _ := strconv.ParseInt(g.args[epochArg], 10, 64)
	p := &planner{graph: g, engine: e, epoch: time.Unix(seconds, 0).UTC(), states: map[*stage]*state{}}
	last, err := p.evaluate(ctx, g.last)
	if err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, s := range p.states {
		group.Go(func() error {
			_, err := s.firstTree(ctx)
			return err
		})
	}
	return &Plan{target: last}, group.Wait()
}

// Build makes the layers and the config, and adds them to a store. The layers of the base are only linked.
func (p *Plan) Build(ctx context.Context, inputs []Input, into *store.Memory) (*Image, error) {
	s := p.target
	files, err := s.engine.Context(ctx, s.Job, inputs)
	if err != nil {
		return nil, err
	}
	trees := assembler{files: files, edits: map[*step]*filetree.Edit{}}
	if _, err := trees.tree(ctx, s); err != nil {
		return nil, err
	}
	layers := make([]pack.Layer, len(s.steps))
	group, packing := errgroup.WithContext(ctx)
	for i, step := range s.steps {
		group.Go(func() error {
			changes, err := trees.edits[step].Changes()
			if err == nil {
				layers[i], err = s.engine.packer.Pack(packing, changes, s.epoch)
			}
			return s.File.atStep(step, err)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return s.finish(layers, into)
}

func (s *state) finish(layers []pack.Layer, into *store.Memory) (*Image, error) {
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Layers: []v1.Descriptor{}}
	image := cloneImage(s.image)
	image.RootFS.Type, image.Created = "layers", nil
	// The time is that of the last step, which is a base's only if this Dockerfile has none.
	for _, line := range image.History {
		image.Created = cmp.Or(line.Created, image.Created)
	}
	if image.Created != nil && image.Created.After(s.epoch) {
		image.Created = &s.epoch
	}
	image.RootFS.DiffIDs = append([]digest.Digest{}, image.RootFS.DiffIDs...)
	if s.base != nil {
		for _, layer := range s.base.layers {
			into.Link(layer, s.base.store)
			manifest.Layers = append(manifest.Layers, layer)
		}
	}
	for _, layer := range layers {
		into.AddStream(layer.Descriptor, layer.Open)
		manifest.Layers = append(manifest.Layers, layer.Descriptor)
		image.RootFS.DiffIDs = append(image.RootFS.DiffIDs, digest.Digest(layer.DiffID.String()))
	}
	for name, value := range s.Labels {
		setKey(&image.Config.Labels, name, value)
	}
	// A base's variant stands where the platform names none.
	target := s.platform
	if target.Variant == "" && image.Architecture == target.Arch {
		target = platform.New(target.OS, target.Arch, image.Variant)
	}
	image.OS, image.Architecture, image.Variant = target.OS, target.Arch, target.Variant
	config, err := json.Marshal(image)
	if err != nil {
		return nil, fmt.Errorf("write the config: %w", err)
	}
	manifest.Config = into.Add(types.OCIConfigJSON, config)
	return &Image{Platform: target, Manifest: manifest, Bases: slices.Clone(s.bases)}, nil
}

// assembler carries out each step once.
type assembler struct {
	files *filetree.Node
	edits map[*step]*filetree.Edit
}

// tree returns a stage's files, or the context for nil.
func (a assembler) tree(ctx context.Context, of *state) (root *filetree.Node, err error) {
	if of == nil {
		return a.files, nil
	}
	if root, err = of.firstTree(ctx); err != nil {
		return nil, err
	}
	for _, step := range of.steps {
		if a.edits[step] == nil {
			from, err := a.tree(ctx, step.from)
			if err != nil {
				return nil, err
			}
			if a.edits[step], err = step.apply(ctx, root, from); err != nil {
				return nil, of.File.atStep(step, err)
			}
		}
		root = a.edits[step].Root()
	}
	return root, nil
}

// firstTree returns the files that the stage has before its first step.
func (s *state) firstTree(ctx context.Context) (*filetree.Node, error) {
	if s.base == nil {
		return filetree.Empty(), nil
	}
	root, err := s.engine.baseTree(ctx, s.base)
	return root, s.File.at(s.stage.root().Location, err)
}

func (f *File) atStep(s *step, err error) error {
	if errors.Is(err, filetree.ErrUnsupported) {
		return f.needs(s.where, err.Error())
	}
	return f.at(s.where, err)
}
