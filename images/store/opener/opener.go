// Package opener opens any reference: a registry, a layout or an archive.
package opener

import (
	"context"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/store/layout"
	"github.com/everyarch/everyarch/images/store/registry"
)

// Options say how to reach registries. The zero value is anonymous, with the system's trusted roots.
type Options = registry.Options

// New returns an Opener whose repositories share connections and tokens.
func New(options Options) (store.Opener, error) {
	client, err := registry.NewClient(options)
	if err != nil {
		return nil, err
	}
	return byKind{client}, nil
}

type byKind struct{ registries store.Opener }

func (b byKind) pick(ref store.Ref) store.Opener {
	if ref.Kind == store.Registry {
		return b.registries
	}
	return layout.Opener{}
}

func (b byKind) Reader(ctx context.Context, ref store.Ref) (store.Reader, error) {
	return b.pick(ref).Reader(ctx, ref)
}

func (b byKind) Writer(ctx context.Context, ref store.Ref) (store.Writer, error) {
	return b.pick(ref).Writer(ctx, ref)
}
