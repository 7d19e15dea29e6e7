package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/release/version"
)

// Rules say how tags may move. The zero value is the safe one.
type Rules struct {
	// Overwrite lets a full version tag move.
	Overwrite bool
	// Drop lists the platforms that a tag may lose.
	Drop []platform.Platform
	// Floating lists the tags that follow the highest stable version.
	Floating []version.Float
}

// Candidate is what the rules know of an image that is to be tagged.
type Candidate struct {
	// Digest is zero until the image is built.
	Digest    v1.Hash
	Platforms []platform.Platform
	// Whole lists the platforms that a release of the image has, and Version is that release's.
	Whole   []platform.Platform
	Version string
}

// IsPart reports whether the image lacks some platform of a whole release.
func (c Candidate) IsPart() bool { return len(lacking(c.Platforms, c.Whole)) > 0 }

// Action is what happens to a tag.
type Action string

// The actions. A floating tag is Held where it would go to a lower version.
const (
	Create    Action = "create"
	Move      Action = "move"
	Unchanged Action = "unchanged"
	Held      Action = "held"
)

// Change is the rules' decision on one tag.
type Change struct {
	Tag    string `json:"name"`
	Action Action `json:"action"`
	// Previous is the digest that the tag had.
	Previous string `json:"previous,omitempty"`
	// Reason says why the tag is held.
	Reason string `json:"reason,omitempty"`
	// follows is the version that a floating tag is derived from.
	follows string
}

func (c Change) writes() bool { return c.Action == Create || c.Action == Move }

// decide applies the rules to a tag as it is now.
func (t *Target) decide(ctx context.Context, tag, follows string, image Candidate) (Change, error) {
	change := Change{Tag: tag, Action: Create, follows: follows}
	// A docker-archive holds one platform by nature.
	if tag == "" && t.Repository.Kind == store.Registry || t.Repository.Kind == store.DockerArchive {
		return change, nil
	}
	if err := t.refusePart(tag, image); err != nil {
		return change, err
	}
	built := image.Digest != (v1.Hash{})
	current, err := t.writer.Resolve(ctx, tag)
	// With no tag, an image replaces a layout's only one, and joins several.
	if errors.Is(err, store.ErrNotFound) || err != nil && tag == "" {
		return t.holdIfLower(ctx, change, "")
	}
	if err != nil {
		return change, err
	}
	change.Action, change.Previous = Move, current.Digest.String()
	if current.Digest == image.Digest {
		change.Action = Unchanged
		return change, nil
	}
	if version.IsFull(tag) && !t.rules.Overwrite && built {
		return change, finding.Refuse("%s is already released as %s, and this image is %s; choose a new version, or pass --overwrite",
			t.tagged(tag), current.Digest, image.Digest)
	}
	held, err := Describe(ctx, store.Image{Name: t.tagged(tag), Store: t.writer, Root: current})
	// A tag whose content is gone or broken serves no platform, so nothing is lost by moving it.
	if err != nil && !IsBroken(err) {
		return change, fmt.Errorf("checking the tag %s: %w", t.tagged(tag), err)
	}
	lost := slices.DeleteFunc(lacking(image.Platforms, held.Platforms), func(p platform.Platform) bool { return slices.Contains(t.rules.Drop, p) })
	// Before the build, only a loss makes it worth listing the repository's versions.
	if built || len(lost) > 0 {
		if change, err = t.holdIfLower(ctx, change, held.Annotations[build.AnnotationVersion]); err != nil || change.Action == Held {
			return change, err
		}
	}
	if len(lost) > 0 {
		return change, finding.Refuse("%s would lose %s, since this image has only %s; publish all platforms together, or pass --drop-platforms %s",
			t.tagged(tag), platform.Join(lost), platform.Join(image.Platforms), strings.ReplaceAll(platform.Join(lost), " ", ""))
	}
	return change, nil
}

// refusePart keeps matrix jobs from racing for the tags that users pull.
func (t *Target) refusePart(tag string, image Candidate) error {
	isRelease := version.IsFull(tag) || version.IsFloating(tag) || image.Version != "" && tag == version.Tag(image.Version)
	if !isRelease || !image.IsPart() {
		return nil
	}
	return finding.Refuse("%s is a version or floating tag, and this image lacks the config's platforms %s; "+
		"give it a staging tag such as staging-ARCH, and merge the parts with everyarch publish",
		t.tagged(tag), platform.Join(lacking(image.Platforms, image.Whole)))
}

// holdIfLower keeps a floating tag from a version below the one that it has, or below another of its line.
func (t *Target) holdIfLower(ctx context.Context, change Change, current string) (Change, error) {
	if change.follows == "" {
		return change, nil
	}
	tags, err := t.writer.Tags(ctx)
	if err != nil {
		return change, fmt.Errorf("listing the versions that %s could follow: %w", t.tagged(change.Tag), err)
	}
	line := slices.DeleteFunc(append(tags, current), func(tag string) bool {
		return !version.IsStable(tag) || !version.Follows(change.Tag, tag)
	})
	if highest := slices.MaxFunc(append(line, change.follows), version.Compare); version.Compare(highest, change.follows) > 0 {
		change.Action, change.Reason = Held, highest+" is higher than "+change.follows
	}
	return change, nil
}

// lacking returns those of wanted that an image of these platforms cannot serve.
func lacking(has, wanted []platform.Platform) []platform.Platform {
	return slices.DeleteFunc(slices.Clone(wanted), func(p platform.Platform) bool { return p.Pick(has) >= 0 })
}
