package sign_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/signature"
	"github.com/everyarch/everyarch/internal/testkit"
	"github.com/everyarch/everyarch/internal/testkit/sigstore"
	"github.com/everyarch/everyarch/release/sign"
)

func rootOf(services *sigstore.Services) *signature.Root {
	return must(signature.ParseRoot(must(os.ReadFile(services.Root))))
}

func keylessOptions(services *sigstore.Services, visibility string) sign.KeylessOptions {
	address := must(sign.ParseServiceURL(services.URL))
	return sign.KeylessOptions{
		Token: sign.FixedToken(services.Token(visibility) + "\n"), Fulcio: address, Log: &sign.Log{URL: address},
		Root: func(context.Context) (*signature.Root, error) { return rootOf(services), nil },
	}
}

func TestKeylessTakesOneCertificateARunAndSignsOnce(t *testing.T) {
	t.Parallel()
	services, registry := sigstore.Start(t), testkit.NewRegistry(t)
	ref := registry.Put("app:v1", fixture())
	for run := 1; run <= 2; run++ {
		signer := must(sign.Keyless(t.Context(), keylessOptions(services, "public")))
		testkit.Check(t, signAt(t, signer, ref, nil))
		if certificates, entries := services.Counts(); certificates != run || entries != 3*len(digests(t)) {
			t.Errorf("after run %d: %d certificates and %d log entries", run, certificates, entries)
		}
		wantSigned(t, signer, ref, registry.Host+"/app")
		wantCounts(t, ref, 1, 2)
	}

	for reason, identity := range map[string]*signature.Identity{
		"":                            {Name: "https://github.com/acme/app/.github/workflows/release.yaml@refs/tags/*", Issuer: services.URL, Root: rootOf(services)},
		"is by " + sigstore.Identity:  {Name: strings.TrimSuffix(sigstore.Identity, ".0"), Issuer: services.URL, Root: rootOf(services)},
		"from " + services.URL:        {Name: sigstore.Identity, Issuer: "https://issuer.example.org", Root: rootOf(services)},
		"does not verify against the": {Name: sigstore.Identity, Issuer: services.URL, Root: rootOf(sigstore.Start(t))},
	} {
		findings := must(signature.Check(t.Context(), testkit.Find(t, ref), digests(t)[1:], identity))
		if (len(findings) == 0) != (reason == "") || len(findings) > 0 && !strings.Contains(findings[0].Message, reason) {
			t.Errorf("%s: got %v, want %q", identity, findings, reason)
		}
	}
}

func TestOnlyAPublicRepositoryIsLoggedUnasked(t *testing.T) {
	t.Parallel()
	services := sigstore.Start(t)
	for _, visibility := range []string{"private", "internal", ""} {
		options := keylessOptions(services, visibility)
		if _, err := sign.Keyless(t.Context(), options); !errors.Is(err, finding.ErrRefused) || !strings.Contains(err.Error(), sigstore.Repository) {
			t.Errorf("%q: got %v", visibility, err)
		}
		options.AllowPrivate = true
		must(sign.Keyless(t.Context(), options))
	}
	if certificates, entries := services.Counts(); certificates+entries > 0 {
		t.Errorf("%d certificates and %d log entries before any signing", certificates, entries)
	}
}

func TestKeylessWritesNothingThatTheRootWouldReject(t *testing.T) {
	t.Parallel()
	services, other, registry := sigstore.Start(t), sigstore.Start(t), testkit.NewRegistry(t)
	ref := registry.Put("app:v1", fixture())
	for want, change := range map[string]func(*sign.KeylessOptions){
		"does not have its authority":     func(o *sign.KeylessOptions) { o.Root = keylessOptions(other, "").Root },
		"does not verify":                 func(o *sign.KeylessOptions) { o.Log = keylessOptions(other, "").Log },
		"processing the identity token":   func(o *sign.KeylessOptions) { o.Token = keylessOptions(other, "public").Token },
		"writing to the transparency log": func(o *sign.KeylessOptions) { o.Log.URL = o.Log.URL.JoinPath("elsewhere") },
	} {
		options := keylessOptions(services, "public")
		change(&options)
		if err := signAt(t, must(sign.Keyless(t.Context(), options)), ref, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if writes := registry.Requests(testkit.Writes); len(writes) > 0 {
		t.Errorf("wrote %v", writes)
	}
}

func TestAKeyUsesTheLogOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	services, signer := sigstore.Start(t), newSigner()
	// The second layout's signatures are in the log already, and only its attestations are new.
	for _, want := range []int{15, 20} {
		ref := testkit.Put(t, "oci:"+t.TempDir()+":v1", fixture())
		testkit.Check(t, signAt(t, signer, ref, nil))
		for range 2 {
			testkit.Check(t, signAt(t, signer.WithLog(keylessOptions(services, "").Log), ref, nil))
		}
		if _, entries := services.Counts(); entries != want {
			t.Errorf("%d log entries, want %d", entries, want)
		}
	}
}

func TestTokensStayOutOfErrorsAndOffOtherHosts(t *testing.T) {
	t.Parallel()
	elsewhere := testkit.NewRegistry(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "http://"+elsewhere.Host+"/v2/")
		w.WriteHeader(http.StatusTemporaryRedirect)
		_, _ = w.Write([]byte("moved, " + r.Header.Get("Authorization")))
	}))
	defer server.Close()
	_, err := sign.GitHubToken(server.URL+"?code=hush", "hush")(t.Context())
	if err == nil || strings.Contains(err.Error(), "hush") || elsewhere.Count("") > 0 {
		t.Errorf("got %v, and the other host had %d requests", err, elsewhere.Count(""))
	}
	if _, err := sign.ParseServiceURL("http://fulcio.example.org"); err == nil {
		t.Error("plain HTTP was accepted beyond loopback")
	}
}
