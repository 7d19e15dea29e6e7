package layout

import (
	"context"
	"fmt"
	"regexp"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/memo"
)

// validName is a tag or a whole reference, which is what other tools can name in a layout.
var validName = regexp.MustCompile(`^\w[\w.:/@+-]*$`)

// edit changes an index.json.
type edit func(ctx context.Context, index *catalog) error

// writableFiles is where a writer's content goes.
type writableFiles interface {
	files
	putBlob(ctx context.Context, desc v1.Descriptor, from store.Reader) error
	// update applies an edit while no other writer can.
	update(ctx context.Context, change edit) error
	commit(ctx context.Context) error
	close() error
}

// writer implements store.Writer.
type writer struct {
	*reader
	files  writableFiles
	stored memo.Map[v1.Hash, struct{}]
}

// PutBlob implements store.Writer. It replaces a blob that is damaged.
func (w *writer) PutBlob(ctx context.Context, desc v1.Descriptor, from store.Reader) error {
	return memo.Run(ctx, &w.stored, desc.Digest, func() error {
		onDisk := &reader{name: w.name, files: w.files}
		if err := onDisk.Confirm(ctx, desc); !isDamage(err) {
			return err
		}
		if err := w.files.putBlob(ctx, desc, from); err != nil {
			return fmt.Errorf("%s: writing %s: %w", w.name, desc.Digest, err)
		}
		return nil
	})
}

func (w *writer) putBytes(ctx context.Context, desc v1.Descriptor, content []byte) error {
	var source store.Memory
	source.AddAs(desc, content)
	return w.PutBlob(ctx, desc, &source)
}

// PutManifest implements store.Writer. Referrers are listed under the fallback tag, as in a registry without the API.
func (w *writer) PutManifest(ctx context.Context, desc v1.Descriptor, manifest []byte) error {
	if err := w.putBytes(ctx, desc, manifest); err != nil {
		return err
	}
	subject, entry, err := store.ReferrerOf(desc, manifest)
	if subject == nil {
		return w.failed(err)
	}
	return w.failed(w.files.update(ctx, func(ctx context.Context, index *catalog) error {
		listed, err := w.listedReferrers(ctx, index, *subject)
		if err != nil {
			return err
		}
		list, content, err := store.NewIndex(store.Union(listed, entry))
		if err != nil {
			return err
		}
		index.set(store.ReferrersTag(*subject), list)
		return w.putBytes(ctx, list, content)
	}))
}

// Tag implements store.Writer.
func (w *writer) Tag(ctx context.Context, tag string, desc v1.Descriptor, manifest []byte) error {
	if tag != "" && !validName.MatchString(tag) {
		return fmt.Errorf("%s: %q is not a tag: use letters, digits, dots, dashes and underscores", w.name, tag)
	}
	if err := w.PutManifest(ctx, desc, manifest); err != nil {
		return err
	}
	return w.failed(w.files.update(ctx, func(_ context.Context, index *catalog) error {
		if tag == "" {
			index.setOnly(desc)
		} else {
			index.set(tag, desc)
		}
		return nil
	}))
}

// Commit implements store.Writer.
func (w *writer) Commit(ctx context.Context) error { return w.failed(w.files.commit(ctx)) }

// Close implements store.Writer.
func (w *writer) Close() error { return w.files.close() }
