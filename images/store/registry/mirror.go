package registry

import (
	"errors"
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/everyarch/everyarch/images/store"
)

const (
	dockerHub    = "docker.io"
	dockerHubAPI = "registry-1.docker.io"
)

// errLoginInName does not repeat the text, which may hold a password.
var errLoginInName = errors.New("a host is written with no login and no digest; for a login, run `docker login`")

// Mirror reads the repositories at or below From from the same place below To.
type Mirror struct{ From, To string }

// ParseMirror reads HOST[/PREFIX]=HOST[/PREFIX].
func ParseMirror(text string) (Mirror, error) {
	if strings.Contains(text, "@") {
		return Mirror{}, errLoginInName
	}
	from, to, _ := strings.Cut(text, "=")
	sides := []string{from, to}
	for i, side := range sides {
		side = strings.TrimRight(strings.TrimSpace(side), "/")
		hostName, prefix, _ := strings.Cut(side, "/")
		parsed, err := name.NewRepository(side + "/a/b")
		if err != nil || hostName == "" || strings.Contains(side, "//") || canonicalHost(parsed.RegistryStr()) != canonicalHost(hostName) {
			return Mirror{}, fmt.Errorf("%q is not HOST[/PREFIX]=HOST[/PREFIX], such as quay.io=mirror.example.org/quay, with no scheme and no tag", text)
		}
		sides[i] = strings.TrimSuffix(canonicalHost(hostName)+"/"+prefix, "/")
	}
	return Mirror{From: sides[0], To: sides[1]}, nil
}

// ParseHost reads HOST or HOST:PORT.
func ParseHost(text string) (string, error) {
	if strings.Contains(text, "@") {
		return "", errLoginInName
	}
	if _, err := name.NewRegistry(text, name.StrictValidation); err != nil {
		return "", fmt.Errorf("%q is not HOST or HOST:PORT, with no scheme and no path", text)
	}
	return canonicalHost(text), nil
}

// Mirrored returns the reference that is read in place of ref.
func Mirrored(mirrors []Mirror, ref store.Ref) store.Ref {
	if repository, err := name.NewRepository(ref.Repository); err == nil && ref.Kind == store.Registry {
		if target, found := mirrored(mirrors, repository); found {
			ref.Repository = target
		}
	}
	return ref
}

// mirrored applies the mirror with the longest prefix. Prefixes match whole path elements.
func mirrored(mirrors []Mirror, repository name.Repository) (target string, found bool) {
	full := canonicalHost(repository.RegistryStr()) + "/" + repository.RepositoryStr()
	longest := 0
	for _, mirror := range mirrors {
		if len(mirror.From) >= longest && isBelow(full, mirror.From) {
			target, longest = mirror.To+full[len(mirror.From):], len(mirror.From)
		}
	}
	return target, target != ""
}

func isBelow(path, prefix string) bool { return strings.HasPrefix(path+"/", prefix+"/") }

// canonicalHost gives a registry one name, whichever of them was written.
func canonicalHost(hostName string) string {
	hostName = strings.ToLower(hostName)
	if hostName == name.DefaultRegistry || hostName == dockerHubAPI {
		return dockerHub
	}
	return hostName
}
