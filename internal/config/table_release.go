package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/release/version"
)

// Settings of the commands that publish.
var (
	Registries = each(Entry{
		Flag:  "registry",
		Usage: "publish each image to `REGISTRY`/NAME, such as ghcr.io/acme; repeatable",
	}, registryPrefix)

	Tags = each(Entry{
		Flag: "tag", Key: "tags",
		Usage: "give each image this `TAG`; repeatable (default: the version)",
	}, imageTag)

	FloatingTags = each(Entry{
		Flag:  "floating-tags",
		Usage: "with a stable version, also move these `KINDS` of tag: latest, major, minor",
	}, oneOf(version.Latest, version.Major, version.Minor))
)

// registryPrefix reads what comes before /NAME in a destination.
func registryPrefix(text string) (string, error) {
	prefix := strings.TrimRight(text, "/")
	if strings.Contains(text, "://") || strings.Contains(text, "@") && !strings.HasPrefix(text, "oci:") {
		// The text may hold a password, so it is not repeated.
		return "", errors.New("a registry is HOST[/PATH], such as ghcr.io/acme, with no scheme, login or digest")
	}
	ref, err := store.ParseRef(prefix + "/name")
	if err != nil || ref.Tag != "" || ref.Kind != store.Registry && ref.Kind != store.Layout {
		return "", fmt.Errorf("%q is not HOST[/PATH] in lower case and with no tag, such as ghcr.io/acme, or oci:DIR", text)
	}
	return prefix, nil
}

func imageTag(text string) (string, error) {
	if !store.ValidTag(text) {
		return "", fmt.Errorf("%q is not a tag, which is up to 128 letters, digits, dots, dashes and underscores; try %s", text, version.Tag(text))
	}
	return text, nil
}
