package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/internal/testkit"
	"github.com/everyarch/everyarch/internal/testkit/sigstore"
)

func TestKeygenAndPasswords(t *testing.T) {
	t.Parallel()
	shell, registry := testkit.NewShell(t).With("COSIGN_PASSWORD=right"), testkit.NewRegistry(t)
	signingTrial(t, shell)
	shell.Must("everyarch", "keygen")
	path := filepath.Join(shell.Dir, "cosign.key")
	key, err := os.ReadFile(path)
	testkit.Check(t, err)
	if info, _ := os.Stat(path); info.Mode() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the key has mode %v", info.Mode())
	}
	testkit.Contains(t, shell.Want(2, "everyarch", "keygen").Stderr, "cosign.key exists")

	publish := []string{"publish", "oci:source:v1", "--to", registry.Host + "/app:v1", "--key", "env://SIGNING_KEY"}
	shell = shell.With("SIGNING_KEY=" + string(key))
	refused := func(args ...string) {
		t.Helper()
		registry.Forget()
		testkit.Contains(t, shell.With("COSIGN_PASSWORD=right\n").Want(2, "everyarch", args...).Stderr, "wrong password", "line end")
		if pushed := registry.Requests("^PUT .*/manifests/"); len(pushed) > 0 {
			t.Errorf("a wrong password pushed %v", pushed)
		}
	}
	refused(publish...)
	testkit.Contains(t, shell.With("COSIGN_PASSWORD=wrong").Want(0, "everyarch", append(publish, "--dry-run")...).Stderr, "warning", "wrong password")
	// No file lies beside a variable, so the printed line names one that everyarch has written.
	_, line, _ := strings.Cut(shell.Must("everyarch", publish...), "cosign verify --key ")
	shell.Must("everyarch", "verify", registry.Host+"/app:v1", "--public-key", strings.Fields(line)[0])
	refused(append(publish, "--to", registry.Host+"/app:v2")...)
}

func TestSigningUsageErrorsComeBeforeAnyWork(t *testing.T) {
	t.Parallel()
	services, registry := sigstore.Start(t), testkit.NewRegistry(t)
	shell := testkit.NewShell(t)
	signingTrial(t, shell)
	const secret = "c2VjcmV0"
	for _, test := range []struct {
		env, args []string
		status    int
		want      string
	}{
		{nil, nil, 2, "needs --key FILE, --keyless or --no-sign"},
		{nil, []string{"--key=test.key", "--no-sign"}, 2, "exclude each other"},
		{nil, []string{"--key=absent.key"}, 2, "make a key with everyarch keygen"},
		{nil, []string{"--key=test.pub"}, 2, "it is a public key"},
		{nil, []string{"--key=env://ABSENT"}, 2, "ABSENT is empty"},
		{[]string{"EVERYARCH_KEY=-----BEGIN PRIVATE KEY----- " + secret}, nil, 2, "env://VARIABLE"},
		{nil, []string{"--no-sign", "--public-key=test.key"}, 2, "it is a private key"},
		{nil, []string{"--no-sign", "--certificate-identity=a@example.org"}, 2, "only together"},
		{nil, []string{"--no-sign", "--certificate-identity=https://github.com/acme/*"}, 2, "after the @"},
		{nil, append(services.Flags(), "--keyless"), 2, "id-token: write"},
		{[]string{"SIGSTORE_ID_TOKEN=" + secret}, append(services.Flags(), "--keyless"), 2, "not a JWT"},
		{services.GitHubEnv("private"), append(services.Flags(), "--keyless"), 1, "--transparency-log"},
	} {
		outcome := shell.With(test.env...).Want(test.status, "everyarch", append([]string{"publish", "oci:source:v1", "--to", registry.Host + "/app:v1"}, test.args...)...)
		if testkit.Contains(t, outcome.Stderr, test.want); strings.Contains(outcome.Stderr, secret) {
			t.Errorf("a secret is in %q", outcome.Stderr)
		}
	}
	if certificates, _ := services.Counts(); registry.Count("")+certificates > 0 {
		t.Errorf("%d certificates, and the requests %v", certificates, registry.Requests(""))
	}
}

func TestDevelopmentKeySignsALocalRelease(t *testing.T) {
	r := newReleaser(t, "", "app")
	shell := r.With("COSIGN_PASSWORD=meant for another key")
	outcome := shell.Want(0, "everyarch", "release")
	testkit.Contains(t, outcome.Stderr, "development key")
	_, line, _ := strings.Cut(outcome.Stdout, "everyarch verify ")
	line, _, _ = strings.Cut(line, "\n")
	testkit.Contains(t, line, "--public-key", "development.pub")
	shell.Must("everyarch", slices.Concat([]string{"verify", "--fail-on=warning"}, strings.Fields(line))...)

	// The first real key attests what was built here.
	r, public := r.withKey()
	r.publish(0, r.registry.Host+"/app:v1", "oci:dist/release:app")
	wantAttested(t, r.registry.Host+"/app:v1", public)
}

func TestACopyGainsNoSignatureUnasked(t *testing.T) {
	t.Parallel()
	shell := testkit.NewShell(t)
	signingTrial(t, shell)
	shell.Must("everyarch", publishSource...)
	tags, err := testkit.Find(t, "oci:"+shell.Dir+"/out:v1").Store.Tags(t.Context())
	if err != nil || !slices.Equal(tags, []string{"v1"}) {
		t.Errorf("the copy has the tags %v: %v", tags, err)
	}
}

func TestTrustGoesByTheLongestPrefix(t *testing.T) {
	t.Parallel()
	shell, registry := testkit.NewShell(t), testkit.NewRegistry(t)
	other := *shell
	other.Dir = filepath.Join(shell.Dir, "other")
	signingTrial(t, shell)
	signingTrial(t, &other)
	for _, repository := range []string{"acme/app", "acme/vendor/db", "acme/rotated", "acme-labs/app"} {
		shell.Must("everyarch", "publish", "oci:source:v1", "--to", registry.Host+"/"+repository+":v1", "--key", "test.key")
	}
	shell.Write("other/everyarch.yaml", fmt.Sprintf(`trust:
  - {prefix: "%[1]s/acme/vendor", public-key: test.pub}
  - {prefix: "%[1]s/acme", public-key: ../test.pub}
  - {prefix: "%[1]s/acme/rotated", public-key: test.pub}
  - {prefix: "%[1]s/acme/rotated", public-key: ../test.pub}
`, registry.Host))
	verify := func(status int, repository string, flags ...string) {
		t.Helper()
		shell.Want(status, "everyarch", append([]string{"verify", "--config", "other/everyarch.yaml", registry.Host + "/" + repository + ":v1"}, flags...)...)
	}
	verify(0, "acme/app")
	verify(0, "acme/rotated")
	verify(0, "acme-labs/app")
	verify(1, "acme/vendor/db")
	verify(0, "acme/vendor/db", "--public-key", "test.pub")
	verify(1, "acme/app", "--public-key", "other/test.pub")

	shell.Write("everyarch.yaml", "trust: [{prefix: acme, public-key: test.pub}]")
	testkit.Contains(t, shell.Want(2, "everyarch", "verify", "oci:source:v1").Stderr, "is not HOST or HOST/PATH")
}
