package check

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/deploy/olm"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/store"
)

// lead is a Subscription or a channel's head: its images are named inside other images.
type lead interface {
	fmt.Stringer
	Place() *manifest.Node
	Follow(context.Context, olm.Puller) (*olm.Survey, error)
}

// follow returns the images that the leads install, and a finding for each that could not be followed.
func (r *run) follow(ctx context.Context, puller *puller) (images []manifest.Image, unresolved []finding.Finding) {
	type followed struct {
		lead
		hint   string
		survey *olm.Survey
		err    error
	}
	var all []*followed
	for _, subscription := range r.survey.Subscriptions {
		all = append(all, &followed{lead: subscription, hint: "give -f its CatalogSource too, and check the package, channel and startingCSV"})
	}
	for _, head := range r.survey.Heads {
		if r.skipping(head.Place().Text()) == "" {
			all = append(all, &followed{lead: head})
		}
	}
	each(all, func(f *followed) { f.survey, f.err = f.Follow(ctx, puller) })
	for _, f := range all {
		images = append(images, f.survey.Images...)
		maps.Copy(r.claims, f.survey.Claims)
		if _, isHead := f.lead.(olm.Head); f.err == nil || isHead && isDamage(f.err) {
			continue
		}
		unresolved = append(unresolved, finding.Finding{
			Severity: finding.Warning, Rule: finding.NotChecked, Source: new(f.Place().Source()),
			Message: fmt.Sprintf("%s was not checked: %v", f.lead, f.err), Hint: f.hint,
		})
	}
	return images, unresolved
}

// isDamage reports whether an image is gone or corrupt, which its own row of the report says.
func isDamage(err error) bool {
	return errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrCorrupt)
}
