package verify

import (
	"context"
	"slices"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/program"
)

// judge follows every start chain of one platform's image, then looks at what else it could run.
func (c *check) judge(ctx context.Context, target Target, data bool) (findings []finding.Finding, err error) {
	own := program.FromConfig(target.Child.Config.Config)
	starts := []program.Process{own}
	if c.policy.Starts != nil {
		if starts, findings, err = c.policy.Starts(ctx, target); err != nil {
			return nil, err
		}
	} else if len(own.Args) == 0 && len(c.policy.Require) == 0 && c.policy.Contract.Name == "" {
		findings = append(findings, finding.Finding{
			Severity: finding.Note, Rule: finding.NoCommand, Message: "the image has no ENTRYPOINT or CMD, so there is no start to follow",
			Hint: "name the programs that must work with --require",
		})
	}
	// A mount in the first start hides the same programs from the survey.
	surveyed := append(slices.Clip(starts), own)[0]
	for _, name := range c.policy.Require {
		starts = append(starts, own.WithArgs(name))
	}
	starts = append(starts, c.policy.Contract.starts(own)...)
	for _, start := range starts {
		more, err := program.Check(ctx, target.FS, target.Platform, start)
		if err != nil {
			return nil, err
		}
		findings = program.Append(findings, more...)
	}
	if data {
		return findings, nil
	}
	needs, err := c.policy.Contract.needs(ctx, target)
	findings = program.Survey(ctx, target.FS, target.Platform, surveyed, append(findings, needs...), func(f finding.Finding) bool {
		f.Image = c.image.Name
		return slices.ContainsFunc(c.policy.Ignore, func(ignore finding.Ignore) bool { return ignore.Matches(f) })
	})
	if err != nil || c.policy.Starts != nil {
		return findings, err
	}
	return healthcheck(ctx, target, own, findings)
}

// healthcheck only warns, since Kubernetes ignores a HEALTHCHECK.
func healthcheck(ctx context.Context, target Target, own program.Process, findings []finding.Finding) ([]finding.Finding, error) {
	config := target.Child.Config.Config
	if config.Healthcheck == nil || len(config.Healthcheck.Test) < 2 {
		return findings, nil
	}
	args := config.Healthcheck.Test[1:]
	if config.Healthcheck.Test[0] == "CMD-SHELL" {
		shell := config.Shell
		if len(shell) == 0 {
			shell = []string{"/bin/sh", "-c"}
		}
		args = slices.Concat(shell, args)
	}
	broken, err := program.Check(ctx, target.FS, target.Platform, own.WithArgs(args...))
	for _, f := range broken {
		if f.Severity == finding.Error && !slices.ContainsFunc(findings, func(old finding.Finding) bool { return old.Rule == f.Rule && old.Path == f.Path }) {
			f.Severity, f.Rule, f.Message = finding.Warning, finding.Healthcheck, "the HEALTHCHECK cannot start: "+f.Message
			return append(findings, f), err
		}
	}
	return findings, err
}
