package layout

import (
	"context"
	"fmt"

	"github.com/everyarch/everyarch/images/store"
)

// Opener implements store.Opener for layouts and archives.
type Opener struct{}

// Reader implements store.Opener. An archive stays open, as it was, for as long as the reader lives.
func (Opener) Reader(ctx context.Context, ref store.Ref) (store.Reader, error) {
	var content files
	var err error
	if ref.Kind == store.Layout {
		content, err = openDirectory(ref.Repository, true)
	} else {
		content, err = openArchive(ctx, ref)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", label(ref), err)
	}
	return &reader{name: label(ref), files: content}, nil
}

// Writer implements store.Opener. It adds to what the layout or archive holds.
func (Opener) Writer(ctx context.Context, ref store.Ref) (store.Writer, error) {
	var content writableFiles
	var err error
	if ref.Kind == store.Layout {
		content, err = openDirectory(ref.Repository, false)
	} else {
		content, err = openDraft(ctx, ref)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", label(ref), err)
	}
	return &writer{reader: &reader{name: label(ref), files: content}, files: content}, nil
}

func label(ref store.Ref) string { return string(ref.Kind) + ":" + ref.Repository }
