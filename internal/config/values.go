package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/release/version"
)

func mebibytes(text string) (int64, error) {
	count, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number of mebibytes", text)
	}
	return int64(count) << 20, nil
}

func positiveDuration(text string) (time.Duration, error) {
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 {
		return 0, fmt.Errorf("%q is not a duration such as 30s or 2m", text)
	}
	return duration, nil
}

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

// keyPlace keeps a key that was pasted in place of its name out of messages.
func keyPlace(text string) (string, error) {
	if strings.Contains(text, "-----BEGIN") || strings.HasPrefix(text, "LS0tLS1CRUdJTi") {
		return "", errors.New("this takes a key's file, not the key itself; for a key in a variable, write env://VARIABLE")
	}
	return text, nil
}

// identityName lets only a workflow's ref vary, since a wildcard before that would let other repositories in.
func identityName(text string) (string, error) {
	if before, _, wild := strings.Cut(text, "*"); wild && (!strings.Contains(before, "://") || !strings.Contains(before, "@")) {
		return "", fmt.Errorf("%q: a * may stand only in a workflow's ref, after the @", text)
	}
	return text, nil
}
