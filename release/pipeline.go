// Package release takes images from source, or from another store, to a signed tag.
package release

import (
	"context"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/progress"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/release/attest"
	"github.com/everyarch/everyarch/release/publish"
	"github.com/everyarch/everyarch/release/sign"
)

// Pipeline holds what releasing and publishing share.
type Pipeline struct {
	Stores    store.Opener
	Judgement finding.Judgement
	Rules     publish.Rules
	// Signer is nil where nothing is signed.
	Signer *sign.Signer
	// Attest is nil where no SBOM or provenance is wanted.
	Attest *attest.Run
	// DryRun ends after the verdict, and writes nothing to any destination.
	DryRun   bool
	Progress progress.Func
}

// step does one thing to all images of a run, and ends before the next step begins.
type step func(context.Context) error

// ship is a whole release. obtain compiles and assembles the images, or finds them in a store.
func (r *run) ship(ctx context.Context, obtain step) (Outcome, error) {
	defer r.destinations.Close()
	steps := []step{obtain, r.verify}
	if !r.DryRun {
		steps = append(steps, r.pushByDigest, r.sign, r.tag, r.tagFloating, r.settle, r.destinations.Commit)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return r.failure(err), err
		}
	}
	return r.success(), nil
}
