package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/rootfs"
	"github.com/everyarch/everyarch/images/store"
)

// The labels of images that Operator Lifecycle Manager reads and does not run.
const (
	bundleLabel  = "operators.operatorframework.io.bundle.mediatype.v1"
	catalogLabel = "operators.operatorframework.io.index.configs.v1"
)

// child checks one entry.
func (c *check) child(ctx context.Context, entry index.Entry) outcome {
	o := outcome{Verdict: finding.Verdict{Platform: entry.Platform, Digest: entry.Desc.Digest.String(), Status: finding.StatusOK}}
	if entry.Platform == (platform.Platform{}) {
		o.Status = ""
	}
	if o.Status != "" && entry.Platform.OS != "linux" {
		return c.notChecked(o, "only Linux images can be checked")
	}
	loading := rootfs.Loading{Indexer: c.indexer, Store: c.image.Store}
	defer loading.Stop()
	child, err := entry.LoadBeside(ctx, c.image.Store, func(layers []v1.Descriptor) { loading.Begin(ctx, layers) })
	switch {
	case err != nil:
		return unreadable(o, err)
	case child.Config == nil && o.Status != "":
		return unreadable(o, fmt.Errorf("%s is %w: the index lists it as an image, and its config has the type %q", entry.Desc.Digest, index.ErrMalformed, child.Manifest.Config.MediaType))
	case child.Config == nil:
		return c.notChecked(o, fmt.Sprintf("%s is an artifact of type %q, not an image", entry.Desc.Digest, child.Manifest.Config.MediaType))
	}
	o.data = c.isData(child)
	if o.Status == "" && !o.data {
		o.findings = []finding.Finding{{
			Severity: finding.Error, Rule: finding.PlatformMismatch, Message: fmt.Sprintf("%s names no architecture, in the index or in its config", entry.Desc.Digest),
			Hint: "build it with --platform",
		}}
		return o
	}
	o.findings = mismatch(child)
	fs, err := loading.Finish(child.Config)
	if err == nil {
		o.findings = append(o.findings, awkwardLayers(fs)...)
	}
	if err == nil && (!o.data || c.policy.Starts != nil) {
		var findings []finding.Finding
		findings, err = c.judge(ctx, Target{child.Platform, child, fs}, o.data)
		o.findings = append(o.findings, findings...)
	}
	if err != nil {
		return unreadable(o, err)
	}
	return o
}

func (c *check) isData(child *index.Child) bool {
	if child.Config == nil || len(c.policy.Require) > 0 || c.policy.Contract.Name != "" {
		return c.policy.Data
	}
	config := child.Config.Config
	_, bundle := config.Labels[bundleLabel]
	_, catalog := config.Labels[catalogLabel]
	return c.policy.Data || (bundle || catalog) && len(config.Entrypoint)+len(config.Cmd) == 0
}

// notChecked is a note, unless the platform was asked for by name: what could not be checked never passes.
func (c *check) notChecked(o outcome, reason string) outcome {
	if o.Status != "" {
		o.Status = finding.StatusNotChecked
	}
	if slices.Contains(c.policy.Platforms, o.Platform) {
		o.err = fmt.Errorf("%s: %s", o.Platform, reason)
	} else {
		o.findings = []finding.Finding{{Severity: finding.Note, Rule: finding.NotChecked, Message: "not checked: " + reason}}
	}
	return o
}

// unreadable makes findings of content that is gone or wrong, and an error of content that could not be fetched.
func unreadable(o outcome, err error) outcome {
	causes := []error{err}
	var first *rootfs.LayerError
	if joined, ok := err.(interface{ Unwrap() []error }); ok && errors.As(err, &first) {
		causes = joined.Unwrap()
	}
	for _, cause := range causes {
		f := finding.Finding{Severity: finding.Error, Message: cause.Error()}
		var inLayer *rootfs.LayerError
		if errors.As(cause, &inLayer) {
			f.Layer, f.Step = inLayer.Layer.Desc.Digest.String(), inLayer.Layer.Step
		}
		switch {
		case errors.Is(cause, store.ErrNotFound) && (inLayer == nil || len(inLayer.Layer.Desc.URLs) == 0):
			f.Rule, f.Hint = finding.ContentMissing, "push the image again; clean-up jobs that delete untagged manifests remove an index's children"
		case errors.Is(cause, store.ErrCorrupt), errors.Is(cause, layer.ErrMalformed), errors.Is(cause, index.ErrMalformed):
			f.Rule, f.Hint = finding.ContentCorrupt, "build and push the image again"
		default:
			if o.err == nil {
				o.err = cause
			}
			if o.Status != "" {
				o.Status = finding.StatusNotChecked
			}
			continue
		}
		o.findings = append(o.findings, f)
	}
	return o
}

// awkwardLayers warns of layers that some runtimes unpack and others refuse.
func awkwardLayers(fs *rootfs.FS) (findings []finding.Finding) {
	for _, l := range fs.Layers {
		f := finding.Finding{Severity: finding.Warning, Rule: finding.ContentCorrupt, Layer: l.Desc.Digest.String(), Step: l.Step, Hint: "make the layer from a directory, with tar or a Dockerfile"}
		switch {
		case l.Repeats != "":
			f.Path, f.Message = l.Repeats, "the layer lists "+l.Repeats+" twice, which podman and CRI-O refuse to unpack"
		case l.LinksDown != "":
			f.Path, f.Message = l.LinksDown, l.LinksDown+" is a hard link to a file of a lower layer, which cannot be unpacked on overlayfs"
		default:
			continue
		}
		findings = append(findings, f)
	}
	return findings
}

// mismatch compares what the index and the config say. Many builders leave the variant out of the config.
func mismatch(child *index.Child) []finding.Finding {
	listed, own := child.Platform, child.ConfigPlatform()
	severity := finding.Error
	if listed.OS == own.OS && listed.Arch == own.Arch {
		if listed == own || child.Config.Variant == "" {
			return nil
		}
		if listed.Arch != "arm" || child.Desc.Platform.Variant == "" {
			severity = finding.Warning
		}
	}
	says := "says " + own.String()
	if own == (platform.Platform{}) {
		severity, says = finding.Warning, "names no architecture"
	}
	return []finding.Finding{{
		Severity: severity, Rule: finding.PlatformMismatch,
		Message: fmt.Sprintf("the index lists this image as %s, and its config %s", listed, says),
		Hint:    "build it with --platform " + listed.String() + ", and do not relabel it when making the index",
	}}
}
