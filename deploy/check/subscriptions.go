package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/deploy/olm"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/rootfs"
)

// follow returns the images that the Subscriptions install, and a finding for each that could not be followed.
func (r *run) follow(ctx context.Context, puller *puller) (images []manifest.Image, unresolved []finding.Finding) {
	type followed struct {
		olm.Subscription
		survey *olm.Survey
		err    error
	}
	var all []*followed
	for _, subscription := range r.survey.Subscriptions {
		all = append(all, &followed{Subscription: subscription})
	}
	each(all, func(f *followed) { f.survey, f.err = f.Follow(ctx, puller) })
	for _, f := range all {
		images = append(images, f.survey.Images...)
		maps.Copy(r.claims, f.survey.Claims)
		if f.err != nil {
			unresolved = append(unresolved, finding.Finding{
				Severity: finding.Warning, Rule: finding.NotChecked, Source: new(f.Place().Source()),
				Message: fmt.Sprintf("%s was not checked: %v", manifest.Title(f.Object), f.err),
				Hint:    "give -f its CatalogSource too, and check the package, channel and startingCSV",
			})
		}
	}
	return images, unresolved
}

// puller implements olm.Puller. It reads a catalog once, however many Subscriptions use it.
type puller struct {
	*run
	mutex    sync.Mutex
	trees    map[[3]string]func() (olm.Tree, error)
	failures map[string]error
}

func (p *puller) Pull(ctx context.Context, reference, label, fallback string) (olm.Tree, error) {
	if p.skipping(reference) != "" {
		return nil, fmt.Errorf("%s is skipped", reference)
	}
	key := [3]string{reference, label, fallback}
	p.mutex.Lock()
	if p.trees == nil {
		p.trees, p.failures = map[[3]string]func() (olm.Tree, error){}, map[string]error{}
	}
	if p.trees[key] == nil {
		p.trees[key] = sync.OnceValues(func() (olm.Tree, error) { return p.read(ctx, reference, label, fallback) })
	}
	read := p.trees[key]
	p.mutex.Unlock()

	tree, err := read()
	if err != nil {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.failures[reference] = err
	}
	return tree, err
}

// addFailures makes sure that a catalog or bundle which could not be read never passes.
func (p *puller) addFailures(report *finding.Report) {
	for _, reference := range slices.Sorted(maps.Keys(p.failures)) {
		at := slices.IndexFunc(report.Images, func(row finding.Image) bool { return row.Ref == reference })
		if at < 0 {
			at, report.Images = len(report.Images), append(report.Images, finding.Image{Ref: reference})
		}
		report.Images[at].Error = cmp.Or(report.Images[at].Error, p.failures[reference].Error())
	}
}

func (p *puller) read(ctx context.Context, reference, label, fallback string) (olm.Tree, error) {
	image, err := p.find(ctx, reference)
	if err != nil {
		return nil, err
	}
	entries, err := index.Entries(ctx, image)
	if err != nil {
		return nil, err
	}
	if entries = slices.DeleteFunc(entries, index.Entry.Attestation); len(entries) == 0 {
		return nil, errors.New(reference + " lists no image")
	}
	// Every platform has the same files. A required one is read anyway.
	at := 0
	for _, required := range slices.Backward(p.Cluster.platforms()) {
		if picked := index.Pick(entries, required); picked >= 0 {
			at = picked
		}
	}
	child, err := entries[at].Load(ctx, image.Store)
	if err != nil {
		return nil, err
	}
	fs, err := rootfs.Load(ctx, p.Indexer, image.Store, child)
	if err != nil {
		return nil, err
	}
	return readTree(ctx, fs, path.Join("/", cmp.Or(child.Config.Config.Labels[label], fallback)))
}

// readTree gives an empty tree for a directory that is not there.
func readTree(ctx context.Context, fs *rootfs.FS, root string) (olm.Tree, error) {
	files := map[string]*rootfs.Node{}
	var walk func(dir string, node *rootfs.Node)
	walk = func(dir string, node *rootfs.Node) {
		for name, child := range node.Children() {
			if name = path.Join(dir, name); child.Kind == layer.Dir {
				walk(name, child)
			} else if file, err := fs.Stat(path.Join(root, name)); err == nil && file.Kind == layer.File {
				files[name] = file
			}
		}
	}
	if node, err := fs.Stat(root); err == nil {
		walk(".", node)
	}
	contents, err := rootfs.ReadFiles(ctx, slices.Collect(maps.Values(files)))
	tree := olm.Tree{}
	for name, node := range files {
		tree[name] = contents[node]
	}
	return tree, err
}
