package manifest

import (
	"iter"
	"regexp"
	"strings"
)

// Flags, variables and fields hold many things that have the grammar of an image reference.
// This file tells them apart, by their shape and by the name that they are given.

var (
	referenceShape = regexp.MustCompile(`^(?:((?:[a-zA-Z0-9-]+\.)+[a-zA-Z0-9-]+(?::\d+)?|[a-zA-Z0-9-]+:\d+|localhost)/)?` +
		`([a-z0-9]+(?:[._/-]+[a-z0-9]+)*)(?::(\w[\w.-]{0,127}))?(@sha256:[0-9a-f]{64})?$`)
	registryHost = regexp.MustCompile(`registry|docker|quay|harbor|artifactory|cr\.|\.pkg\.dev$|^mirror\.`)
	labelHost    = regexp.MustCompile(`(^|\.)(kubernetes|k8s|x-k8s)\.io$`)
	versionTag   = regexp.MustCompile(`^(v\d|\d+\.\d|sha-|[0-9a-f]{7,40}$|(latest|main|master|stable|edge|nightly|dev)\b)`)
	taintEffect  = regexp.MustCompile(`^(NoSchedule|PreferNoSchedule|NoExecute)$`)
	portTag      = regexp.MustCompile(`^([89]\d|\d{3,5})$`)
	// notRepository matches numbers, switches, files, media types and API versions.
	notRepository = regexp.MustCompile(`^[\d.]+[a-z]{0,2}(/\d+)?$|^(true|false|yes|no|on|off|none|null|always|never|auto|default|enabled|disabled|sha256|sha512)$|` +
		`\.(png|jpe?g|gif|svg|ico|webp|iso|img|qcow2|raw|tar|t?gz|ya?ml|json|txt|conf|sock)$|^(image|application|text)/`)
	apiVersion = regexp.MustCompile(`(^|/)v\d+((alpha|beta)\d+)?$`)

	imageName = regexp.MustCompile(`(?i)(image|img)s?([_.-]?(name|ref|reference|override))?$|^RELATED_IMAGE_`)
	// otherName matches the names of things that only have to do with images.
	otherName  = regexp.MustCompile(`(?i)(policy|secrets?|registry|registries|prefix|tag|version|path|dir|format|type|addr|address|host|endpoint|server|service|port|selector|labels?)$`)
	secretName = regexp.MustCompile(`(?i)(password|passwd|secret|token|credentials?|[_-]key)$`)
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
	case imageName.MatchString(name):
		return namesImage
	case otherName.MatchString(name):
		return unhinted
	}
	return aboutImages
}

// isImage reports whether a word is an image reference.
func isImage(word string, hinted hint) bool {
	if hinted != namesImage && !strings.ContainsAny(word, ":/") || hinted == unhinted && !strings.Contains(word, ":") || len(word) > 512 {
		return false
	}
	match := referenceShape.FindStringSubmatch(word)
	if match == nil || strings.Contains(word, "//") {
		return false
	}
	host, repository, tag, digest := match[1], match[2], match[3], match[4]
	inRegistry := registryHost.MatchString(host)
	switch {
	case digest != "":
		return true
	case labelHost.MatchString(host) && !inRegistry, taintEffect.MatchString(tag), host == "" && notRepository.MatchString(repository):
		return false
	case tag == "":
		return !apiVersion.MatchString(repository) && !notRepository.MatchString(repository) &&
			(hinted == namesImage || hinted == aboutImages && inRegistry)
	case host == "" && !strings.Contains(repository, "/"):
		// This is also the shape of host:port.
		isAddress := portTag.MatchString(tag) && (hinted != namesImage || strings.Contains(repository, ".") || repository == "localhost")
		return hinted != unhinted && !isAddress
	}
	return hinted != unhinted || inRegistry || strings.Contains(host, ":") || versionTag.MatchString(tag)
}

// isQualified reports whether a reference has a tag, a digest or a registry.
func isQualified(reference string) bool {
	first, _, nested := strings.Cut(reference, "/")
	return strings.Contains(reference, ":") || nested && strings.Contains(first, ".")
}

// imagesIn yields the offset and text of each reference in a value that has a name. The value
// may be one reference, a list, a command line or a whole configuration file.
func imagesIn(value, name string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		if secretName.MatchString(name) && hintOf(name) != namesImage {
			return
		}
		outer := hintOf(name)
		if strings.ContainsAny(strings.TrimSpace(value), " \n=") {
			outer = min(outer, aboutImages)
		}
		previous, previousEnd := "", 0
		for start, word := range words(value) {
			hinted, gap := outer, value[previousEnd:start]
			isValue := strings.ContainsAny(gap, "=:") || strings.HasSuffix(previous, ":") || strings.HasPrefix(previous, "-")
			key := strings.TrimSuffix(previous, ":")
			if isValue && !strings.Contains(gap, "\n") {
				hinted = max(hinted, hintOf(key))
			}
			if isImage(word, hinted) && (!isValue || !secretName.MatchString(key)) && !yield(start, word) {
				return
			}
			previous, previousEnd = word, start+len(word)
		}
	}
}

// words splits text at blanks, quotes and punctuation, and passes over comments. URLs,
// variables and templates stay whole, so that no part of one is taken for an image.
func words(text string) iter.Seq2[int, string] {
	isSeparator := func(b byte) bool { return isBlank(b) || strings.IndexByte("\"'`,;=[]<>|", b) >= 0 }
	return func(yield func(int, string) bool) {
		for at := 0; at < len(text); {
			start := at
			switch b := text[at]; {
			case b == '#':
				for at < len(text) && text[at] != '\n' {
					at++
				}
			case strings.HasPrefix(text[at:], "{{"):
				_, rest, _ := strings.Cut(text[at:], "}}")
				for at = len(text) - len(rest); at < len(text) && !isSeparator(text[at]); {
					at++
				}
			case isSeparator(b) || b == ':' || b == '{':
				at++
			default:
				for inURL := false; at < len(text) && (!isSeparator(text[at]) || inURL && text[at] == '='); at++ {
					inURL = inURL || strings.HasPrefix(text[at:], "://")
				}
				if !yield(start, strings.TrimRight(text[start:at], "}")) {
					return
				}
			}
		}
	}
}
