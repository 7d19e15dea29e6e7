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

	"github.com/everyarch/everyarch/deploy/olm"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/rootfs"
)

// puller implements olm.Puller. It reads a catalog once, however many Subscriptions use it.
type puller struct {
	*run
	mutex    sync.Mutex
	catalogs map[catalogKey]func() (olm.Tree, error)
	failures map[string]error
}

type catalogKey struct{ reference, dir string }

func newPuller(r *run) *puller {
	return &puller{run: r, catalogs: map[catalogKey]func() (olm.Tree, error){}, failures: map[string]error{}}
}

func (p *puller) Catalog(ctx context.Context, reference, dir string) (olm.Tree, error) {
	key := catalogKey{reference, dir}
	p.mutex.Lock()
	if p.catalogs[key] == nil {
		p.catalogs[key] = sync.OnceValues(func() (olm.Tree, error) {
			if dir != "" {
				return p.pull(ctx, reference, "", dir)
			}
			return p.pull(ctx, reference, olm.CatalogLabel, "/configs")
		})
	}
	pull := p.catalogs[key]
	p.mutex.Unlock()
	return pull()
}

func (p *puller) Bundle(ctx context.Context, reference string) (olm.Tree, error) {
	return p.pull(ctx, reference, olm.BundleDirLabel, "/manifests")
}

func (p *puller) pull(ctx context.Context, reference, label, fallback string) (olm.Tree, error) {
	if p.skipping(reference) != "" {
		return nil, fmt.Errorf("%s is skipped", reference)
	}
	tree, err := p.read(ctx, reference, label, fallback)
	if err != nil && !isDamage(err) {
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

// read returns the directory that the image's label names, or else fallback.
func (p *puller) read(ctx context.Context, reference, label, fallback string) (olm.Tree, error) {
	image, err := p.find(ctx, reference)
	if err != nil {
		return nil, err
	}
	entries, err := index.Entries(ctx, image)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, index.Entry.Attestation)
	if len(entries) == 0 {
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
	if child.Config == nil {
		return nil, errors.New(reference + " is an artifact, not an image")
	}
	fs, err := rootfs.Load(ctx, p.Indexer, keepLayers(image.Store, child.Manifest.Layers), child)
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
			name = path.Join(dir, name)
			if child.Kind == layer.Dir {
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
