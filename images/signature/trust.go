package signature

import (
	"strings"

	"github.com/everyarch/everyarch/images/store"
)

// Coverage says how closely a prefix, such as ghcr.io/acme, names an image: 0 if it does not,
// and more for a longer prefix. A prefix ends where a path element does.
func Coverage(prefix, image string) int {
	ref, err := store.ParseRef(image)
	if err != nil || ref.Kind != store.Registry {
		return 0
	}
	prefix = oneSpelling(strings.TrimRight(prefix, "/*"))
	switch name := oneSpelling(fullName(ref.Repository)); {
	case name == prefix || strings.HasPrefix(name, prefix+"/"):
		return len(prefix)
	case name == strings.Replace(prefix, "docker.io/", "docker.io/library/", 1):
		return len(name)
	}
	return 0
}

// oneSpelling gives a name's host one spelling, so that no other spelling escapes a rule.
func oneSpelling(name string) string {
	host, path, _ := strings.Cut(name, "/")
	host = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(host), ":443"), ".")
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		host = "docker.io"
	}
	return strings.TrimSuffix(host+"/"+path, "/")
}
