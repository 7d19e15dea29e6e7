package store

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Kind is where a reference points.
type Kind string

// The kinds. All but Registry are also the reference's prefix.
const (
	Registry      Kind = ""
	Layout        Kind = "oci"
	OCIArchive    Kind = "oci-archive"
	DockerArchive Kind = "docker-archive"
)

// Ref is HOST/REPO[:TAG][@DIGEST], oci:DIR[:TAG], oci-archive:FILE[:TAG] or docker-archive:FILE.
type Ref struct {
	Kind Kind
	// Repository is HOST/REPO as it was written, or the path of the layout or archive.
	Repository string
	Tag        string
	Digest     string
}

var tagPattern = regexp.MustCompile(`^\w[\w.-]*$`)

// ValidTag reports whether registries accept tag.
func ValidTag(tag string) bool { return len(tag) <= 128 && tagPattern.MatchString(tag) }

// ParseRef reads a reference. It touches neither disk nor network.
func ParseRef(text string) (Ref, error) {
	var ref Ref
	rest := text
	for _, kind := range []Kind{Layout, OCIArchive, DockerArchive} {
		if path, found := strings.CutPrefix(text, string(kind)+":"); found {
			ref.Kind, rest = kind, path
		}
	}
	if at := strings.LastIndex(rest[:strings.LastIndex(rest, "/")+1], "@"); ref.Kind == Registry && at >= 0 {
		return Ref{}, fmt.Errorf("reference \"***%s\" seems to hold a login; leave it out, and run `docker login`", rest[at:])
	}
	// A path may hold an @ of its own.
	if at := strings.LastIndex(rest, "@"); at >= 0 && (ref.Kind == Registry || strings.HasPrefix(rest[at:], "@sha256:")) {
		rest, ref.Digest = rest[:at], rest[at+1:]
		if _, err := v1.NewHash(ref.Digest); err != nil {
			return Ref{}, fmt.Errorf("reference %q: a digest is sha256: and 64 hex digits", text)
		}
	}
	if ref.Kind != Registry {
		volume := filepath.VolumeName(rest)
		path, tag, _ := strings.Cut(rest[len(volume):], ":")
		ref.Repository, ref.Tag = volume+path, tag
		if path == "" {
			return Ref{}, fmt.Errorf("reference %q names no path", text)
		}
		return ref, nil
	}
	if scheme, bare, found := strings.Cut(text, "://"); found {
		return Ref{}, fmt.Errorf("reference %q: leave out %s://, and write %s", text, scheme, bare)
	}
	if strings.HasPrefix(text, ".") || strings.HasPrefix(text, "/") {
		return Ref{}, fmt.Errorf("reference %q is a path: write oci:%[1]s for a layout, or oci-archive:%[1]s or docker-archive:%[1]s for a tar file", text)
	}
	if colon := strings.LastIndex(rest, ":"); colon > strings.LastIndex(rest, "/") {
		rest, ref.Tag = rest[:colon], rest[colon+1:]
		if !ValidTag(ref.Tag) {
			return Ref{}, fmt.Errorf("reference %q: a tag is up to 128 letters, digits, dots, dashes and underscores", text)
		}
	}
	ref.Repository = rest
	if _, err := name.NewRepository(rest); err != nil {
		return Ref{}, fmt.Errorf("reference %q is not HOST/REPO[:TAG][@DIGEST], oci:DIR, oci-archive:FILE or docker-archive:FILE: %w", text, err)
	}
	if path.Clean(rest) != rest {
		return Ref{}, fmt.Errorf("reference %q: a part of the repository's name is empty or only dots", text)
	}
	return ref, nil
}

// Reference returns what Reader.Resolve takes: the digest, else the tag, else a registry's default tag.
func (r Ref) Reference() string {
	if r.Kind == Registry {
		return cmp.Or(r.Digest, r.Tag, name.DefaultTag)
	}
	return cmp.Or(r.Digest, r.Tag)
}

// At returns the reference to a digest in the same repository, without a tag.
func (r Ref) At(digest v1.Hash) Ref {
	return Ref{Kind: r.Kind, Repository: r.Repository, Digest: digest.String()}
}

// String returns the reference as it was written.
func (r Ref) String() string {
	text := r.Repository
	if r.Kind != Registry {
		text = string(r.Kind) + ":" + text
	}
	if r.Tag != "" {
		text += ":" + r.Tag
	}
	if r.Digest != "" {
		text += "@" + r.Digest
	}
	return text
}
