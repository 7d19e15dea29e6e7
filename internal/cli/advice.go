package cli

import (
	"context"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/everyarch/everyarch/images/signature"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/atomicfile"
	"github.com/everyarch/everyarch/internal/config"
	"github.com/everyarch/everyarch/release/sign"
)

// verifyAdvice returns the command lines that check what the signer has signed at ref, which has a digest.
func (a *app) verifyAdvice(signer *sign.Signer, ref store.Ref) []string {
	if signer == nil || ref.Kind == store.DockerArchive {
		return nil
	}
	// Signing has already learnt this, so there is nothing to wait for.
	verifier, err := signer.Verifier(context.Background())
	if err != nil {
		return nil
	}
	own, cosign := []string{"everyarch", "verify"}, []string{"cosign", "verify"}
	root := config.TrustedRoot.In(a.config)
	switch verifier := verifier.(type) {
	case *signature.PublicKey:
		path := a.publicKeyPlace(verifier)
		own, cosign = append(own, "--public-key", path), append(cosign, "--key", path)
		if !signer.Logs() {
			root, cosign = "", append(cosign, "--insecure-ignore-tlog")
		}
	case *signature.Identity:
		identity := []string{"--certificate-identity", verifier.Name, "--certificate-oidc-issuer", verifier.Issuer}
		own, cosign = append(own, identity...), append(cosign, identity...)
		if len(verifier.Root.CTLogs()) == 0 {
			cosign = append(cosign, "--insecure-ignore-sct")
		}
	}
	if root != "" {
		own, cosign = append(own, "--trusted-root", root), append(cosign, "--trusted-root", root)
	}
	ref.Tag = ""
	if ref.Kind == store.Registry {
		return []string{shellLine(slices.Concat(cosign, a.cosignRegistryFlags(ref), []string{ref.String()}))}
	}
	// cosign cannot read a layout that it did not write.
	inRegistry := store.Ref{Repository: "HOST/REPO", Digest: ref.Digest}
	return []string{shellLine(append(own, ref.String())), "# once it is published: " + shellLine(append(cosign, inRegistry.String()))}
}

// cosignRegistryFlags lets cosign reach the registry as everyarch did.
func (a *app) cosignRegistryFlags(ref store.Ref) (flags []string) {
	host, _, _ := strings.Cut(ref.Repository, "/")
	name := (&url.URL{Host: host}).Hostname()
	address, _ := netip.ParseAddr(name)
	insecure := config.InsecureRegistries.In(a.config)
	switch {
	case slices.Contains(insecure, host) || slices.Contains(insecure, name):
		return []string{"--allow-http-registry", "--allow-insecure-registry"}
	case address.IsLoopback() && name != "127.0.0.1" && name != "::1":
		// cosign knows the usual names for loopback itself.
		flags = []string{"--allow-http-registry"}
	}
	// That flag replaces the system's roots, and takes one file.
	if files := config.CAFiles.In(a.config); len(files) == 1 {
		flags = append(flags, "--registry-cacert", files[0])
	}
	return flags
}

// publicKeyPlace returns where the public key is: in the KMS, beside the private key, or in a file that it writes.
func (a *app) publicKeyPlace(key *signature.PublicKey) string {
	private := a.keyPlace(config.Key)
	if isKMS(private) {
		return private
	}
	dir, _ := keyDir()
	name := key.ID() + ".pub"
	if private == "" {
		name = "development.pub"
	}
	kept := filepath.Join(dir, name)
	for _, path := range []string{publicKeyBeside(private), kept} {
		if there, err := readPublicKey(path); err == nil && there.Equal(key) {
			return path
		}
	}
	if !filepath.IsAbs(dir) || os.MkdirAll(dir, 0o700) != nil || atomicfile.WriteBytes(kept, 0o644, key.PEM()) != nil {
		a.say("save this public key as %s:\n%s", name, key.PEM())
		return name
	}
	return kept
}

func shellLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		// Only a NUL byte cannot be quoted, and no argument holds one.
		quoted[i], _ = syntax.Quote(word, syntax.LangBash)
	}
	return strings.Join(quoted, " ")
}
