package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/deploy/olm"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/store"
)

// Pins is the result of pinning.
type Pins struct {
	// Report is concluded. Unless it is OK, Editor is nil.
	Report finding.Report
	Editor *manifest.Editor
	// Left says which references stay without a digest, and why.
	Left []string
}

// Pin checks the survey's images, and changes their references to name:tag@digest.
// It does not follow Subscriptions, whose images are not in the files.
func (c Checker) Pin(ctx context.Context, survey *olm.Survey) Pins {
	r := &run{Checker: c, survey: survey, claims: survey.Claims, mend: true}
	pins := Pins{Report: r.check(ctx, survey.Images, survey.Findings)}
	if pins.Report.Conclude(c.Judgement); !pins.Report.OK {
		return pins
	}
	pins.Editor = &manifest.Editor{}
	places := map[string][]manifest.Image{}
	for _, image := range survey.Images {
		places[image.Reference] = append(places[image.Reference], image)
	}
	for _, s := range r.subjects {
		if why := s.pin(pins.Editor, places[s.reference]); why != "" {
			pins.Left = append(pins.Left, fmt.Sprintf("%s is not pinned: %s", s.reference, why))
		}
	}
	return pins
}

// pin returns why the subject is left without a digest, if it is.
func (s *subject) pin(editor *manifest.Editor, places []manifest.Image) (why string) {
	ref, _ := parse(s.reference)
	row := s.report.Images[0]
	switch {
	case ref.Digest != "" && (row.Digest == ref.Digest || row.Digest == ""):
		return ""
	case row.Skipped != "":
		return "it was skipped, since " + row.Skipped
	case row.Digest == "":
		return "it could not be checked"
	case s.excused:
		return "it may never run, but would fail"
	}
	ref.Tag, ref.Digest = cmp.Or(ref.Tag, "latest"), row.Digest
	pinned := false
	for _, place := range places {
		if !place.MayBePartial() && !isBuilt(place) && editor.Rename(place, ref.String()) {
			editor.Describe(place.Source, "pinned %s", ref)
			pinned = true
		}
	}
	switch {
	case pinned:
		return ""
	case isBuilt(places[0]):
		return "Compose builds it, and cannot give a build a digest for its name"
	case places[0].MayBePartial():
		return "it has no tag, and what reads it may add one; give it a tag to have it pinned"
	case places[0].Via == manifest.ViaOLMDefault:
		return "it is a default of OLM's; name it with `everyarch olm configure`"
	}
	return "it is made from parts, or encoded"
}

func isBuilt(image manifest.Image) bool {
	return image.Via == manifest.ViaService && image.Role == manifest.Mentioned
}

// indexOf returns the index that a reference's tag shows, if its digest is a manifest of that index.
func indexOf(ctx context.Context, image store.Image) store.Image {
	ref, _ := parse(image.Name)
	if ref.Digest == "" || ref.Tag == "" || image.Root.MediaType.IsIndex() {
		return image
	}
	tagged := image
	var err error
	if tagged.Root, err = image.Store.Resolve(ctx, ref.Tag); err != nil {
		return image
	}
	entries, _ := index.Entries(ctx, tagged)
	if !slices.ContainsFunc(entries, func(e index.Entry) bool { return e.Desc.Digest == image.Root.Digest }) {
		return image
	}
	return tagged
}
