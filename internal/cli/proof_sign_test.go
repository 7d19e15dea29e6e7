package cli

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/signature"
	"github.com/everyarch/everyarch/internal/testkit"
	"github.com/everyarch/everyarch/internal/testkit/sigstore"
	"github.com/everyarch/everyarch/release/attest"
	"github.com/everyarch/everyarch/release/sign"
)

// signingTrial puts an image at oci:source:v1, and a key pair without a password at test.key and test.pub.
func signingTrial(t *testing.T, shell *testkit.Shell) {
	testkit.Put(t, "oci:"+shell.Dir+"/source:v1", testkit.Index(testkit.Healthy("amd64"), testkit.Healthy("arm64")))
	signer, err := sign.Development(filepath.Join(shell.Dir, "test.key"))
	testkit.Check(t, err)
	key, err := signer.Verifier(t.Context())
	testkit.Check(t, err)
	shell.Write("test.pub", string(key.(*signature.PublicKey).PEM()))
}

var publishSource = []string{"publish", "oci:source:v1", "--to", "oci:out:v1"}

// keylessProof gives the trial's setting the value that it has among flags, and passes the other flags as they are.
func keylessProof(flags func(*sigstore.Services) []string, command ...string) proof {
	return func(t *testing.T, trial trial) bool {
		signingTrial(t, trial.Shell)
		services := sigstore.Start(t)
		// An unset URL defaults to a public service, which no request may reach.
		nowhere := "http://" + testkit.ClosedPort(t)
		trial.Shell = trial.With(services.GitHubEnv("public")...).With("HTTPS_PROXY="+nowhere, "NO_PROXY=127.0.0.1")
		if command[0] == "verify" {
			trial.Must("everyarch", slices.Concat(publishSource, services.Flags(), []string{"--keyless"})...)
		}
		args, value := slices.Clone(command), ""
		for _, flag := range flags(services) {
			if given, found := strings.CutPrefix(flag, "--"+trial.entry.Flag+"="); found {
				value = given
			} else {
				args = append(args, flag)
			}
		}
		outcome := trial.run(value, args...)
		certificates, _ := services.Counts()
		return outcome.Status == 0 && certificates == 1
	}
}

func init() {
	for flag, value := range map[string]string{"key": "test.key", "no-sign": "true"} {
		proofs[flag] = func(t *testing.T, trial trial) bool {
			signingTrial(t, trial.Shell)
			return trial.run(value, "publish", "oci:source:v1", "--to", testkit.NewRegistry(t).Host+"/app:v1").Status == 0
		}
	}
	for _, flag := range []string{"keyless", "fulcio-url", "rekor-url", "trusted-root"} {
		proofs[flag] = keylessProof(func(s *sigstore.Services) []string { return append(s.Flags(), "--keyless=true") }, publishSource...)
	}
	for _, flag := range []string{"certificate-identity", "certificate-oidc-issuer"} {
		proofs[flag] = keylessProof(func(s *sigstore.Services) []string {
			return []string{"--certificate-identity=" + sigstore.Identity, "--certificate-oidc-issuer=" + s.URL, "--trusted-root=" + s.Root}
		}, "verify", "oci:out:v1")
	}
	proofs["transparency-log"] = func(t *testing.T, trial trial) bool {
		signingTrial(t, trial.Shell)
		services := sigstore.Start(t)
		trial.run("true", slices.Concat(publishSource, services.Flags(), []string{"--key", "test.key"})...)
		_, entries := services.Counts()
		return entries > 0
	}
	proofs["public-key"] = func(t *testing.T, trial trial) bool {
		signingTrial(t, trial.Shell)
		return strings.Contains(trial.run("test.pub", "verify", "oci:source:v1").Stdout, "unsigned")
	}
	proofs["no-attest"] = func(t *testing.T, trial trial) bool {
		trial.Write("app", string(testkit.Static("amd64")))
		trial.Write("Dockerfile", "FROM scratch\nCOPY --chmod=755 app /app\nENTRYPOINT [\"/app\"]\n")
		trial.Write("everyarch.yaml", "platforms: [linux/amd64]\nimages: [{name: app, dockerfile: Dockerfile, context: .}]\n")
		if outcome := trial.run("true", "release"); outcome.Status != 0 {
			t.Fatal(outcome)
		}
		image := testkit.Find(t, "oci:"+trial.Dir+"/dist/release:app")
		referrers, err := image.Store.Referrers(t.Context(), image.Root.Digest)
		testkit.Check(t, err)
		return !slices.ContainsFunc(referrers, func(d v1.Descriptor) bool {
			return d.Annotations["dev.sigstore.bundle.predicateType"] == attest.ProvenanceType
		})
	}
}
