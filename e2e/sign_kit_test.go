//go:build e2e

package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/testkit"
)

// signCosigns are cosign 3 and cosign 2.
var signCosigns = []string{"cosign", "cosign2"}

// What cosign prints as critical.type for each format.
const (
	signLegacy = "cosign container image signature"
	signBundle = "https://sigstore.dev/cosign/sign/v1"
)

// signShell keeps cosign on loopback, and holds the fixture at oci:source:v1 and a root that trusts nobody.
func signShell(t *testing.T) *testkit.Shell {
	nowhere := "http://" + testkit.ClosedPort(t)
	shell := testkit.NewShell(t).With("COSIGN_PASSWORD=correct horse", "TUF_MIRROR="+nowhere,
		"HTTPS_PROXY="+nowhere, "https_proxy="+nowhere, "NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1")
	shell.Write("empty-root.json", `{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}`)
	testkit.Put(t, "oci:"+shell.Dir+"/source:v1", signFixture())
	return shell
}

func signFixture() store.Image { return testkit.Index(testkit.Each(testkit.Healthy)...) }

func signKeyFlags(publicKey string) []string {
	return []string{"--key", publicKey, "--insecure-ignore-tlog", "--trusted-root", "empty-root.json"}
}

// signDigests returns the index at ref, then its children.
func signDigests(t *testing.T, ref string) []v1.Descriptor {
	image := testkit.Find(t, ref)
	raw, err := image.Store.Manifest(t.Context(), image.Root)
	testkit.Check(t, err)
	links, err := store.ParseLinks(raw)
	testkit.Check(t, err)
	return append([]v1.Descriptor{image.Root}, links.Manifests...)
}

// signIsolate copies the image at ref, with the signatures of one format alone, and returns the new
// repository. cosign falls back from one format to the other, so nothing less proves either.
func signIsolate(t *testing.T, ref, format string) string {
	image := testkit.Find(t, ref)
	repository := testkit.Ref(t, ref).Repository + map[string]string{signLegacy: "-legacy", signBundle: "-bundle"}[format]
	testkit.Put(t, repository+":v1", image)
	to, err := testkit.NewOpener(t).Writer(t.Context(), testkit.Ref(t, repository))
	testkit.Check(t, err)
	defer to.Close()
	for _, desc := range signDigests(t, ref) {
		if tag := ":sha256-" + desc.Digest.Hex + ".sig"; format == signLegacy {
			testkit.Put(t, repository+tag, testkit.Find(t, testkit.Ref(t, ref).Repository+tag))
			continue
		}
		referrers, err := image.Store.Referrers(t.Context(), desc.Digest)
		testkit.Check(t, err)
		testkit.Check(t, store.Copy(t.Context(), to, image.Store, referrers...))
	}
	return repository
}

// signAccepts requires cosign to find one signature, in this format.
func signAccepts(shell *testkit.Shell, cosign, format, ref string, flags ...string) {
	shell.T.Helper()
	if format == signLegacy {
		flags = append(slices.Clone(flags), "--new-bundle-format=false")
	}
	var accepted []struct{ Critical struct{ Type string } }
	testkit.Check(shell.T, json.Unmarshal([]byte(shell.Must(cosign, slices.Concat([]string{"verify", ref}, flags)...)), &accepted))
	count := 0
	for _, signature := range accepted {
		if signature.Critical.Type == format {
			count++
		}
	}
	if count != 1 {
		shell.T.Errorf("%s accepts %v for %s, want one %q", cosign, accepted, ref, format)
	}
}

// signRunPrinted runs the line of output that starts with prefix, as a user who pastes it would.
func signRunPrinted(shell *testkit.Shell, output, prefix string) {
	shell.T.Helper()
	for line := range strings.Lines(output) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, prefix) {
			shell.Must("sh", "-c", line)
			return
		}
	}
	shell.T.Errorf("no %q line in:\n%s", prefix, output)
}
