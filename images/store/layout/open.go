package layout

import (
	"context"
	"fmt"

	"github.com/everyarch/everyarch/images/store"
)

// Opener implements store.Opener for layouts and archives.
type Opener struct{}

// Reader implements store.Opener.
func (Opener) Reader(_ context.Context, ref store.Ref) (store.Reader, error) {
	name := string(ref.Kind) + ":" + ref.Repository
	content, err := openDirectory(ref.Repository, true)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &reader{name: name, files: content}, nil
}

// Writer implements store.Opener.
func (Opener) Writer(_ context.Context, ref store.Ref) (store.Writer, error) {
	name := string(ref.Kind) + ":" + ref.Repository
	content, err := openDirectory(ref.Repository, false)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return newWriter(name, content), nil
}
