package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/everyarch/everyarch/images/store"
)

// Trust says who must have signed the images under a prefix.
type Trust struct {
	Prefix    string `yaml:"prefix"`
	PublicKey string `yaml:"public-key"`
	Identity  string `yaml:"certificate-identity"`
	Issuer    string `yaml:"certificate-oidc-issuer"`
}

// Validate implements Item.
func (t Trust) Validate() error {
	// A prefix that matched nothing would switch the check off unseen.
	prefix := strings.TrimSuffix(strings.TrimSuffix(t.Prefix, "/*"), "/")
	host, _, _ := strings.Cut(prefix, "/")
	ref, err := store.ParseRef(prefix + "/image")
	if err != nil || ref.Kind != store.Registry || ref.Tag != "" || !hostPattern.MatchString(host) {
		return fmt.Errorf("the prefix %q is not HOST or HOST/PATH, such as ghcr.io/acme or docker.io/library", t.Prefix)
	}
	if (t.PublicKey == "") == (t.Identity == "") || (t.Identity == "") != (t.Issuer == "") {
		return errors.New("an entry of trust takes either public-key, or certificate-identity with certificate-oidc-issuer")
	}
	_, keyErr := keyPlace(t.PublicKey)
	_, nameErr := identityName(t.Identity)
	return errors.Join(keyErr, nameErr)
}

var hostPattern = regexp.MustCompile(`^(localhost|[\w-]+(\.[\w-]+)+(:\d+)?|([\w-]+|\[[\da-fA-F:]+\]):\d+)$`)
