package check

import (
	"context"
	"fmt"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/deploy/olm"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/program"
	"github.com/everyarch/everyarch/images/verify"
)

// judge follows the starts in one platform's image.
type judge struct {
	*run
	target   verify.Target
	config   v1.Config
	findings []finding.Finding
	err      error
}

// starts judges each use itself, so that a finding has the line of its container. The verifier
// gets one process with no command, which tells it what PATH and mounts to look through.
func (r *run) starts(ctx context.Context, s *subject, target verify.Target) (_ []program.Process, findings []finding.Finding, err error) {
	if s.image.Root.MediaType.IsIndex() || !isData(target.Child.Config.Config) {
		return r.startsOn(ctx, s, target)
	}
	// Every node pulls the one manifest of a bundle, and may run a program that was copied in.
	for _, p := range s.platforms() {
		target.Platform = p
		_, more, err := r.startsOn(ctx, s, target)
		if err != nil {
			return nil, nil, err
		}
		for _, f := range more {
			f.Platform = p
			findings = append(findings, f)
		}
	}
	return nil, findings, nil
}

func isData(config v1.Config) bool {
	return len(config.Entrypoint)+len(config.Cmd) == 0 && config.Labels[olm.BundleLabel]+config.Labels[olm.CatalogLabel] != ""
}

func (r *run) startsOn(ctx context.Context, s *subject, target verify.Target) ([]program.Process, []finding.Finding, error) {
	j := &judge{run: r, target: target, config: target.Child.Config.Config}
	deployed := s.first(func(u *use) bool { return u.Container != nil }) != nil
	var surveyed []program.Process
	var refused []finding.Finding
	seen := map[string]bool{}
	isNew := func(key string) bool {
		was := seen[key]
		seen[key] = true
		return !was
	}
	for _, u := range s.uses {
		switch c := u.Container; {
		case !u.runsOn(target.Platform):
		case c != nil:
			if f, found := refusedUser(u, j.config.User); found && isNew(f.Message) {
				refused = append(refused, f)
			}
			if isNew(fingerprint(c)) {
				surveyed = append(surveyed, j.container(ctx, u).WithArgs())
			}
		case u.Via == manifest.ViaCatalogSource && u.Role == manifest.Runs && isNew("catalog"):
			j.catalog(ctx, u)
		case (u.Role == manifest.Runs || u.Role == manifest.Mentioned) && !deployed && !u.CommandElsewhere && isNew("own"):
			j.own(ctx, u)
		}
	}
	return surveyed[:min(1, len(surveyed))], append(j.findings, refused...), j.err
}

// fingerprint is the same for the replicas of a container.
func fingerprint(c *manifest.Container) string {
	var text strings.Builder
	for _, other := range append(earlierInits(c), c) {
		fmt.Fprintf(&text, "%q %#v %#v %q %v %v", other.Image, other.Command, other.Args, other.WorkingDir, other.OpenEnv, other.Security)
		for _, variable := range other.Env {
			fmt.Fprintf(&text, "%q=%q", variable.Name, variable.Value)
		}
		for _, mount := range other.Mounts {
			// The API server gives this volume a random name.
			if strings.HasPrefix(mount.Volume, "kube-api-access-") {
				mount.Volume = ""
			}
			fmt.Fprintf(&text, "%q", mount)
		}
		for _, exec := range other.Execs {
			fmt.Fprintf(&text, "%s%q", exec.Purpose, exec.Argv)
		}
	}
	return text.String()
}

func (j *judge) check(ctx context.Context, process program.Process) []finding.Finding {
	findings, err := program.Check(ctx, j.target.FS, j.target.Platform, process)
	if j.err == nil {
		j.err = err
	}
	return findings
}

func (j *judge) add(source finding.Source, findings ...finding.Finding) {
	for _, f := range findings {
		f.Source = &source
		j.findings = program.Append(j.findings, f)
	}
}

// own judges an image that an operator starts, with variables and mounts that no manifest shows.
func (j *judge) own(ctx context.Context, u *use) {
	process := program.FromConfig(j.config)
	process.OpenEnv = true
	if len(process.Args) == 0 && !isData(j.config) {
		j.add(u.Source, finding.Finding{
			Severity: finding.Note, Rule: finding.NoCommand, Message: "the image has no ENTRYPOINT or CMD, so there is no start to follow",
		})
	}
	j.add(u.Source, j.check(ctx, process)...)
}

// catalog judges the Pod that OLM makes of a CatalogSource without extractContent.
func (j *judge) catalog(ctx context.Context, u *use) {
	process := program.FromConfig(j.config)
	if len(process.Args) == 0 {
		j.add(u.Source, finding.Finding{
			Severity: finding.Warning, Rule: finding.NoCommand, Message: "the catalog image has no command to serve it with",
			Hint: "set spec.grpcPodConfig.extractContent, so that OLM serves it with its own opm",
		})
		return
	}
	j.add(u.Source, j.check(ctx, process)...)
	for _, f := range j.check(ctx, process.WithArgs("grpc_health_probe")) {
		f.Severity, f.Message = atMostWarning(f.Severity), f.Message+" (OLM up to v0.46 probes a catalog with it)"
		j.add(u.Source, f)
	}
}

func atMostWarning(severity finding.Severity) finding.Severity {
	if severity == finding.Error {
		return finding.Warning
	}
	return severity
}

// container judges a container's command, probes and hooks, and returns its process.
func (j *judge) container(ctx context.Context, u *use) program.Process {
	c := u.Container
	process := processOf(c, j.config)
	supplies := j.supply(ctx, c, &process)
	source := u.Source
	if command := c.Node.Get("command"); command != nil {
		source = command.Source()
	}
	if len(process.Args) == 0 {
		j.add(source, finding.Finding{
			Severity: finding.Error, Rule: finding.NoCommand, Hint: "give the container a command",
			Message: fmt.Sprintf("%s has no command, and the image has no ENTRYPOINT or CMD", nameOf(c)),
		})
	}
	j.add(source, supplies.explain(j.check(ctx, process))...)
	if c.Init {
		j.add(source, copiesOf(c, process, j.target.FS).faults...)
	}
	for _, exec := range c.Execs {
		beside := process.WithArgs(masked(exec.Argv)...)
		// By now, the main command may have put a program in one of these.
		beside.Volumes = []string{"/tmp", "/var/tmp", "/run"}
		for _, f := range supplies.explain(j.check(ctx, beside)) {
			f.Message += fmt.Sprintf(" (the %s of %s)", exec.Purpose, nameOf(c))
			// Neither of these keeps the container from running.
			if exec.Purpose == "healthcheck" && f.Severity == finding.Error {
				f.Severity, f.Rule = finding.Warning, finding.Healthcheck
			} else if exec.Purpose == "preStop" {
				f.Severity = atMostWarning(f.Severity)
			}
			j.add(exec.Node.Source(), f)
		}
	}
	return process
}
