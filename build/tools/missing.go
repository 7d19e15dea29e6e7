package tools

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/build/asset"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
)

// DefaultPlatforms returns the platforms of images, and those of the Macs that build them.
func DefaultPlatforms(images []platform.Platform) []platform.Platform {
	return sorted(append(slices.Clone(images), platform.New("darwin", "amd64", ""), platform.New("darwin", "arm64", "")))
}

// usualPlatforms are those that a release is asked for, to learn what it has.
func usualPlatforms() []platform.Platform {
	return append(DefaultPlatforms(platform.Default()), platform.Linux("386"), platform.Linux("arm"), platform.Linux("riscv64"),
		platform.New("windows", "amd64", ""), platform.New("windows", "arm64", ""))
}

func sorted(list []platform.Platform) []platform.Platform {
	slices.SortFunc(list, platform.Compare)
	return slices.Compact(list)
}

// explainMissing tells a version that does not exist from one that lacks this platform.
// Releases gain and lose platforms in no order, so it asks the release itself.
func (f *Fetcher) explainMissing(ctx context.Context, t target, list listing) (finding.Finding, error) {
	has, err := f.releases.Do(ctx, t.tool.String(), func() ([]platform.Platform, error) { return f.platformsOf(ctx, t, list) })
	if err != nil {
		return finding.Finding{}, fmt.Errorf("%s does not exist, and the rest of the release could not be read: %w", shown(t.url), err)
	}
	tool := t.tool
	// A list that all versions share does not show that this one exists.
	mention, err := regexp.Compile(`(^|[_/-])v?` + regexp.QuoteMeta(strings.TrimPrefix(tool.Version, "v")) + `($|[_/-]|\.[a-z])`)
	isListed := err == nil && slices.ContainsFunc(list.sums.Names(), mention.MatchString)
	if len(has) == 0 && !isListed && (list.sums == nil || !strings.Contains(tool.Checksums, ".Version")) {
		return t.finding(finding.VersionMissing,
			fmt.Sprintf("%s has no such version: %s does not exist for any platform", tool.Name, tool.Version),
			fmt.Sprintf("check the version, its leading v, and the url, which gave %s", shown(t.url))), nil
	}

	others := slices.DeleteFunc(slices.Clone(has), func(p platform.Platform) bool { return p == t.platform })
	message := fmt.Sprintf("%s %s has no asset for %s; it has %s", tool.Name, tool.Version, t.platform, platform.Join(others))
	if len(others) == 0 {
		message = fmt.Sprintf("%s %s has no asset for %s at %s", tool.Name, tool.Version, t.platform, shown(t.url))
	}
	hint := "pin a version that has this platform, or set go: to build the tool from source"
	switch alias := listedAs(t, list)[t.platform]; {
	case alias != "":
		message = fmt.Sprintf("%s %s has no asset named %s; the one for %s is %s", tool.Name, tool.Version, t.assetName(), t.platform, alias)
		hint = "change the url, or map the release's words with rename:"
	case len(has) == 0:
		hint = "check the url against the release's files: " + abridged(list.sums.Names())
	case tool.Go != "":
		hint = "everyarch tools install builds it from source there; or pin a version that has this platform"
	}
	return t.finding(finding.AssetMissing, message, hint), nil
}

// platformsOf returns the platforms that a release has an asset for.
func (f *Fetcher) platformsOf(ctx context.Context, t target, list listing) ([]platform.Platform, error) {
	candidates, _ := platform.ParseList(t.tool.Platforms)
	candidates = append(candidates, usualPlatforms()...)
	for _, name := range list.sums.Names() {
		candidates = append(candidates, asset.ParseName(name).Platforms()...)
	}
	candidates = sorted(candidates)
	aliases := listedAs(t, list)
	found := make([]bool, len(candidates))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDownloads)
	for i, p := range candidates {
		other, err := t.tool.on(p)
		if found[i] = aliases[p] != ""; found[i] || err != nil {
			continue
		}
		if sharesList := list.sums != nil && other.checksums.String() == t.checksums.String(); sharesList && list.sums.For(other.url.Path) == nil {
			continue
		}
		group.Go(func() (err error) {
			found[i], err = f.exists(ctx, other)
			return err
		})
	}
	err := group.Wait()
	var has []platform.Platform
	for i, p := range candidates {
		if found[i] {
			has = append(has, p)
		}
	}
	return has, err
}

// listedAs returns the assets of this tool that the list has under other names than the url gives.
func listedAs(t target, list listing) map[platform.Platform]string {
	aliases := map[platform.Platform]string{}
	product := asset.ParseName(t.assetName()).Product
	for _, name := range list.sums.Names() {
		parsed := asset.ParseName(path.Base(name))
		if kind := asset.KindOf(name); kind != asset.Archive && kind != asset.Bare || !strings.EqualFold(parsed.Product, product) {
			continue
		}
		for _, p := range parsed.Platforms() {
			if other, err := t.tool.on(p); err == nil && list.sums.For(other.url.Path) == nil {
				aliases[p] = name
			}
		}
	}
	return aliases
}

// abridged lists the first few names.
func abridged(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
