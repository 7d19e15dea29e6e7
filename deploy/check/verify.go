package check

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/deploy/olm"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/program"
	"github.com/everyarch/everyarch/images/verify"
)

// extractors are the programs in OLM's contracts that only a CatalogSource with extractContent runs.
var extractors = []string{"copy-content", "grpc_health_probe"}

func isExtractor(name string) bool { return slices.Contains(extractors, path.Base(name)) }

// verify checks a resolved subject on every platform that any use needs.
func (r *run) verify(ctx context.Context, s *subject) {
	if s.image.Store == nil {
		return
	}
	policy := verify.Policy{
		Platforms: s.platforms(), Contract: r.contract(s), Data: s.only(manifest.Data),
		Signatures: r.Signatures, Ignore: r.Judgement.Ignore,
	}
	if len(policy.Platforms) == 0 {
		s.report.Images[0].Skipped = unscheduled
		return
	}
	if !policy.Data {
		policy.Starts = func(ctx context.Context, target verify.Target) ([]program.Process, []finding.Finding, error) {
			return r.starts(ctx, s, target)
		}
	}
	s.report = verify.New(r.Indexer).Image(ctx, s.image, policy)
	s.report.Images[0].Ref = s.reference
	for i := range s.report.Findings {
		r.weigh(s, &s.report.Findings[i])
	}
}

// contract joins those of the subject's uses, as far as the version of OLM needs them.
func (r *run) contract(s *subject) (contract verify.Contract) {
	has := func(role manifest.Role) bool { return s.first(func(u *use) bool { return u.Role == role }) != nil }
	if has(manifest.OLMUtil) {
		contract = verify.OLMUtil()
	}
	if opm := verify.OLMOpm(); has(manifest.OLMOpm) {
		contract.Name, contract.Runs, contract.Serves = opm.Name, append(contract.Runs, opm.Runs...), opm.Serves
	}
	if _, possible := r.survey.ServesExtracted(); !possible {
		contract.Runs, contract.Copies = slices.DeleteFunc(contract.Runs, isExtractor), slices.DeleteFunc(contract.Copies, isExtractor)
		contract.Serves = false
	}
	return contract
}

// weigh gives a finding its line, and the severity that the subject's uses call for.
func (r *run) weigh(s *subject, f *finding.Finding) {
	f.Image = s.reference
	applies := func(u *use) bool { return f.Platform == platform.Platform{} || u.runsOn(f.Platform) }
	helper := s.first(func(u *use) bool { return applies(u) && olm.Advice(u.Image) != "" })
	blamed := cmp.Or(s.first(applies), s.uses[0])
	if f.Source == nil && helper != nil && (!isGap(*f) || blamed.Container == nil) {
		blamed = helper
	}
	f.Hint = hintFor(*f, blamed)
	f.Source = cmp.Or(f.Source, &blamed.Source)
	if f.Severity != finding.Error {
		return
	}
	certain, _ := r.survey.ServesExtracted()
	switch {
	case isGap(*f) && s.first(func(u *use) bool { return applies(u) && !u.cluster.isInferred() }) == nil:
		f.Severity = finding.Warning
	case blamed == helper && !certain && f.Rule == finding.NotFound && isExtractor(f.Path):
		f.Severity, f.Message = finding.Warning, f.Message+" (only a CatalogSource with extractContent needs it)"
	case s.only(manifest.Mentioned):
		f.Severity, f.Message, s.excused = finding.Warning, f.Message+" ("+whyExcused(blamed)+")", true
	}
}

// hintFor fits a finding's advice to a use. That for a gap is to keep the Pod off those nodes, and not every use has a Pod.
func hintFor(f finding.Finding, u *use) string {
	isMissing := f.Rule == finding.PlatformMissing
	advice := olm.Advice(u.Image)
	switch {
	case advice != "" && f.Source == nil && (isMissing || f.Hint == ""):
		return advice
	case advice != "" && f.Source == nil && f.Severity == finding.Error:
		return f.Hint + "; " + advice
	case !isMissing || u.Role == manifest.Data || u.Via == manifest.ViaService:
		return f.Hint
	case u.Container != nil:
		return f.Hint + " with a nodeSelector or affinity on kubernetes.io/arch"
	case u.Via == manifest.ViaCatalogSource:
		return f.Hint + " with spec.grpcPodConfig.nodeSelector"
	}
	return "use a version that has " + f.Platform.String() + " or, if it will not run there, leave it out with --skip-image"
}

// runsOn reports whether the use needs a platform, or would pull an image's entry for it.
func (u *use) runsOn(entry platform.Platform) bool {
	return slices.ContainsFunc(u.platforms, func(p platform.Platform) bool { return p.Pick([]platform.Platform{entry}) == 0 })
}
