package version

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/everyarch/everyarch/images/platform"
)

const maxTagLength = 128

var (
	notInTag     = regexp.MustCompile(`[^\w.-]+`)
	threeNumbers = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-_+]|$)`)
	fewerNumbers = regexp.MustCompile(`^v?\d+(\.\d+)?$`)
)

// Tag turns a version into an image tag. As in Helm, + becomes _.
func Tag(version string) string {
	base, dirty := strings.CutSuffix(version, dirtySuffix)
	tag := strings.TrimLeft(notInTag.ReplaceAllString(strings.ReplaceAll(base, "+", "_"), "-"), ".-")
	tag = cmp.Or(tag[:min(len(tag), maxTagLength-len(dirtySuffix))], "_")
	if dirty {
		tag += dirtySuffix
	}
	return tag
}

// IsFull reports whether tag names one release for good, as v1.2.3 and 1.2.3-rc.1 do.
// The tag of a changed tree does not, nor does a staging tag such as v1.2.3-arm64.
func IsFull(tag string) bool {
	if !threeNumbers.MatchString(tag) || strings.HasSuffix(tag, dirtySuffix) {
		return false
	}
	return !slices.ContainsFunc(strings.FieldsFunc(tag, func(r rune) bool { return r == '-' || r == '_' }), func(word string) bool {
		_, err := platform.Parse(word)
		return err == nil
	})
}

// IsFloating reports whether tag is one that follows releases: latest, v1 or v1.2.
func IsFloating(tag string) bool { return tag == string(Latest) || fewerNumbers.MatchString(tag) }

// IsStable reports whether a version or tag is a full semantic version, and no prerelease.
func IsStable(tag string) bool {
	return threeNumbers.MatchString(tag) && semver.IsValid(semantic(tag)) && semver.Prerelease(semantic(tag)) == "" &&
		!strings.HasSuffix(tag, dirtySuffix)
}

// Compare orders versions or tags. What is no semantic version comes before all that are.
func Compare(a, b string) int { return semver.Compare(semantic(a), semantic(b)) }

func semantic(tag string) string {
	return "v" + strings.Replace(strings.TrimPrefix(tag, "v"), "_", "+", 1)
}

// Float is a kind of tag that follows the highest release.
type Float string

// The kinds.
const (
	Latest Float = "latest"
	Major  Float = "major"
	Minor  Float = "minor"
)

// Of returns the floating tag of a stable version: latest, v1 or v1.2 for v1.2.3.
func (f Float) Of(stable string) string {
	numbers := strings.SplitN(stable, ".", 3)
	switch f {
	case Major:
		return numbers[0]
	case Minor:
		return numbers[0] + "." + numbers[1]
	}
	return string(Latest)
}

// Follows reports whether a stable version is in the line of a floating tag.
func Follows(floating, stable string) bool {
	return floating == string(Latest) || strings.HasPrefix(semantic(stable), semantic(floating)+".")
}

// highest chooses among a commit's tags. As for Go modules, api/v1.2.3 means v1.2.3
// in the directory api, and wins there; elsewhere it is only a name.
func highest(tags []string, dir string) string {
	var own []string
	for _, tag := range tags {
		if version, found := strings.CutPrefix(tag, dir+"/"); found {
			own = append(own, version)
		}
	}
	if len(own) > 0 {
		tags = own
	}
	if len(tags) == 0 {
		return ""
	}
	return slices.MaxFunc(tags, func(a, b string) int {
		// v1.0.0 beats v1, which semver holds equal.
		return cmp.Or(Compare(a, b), cmp.Compare(strings.Count(b, "/"), strings.Count(a, "/")), strings.Compare(a, b))
	})
}
