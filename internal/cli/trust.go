package cli

import (
	"context"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/config"
)

// trustSettings say whose signatures an image needs.
var trustSettings []*config.Entry

// signatureCheck returns the check for verify.Policy, or nil when no signature is required.
func (a *app) signatureCheck() (func(ctx context.Context, image store.Image, children []v1.Descriptor) ([]finding.Finding, error), error) {
	return nil, nil
}
