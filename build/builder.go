package build

import (
	"context"
	"errors"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/cache"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/progress"
	"github.com/everyarch/everyarch/images/store"
)

// Engine chooses what carries out a Dockerfile.
type Engine string

// The engines. Auto is the embedded one where it gives what BuildKit gives, else buildx.
const (
	Auto     Engine = "auto"
	Embedded Engine = "embedded"
	Buildx   Engine = "buildx"
)

// Builder builds images. Its results can be read until it is closed.
type Builder struct {
	Source Source
	// Stores opens the images that Dockerfiles name.
	Stores store.Opener
	Cache  *cache.Cache
	Engine Engine
	// Env is the environment of go and buildx.
	Env []string
	// Outputs are directories and files that never enter a context.
	Outputs  []string
	Progress progress.Func
	// Finished, if set, is called from many goroutines at once, as each platform of each
	// image is done. Build waits for it, and fails if it does.
	Finished func(context.Context, Part) error
}

// Part is one platform of an image.
type Part struct {
	// Image is the manifest, under the image's name, in the store that will hold the index too.
	Image    store.Image
	Platform platform.Platform
	// Blobs are the manifest's config and layers.
	Blobs []v1.Descriptor
}

// Build builds all platforms of the images at once, and returns a result for each image.
// Where an input lacks a platform, the error is a *Refusal.
func (b *Builder) Build(ctx context.Context, images []Image) ([]Result, error) {
	return nil, errors.ErrUnsupported
}

// Close removes the temporary files behind the results.
func (b *Builder) Close() {}
