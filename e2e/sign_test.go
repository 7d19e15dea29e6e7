//go:build e2e

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/internal/testkit"
)

func TestCosignAcceptsEachFormatOnEachDigest(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) string{
		"docker-registry": func(t *testing.T) string { return testkit.StartDockerRegistry(t) },
		"referrers API": func(t *testing.T) string {
			return testkit.NewRegistry(t, testkit.RegistryOptions{Referrers: true}).Host
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			shell, ref := signShell(t), start(t)+"/app:v1"
			shell.Must("everyarch", "keygen", "the team's")
			shell.Must("everyarch", "keygen", "other")
			var printed string
			for range 2 {
				printed = shell.Must("everyarch", "publish", "oci:source:v1", "--to", ref, "--key", "the team's.key")
			}
			signRunPrinted(shell, printed, "cosign verify")
			for _, format := range []string{signLegacy, signBundle} {
				repository := signIsolate(t, ref, format)
				for _, cosign := range signCosigns {
					for _, desc := range signDigests(t, ref) {
						signAccepts(shell, cosign, format, repository+"@"+desc.Digest.String(), signKeyFlags("the team's.pub")...)
					}
					refusal := shell.Run(cosign, append([]string{"verify", repository + ":v1"}, signKeyFlags("other.pub")...)...)
					if refusal.Status == 0 || !strings.Contains(refusal.Stderr, "no matching") {
						t.Errorf("%s, with another key: %+v", cosign, refusal)
					}
				}
			}
		})
	}
}

func TestThePrintedCosignLineReachesAPrivateRegistry(t *testing.T) {
	t.Parallel()
	shell, registry := signShell(t), testkit.NewRegistry(t, testkit.RegistryOptions{TLS: true})
	shell.Must("everyarch", "keygen")
	for _, flag := range []string{"--ca-file=" + registry.CAFile, "--insecure-registry=" + registry.Host} {
		signRunPrinted(shell, shell.Must("everyarch", "publish", "oci:source:v1", "--to", registry.Host+"/app:v1", "--key", "cosign.key", flag), "cosign verify")
	}
}

func TestKeysAndSignaturesOfCosignWork(t *testing.T) {
	t.Parallel()
	host := testkit.StartDockerRegistry(t)
	for _, cosign := range signCosigns {
		t.Run(cosign, func(t *testing.T) {
			t.Parallel()
			shell := signShell(t)
			// cosign decrypts the key again for each digest.
			testkit.Put(t, "oci:"+shell.Dir+"/source:v1", testkit.Index(testkit.Healthy("amd64"), testkit.Healthy("arm64")))
			shell.Must(cosign, "generate-key-pair", "--output-key-prefix", "theirs")
			shell.Must("everyarch", "keygen", "ours")
			sign := func(ref string, flags ...string) {
				shell.Must(cosign, append([]string{"sign", ref, "--key=ours.key", "--tlog-upload=false", "--use-signing-config=false"}, flags...)...)
			}
			for _, bundle := range []bool{false, true} {
				ref, format := fmt.Sprintf("%s/%s-%v:v1", host, cosign, bundle), fmt.Sprint("--new-bundle-format=", bundle)
				shell.Must("everyarch", "publish", "oci:source:v1", "--to", ref, "--key", "theirs.key")
				testkit.Contains(t, shell.Want(1, "everyarch", "verify", ref, "--public-key", "ours.pub").Stdout, "unsigned", "another key")

				if cosign == "cosign" {
					sign(ref, format)
					testkit.Contains(t, shell.Must("everyarch", "verify", ref, "--public-key", "ours.pub"), "unsigned", "podman and CRI-O")
				}
				sign(ref, format, "--recursive")
				for _, key := range []string{"ours.pub", "theirs.pub"} {
					shell.Must("everyarch", "verify", ref, "--public-key", key, "--fail-on", "warning")
				}
			}

			ref := testkit.Put(t, host+"/attested-"+cosign+":v1", signFixture())
			shell.Must(cosign, "attest", ref, "--new-bundle-format", "--key=ours.key", "--tlog-upload=false", "--use-signing-config=false",
				"--type=spdxjson", "--predicate", shell.Write("sbom.json", `{"spdxVersion": "SPDX-2.3"}`))
			testkit.Contains(t, shell.Want(1, "everyarch", "verify", ref, "--public-key", "ours.pub").Stdout, "unsigned", "attestation")
		})
	}
}

