package layout

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
)

// draft is an archive with changes that only commit writes. Until then, new blobs stay in their sources.
type draft struct {
	ref   store.Ref
	added store.Memory

	turn  sync.Mutex // held through an update or a commit
	edits []edit

	mu sync.RWMutex
	// bases is the file at each time that it was read. A blob that was found in it may be gone from a later one.
	bases   []*archive
	catalog *catalog
}

func openDraft(ctx context.Context, ref store.Ref) (*draft, error) {
	d := &draft{ref: ref}
	return d, d.reload(ctx)
}

// reload reads the file as it is now, and makes the edits to that.
func (d *draft) reload(ctx context.Context) error {
	bases, index := d.bases, &catalog{}
	// An empty file is what mktemp leaves.
	if info, err := os.Stat(d.ref.Repository); err != nil || info.Size() > 0 || !info.Mode().IsRegular() {
		if base, err := openArchive(ctx, d.ref); err == nil {
			bases, index = append(bases, base), base.catalog
		} else if !errors.Is(err, store.ErrNotFound) {
			return errors.Join(err, errors.New("writing would lose what is there, so remove it or choose another name"))
		}
	}
	d.mu.Lock()
	d.bases, d.catalog = bases, index
	d.mu.Unlock()
	for _, change := range d.edits {
		if err := d.apply(ctx, change); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) index() (*catalog, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.catalog, nil
}

func (d *draft) blob(ctx context.Context, digest v1.Hash) (io.ReadCloser, int64, error) {
	d.mu.RLock()
	bases := d.bases
	d.mu.RUnlock()
	desc, err := d.added.Resolve(ctx, digest.String())
	if err == nil {
		content, err := d.added.Blob(ctx, desc)
		return content, desc.Size, err
	}
	for _, base := range bases {
		if content, size, err := base.blob(ctx, digest); err == nil {
			return content, size, nil
		}
	}
	return nil, 0, err
}

func (d *draft) size(ctx context.Context, digest v1.Hash) (int64, error) {
	if desc, err := d.added.Resolve(ctx, digest.String()); err == nil {
		return desc.Size, nil
	}
	_, size, err := d.blob(ctx, digest)
	return size, err
}

func (d *draft) putBlob(_ context.Context, desc v1.Descriptor, from store.Reader) error {
	d.added.Link(desc, from)
	return nil
}

func (d *draft) update(ctx context.Context, change edit) error {
	d.turn.Lock()
	defer d.turn.Unlock()
	if err := d.apply(ctx, change); err != nil {
		return err
	}
	d.edits = append(d.edits, change)
	return nil
}

func (d *draft) apply(ctx context.Context, change edit) error {
	current, _ := d.index()
	changed := &catalog{slices.Clone(current.entries), current.annotations}
	if err := change(ctx, changed); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.catalog = changed
	return nil
}

// commit reads the file again under the lock, so that what other writers have added stays.
func (d *draft) commit(ctx context.Context) error {
	d.turn.Lock()
	defer d.turn.Unlock()
	if len(d.edits) == 0 {
		return nil
	}
	dir := filepath.Dir(d.ref.Repository)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	unlock, err := lock(ctx, dir)
	if err != nil {
		return err
	}
	defer unlock()
	if err := d.reload(ctx); err != nil {
		return err
	}
	if err := d.pack(ctx); err != nil {
		return err
	}
	d.edits = nil
	return d.reload(ctx)
}

func (d *draft) close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, base := range d.bases {
		base.tar.close()
	}
	d.bases = nil
	return nil
}
