package registry_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/images/store/registry"
	"github.com/everyarch/everyarch/internal/testkit"
)

// home writes files, with HOST for the registry's host, and returns options that live there.
func home(t *testing.T, host string, files map[string]string) registry.Options {
	shell := testkit.NewShell(t)
	for name, content := range files {
		shell.Write(strings.ReplaceAll(name, "HOST", host), strings.ReplaceAll(content, "HOST", host))
	}
	return registry.Options{Environment: []string{
		"HOME=" + shell.Dir, "XDG_RUNTIME_DIR=" + filepath.Join(shell.Dir, "run"), "REGISTRY_AUTH_FILE=" + filepath.Join(shell.Dir, "named.json"),
	}}
}

func TestLoginsAreFoundWhereDockerAndPodmanKeepThem(t *testing.T) {
	const docker, podman = ".docker/config.json", "run/containers/auth.json"
	right, wrong := testkit.AuthFile(testkit.Password, "HOST"), testkit.AuthFile("wrong", "HOST")
	for name, files := range map[string]map[string]string{
		"docker":            {docker: right},
		"podman":            {podman: right},
		"podman, kept":      {".config/containers/auth.json": right},
		"named first":       {"named.json": right, docker: wrong},
		"both present":      {docker: testkit.AuthFile("wrong", "other.example"), podman: right},
		"beside a broken":   {docker: "{", podman: right},
		"beside an empty":   {docker: `{"auths": {"HOST": {}}}`, podman: right},
		"helper not there":  {docker: `{"credsStore": "absent",` + right[1:]},
		"URL":               {docker: testkit.AuthFile(testkit.Password, "https://HOST/v2/")},
		"BOM and CRLF":      {docker: "\ufeff" + right + "\r\n"},
		"closest namespace": {podman: strings.TrimSuffix(testkit.AuthFile("wrong", "HOST", "HOST/te", "HOST/team/other"), "}}") + "," + testkit.AuthFile(testkit.Password, "HOST/team")[len(`{"auths": {`):]},
		"name and password": {docker: fmt.Sprintf(`{"auths": {"HOST": {"username": %q, "password": %q}}}`, testkit.User, testkit.Password)},
		"an identity token": {docker: fmt.Sprintf(`{"auths": {"HOST": {"identitytoken": %q}}}`, testkit.RefreshToken)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testkit.NewRegistry(t, testkit.RegistryOptions{Auth: testkit.TokenAuth})
			testkit.Check(t, push(t, home(t, server.Host, files), server.Host+"/team/app:v1", testkit.Healthy("amd64").Bare()))
		})
	}
}

func TestCredentialHelpers(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the helpers are shell scripts")
	}
	shell := testkit.NewShell(t)
	t.Setenv("PATH", shell.Dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	server := testkit.NewRegistry(t, testkit.RegistryOptions{Auth: testkit.BasicAuth})
	for name, script := range map[string]string{
		"good":   fmt.Sprintf(`read host; [ "$1 $host" = "get %s" ] && echo '{"Username":%q,"Secret":%q}'`, server.Host, testkit.User, testkit.Password),
		"broken": "echo " + testkit.Password + "; exit 3",
	} {
		testkit.Check(t, os.Chmod(shell.Write("docker-credential-"+name, "#!/bin/sh\n"+script), 0o755))
	}
	ref := server.Put("app:v1", fourPlatforms())
	for _, config := range []string{`{"credsStore": "good"}`, `{"credsStore": "broken", "credHelpers": {"HOST": "good"}}`} {
		testkit.Check(t, pull(t, home(t, server.Host, map[string]string{".docker/config.json": config}), ref))
	}
	var said string
	options := home(t, server.Host, map[string]string{".docker/config.json": `{"credsStore": "broken"}`})
	options.Warn = func(message string) { said += message }
	wantUnanswered(t, pull(t, options, ref), "no credentials")
	if testkit.Contains(t, said, "docker-credential-broken", "exit status 3"); strings.Contains(said, testkit.Password) {
		t.Errorf("the warning holds the password: %s", said)
	}
}

func TestRefusedLoginsNameTheirCause(t *testing.T) {
	for _, auth := range []testkit.Auth{testkit.BasicAuth, testkit.TokenAuth} {
		server := testkit.NewRegistry(t, testkit.RegistryOptions{Auth: auth})
		ref := server.Put("app:v1", fourPlatforms())
		wantUnanswered(t, pull(t, registry.Options{}, ref), "looking up v1", "no credentials", "docker login "+server.Host)

		server.Forget()
		options := home(t, server.Host, map[string]string{"named.json": testkit.AuthFile("wrong", "HOST")})
		wantUnanswered(t, pull(t, options, ref), "named.json were refused")
		// Trying a wrong password again would lock the account.
		wantCount(t, &server.Log, ``, 2)
	}
}

func TestEchoedSecretsStayOutOfMessages(t *testing.T) {
	t.Parallel()
	server := testkit.NewRegistry(t, testkit.RegistryOptions{Auth: testkit.BasicAuth, Wrap: intercept(`^POST`, func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
		http.Error(w, "denied \x1b[2J"+req.Header.Get("Authorization")+" "+testkit.Password, http.StatusForbidden)
	})})
	wantUnanswered(t, push(t, server.Options(), server.Host+"/app:v1", fourPlatforms()), "(denied [2JBasic *** ***)", "lack permission")
}

