package signature

import (
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
)

// maxReasons bounds the rejected signatures that one finding describes.
const maxReasons = 3

// Check requires a signature, in either format and by any of the signers, on the image and on
// each of its children. An error means that some signature could not be fetched.
func Check(ctx context.Context, image store.Image, children []v1.Descriptor, signers ...Verifier) ([]finding.Finding, error) {
	children = slices.DeleteFunc(slices.Clone(children), func(child v1.Descriptor) bool { return child.Digest == image.Root.Digest })
	trusted := anyOf(signers)
	searches := make([]Search, 1+len(children))
	err := store.ForEach(ctx, append([]v1.Descriptor{image.Root}, children...), func(ctx context.Context, i int, desc v1.Descriptor) (err error) {
		searches[i], err = To(desc.Digest, image.Store).findEither(ctx, trusted)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading signatures: %w", err)
	}

	var findings []finding.Finding
	report := func(severity finding.Severity, p platform.Platform, message, hint string) {
		findings = append(findings, finding.Finding{Severity: severity, Rule: finding.Unsigned, Image: image.Name, Platform: p, Message: message, Hint: hint})
	}
	const resign = "sign the index and each platform, with everyarch publish --key or --keyless, or with cosign sign --recursive"
	root := searches[0]
	if !root.Found {
		what := "the image"
		if image.Root.MediaType.IsIndex() {
			what = "the index"
		}
		report(finding.Error, platform.Platform{}, root.explain(what, trusted), "check that this is the right signer and digest; if the image is yours, "+resign)
	}
	// Where no platform is signed, there is one cause, and so one finding.
	if !slices.ContainsFunc(searches[1:], func(s Search) bool { return s.Found }) {
		if root.Found && len(children) > 0 {
			report(finding.Warning, platform.Platform{}, "only the index is signed; podman and CRI-O check the platform's own manifest, and will not see the signature", resign)
		}
		return findings, nil
	}
	for i, child := range children {
		if search := searches[1+i]; !search.Found {
			report(finding.Error, platformOf(child), search.explain("the manifest "+child.Digest.String(), trusted), resign)
		}
	}
	return findings, nil
}

// findEither asks for bundles only if it has to, since they take more requests.
func (a *Attached) findEither(ctx context.Context, verifier Verifier) (Search, error) {
	legacy, legacyErr := a.FindLegacy(ctx, verifier, "")
	if legacy.Found {
		return legacy, nil
	}
	bundles, err := a.FindBundle(ctx, verifier, ImageSignature)
	if err == nil && !bundles.Found {
		bundles.Rejected, err = append(legacy.Rejected, bundles.Rejected...), legacyErr
	}
	return bundles, err
}

func (s Search) explain(what string, verifier Verifier) string {
	message := fmt.Sprintf("%s has no valid signature by %s", what, verifier)
	if reasons := slices.Compact(slices.Sorted(slices.Values(s.Rejected))); len(reasons) > 0 {
		slices.Reverse(reasons)
		message += "; it has " + strings.Join(reasons[:min(len(reasons), maxReasons)], ", and ")
	}
	return message
}

type anyOf []Verifier

func (a anyOf) String() string {
	names := make([]string, len(a))
	for i, verifier := range a {
		names[i] = verifier.String()
	}
	return strings.Join(names, " or ")
}

func (a anyOf) verify(s signed) error {
	err := errMalformed
	for _, verifier := range a {
		if err = verifier.verify(s); err == nil {
			break
		}
	}
	return err
}

func platformOf(child v1.Descriptor) platform.Platform {
	if child.Platform == nil {
		return platform.Platform{}
	}
	return platform.FromOCI(*child.Platform)
}
