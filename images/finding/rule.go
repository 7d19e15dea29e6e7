package finding

// Rule names a kind of fault. docs/rules.md describes each one.
type Rule string

// The rules. Their names are part of the report's format.
const (
	PlatformMissing    Rule = "platform-missing"
	PlatformMismatch   Rule = "platform-mismatch"
	PlatformDuplicate  Rule = "platform-duplicate"
	ContentMissing     Rule = "content-missing"
	ContentCorrupt     Rule = "content-corrupt"
	WrongArch          Rule = "wrong-arch"
	NotFound           Rule = "not-found"
	NotExecutable      Rule = "not-executable"
	NotAProgram        Rule = "not-a-program"
	ScriptCRLF         Rule = "script-crlf"
	LoaderMissing      Rule = "loader-missing"
	LibraryMissing     Rule = "library-missing"
	SymbolVersion      Rule = "symbol-version"
	UserUnknown        Rule = "user-unknown"
	NotStatic          Rule = "not-static"
	Unsigned           Rule = "unsigned"
	RunAsNonRoot       Rule = "run-as-non-root"
	Capability         Rule = "capability"
	DigestPinsPlatform Rule = "digest-pins-platform"
	OLMNamespace       Rule = "olm-namespace"
	ArchLabel          Rule = "arch-label"
	CPULevel           Rule = "cpu-level"
	PageSize           Rule = "page-size"
	NativeModule       Rule = "native-module"
	Healthcheck        Rule = "healthcheck"
	RelatedImage       Rule = "related-image"
	Contract           Rule = "contract"
	Smoke              Rule = "smoke"
	Unschedulable      Rule = "unschedulable"
	NoCommand          Rule = "no-command"
	NotFollowed        Rule = "not-followed"
	NotChecked         Rule = "not-checked"
	AssetMissing       Rule = "asset-missing"
	VersionMissing     Rule = "version-missing"
	Checksum           Rule = "checksum"
)

// Summaries says in one line what each rule finds.
var Summaries = map[Rule]string{
	PlatformMissing:    "A required platform is absent.",
	PlatformMismatch:   "The index and the image's config name different platforms.",
	PlatformDuplicate:  "Two index entries claim one platform.",
	ContentMissing:     "A child manifest or blob is gone.",
	ContentCorrupt:     "A manifest or blob does not match its digest or diff ID, or cannot be unpacked.",
	WrongArch:          "A program is built for another CPU or system.",
	NotFound:           "The command or its interpreter does not resolve.",
	NotExecutable:      "The user may not reach, read or execute the command.",
	NotAProgram:        "The command is a file that the kernel cannot start.",
	ScriptCRLF:         "A script has Windows line endings.",
	LoaderMissing:      "A dynamic program's loader is not in the image.",
	LibraryMissing:     "The loader cannot find a shared library.",
	SymbolVersion:      "A shared library lacks a symbol version that the program needs.",
	UserUnknown:        "The user or group name is not in the image.",
	NotStatic:          "A program that is copied into another image needs a loader.",
	Unsigned:           "A required signature is absent or not valid.",
	RunAsNonRoot:       "The kubelet refuses the image's user.",
	Capability:         "A program's file capability is one that the container lacks.",
	DigestPinsPlatform: "A pinned digest is one platform's manifest, and others are required.",
	OLMNamespace:       "catalog-operator and packageserver use different catalog namespaces.",
	ArchLabel:          "A ClusterServiceVersion claims a platform that its images lack.",
	CPULevel:           "A program needs a newer CPU than its platform promises.",
	PageSize:           "A program cannot load on a kernel with 64K pages.",
	NativeModule:       "A Node.js or Python module is built only for another CPU.",
	Healthcheck:        "The HEALTHCHECK command cannot start.",
	RelatedImage:       "A related image has no RELATED_IMAGE_ variable.",
	Contract:           "The image lacks something, other than a program, that its contract asks for.",
	Smoke:              "The smoke command failed.",
	Unschedulable:      "A Pod fits none of the required platforms.",
	NoCommand:          "The image names no command to start.",
	NotFollowed:        "The start chain could not be followed to its end.",
	NotChecked:         "An image or platform was not checked.",
	AssetMissing:       "A release has no asset for a required platform.",
	VersionMissing:     "A tool has no release of that version.",
	Checksum:           "An asset does not match its checksum.",
}
