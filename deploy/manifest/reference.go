package manifest

import (
	"regexp"
	"strings"
)

// Flags, variables and fields hold many things that have the grammar of an image reference.
// This file tells them apart, by their shape and by the name that they are given.

const maxReference = 512

var (
	referenceShape = regexp.MustCompile(`^(?:((?:[a-zA-Z0-9-]+\.)+[a-zA-Z0-9-]+(?::\d+)?|[a-zA-Z0-9-]+:\d+|localhost)/)?` +
		`([a-z0-9]+(?:[._/-]+[a-z0-9]+)*)(?::(\w[\w.-]{0,127}))?(@sha256:[0-9a-f]{64})?$`)
	registryHost = regexp.MustCompile(`registry|docker|quay|harbor|artifactory|cr\.|\.pkg\.dev$|^mirror\.`)
	// otherHost matches what starts a label, a module's path or a Java package.
	otherHost  = regexp.MustCompile(`(^|\.)(kubernetes|k8s|x-k8s)\.io$|^(github\.com|gitlab\.com|golang\.org)$|^(org|com|io|net)\.`)
	versionTag = regexp.MustCompile(`^(v\d|\d+\.\d|sha-|[0-9a-f]{7,40}$|(latest|main|master|stable|edge|nightly|dev)\b)`)
	otherTag   = regexp.MustCompile(`^(NoSchedule|PreferNoSchedule|NoExecute|true|false)$`)
	portTag    = regexp.MustCompile(`^([89]\d|\d{3,5})$`)
	// notRepository matches numbers, switches, files, media types and API versions.
	notRepository = regexp.MustCompile(`^[\d.]+[a-z]{0,2}(/\d+)?$|^(true|false|yes|no|on|off|none|null|always|never|auto|default|enabled|disabled|sha256|sha512)$|` +
		`\.(png|jpe?g|gif|svg|ico|webp|iso|img|qcow2|raw|tar|t?gz|ya?ml|json|txt|conf|sock)$|^(image|application|text)/|^projects/.*/images/`)
	apiVersion = regexp.MustCompile(`(^|/)v\d+((alpha|beta)\d+)?$`)

	imageName = regexp.MustCompile(`(?i)(image|img)s?([_.-]?(name|ref|reference|override))?$|^RELATED_IMAGE_`)
	// vagueName matches the names of switches, pictures and machines' images.
	vagueName = regexp.MustCompile(`(?i)(^|[-_.])(os|vm|machine|logo|icon|avatar|background|skip|verify|pull|enable|disable)[-_.]?(image|img)s?$`)
	// otherName matches the names of things that only have to do with images.
	otherName = regexp.MustCompile(`(?i)(policy|secrets?|registry|registries|repo|repository|prefix|tag|version|path|dir|format|type|addr|address|host|endpoint|server|service|port|selector|labels?)$`)
	// quietName matches the names of secrets, and of the images that a build pushes.
	quietName = regexp.MustCompile(`(?i)(password|passwd|secret|token|credentials?|[_-]key)$|^-*(destination|dest|output)([_-]?image)?$`)
)

// hint is how strongly a name says that its value is an image.
type hint int

const (
	unhinted hint = iota
	aboutImages
	namesImage
)

func hintOf(name string) hint {
	switch lower := strings.ToLower(name); {
	case !strings.Contains(lower, "image") && !strings.Contains(lower, "img"):
		return unhinted
	case vagueName.MatchString(name) && !strings.HasPrefix(name, "RELATED_IMAGE_"):
		return aboutImages
	case imageName.MatchString(name):
		return namesImage
	case otherName.MatchString(name):
		return unhinted
	}
	return aboutImages
}

// isImage reports whether a word is an image reference.
func isImage(word string, hinted hint) bool {
	// Most words end here, which spares them the patterns.
	if hinted == unhinted && !hasVersion(word) || hinted == aboutImages && !strings.ContainsAny(word, ":/") {
		return false
	}
	if len(word) > maxReference || strings.Contains(word, "//") {
		return false
	}
	match := referenceShape.FindStringSubmatch(word)
	if match == nil {
		return false
	}
	host, repository, tag, digest := match[1], match[2], match[3], match[4]
	inRegistry := registryHost.MatchString(host)
	switch {
	case digest != "":
		return true
	case otherHost.MatchString(host) && !inRegistry, otherTag.MatchString(tag), host == "" && notRepository.MatchString(repository):
		return false
	case tag == "":
		isOther := apiVersion.MatchString(repository) || notRepository.MatchString(repository)
		return !isOther && (hinted == namesImage || inRegistry)
	case host == "" && !strings.Contains(repository, "/"):
		// This is also the shape of host:port.
		mayBeHost := hinted != namesImage || strings.Contains(repository, ".") || repository == "localhost"
		isAddress := mayBeHost && portTag.MatchString(tag)
		return hinted != unhinted && !isAddress
	case hinted != unhinted, inRegistry, versionTag.MatchString(tag):
		return true
	}
	// This is also the shape of a label or a resource with its value, such as example.com/gpu:2.
	return strings.Contains(host, ":") || strings.Count(host, ".") > 1 || host != "" && strings.Contains(repository, "/")
}

// hasVersion reports whether a reference has a tag or a digest.
func hasVersion(reference string) bool {
	return strings.Contains(reference[strings.LastIndexByte(reference, '/')+1:], ":")
}

// isQualified reports whether a reference has a tag, a digest or a registry.
func isQualified(reference string) bool {
	first, _, nested := strings.Cut(reference, "/")
	return strings.Contains(reference, ":") || nested && strings.Contains(first, ".")
}
