package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/config"
	"github.com/everyarch/everyarch/internal/report"
	"github.com/everyarch/everyarch/release"
	"github.com/everyarch/everyarch/release/publish"
)

var pipelineSettings = slices.Concat([]*config.Entry{config.FloatingTags.Entry}, signSettings, storeSettings, judgementSettings)

// pipelineFlags are the one-off switches of release and publish.
type pipelineFlags struct {
	overwrite, dryRun bool
	drop              []string
}

func (f *pipelineFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.overwrite, "overwrite", false, "let a full version tag, such as v1.2.3, move to another digest")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "verify and print the plan, but write nothing to the destination")
	cmd.Flags().StringSliceVar(&f.drop, "drop-platforms", nil, "let a tag lose these `PLATFORMS`")
}

func (a *app) pipeline(ctx context.Context, flags pipelineFlags, destinations []store.Ref, mayStandIn bool) (p release.Pipeline, err error) {
	p = release.Pipeline{
		Judgement: a.judgement(), DryRun: flags.dryRun, Progress: a.progress(),
		Rules: publish.Rules{Overwrite: flags.overwrite, Floating: config.FloatingTags.In(a.config)},
	}
	if p.Rules.Drop, err = platform.ParseList(flags.drop); err != nil {
		return p, fmt.Errorf("--drop-platforms: %w", err)
	}
	if !config.NoAttest.In(a.config) {
		p.Attest = new(a.provenanceRun())
	}
	if p.Stores, err = a.stores(); err != nil {
		return p, err
	}
	if p.Signer, err = a.signer(ctx, destinations, mayStandIn); err != nil {
		return p, err
	}
	// A dry run may have no secrets, so this only warns. Other signers would leave a trace at their service.
	if p.DryRun && p.Signer.IsLocal() {
		if err := p.Signer.Unlock(ctx); err != nil {
			a.say("warning: a real run would stop: %v", err)
		}
	}
	return p, nil
}

// configuredPlatforms returns the platforms that the config file gives an image, whatever
// --platform says. It gives none to an image that it does not list, unless it names some for all.
func (a *app) configuredPlatforms(name string) []platform.Platform {
	shared, _ := config.Platforms.InFile(a.config)
	for _, image := range config.Images.In(a.config) {
		if image.Name == name && (len(image.Platforms) > 0 || len(shared) == 0) {
			return image.Targets()
		}
	}
	return shared
}

// conclude prints how a run went, and returns the error that gives its exit status.
func (a *app) conclude(ctx context.Context, p release.Pipeline, outcome release.Outcome, failure error) error {
	judged := len(outcome.Images) > 0
	if ctx.Err() != nil && failure != nil || !judged && !errors.Is(failure, finding.ErrRefused) {
		return failure
	}
	// The table shows the gate's verdict, which a later failure does not change.
	gate := outcome.Report
	gate.OK = judged && !errors.Is(failure, release.ErrVerdict)
	if judged {
		a.appendJobSummary(gate)
	}
	var err error
	switch {
	case a.wantsJSON():
		err = report.JSON(a.stdout, outcome)
	case judged:
		if err = a.printReport(gate); err == nil && failure == nil {
			_, err = fmt.Fprint(a.stdout, a.describePublished(p, outcome))
		}
	}
	if errors.Is(failure, release.ErrVerdict) {
		a.say("%v", failure)
		failure = verdict(gate)
	}
	return errors.Join(failure, err)
}

func (a *app) describePublished(p release.Pipeline, outcome release.Outcome) string {
	lines := []string{""}
	if outcome.DryRun {
		lines = append(lines, "Dry run: nothing was written. The plan:")
	}
	for _, publication := range outcome.Published {
		if outcome.DryRun {
			lines = append(lines, "push      "+publication.Ref.String())
			if publication.Signer != "" {
				lines = append(lines, "sign      with "+publication.Signer)
			}
		}
		for _, change := range publication.Tags {
			line := fmt.Sprintf("%-9s %s:%s", change.Action, publication.Repository, change.Tag)
			switch change.Action {
			case publish.Move:
				line += " (was " + change.Previous + ")"
			case publish.Held:
				line += " (" + change.Reason + ")"
			}
			lines = append(lines, line)
		}
	}
	if !outcome.DryRun {
		var refs []string
		for _, publication := range outcome.Published {
			if advice := a.verifyAdvice(p.Signer, publication.Ref); len(advice) > 0 {
				lines = append(append(lines, ""), advice...)
			}
			refs = append(refs, publication.Ref.String())
		}
		lines = append(append(lines, ""), refs...)
	}
	for i, line := range lines {
		lines[i] = report.Line(line)
	}
	// An image with no tag leaves two blank lines together.
	lines = slices.CompactFunc(lines, func(a, b string) bool { return a == "" && b == "" })
	return strings.Join(lines, "\n") + "\n"
}
