package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/everyarch/everyarch/internal/memo"
	"github.com/everyarch/everyarch/internal/textfile"
)

// helperTimeout leaves time to unlock a keyring.
const helperTimeout = 2 * time.Minute

// login is an entry of an auth file. The zero value is anonymous.
type login struct {
	Auth          string
	Username      string
	Password      string
	IdentityToken string
	RegistryToken string

	source string // the file or helper, for messages
}

func (l login) basic() string {
	return base64.StdEncoding.EncodeToString([]byte(l.Username + ":" + l.Password))
}

// authFile is Docker's config.json or podman's auth.json.
type authFile struct {
	Auths       map[string]login
	CredHelpers map[string]string
	CredsStore  string
}

// keychain finds logins where Docker and podman keep them.
type keychain struct {
	environment []string
	warn        func(string)
	found       memo.Map[string, login]
	asked       memo.Map[[2]string, login]
}

func (k *keychain) variable(name string) string {
	for _, pair := range slices.Backward(k.environment) {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value
		}
	}
	return ""
}

// below joins a path, or gives nothing where the directory is unknown.
func below(dir, path string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, path)
}

func (k *keychain) home() string { return cmp.Or(k.variable("HOME"), k.variable("USERPROFILE")) }

func (k *keychain) dockerDir() string {
	return cmp.Or(k.variable("DOCKER_CONFIG"), below(k.home(), ".docker"))
}

func (k *keychain) configDir() string {
	return cmp.Or(k.variable("XDG_CONFIG_HOME"), below(k.home(), ".config"))
}

func (k *keychain) authFiles() []string {
	return k.known(
		k.variable("REGISTRY_AUTH_FILE"),
		below(k.dockerDir(), "config.json"),
		cmp.Or(below(k.variable("XDG_RUNTIME_DIR"), "containers/auth.json"), fmt.Sprintf("/run/containers/%d/auth.json", os.Getuid())),
		below(k.configDir(), "containers/auth.json"),
	)
}

func (k *keychain) certificateDirs() []string {
	return k.known(
		below(k.configDir(), "containers/certs.d"), below(k.home(), ".config/containers/certs.d"),
		below(k.configDir(), "docker/certs.d"), below(k.dockerDir(), "certs.d"),
		"/etc/containers/certs.d", "/etc/docker/certs.d",
	)
}

// known drops the paths that could not be formed, and all of them when there is no environment.
func (k *keychain) known(paths ...string) []string {
	return slices.Compact(slices.DeleteFunc(paths, func(path string) bool { return path == "" || k.environment == nil }))
}

// lookup returns the first login for the repository. A broken file or helper only
// warns, since public images need neither.
func (k *keychain) lookup(ctx context.Context, hostName, repository string) (login, error) {
	return k.found.Do(ctx, hostName+"/"+repository, func() (login, error) {
		for _, path := range k.authFiles() {
			found, err := k.lookIn(ctx, path, hostName, repository)
			switch {
			case ctx.Err() != nil:
				return login{}, ctx.Err()
			case err != nil:
				k.warn(fmt.Sprintf("no login for %s could be read from %s: %v", hostName, path, err))
			case found.Password+found.IdentityToken+found.RegistryToken != "":
				return found, nil
			}
		}
		return login{}, nil
	})
}

func (k *keychain) lookIn(ctx context.Context, path, hostName, repository string) (login, error) {
	text, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(text)) == 0 {
		return login{}, nil
	} else if err != nil {
		return login{}, err
	}
	var file authFile
	if json.Unmarshal(text, &file) != nil {
		// The decoder's own message would quote part of the file.
		return login{}, errors.New("it is not valid JSON of the form that `docker login` writes")
	}
	if helper := cmp.Or(closest(file.CredHelpers, hostName, ""), file.CredsStore); helper != "" {
		found, err := k.asked.Do(ctx, [2]string{helper, hostName}, func() (login, error) { return k.ask(ctx, helper, hostName) })
		if err == nil && found != (login{}) {
			return found, nil
		} else if err != nil {
			k.warn(fmt.Sprintf("%s names a credential helper that gave no login for %s: %v", path, hostName, err))
		}
	}
	found := closest(file.Auths, hostName, repository)
	found.source = path
	if found.Auth != "" {
		pair, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(found.Auth), "="))
		if err != nil || !bytes.Contains(pair, []byte(":")) {
			return login{}, errors.New(`its "auth" is not USER:PASSWORD in base64`)
		}
		found.Username, found.Password, _ = strings.Cut(strings.TrimRight(string(pair), "\x00\r\n"), ":")
	}
	return found, nil
}

// closest picks the most specific entry. podman's keys may name a namespace; Docker's may be URLs, whose path means nothing.
func closest[T any](entries map[string]T, hostName, repository string) (best T) {
	longest := 0
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		_, address, isURL := strings.Cut(key, "://")
		if !isURL {
			address = key
		}
		keyHost, namespace, _ := strings.Cut(strings.TrimSuffix(address, "/"), "/")
		rank := 2 + len(namespace)
		if isURL {
			namespace, rank = "", 1
		}
		if canonicalHost(keyHost) == hostName && (namespace == "" || isBelow(repository, namespace)) && rank > longest {
			best, longest = entries[key], rank
		}
	}
	return best
}

// ask runs a credential helper. What it prints never reaches a message.
func (k *keychain) ask(ctx context.Context, helper, hostName string) (login, error) {
	ctx, cancel := context.WithTimeout(ctx, helperTimeout)
	defer cancel()
	if hostName == dockerHub {
		hostName = "https://index.docker.io/v1/"
	}
	program := "docker-credential-" + helper
	cmd := exec.CommandContext(ctx, program, "get")
	cmd.Env, cmd.Stdin, cmd.WaitDelay = k.environment, strings.NewReader(hostName), time.Second
	output, err := cmd.Output()
	var answer struct{ Username, Secret string }
	switch {
	case err != nil && bytes.Contains(output, []byte("credentials not found")):
		return login{}, nil
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return login{}, fmt.Errorf("`%s get`: %w", program, err)
	case json.Unmarshal(output, &answer) != nil:
		return login{}, fmt.Errorf("`%s get` did not print JSON", program)
	case answer.Secret == "":
		return login{}, nil
	case answer.Username == "<token>":
		return login{IdentityToken: answer.Secret, source: program}, nil
	}
	return login{Username: answer.Username, Password: answer.Secret, source: program}, nil
}
