package config

import (
	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/build/tools"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store/registry"
	"github.com/everyarch/everyarch/images/verify"
	"github.com/everyarch/everyarch/release/sign"
	"github.com/everyarch/everyarch/release/version"
)

// Settings that most commands take.
var (
	Format = single(Entry{
		Flag: "format", Default: "text",
		Usage: "output `FORMAT`: text or json; verify also has sarif, junit and github",
	}, oneOf("text", "json", "sarif", "junit", "github"))

	Platforms = define(Entry{
		Flag: "platform", Key: "platforms", Shape: List,
		Usage: "require these `PLATFORMS`, and work on those alone",
	}, platform.ParseList)

	CacheDir = single(Entry{
		Flag: "cache-dir", IsPath: true,
		Usage: "keep the cache in `DIR` (default: everyarch in the user's cache directory)",
	}, asText)

	CacheSize = single(Entry{
		Flag: "cache-size", Default: "4096",
		Usage: "trim the cache to `MIB` mebibytes",
	}, mebibytes)

	NoCache = onOff(Entry{Flag: "no-cache", Usage: "read everything again, and store nothing"})

	FailOn = single(Entry{
		Flag: "fail-on", Default: string(finding.Error),
		Usage: "fail on findings of this `SEVERITY` or worse: error or warning",
	}, oneOf(finding.Error, finding.Warning))

	Ignores = section[finding.Ignore]("ignore")
)

// Settings of the gate.
var (
	Require = each(Entry{Flag: "require", Usage: "also prove that the program at `PATH` starts"}, asText)

	Contract = single(Entry{Flag: "contract", Usage: "also meet the contract `NAME`: olm-util or olm-opm"}, verify.ParseContract)
)

// Settings of the commands that reach registries.
var (
	Mirrors = each(Entry{
		Flag: "mirror", Key: "mirrors",
		Usage: "read a registry or a prefix from a mirror, as `FROM=TO`: quay.io=mirror.example.org/quay",
	}, registry.ParseMirror)

	InsecureRegistries = each(Entry{
		Flag: "insecure-registry", Key: "insecure-registries",
		Usage: "let `HOST` speak plain HTTP, or TLS that is not verified",
	}, registry.ParseHost)

	CAFiles = each(Entry{
		Flag: "ca-file", Shape: Repeated, IsPath: true,
		Usage: "also trust the PEM certificates in `FILE`",
	}, asText)

	RegistryTimeout = single(Entry{
		Flag: "registry-timeout", Default: registry.DefaultTimeout.String(),
		Usage: "try again when a registry is silent for this `DURATION`",
	}, positiveDuration)
)

// Settings of the commands that build.
var (
	Images = section[build.Image]("images")

	Base = single(Entry{
		Flag: "base", Default: build.DefaultBase,
		Usage: "put programs that have no Dockerfile on `IMAGE`, or on scratch",
	}, asText)

	Engine = single(Entry{
		Flag: "engine", Default: string(build.Auto),
		Usage: "build Dockerfiles with `ENGINE`: auto, embedded or buildx",
	}, oneOf(build.Auto, build.Embedded, build.Buildx))

	Builder = single(Entry{
		Flag:  "builder",
		Usage: "use the buildx builder `NAME` (default: the current one)",
	}, asText)

	BuildArgs = each(Entry{
		Flag: "build-arg", Key: "build-args", Shape: Repeated,
		Usage: "set a build argument of every image, as `NAME=VALUE`",
	}, asText)

	FromGoreleaser = single(Entry{
		Flag: "from-goreleaser", IsPath: true,
		Usage: "take the programs and the version from goreleaser's output in `DIR`",
	}, asText)

	Out = single(Entry{
		Flag: "out", Default: "dist/images", IsPath: true,
		Usage: "write built images to the OCI layout in `DIR`",
	}, asText)
)

// Settings of the tools command.
var (
	Tools = section[tools.Tool]("tools")

	BinDir = single(Entry{
		Flag: "bin-dir", IsPath: true,
		Usage: "install tools in `DIR` (default: bin, beside the config file)",
	}, asText)
)

// Settings of the commands that publish.
var (
	Registries = each(Entry{
		Flag:  "registry",
		Usage: "publish each image to `REGISTRY`/NAME, such as ghcr.io/acme; repeatable",
	}, registryPrefix)

	Tags = each(Entry{
		Flag: "tag", Key: "tags",
		Usage: "give each image this `TAG`; repeatable (default: the version)",
	}, imageTag)

	FloatingTags = each(Entry{
		Flag:  "floating-tags",
		Usage: "with a stable version, also move these `KINDS` of tag: latest, major, minor",
	}, oneOf(version.Latest, version.Major, version.Minor))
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

// Settings of `olm configure`.
var (
	UtilImage = single(Entry{Flag: "util-image", Usage: "the `IMAGE` that OLM copies cpb and copy-content from"}, asText)

	OpmImage = single(Entry{Flag: "opm-image", Usage: "the `IMAGE` that OLM unpacks bundles and serves catalogs with"}, asText)

	CatalogNamespace = single(Entry{Flag: "catalog-namespace", Usage: "the `NAMESPACE` whose catalogs the whole cluster sees"}, asText)
)

// Settings of the commands that check manifests.
var (
	Nodes = single(Entry{
		Flag: "nodes", IsPath: true,
		Usage: "with -f, require the platforms of the nodes in `FILE`, from kubectl get nodes -o json",
	}, asText)

	SkipImages = each(Entry{Flag: "skip-image", Key: "skip-images", Usage: "with -f, leave out the images that match `GLOB`"}, asText)
)
