package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/signature"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/config"
	"github.com/everyarch/everyarch/release/attest"
	"github.com/everyarch/everyarch/release/sign"
)

const developmentKeyFile = "development.key"

// signSettings say who signs, and where that is recorded.
var signSettings = []*config.Entry{
	config.Key.Entry, config.Keyless.Entry, config.NoSign.Entry, config.NoAttest.Entry,
	config.TransparencyLog.Entry, config.FulcioURL.Entry, config.RekorURL.Entry, config.TrustedRoot.Entry,
}

// signer returns the signer for the destinations, or nil where nothing is to be signed. Call it
// before any work: it finds usage errors, asks for a password, and starts what can overlap a build.
// Where no setting chooses one, files get the development key if mayStandIn, and else no signature.
func (a *app) signer(ctx context.Context, destinations []store.Ref, mayStandIn bool) (*sign.Signer, error) {
	chosen, err := a.strongest(map[*config.Entry]bool{
		config.Key.Entry:     config.Key.In(a.config) != "",
		config.Keyless.Entry: config.Keyless.In(a.config),
		config.NoSign.Entry:  config.NoSign.In(a.config),
	})
	if err != nil || chosen == config.NoSign.Entry {
		return nil, err
	}
	if !slices.ContainsFunc(destinations, func(ref store.Ref) bool { return ref.Kind != store.DockerArchive }) {
		if chosen != nil {
			a.say("warning: a docker-archive cannot hold signatures, so it is not signed")
		}
		return nil, nil
	}
	switch chosen {
	case config.Key.Entry:
		signer, err := a.keySigner(ctx)
		if err == nil && config.TransparencyLog.In(a.config) {
			signer = signer.WithLog(a.transparencyLog())
		}
		return signer, err
	case config.Keyless.Entry:
		return a.keylessSigner(ctx)
	}
	for _, ref := range destinations {
		if ref.Kind == store.Registry {
			return nil, fmt.Errorf("publishing to %s needs --key FILE, --keyless or --no-sign; everyarch keygen makes a key", ref.Repository)
		}
	}
	if !mayStandIn {
		return nil, nil
	}
	return a.developmentSigner()
}

// strongest returns which of the settings that exclude each other is in force, if any.
// A flag overrides another setting's variable or key, as it does its own.
func (a *app) strongest(isSet map[*config.Entry]bool) (chosen *config.Entry, err error) {
	for _, entry := range config.Table() {
		switch {
		case !isSet[entry]:
		case chosen == nil || a.config.Origin(entry) > a.config.Origin(chosen):
			chosen, err = entry, nil
		case a.config.Origin(entry) == a.config.Origin(chosen):
			err = fmt.Errorf("%s and %s exclude each other; give one", a.config.Place(chosen), a.config.Place(entry))
		}
	}
	return chosen, err
}

func (a *app) keySigner(ctx context.Context) (*sign.Signer, error) {
	place := a.keyPlace(config.Key)
	if isKMS(place) {
		return sign.WithKMS(ctx, place, os.Environ())
	}
	key, err := readKey(place)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; check the path, or make a key with everyarch keygen", err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", a.config.Place(config.Key.Entry), err)
	}
	return sign.WithKey(sign.KeyOptions{
		Name: place, PEM: key, Cache: a.cache(),
		Password:      func() ([]byte, error) { return a.keyPassword(ctx, place) },
		WrongPassword: passwordAdvice(),
	})
}

func (a *app) keylessSigner(ctx context.Context) (*sign.Signer, error) {
	options := sign.KeylessOptions{
		Fulcio: config.FulcioURL.In(a.config), Log: a.transparencyLog(), AllowPrivate: config.TransparencyLog.In(a.config),
	}
	fixed, requestURL := os.Getenv("SIGSTORE_ID_TOKEN"), os.Getenv("ACTIONS_ID_TOKEN_REQUEST_URL")
	switch {
	case fixed != "":
		options.Token = sign.FixedToken(fixed)
	case requestURL != "":
		options.Token = sign.GitHubToken(requestURL, os.Getenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN"))
	default:
		return nil, errors.New("--keyless needs the CI job's OIDC token: give the job `permissions: id-token: write` on GitHub Actions, or set SIGSTORE_ID_TOKEN")
	}
	// Half a private deployment would send the other half's data to the public services.
	private := !isDefault(config.FulcioURL, a.config) || !isDefault(config.RekorURL, a.config)
	bothNamed := a.config.Origin(config.FulcioURL.Entry) != config.FromDefault && a.config.Origin(config.RekorURL.Entry) != config.FromDefault
	if private && (!bothNamed || config.TrustedRoot.In(a.config) == "") {
		return nil, errors.New("your own Sigstore services need all of --fulcio-url, --rekor-url and --trusted-root")
	}
	var err error
	if options.Root, err = a.trustedRoot(); err != nil {
		return nil, err
	}
	return sign.Keyless(ctx, options)
}

func isDefault(service config.Setting[*url.URL], c *config.Config) bool {
	return strings.TrimSuffix(service.In(c).String(), "/") == service.Default
}

func (a *app) transparencyLog() *sign.Log { return &sign.Log{URL: config.RekorURL.In(a.config)} }

func (a *app) developmentSigner() (*sign.Signer, error) {
	dir, err := keyDir()
	if err != nil {
		return nil, fmt.Errorf("the development key has no place: %w; give --key FILE or --no-sign", err)
	}
	signer, err := sign.Development(filepath.Join(dir, developmentKeyFile))
	if err == nil {
		a.say("signing with %s; give --key or --keyless for a real release", signer)
	}
	return signer, err
}

// developmentVerifier returns nil where no release has made the key.
func developmentVerifier(ctx context.Context) signature.Verifier {
	dir, _ := keyDir()
	path := filepath.Join(dir, developmentKeyFile)
	if _, err := os.Stat(path); err != nil {
		return nil
	}
	signer, err := sign.Development(path)
	if err != nil {
		return nil
	}
	verifier, _ := signer.Verifier(ctx)
	return verifier
}

func keyDir() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "everyarch"), err
}

// provenanceRun describes this run for provenance.
func (a *app) provenanceRun() attest.Run {
	run := attest.Run{Version: thisBuild().Version}
	if os.Getenv("GITHUB_RUN_ID") != "" && os.Getenv("GITHUB_REPOSITORY") != "" {
		run.GitHub = &attest.GitHub{
			ServerURL: cmp.Or(os.Getenv("GITHUB_SERVER_URL"), "https://github.com"), Repository: os.Getenv("GITHUB_REPOSITORY"),
			RepositoryID: os.Getenv("GITHUB_REPOSITORY_ID"), RepositoryOwnerID: os.Getenv("GITHUB_REPOSITORY_OWNER_ID"),
			WorkflowRef: cmp.Or(os.Getenv("GITHUB_WORKFLOW_REF"), os.Getenv("GITHUB_REPOSITORY")), Ref: os.Getenv("GITHUB_REF"),
			EventName: os.Getenv("GITHUB_EVENT_NAME"), RunnerEnvironment: os.Getenv("RUNNER_ENVIRONMENT"),
			RunID: os.Getenv("GITHUB_RUN_ID"), RunAttempt: os.Getenv("GITHUB_RUN_ATTEMPT"),
		}
	}
	return run
}
