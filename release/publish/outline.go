package publish

import (
	"context"
	"errors"
	"fmt"

	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
)

// Outline is what an image's index says about it.
type Outline struct {
	Entries     []index.Entry
	Platforms   []platform.Platform
	Annotations map[string]string
}

// Describe reads an image's index, and a config only where that names no platform.
func Describe(ctx context.Context, image store.Image) (Outline, error) {
	entries, err := index.Entries(ctx, image)
	if err != nil {
		return Outline{}, err
	}
	for _, entry := range entries {
		// A platform that could not be fetched must not pass for one that is not there.
		if entry.Err != nil && !IsBroken(entry.Err) {
			return Outline{}, entry.Err
		}
	}
	content, err := image.Store.Manifest(ctx, image.Root)
	if err != nil {
		return Outline{}, err
	}
	links, err := store.ParseLinks(content)
	if err != nil {
		return Outline{}, fmt.Errorf("%s is %w: %w", image.Root.Digest, index.ErrMalformed, err)
	}
	return Outline{entries, index.Platforms(entries), links.Annotations}, nil
}

// IsBroken reports whether an error is about the image, and not about reaching it.
func IsBroken(err error) bool {
	return errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrCorrupt) || errors.Is(err, index.ErrMalformed)
}