func TestCredentialsStayWithTheirHost(t *testing.T) {
	t.Parallel()
	storage := testkit.NewRegistry(t)
	server := testkit.NewRegistry(t, testkit.RegistryOptions{Auth: testkit.BasicAuth, Wrap: intercept(`/blobs/`, func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
		if req.Method != http.MethodPost {
			http.Redirect(w, req, "http://"+storage.Host+req.URL.RequestURI(), http.StatusTemporaryRedirect)
			return
		}
		opened, err := http.Post("http://"+storage.Host+req.URL.Path, "", nil)
		if err == nil {
			defer opened.Body.Close()
			http.Redirect(w, req, "http://"+storage.Host+opened.Header.Get("Location"), http.StatusAccepted)
		}
	})})
	image, layer := bulky(t)
	testkit.Check(t, writer(t, server.Options(), server.Host+"/app").PutBlob(t.Context(), layer, image.Store))
	blob, err := reader(t, server.Options(), server.Host+"/app").Blob(t.Context(), layer)
	testkit.Check(t, err)
	testkit.Check(t, blob.Close())
	wantCount(t, &storage.Log, `^(HEAD|PUT|GET)`, 3)
	for _, request := range storage.Requests("") {
		if request.Header.Get("Authorization") != "" {
			t.Errorf("%s carried credentials", request)
		}
	}
}

func TestAHostThatWasRedirectedToCannotAskForALogin(t *testing.T) {
	t.Parallel()
	storage := testkit.NewRegistry(t, testkit.RegistryOptions{Auth: testkit.TokenAuth})
	server := testkit.NewRegistry(t, testkit.RegistryOptions{Auth: testkit.BasicAuth, Wrap: answering(
		`^GET .*/blobs/`, http.StatusFound, "", "Location", "http://"+storage.Host+"/v2/app/blobs/x?signature=private",
	)})
	err := pull(t, server.Options(), server.Put("app:v1", fourPlatforms()))
	if wantUnanswered(t, err, storage.Host+" answered 401", "no other host"); strings.Contains(err.Error(), "private") {
		t.Errorf("the error holds the signed address: %v", err)
	}
	wantCount(t, &storage.Log, `/token`, 0)
}

func TestAChallengeMayComeAfterAnOpenPing(t *testing.T) {
	t.Parallel()
	server := testkit.NewRegistry(t, testkit.RegistryOptions{Auth: testkit.TokenAuth, Wrap: answering(`^GET /v2/$`, http.StatusOK, "")})
	testkit.Check(t, push(t, server.Options(), server.Host+"/app:v1", fourPlatforms()))
}

func TestPrivateCA(t *testing.T) {
	t.Parallel()
	server := testkit.NewRegistry(t, testkit.RegistryOptions{TLS: true})
	ref := server.Put("app:v1", fourPlatforms())
	wantUnanswered(t, pull(t, registry.Options{}, ref), "certificate", "--ca-file", server.Host)
	testkit.Check(t, pull(t, registry.Options{Insecure: []string{server.Host}}, ref))

	certificate, err := os.ReadFile(server.CAFile)
	testkit.Check(t, err)
	for _, dir := range []string{".docker", ".config/docker", ".config/containers"} {
		testkit.Check(t, pull(t, home(t, server.Host, map[string]string{dir + "/certs.d/HOST/ca.crt": string(certificate)}), ref))
	}
	wantUnanswered(t, pull(t, home(t, server.Host, map[string]string{".docker/certs.d/other.example/ca.crt": string(certificate)}), ref), "--ca-file")

	_, err = registry.NewClient(registry.Options{CAFiles: []string{testkit.NewShell(t).Write("ca.crt", "not PEM")}})
	wantUnanswered(t, err, "ca.crt holds no PEM certificate")
}

func TestATokenServiceMayLiveOnAnotherHost(t *testing.T) {
	t.Parallel()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, password, _ := req.BasicAuth()
		fmt.Fprintf(w, `{"access_token": "%t %s"}`, password == testkit.Password, req.URL.RawQuery)
	}))
	defer service.Close()
	server := testkit.NewRegistry(t, testkit.RegistryOptions{Wrap: intercept(``, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.Header.Get("Authorization") == "Bearer true scope=repository%3Aapp%3Apull%2Cpush&service=a%2C+b" {
			next.ServeHTTP(w, req)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="x", Bearer service="a, b", realm="`+service.URL+`"`)
		w.WriteHeader(http.StatusUnauthorized)
	})})
	testkit.Check(t, push(t, registry.Options{Environment: []string{testkit.Login(t, server.Host)}}, server.Host+"/app:v1", fourPlatforms()))
}

func TestClientCertificates(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"tags": []}`) }))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	testkit.Check(t, err)
	const dir = ".docker/certs.d/HOST/"
	host := server.Listener.Addr().String()
	files := map[string]string{dir + "ca.crt": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))}
	_, err = reader(t, home(t, host, files), host+"/app").Tags(t.Context())
	wantUnanswered(t, err, "NAME.cert and NAME.key")

	files[dir+"me.cert"], files[dir+"me.key"] = files[dir+"ca.crt"], string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	_, err = reader(t, home(t, host, files), host+"/app").Tags(t.Context())
	testkit.Check(t, err)
}
