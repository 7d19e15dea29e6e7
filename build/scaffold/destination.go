package scaffold

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/images/store"
)

var (
	// condition matches the parts of an if, which mostly keeps a tag from prereleases, as floating tags do anyway.
	condition = regexp.MustCompile(`\{\{-?\s*(if\b[^}]*|end\s*-?)\}\}`)
	// archSuffix ends the tag of one platform's image, which an index makes needless.
	archSuffix = regexp.MustCompile(`[-_](linux[-_])?(amd64|x86_64|arm64|aarch64|arm|ppc64le|s390x|i?386|riscv64)([-_]?v\d)?$`)
)

// splitReference cuts a template such as ghcr.io/acme/app:{{ .Tag }} before its tag.
func splitReference(template string) (repository, tag string) {
	template = condition.ReplaceAllString(template, "")
	if colon := strings.LastIndex(template, ":"); colon > strings.LastIndex(template, "/") {
		return archSuffix.ReplaceAllString(template[:colon], ""), template[colon+1:]
	}
	return archSuffix.ReplaceAllString(template, ""), "latest"
}

// repositories records where an image is published, and returns the name that they give it, if any.
func (t translator) repositories(templates []string) (name string) {
	var registries []string
	for _, template := range templates {
		repository, ok := t.text(template)
		if _, err := store.ParseRef(repository); !ok || err != nil {
			t.note("%s: the repository %s is not carried over; set registry, or pass --registry", t.file, template)
			if last, ok := t.text(path.Base(template)); ok && name == "" {
				name = last
			}
			continue
		}
		registry, last := path.Split(repository)
		if name == "" {
			name = last
		}
		if last != name || build.NameFor(name) != name {
			t.note("%s: the repository %s is not carried over, since the image is named %s in every registry", t.file, repository, build.NameFor(name))
		} else if registry != "" {
			registries = appendNew(registries, withHost(strings.TrimSuffix(registry, "/")))
		}
	}
	t.registries(name, registries)
	return name
}

func withHost(registry string) string {
	if host, _, _ := strings.Cut(registry, "/"); host != "localhost" && !strings.ContainsAny(host, ".:") {
		return "docker.io/" + registry
	}
	return registry
}

// registries takes those of the first image that has any, since all images share them.
func (t translator) registries(name string, registries []string) {
	if len(t.config.Registry) == 0 {
		t.config.Registry = registries
	}
	if len(registries) > 0 && !slices.Equal(slices.Sorted(slices.Values(registries)), slices.Sorted(slices.Values(t.config.Registry))) {
		t.note("%s: all images share one list of registries, which is not that of %s; release it with --registry %s", t.file, name, strings.Join(registries, ","))
	}
}

// tags carries over those that are the version, or that follow it.
func (t translator) tags(templates []string) {
	for _, template := range templates {
		tag := action.ReplaceAllString(archSuffix.ReplaceAllString(condition.ReplaceAllString(template, ""), ""), "{$1}")
		bare, hasV := strings.CutPrefix(tag, "v")
		switch bare {
		case "{.Tag}":
			continue
		case "latest":
			t.config.FloatingTags = appendNew(t.config.FloatingTags, "latest")
			continue
		case "{.Major}":
			t.config.FloatingTags = appendNew(t.config.FloatingTags, "major")
		case "{.Major}.{.Minor}":
			t.config.FloatingTags = appendNew(t.config.FloatingTags, "minor")
		case "{.Version}", "{.Major}.{.Minor}.{.Patch}":
		default:
			t.note("%s: the tag %s is not carried over; pass it with --tag", t.file, template)
			continue
		}
		if !hasV {
			t.note("%s: image tags will be spelt as git's are, so v1.2.3 keeps its v; --from-goreleaser or --tag gives 1.2.3", t.file)
		}
	}
}
