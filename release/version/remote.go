package version

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// chooseRemote returns the address of origin, or of the only remote, from lines of `git config`.
func chooseRemote(config string) string {
	lines := slices.Collect(strings.Lines(config))
	for _, line := range lines {
		if key, address, _ := strings.Cut(line, " "); key == "remote.origin.url" || len(lines) == 1 {
			return strings.TrimSpace(address)
		}
	}
	return ""
}

// scpStyle matches [USER@]HOST:PATH. A host of one letter is a Windows drive.
var scpStyle = regexp.MustCompile(`^(?:[^/]*@)?([\w.-]{2,}):([^:]*)$`)

// webURL gives a repository one address however it was cloned, since that enters the digest.
// It holds no credentials, and is empty for a local path or anything in doubt.
func webURL(address string) string {
	if match := scpStyle.FindStringSubmatch(address); match != nil && !strings.Contains(address, "://") {
		address = "ssh://" + match[1] + "/" + match[2]
	}
	parsed, err := url.Parse(address)
	// An @ after the host means that a password with an unescaped / ? or # was taken for the host.
	if err != nil || parsed.Hostname() == "" || strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@") {
		return ""
	}
	host := parsed.Host
	switch parsed.Scheme {
	case "http", "https":
		host = strings.TrimSuffix(strings.TrimSuffix(host, ":443"), ":80")
	case "ssh", "git", "git+ssh", "ssh+git":
		host = strings.TrimSuffix(host, ":"+parsed.Port())
	default:
		return ""
	}
	path := strings.TrimSuffix(strings.Trim(parsed.Path, "/"), ".git")
	return (&url.URL{Scheme: "https", Host: strings.ToLower(host), Path: "/" + path}).String()
}
