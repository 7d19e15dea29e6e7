package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/release/sign"
)

// Settings for signing.
var (
	Key = single(Entry{
		Flag:  "key",
		Usage: "sign with this cosign `KEY`: a file, env://VARIABLE or a KMS URI; its password is COSIGN_PASSWORD",
	}, keyPlace)

	Keyless = onOff(Entry{Flag: "keyless", Usage: "sign as the CI job, with its OIDC token"})

	NoSign = onOff(Entry{Flag: "no-sign", Usage: "publish without signing"})

	NoAttest = onOff(Entry{Flag: "no-attest", Usage: "sign no SBOM and no provenance"})

	TransparencyLog = onOff(Entry{
		Flag:  "transparency-log",
		Usage: "write to the transparency log even with a key, or from a repository that may be private",
	})

	FulcioURL = single(Entry{
		Flag: "fulcio-url", Default: "https://fulcio.sigstore.dev",
		Usage: "get keyless certificates from `URL`",
	}, sign.ParseServiceURL)

	RekorURL = single(Entry{
		Flag: "rekor-url", Default: "https://rekor.sigstore.dev",
		Usage: "use the transparency log at `URL`",
	}, sign.ParseServiceURL)
)

// Settings for checking signatures.
var (
	PublicKey = single(Entry{
		Flag:  "public-key",
		Usage: "require signatures by this `KEY`: a file, env://VARIABLE or a KMS URI",
	}, keyPlace)

	CertificateIdentity = single(Entry{
		Flag:  "certificate-identity",
		Usage: "require keyless signatures by `NAME`, a workflow's URL or an email address; * stands for any text after an @",
	}, identityName)

	CertificateIssuer = single(Entry{
		Flag:  "certificate-oidc-issuer",
		Usage: "the `URL` of the issuer that vouches for --certificate-identity",
	}, asText)

	TrustedRoot = single(Entry{
		Flag: "trusted-root", IsPath: true,
		Usage: "check keyless signatures against this trusted_root.json `FILE` (default: Sigstore's public one)",
	}, asText)

	Trusts = section[Trust]("trust")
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
