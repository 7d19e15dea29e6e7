package testkit

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// goCaches pins the directories that Go would otherwise derive from the new home.
var goCaches = sync.OnceValue(func() (variables []string) {
	names := []string{"GOCACHE", "GOMODCACHE", "GOPATH", "GOENV"}
	values, _ := exec.CommandContext(context.Background(), "go", append([]string{"env"}, names...)...).Output()
	for i, value := range slices.Collect(strings.Lines(string(values))) {
		variables = append(variables, names[i]+"="+strings.TrimSpace(value))
	}
	return variables
})

// IsolatedEnv returns the variables that give a program a home of its own.
func IsolatedEnv(home string) []string {
	return append([]string{
		"HOME=" + home,
		"XDG_CONFIG_HOME=" + filepath.Join(home, ".config"),
		"XDG_CACHE_HOME=" + filepath.Join(home, ".cache"),
		"XDG_RUNTIME_DIR=" + home,
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.org",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.org",
	}, goCaches()...)
}

// inherited returns the environment without what would change everyarch's behaviour.
func inherited() []string {
	prefixes := []string{"EVERYARCH_", "COSIGN_", "SIGSTORE_", "GITHUB_", "ACTIONS_", "DOCKER_", "BUILDX_", "REGISTRY_", "SOURCE_DATE_EPOCH=", "CI=", "MAKE"}
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(pair, prefix) })
	})
}
