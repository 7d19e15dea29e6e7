package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
)

// subject is one reference, with all that the manifests ask of it.
type subject struct {
	reference string
	uses      []*use

	// image has no Store if it was not resolved. report then says why.
	image  store.Image
	listed []platform.Platform
	report finding.Report
	// excused means that it has an error which became a warning, since it may never run.
	excused bool
}

// use is an image in one place.
type use struct {
	manifest.Image
	// cluster is where it is deployed, and platforms are those of it that it can be pulled to.
	cluster   Cluster
	platforms []platform.Platform
	// homeless means that no node of the cluster takes it.
	homeless bool
}

// group collects the uses of each reference, without those that another says more about.
func group(images []manifest.Image) (subjects []*subject) {
	type inObject struct {
		reference string
		object    *manifest.Node
	}
	firm, deployed := map[string]bool{}, map[inObject]bool{}
	for _, image := range images {
		firm[image.Reference] = firm[image.Reference] || image.Role != manifest.Mentioned
		if image.Container != nil {
			deployed[inObject{image.Reference, image.Object}] = true
		}
	}
	byReference := map[string]*subject{}
	for _, image := range images {
		if image.Role == manifest.Mentioned && firm[image.Reference] ||
			image.Via == manifest.ViaRelatedImage && deployed[inObject{image.Reference, image.Object}] {
			continue
		}
		s := byReference[image.Reference]
		if s == nil {
			s = &subject{reference: image.Reference}
			byReference[image.Reference], subjects = s, append(subjects, s)
		}
		s.uses = append(s.uses, &use{Image: image})
	}
	return subjects
}

// first returns the first use that passes a test, or nil.
func (s *subject) first(test func(*use) bool) *use {
	if at := slices.IndexFunc(s.uses, test); at >= 0 {
		return s.uses[at]
	}
	return nil
}

func (s *subject) only(role manifest.Role) bool {
	return s.first(func(u *use) bool { return u.Role != role }) == nil
}

func (s *subject) platforms() (all []platform.Platform) {
	for _, u := range s.uses {
		all = append(all, u.platforms...)
	}
	return sorted(all)
}

func sorted(platforms []platform.Platform) []platform.Platform {
	slices.SortFunc(platforms, platform.Compare)
	return slices.Compact(platforms)
}

// parse refuses what store.ParseRef takes for a local path: a manifest must not make us read files.
func parse(reference string) (store.Ref, error) {
	ref, err := store.ParseRef(reference)
	if err != nil || ref.Kind != store.Registry {
		return ref, errors.New("this is not HOST/REPO[:TAG][@DIGEST]; fill in its placeholders, or leave it out with --skip-image")
	}
	return ref, nil
}

func (r *run) find(ctx context.Context, reference string) (store.Image, error) {
	ref, err := parse(reference)
	if err != nil {
		return store.Image{}, err
	}
	return store.Find(ctx, r.Stores, ref)
}

// resolve finds the subject's image, if there is reason to.
func (r *run) resolve(ctx context.Context, s *subject) {
	row := finding.Image{Ref: s.reference}
	defer func() { s.report.Images = []finding.Image{row} }()
	if pattern := r.skipping(s.reference); pattern != "" {
		row.Skipped = "it matches " + pattern
		for _, p := range s.platforms() {
			row.Platforms = append(row.Platforms, finding.Verdict{Platform: p, Status: finding.StatusSkipped})
		}
		return
	}
	inferred := s.first(func(u *use) bool { return u.cluster.isInferred() }) != nil
	if !inferred && len(s.platforms()) == 0 {
		row.Skipped = unscheduled
		return
	}
	image, err := r.find(ctx, s.reference)
	if err != nil {
		s.fail(&row, err)
		return
	}
	s.image = image
	if r.mend {
		s.image = indexOf(ctx, image)
	}
	if inferred {
		// The verifier meets any error again, and reports it.
		entries, _ := index.Entries(ctx, s.image)
		s.listed = index.Platforms(entries)
	}
}

const unscheduled = "no required platform can schedule it"

func (s *subject) fail(row *finding.Image, err error) {
	for _, p := range s.platforms() {
		row.Platforms = append(row.Platforms, finding.Verdict{Platform: p, Status: finding.StatusNotChecked})
	}
	u := s.uses[0]
	// A plain word may be no image at all, and Docker Hub answers one that it lacks by asking for a login.
	isGuess := u.MayBePartial() && !strings.Contains(s.reference, "/")
	mayBeAbsent := errors.Is(err, store.ErrNotFound) || u.Via == manifest.ViaService || isGuess
	if !s.only(manifest.Mentioned) || !mayBeAbsent {
		row.Error = fmt.Sprintf("%v (%s:%d)", err, u.Source.File, u.Source.Line)
		return
	}
	s.report.Findings = []finding.Finding{{
		Severity: finding.Warning, Rule: finding.NotChecked, Image: s.reference, Source: &u.Source,
		Message: fmt.Sprintf("not checked: %v (%s)", err, whyExcused(u)),
	}}
}

func whyExcused(u *use) string {
	if u.Via == manifest.ViaService {
		return "Compose can build this image"
	}
	places := map[manifest.Via]string{
		manifest.ViaFlag: "a flag", manifest.ViaEnv: "a variable", manifest.ViaConfigMap: "a ConfigMap",
		manifest.ViaAnnotation: "an annotation", manifest.ViaField: "a field", manifest.ViaOLMDefault: "a default of OLM's",
	}
	return "only " + places[u.Via] + " names this image, so it may never run"
}
