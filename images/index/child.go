package index

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
)

// Child is an entry with its manifest and config.
type Child struct {
	Entry
	Manifest v1.Manifest
	// Config is nil for an artifact, such as a Helm chart. RawConfig also has the fields that Config lacks.
	Config    *v1.ConfigFile
	RawConfig []byte
}

// Load reads the entry's manifest and config.
func (e Entry) Load(ctx context.Context, from store.Reader) (*Child, error) {
	return e.LoadBeside(ctx, from, func([]v1.Descriptor) {})
}

// LoadBeside is Load, and calls begin with an image's layers as soon as they are known, so that they can travel beside the config.
func (e Entry) LoadBeside(ctx context.Context, from store.Reader, begin func(layers []v1.Descriptor)) (*Child, error) {
	if e.loaded != nil && e.loaded.Config != nil {
		begin(e.loaded.Manifest.Layers)
	}
	if e.loaded != nil || e.Err != nil {
		return e.loaded, e.Err
	}
	child := &Child{Entry: e}
	if err := readManifest(ctx, from, e.Desc, &child.Manifest); err != nil {
		return nil, err
	}
	if len(child.Manifest.Layers) > MaxLayers {
		return nil, fmt.Errorf("%w: an image may have %d layers", store.ErrLimit, MaxLayers)
	}
	config := child.Manifest.Config
	if !config.MediaType.IsConfig() {
		return child, nil
	}
	begin(child.Manifest.Layers)
	var err error
	if child.RawConfig, err = store.ReadBlob(ctx, from, config); err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	child.Config = &v1.ConfigFile{}
	if err := json.Unmarshal(child.RawConfig, child.Config); err != nil {
		return nil, fmt.Errorf("config %s is %w: %w", config.Digest, ErrMalformed, err)
	}
	child.Platform = cmp.Or(e.Platform, child.ConfigPlatform())
	return child, nil
}

// ConfigPlatform returns the platform that the config states, or zero.
func (c *Child) ConfigPlatform() platform.Platform {
	if c.Config == nil || c.Config.Architecture == "" {
		return platform.Platform{}
	}
	return platform.New(c.Config.OS, c.Config.Architecture, c.Config.Variant)
}

// Read loads every entry, attestations included.
func Read(ctx context.Context, image store.Image) ([]*Child, error) {
	entries, err := Entries(ctx, image)
	if err != nil {
		return nil, err
	}
	children := make([]*Child, len(entries))
	group, ctx := errgroup.WithContext(ctx)
	for i, entry := range entries {
		group.Go(func() (err error) {
			children[i], err = entry.Load(ctx, image.Store)
			return err
		})
	}
	return children, group.Wait()
}

// MissingPlatformError says that an image lacks a platform.
type MissingPlatformError struct {
	Image string
	Want  platform.Platform
	Has   []platform.Platform
}

func (e *MissingPlatformError) Error() string {
	return fmt.Sprintf("%s has no %s image; it has %s", e.Image, e.Want, cmp.Or(platform.Join(e.Has), "none at all"))
}

// Select loads the child that a node of the platform pulls. If there is none, the error is a *MissingPlatformError.
func Select(ctx context.Context, image store.Image, want platform.Platform) (*Child, error) {
	entries, err := Entries(ctx, image)
	if err != nil {
		return nil, err
	}
	if at := Pick(entries, want); at >= 0 {
		return entries[at].Load(ctx, image.Store)
	}
	if at := slices.IndexFunc(entries, func(e Entry) bool { return e.Err != nil }); at >= 0 {
		return nil, entries[at].Err
	}
	return nil, &MissingPlatformError{Image: image.Name, Want: want, Has: Platforms(entries)}
}

// Pick returns the position of the entry that a node of the platform pulls, or -1.
func Pick(entries []Entry, want platform.Platform) int {
	listed := make([]platform.Platform, len(entries))
	for i, entry := range entries {
		if !entry.Attestation() {
			listed[i] = entry.Platform
		}
	}
	return want.Pick(listed)
}