func TestSkopeoPullsUnderASignaturePolicy(t *testing.T) {
	t.Parallel()
	shell, host := signShell(t), testkit.StartDockerRegistry(t)
	shell.Must("everyarch", "keygen")
	shell.Must("everyarch", "keygen", "other")
	shell.Write("registries.d/test.yaml", fmt.Sprintf("docker:\n  %q:\n    use-sigstore-attachments: true\n", host))
	pull := func(status int, repository, arch, key string) string {
		t.Helper()
		shell.Write("policy.json", fmt.Sprintf(`{"default": [{"type": "reject"}], "transports": {"docker": {%q: [
			{"type": "sigstoreSigned", "keyPath": %q, "signedIdentity": {"type": "matchRepository"}}]}}}`, host, shell.Dir+"/"+key))
		return shell.Want(status, "skopeo", "--policy", "policy.json", "--registries.d", "registries.d", "--override-arch", arch,
			"copy", "--src-tls-verify=false", "docker://"+host+"/"+repository+":v1", "dir:"+t.TempDir()).Stderr
	}
	shell.Must("everyarch", "publish", "oci:source:v1", "--to", host+"/staging:v1", "--key", "cosign.key")
	for _, arch := range []string{"amd64", "arm64", "ppc64le", "s390x"} {
		pull(0, "staging", arch, "cosign.pub")
	}
	testkit.Contains(t, pull(1, "staging", "arm64", "other.pub"), "Source image rejected")

	shell.Must("everyarch", "publish", host+"/staging:v1", "--to", "oci-archive:gap.tar:v1", "--no-sign")
	promote := []string{"publish", "oci-archive:gap.tar:v1", "--to", host + "/production:v1", "--public-key", "cosign.pub"}
	shell.Must("everyarch", append(promote, "--no-sign")...)
	shell.Must("cosign", append([]string{"verify", host + "/production:v1"}, signKeyFlags("cosign.pub")...)...)
	testkit.Contains(t, pull(1, "production", "s390x", "cosign.pub"), "is not accepted")
	shell.Must("everyarch", append(promote, "--key", "cosign.key")...)
	pull(0, "production", "s390x", "cosign.pub")
}

func TestCosignAcceptsTheAttestations(t *testing.T) {
	t.Parallel()
	shell, host := signShell(t), testkit.StartDockerRegistry(t)
	shell.Must("everyarch", "keygen")
	shell.Write("app/go.mod", "module example.org/app\n\ngo 1.22\n")
	shell.Write("app/main.go", "package main\n\nfunc main() {}\n")
	shell.Write("app/Dockerfile", "FROM scratch\nARG TARGETPLATFORM TOKEN\nCOPY $TARGETPLATFORM/app /app\nENTRYPOINT [\"/app\"]\n")
	shell.Write("app/everyarch.yaml", `platforms: [linux/amd64, linux/arm64]
images: [{name: app, dockerfile: Dockerfile, go: [.], args: [TOKEN=hunter2]}]`)
	release := []string{"release", "--config", "app/everyarch.yaml", "--key", "cosign.key", "--tag", "v1", "--registry"}
	for _, run := range []string{"7", "8"} {
		shell.With("GITHUB_REPOSITORY=acme/app", "GITHUB_RUN_ID="+run).Must("everyarch", append(release, host)...)
	}
	shell.Must("everyarch", append(release, host+"/bare", "--no-attest")...)
	digests := signDigests(t, host+"/app:v1")
	if bare := signDigests(t, host+"/bare/app:v1")[0]; bare.Digest != digests[0].Digest {
		t.Errorf("attestations changed the index from %s to %s", bare.Digest, digests[0].Digest)
	}
	for _, cosign := range signCosigns {
		for i, desc := range digests {
			kind, want := "spdxjson", []string{"SPDX-2", "example.org/app"}
			if i == 0 {
				kind, want = "slsaprovenance1", []string{`"TOKEN"`, "acme/app/actions/runs/7/"}
			}
			args := slices.Concat([]string{"verify-attestation", "--type", kind, host + "/app@" + desc.Digest.String()}, signKeyFlags("cosign.pub"))
			// A second attestation would be a second JSON value.
			var envelope struct{ Payload string }
			testkit.Check(t, json.Unmarshal([]byte(shell.Must(cosign, args...)), &envelope))
			statement, err := base64.StdEncoding.DecodeString(envelope.Payload)
			testkit.Check(t, err)
			if testkit.Contains(t, string(statement), want...); strings.Contains(string(statement), "hunter2") {
				t.Errorf("an argument's value is in %s", statement)
			}
		}
	}
}
