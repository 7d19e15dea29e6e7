package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/everyarch/everyarch/build/dockerfile"
	"github.com/everyarch/everyarch/build/gobuild"
	"github.com/everyarch/everyarch/build/tools"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/hostpath"
)

const (
	programDir = "/usr/local/bin/"
	// scratchUser is distroless's nonroot. The kubelet can tell that a number is not root.
	scratchUser = "65532:65532"
)

// job is the building of one image.
type job struct {
	*Builder
	image  Image
	recipe dockerfile.Job

	programs []gobuild.Located
	// released names the programs that goreleaser has to supply.
	released []string
	pinned   []tools.Tool
	files    []dockerfile.Input

	targets []*target
}

// target is one platform of a job.
type target struct {
	*job
	platform platform.Platform

	// Either plan or handOver is set once the job is planned, unless buildx was asked for.
	plan     *dockerfile.Plan
	handOver *dockerfile.HandOver
	// fetched maps the name of each program that is not compiled here to its file.
	fetched  map[string]string
	findings []finding.Finding

	// compiled is closed once compiledPaths holds a file for each of the job's programs.
	compiled      chan struct{}
	compiledPaths []string
}

// prepare finds all that can be found without the network or another process.
func (b *Builder) prepare(image Image) (j *job, err error) {
	if err := image.Validate(); err != nil {
		return nil, err
	}
	j = &job{Builder: b, image: image}
	names, err := j.findPrograms()
	if err != nil {
		return nil, err
	}
	if j.files, err = image.files(); err != nil {
		return nil, err
	}
	values := b.Source.values(platform.Platform{})
	j.recipe = dockerfile.Job{
		Args: pairs(image.Args, values.Fill, b.Env), Labels: pairs(image.Labels, values.Fill, nil),
		Target: image.Target, Epoch: b.Source.Epoch, Excluded: slices.Concat(b.excluded, b.Keys, image.secretFiles()),
	}
	if image.Context != "" || !image.hasPrograms() && len(image.Files) == 0 {
		j.recipe.Dir = hostpath.From(image.Dir, cmp.Or(image.Context, "."))
	}
	if j.recipe.File, err = image.read(names); err != nil {
		return nil, err
	}
	for _, p := range image.Targets() {
		j.targets = append(j.targets, &target{job: j, platform: p, compiled: make(chan struct{})})
	}
	return j, nil
}

// read returns the image's Dockerfile, or one that puts the programs on its base.
func (i Image) read(programs []string) (*dockerfile.File, error) {
	if i.IsBare() {
		return onBase(cmp.Or(i.Base, DefaultBase), programs)
	}
	if dir := hostpath.From(i.Dir, i.Context); i.Context != "" && !isDirectory(dir) {
		return nil, fmt.Errorf("context: there is no directory %s", dir)
	}
	path := hostpath.From(i.Dir, i.dockerfile())
	file, err := dockerfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s; dockerfile takes a path from the config file's directory, and an image of go or prebuilt programs alone needs none", path)
	}
	return file, err
}

func (i Image) dockerfile() string {
	if i.IsBare() {
		return ""
	}
	return cmp.Or(i.Dockerfile, filepath.ToSlash(filepath.Join(i.Context, "Dockerfile")))
}

// secretFiles returns those that buildx mounts, which a COPY of the whole context must not take.
func (i Image) secretFiles() (files []string) {
	for _, secret := range i.Secrets {
		for field := range strings.SplitSeq(secret, ",") {
			if key, value, _ := strings.Cut(field, "="); key == "src" || key == "source" {
				files = append(files, hostpath.From(i.Dir, value))
			}
		}
	}
	return files
}

// pairs reads KEY=VALUE entries, of which the last wins. A key alone takes its value from env, if that has one.
func pairs(entries []string, fill func(string) string, env []string) map[string]string {
	all := map[string]string{}
	for _, entry := range entries {
		key, value, given := strings.Cut(entry, "=")
		if given {
			all[key] = fill(value)
			continue
		}
		for _, variable := range env {
			if value, found := strings.CutPrefix(variable, key+"="); found {
				all[key] = value
			}
		}
	}
	return all
}

// onBase writes the Dockerfile of an image that has none. The first program is the entrypoint.
func onBase(base string, programs []string) (*dockerfile.File, error) {
	if _, err := store.ParseRef(base); err != nil {
		return nil, fmt.Errorf("the base: %w", err)
	}
	lines := []string{"FROM " + base, "ARG TARGETPLATFORM"}
	for _, name := range programs {
		lines = append(lines, "COPY $TARGETPLATFORM/"+name+" "+programDir+name)
	}
	if base == "scratch" {
		lines = append(lines, "USER "+scratchUser)
	}
	lines = append(lines, `ENTRYPOINT ["`+programDir+programs[0]+`"]`)
	return dockerfile.Parse("the generated Dockerfile", []byte(strings.Join(lines, "\n")+"\n"))
}

// plan reads every job's bases and gets the programs that need no compiler. It reports all that is lacking at once.
func plan(ctx context.Context, jobs []*job) error {
	failures := make([][]error, len(jobs))
	var group sync.WaitGroup
	for i, j := range jobs {
		failures[i] = make([]error, len(j.targets))
		for k, t := range j.targets {
			group.Go(func() { failures[i][k] = t.readInputs(ctx) })
		}
	}
	group.Wait()
	var refusal Refusal
	for i, j := range jobs {
		lacks := map[platform.Platform]lack{}
		for k, err := range failures[i] {
			if l, found := lackOf(err); found {
				lacks[j.targets[k].platform] = l
			} else if err != nil {
				return j.explain(err)
			}
		}
		refusal.Report.Add(j.report(lacks))
	}
	if len(refusal.Report.Findings) > 0 {
		return &refusal
	}
	return nil
}

func (t *target) readInputs(ctx context.Context) (err error) {
	if err := t.fetch(ctx); err != nil || t.Engine == Buildx {
		return err
	}
	t.plan, err = t.embedded.Plan(ctx, t.recipe, t.platform)
	t.handOver, err = t.allowHandOver(err)
	return err
}

// allowHandOver tells the embedded engine's handing over, where that is allowed, from its failing.
func (b *Builder) allowHandOver(err error) (*dockerfile.HandOver, error) {
	switch handOver, found := errors.AsType[*dockerfile.HandOver](err); {
	case !found:
		return nil, err
	case b.Engine == Embedded:
		return nil, fmt.Errorf("%w; the engine is set to embedded, and auto would use buildx", err)
	default:
		return handOver, nil
	}
}
