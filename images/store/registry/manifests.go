package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/everyarch/everyarch/images/store"
)

const cacheKind = "manifests"

var acceptManifests = http.Header{"Accept": {strings.Join([]string{
	string(types.OCIImageIndex), string(types.OCIManifestSchema1),
	string(types.DockerManifestList), string(types.DockerManifestSchema2),
}, ", ")}}

func manifestRequest(method, reference string) request {
	return request{method: method, target: "manifests/" + reference, header: acceptManifests}
}

// Resolve implements store.Reader. It asks with HEAD, which rate limits do not count.
func (r *repository) Resolve(ctx context.Context, reference string) (v1.Descriptor, error) {
	desc, err := r.resolve(ctx, reference)
	return desc, r.failed("looking up "+reference, err)
}

func (r *repository) resolve(ctx context.Context, reference string) (v1.Descriptor, error) {
	pinned, err := v1.NewHash(reference)
	if err != nil && !store.ValidTag(reference) {
		return v1.Descriptor{}, errors.New("that is neither a tag nor a digest")
	}
	answer, _, err := r.call(ctx, manifestRequest(http.MethodHead, reference))
	if err == nil {
		desc := v1.Descriptor{MediaType: types.MediaType(answer.mediaType()), Size: answer.ContentLength}
		desc.Digest, err = v1.NewHash(answer.Header.Get("Docker-Content-Digest"))
		if err == nil && desc.Size > 0 && store.IsManifest(desc.MediaType) && (pinned == v1.Hash{} || pinned == desc.Digest) {
			r.present.set(desc.Digest, true)
			return desc, store.CheckManifestSize(desc.Size)
		}
	} else if !refusesHead(err) {
		return v1.Descriptor{}, missing(err)
	}
	desc, _, err := r.fetch(ctx, reference, pinned)
	return desc, err
}

func refusesHead(err error) bool {
	return slices.Contains([]int{http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusNotImplemented}, statusOf(err))
}

// fetch downloads and describes a manifest, which must match pinned unless that is zero.
func (r *repository) fetch(ctx context.Context, reference string, pinned v1.Hash) (desc v1.Descriptor, content []byte, err error) {
	err = r.host.retry(ctx, func() error {
		answer, err := r.send(ctx, manifestRequest(http.MethodGet, reference))
		if err != nil {
			return missing(err)
		}
		if content, err = answer.read(); err != nil {
			return err
		}
		desc, err = describe(answer, content, pinned)
		if err != nil && !is[refusal](err) && !json.Valid(content) && r.isLonger(ctx, reference, len(content)) {
			return networkError{io.ErrUnexpectedEOF}
		}
		return err
	})
	if err == nil {
		r.remember(desc.Digest, content)
	}
	return desc, content, err
}

// isLonger tells a transfer that ended early from a manifest that is damaged where it lies. Doubt counts as the first.
func (r *repository) isLonger(ctx context.Context, reference string, received int) bool {
	answer, err := r.send(ctx, manifestRequest(http.MethodHead, reference))
	if err != nil {
		return true
	}
	answer.discard()
	return answer.ContentLength < 0 || answer.ContentLength > int64(received)
}

func (r *repository) remember(digest v1.Hash, manifest []byte) {
	r.present.set(digest, true)
	r.fetched.set(digest, manifest)
	if _, cached := r.host.client.options.Cache.Get(cacheKind, digest.String()); !cached {
		r.host.client.options.Cache.Put(cacheKind, digest.String(), manifest)
	}
}

func describe(answer reply, content []byte, pinned v1.Hash) (v1.Descriptor, error) {
	desc := store.Describe(types.MediaType(answer.mediaType()), content)
	links, err := store.ParseLinks(content)
	if pinned != (v1.Hash{}) {
		desc.Digest = pinned
	}
	intact := matches(desc, content)
	switch {
	case errors.Is(err, store.ErrSchema1):
		return desc, err
	case err != nil && (answer.isWebPage() || bytes.HasPrefix(bytes.TrimSpace(content), []byte("<"))):
		return desc, errWebPage
	case !intact:
		return desc, store.ErrCorrupt
	case !store.IsManifest(desc.MediaType):
		desc.MediaType = links.MediaType
		return desc, err
	}
	return desc, nil
}

func matches(desc v1.Descriptor, content []byte) bool {
	checked, err := store.Checked(io.NopCloser(bytes.NewReader(content)), desc)
	if err == nil {
		_, err = io.Copy(io.Discard, checked)
	}
	return err == nil
}

// Manifest implements store.Reader.
func (r *repository) Manifest(ctx context.Context, desc v1.Descriptor) ([]byte, error) {
	step := "reading manifest " + desc.Digest.String()
	if err := errors.Join(store.CheckDigest(desc.Digest), store.CheckManifestSize(desc.Size)); err != nil {
		return nil, r.failed(step, err)
	}
	content, err := r.manifests.Do(ctx, desc.Digest, func() ([]byte, error) {
		if content, found := r.fetched.get(desc.Digest); found {
			return content, nil
		}
		if content, found := r.host.client.options.Cache.Get(cacheKind, desc.Digest.String()); found {
			if _, present := r.present.get(desc.Digest); present {
				return content, nil
			}
			_, err := r.resolve(ctx, desc.Digest.String())
			return content, err
		}
		_, content, err := r.fetch(ctx, desc.Digest.String(), desc.Digest)
		return content, err
	})
	if err == nil && int64(len(content)) != desc.Size {
		err = fmt.Errorf("it has %d bytes, not %d: %w", len(content), desc.Size, store.ErrCorrupt)
	}
	if err != nil {
		return nil, r.failed(step, err)
	}
	return content, nil
}

// Tags implements store.Reader. A repository that does not exist yet has none.
func (r *repository) Tags(ctx context.Context) (tags []string, err error) {
	err = r.pages(ctx, "tags/list?n=1000", func(_ reply, body []byte) error {
		var page struct{ Tags []string }
		if json.Unmarshal(body, &page) != nil {
			return errWebPage
		}
		tags = append(tags, page.Tags...)
		return nil
	})
	if statusOf(err) == http.StatusNotFound {
		return nil, nil
	}
	slices.Sort(tags)
	return slices.Compact(tags), r.failed("listing tags", err)
}
