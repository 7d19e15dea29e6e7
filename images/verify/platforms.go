package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
)

// zstdAnnotation marks the second copy of a platform that podman adds on purpose.
const zstdAnnotation = "io.github.containers.compression.zstd"

// choose returns the entries to check, and the required platforms that have none.
func choose(entries []index.Entry, required []platform.Platform) (chosen []index.Entry, missing []platform.Platform) {
	if len(required) == 0 {
		return entries, nil
	}
	var picked []platform.Platform
	for _, want := range required {
		if at := index.Pick(entries, want); at >= 0 {
			picked = append(picked, entries[at].Platform)
		} else {
			missing = append(missing, want)
		}
	}
	for _, entry := range entries {
		// What could not be read may be, or hold, a required platform.
		if slices.Contains(picked, entry.Platform) || entry.Err != nil && (entry.Platform == platform.Platform{} || entry.Desc.MediaType.IsIndex()) {
			chosen = append(chosen, entry)
		}
	}
	return chosen, missing
}

// judgeIndex applies the rules about which platforms an image lists.
func (c *check) judgeIndex(ctx context.Context, entries, chosen []index.Entry, missing []platform.Platform, checked []outcome) (outcomes []outcome) {
	for i, entry := range chosen {
		if at := slices.IndexFunc(chosen[:i], func(other index.Entry) bool { return duplicates(entry, other) }); at >= 0 {
			outcomes = append(outcomes, outcome{findings: []finding.Finding{{
				Severity: finding.Error, Rule: finding.PlatformDuplicate, Platform: entry.Platform,
				Message: fmt.Sprintf("two entries claim %s: %s and %s", entry.Platform, chosen[at].Desc.Digest, entry.Desc.Digest),
				Hint:    "list each platform once; check that each build job sets its own platform",
			}}})
		}
	}
	if slices.ContainsFunc(checked, func(o outcome) bool { return o.err != nil && o.Platform == platform.Platform{} }) {
		return outcomes
	}
	listed := index.Platforms(entries)
	data := c.policy.Data || slices.ContainsFunc(checked, func(o outcome) bool { return o.data })
	if len(chosen) == 0 && len(entries) > 0 {
		// The one image that it has may be data, which runs anywhere.
		if child, err := entries[0].Load(ctx, c.image.Store); err == nil && c.isData(child) {
			outcomes, data = append(outcomes, c.child(ctx, entries[0])), true
		}
	}
	for _, want := range missing {
		if !data || c.image.Root.MediaType.IsIndex() {
			outcomes = append(outcomes, c.lacking(ctx, want, listed, data))
		}
	}
	judged := slices.ContainsFunc(checked, func(o outcome) bool { return o.Status == finding.StatusOK || o.data || o.err != nil || o.failsWhole() })
	switch required := c.policy.Platforms; {
	case len(missing) > 0:
	case len(entries) == 0:
		outcomes = append(outcomes, outcome{findings: []finding.Finding{{Severity: finding.Error, Rule: finding.PlatformMissing, Message: "the index lists no image"}}})
	case !judged:
		outcomes = append(outcomes, outcome{err: errors.New("it holds no Linux image, so nothing could be checked")})
	case len(required) == 0 && len(listed) == 1 && !data:
		outcomes = append(outcomes, outcome{findings: []finding.Finding{{
			Severity: finding.Warning, Rule: finding.PlatformMissing,
			Message: fmt.Sprintf("the image is for %s only", listed[0]),
			Hint:    "name the platforms that you need with --platform",
		}}})
	}
	return outcomes
}

func (o outcome) failsWhole() bool {
	return slices.ContainsFunc(o.findings, func(f finding.Finding) bool { return f.Severity == finding.Error })
}

func duplicates(a, b index.Entry) bool {
	return a.Platform == b.Platform && a.Platform.OS == "linux" && a.Desc.Annotations[zstdAnnotation] == b.Desc.Annotations[zstdAnnotation]
}

// lacking reports a required platform that the image does not list.
func (c *check) lacking(ctx context.Context, want platform.Platform, listed []platform.Platform, data bool) outcome {
	f := finding.Finding{
		Severity: finding.Error, Rule: finding.PlatformMissing,
		Message: (&index.MissingPlatformError{Image: "the image", Want: want, Has: listed}).Error(),
		Hint:    "publish it for " + want.String() + " too, use a version that is, or keep it off those nodes",
	}
	if at := slices.IndexFunc(listed, want.FallsBackTo); at >= 0 {
		f.Message += fmt.Sprintf(". containerd would pull %s, which a 64-bit machine need not be able to run", listed[at])
	}
	if data {
		f.Severity, f.Hint = finding.Warning, "the image is only data, but a runtime refuses an index that lacks the node's platform: publish it as one manifest"
	} else if hint, pins := c.pinsOnePlatform(ctx); pins {
		f.Rule, f.Hint = finding.DigestPinsPlatform, hint
		f.Message = fmt.Sprintf("the digest is the manifest of %s alone, and %s is required", platform.Join(listed), want)
	}
	return outcome{Verdict: finding.Verdict{Platform: want, Status: finding.StatusMissing}, findings: []finding.Finding{f}}
}

// pinsOnePlatform reports whether the reference's digest is a child where its index would do.
func (c *check) pinsOnePlatform(ctx context.Context) (hint string, pins bool) {
	ref, err := store.ParseRef(c.image.Name)
	if err != nil || ref.Digest == "" || c.image.Root.MediaType.IsIndex() {
		return "", false
	}
	const general = "pin the digest of the index, which `everyarch pin` finds from the tag"
	if ref.Tag == "" {
		return general, true
	}
	tagged := c.image
	if tagged.Root, err = c.image.Store.Resolve(ctx, ref.Tag); err != nil {
		return general, true
	}
	entries, err := index.Entries(ctx, tagged)
	if err != nil || !slices.ContainsFunc(entries, func(e index.Entry) bool { return e.Desc.Digest == c.image.Root.Digest }) {
		return general, true
	}
	return "pin its index, " + tagged.Root.Digest.String(), tagged.Root.MediaType.IsIndex()
}
