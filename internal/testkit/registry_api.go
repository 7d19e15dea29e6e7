package testkit

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/everyarch/everyarch/images/store"
)

// serve talks to the network outside the lock, so that a slow client holds up no other.
func (r *Registry) serve(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	answer := httptest.NewRecorder()
	content, isContent := r.answer(answer, req, body)
	maps.Copy(w.Header(), answer.Header())
	if !isContent {
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
		return
	}
	if r.options.IgnoreRange {
		req.Header.Del("Range")
	}
	http.ServeContent(w, req, "", time.Time{}, bytes.NewReader(content))
}

// answer writes a reply, or returns the blob or manifest to serve.
func (r *Registry) answer(w http.ResponseWriter, req *http.Request, body []byte) (content []byte, isContent bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	parts := route.FindStringSubmatch(req.URL.Path)
	if parts == nil {
		if req.URL.Path == "/token" {
			r.issueToken(w, req, body)
		} else if req.URL.Path != "/v2/" {
			http.NotFound(w, req)
		} else if r.admit(w, req, "") {
			_, _ = io.WriteString(w, "{}")
		}
		return nil, false
	}
	name, kind, reference := parts[1], parts[2], parts[3]
	if !r.admit(w, req, name) {
		return nil, false
	}
	repo := r.repository(name)
	switch {
	case kind == "blobs/uploads":
		r.upload(w, req, name, reference, body)
	case kind == "tags":
		sendPage(w, req, r.options.PageSize, "tags", slices.Sorted(maps.Keys(repo.tags)))
	case kind == "referrers" && r.options.Referrers:
		w.Header().Set("Content-Type", string(types.OCIImageIndex))
		sendPage(w, req, r.options.PageSize, "manifests", repo.referrers(reference))
	case kind == "referrers":
		http.NotFound(w, req)
	case kind == "manifests" && req.Method == http.MethodPut:
		r.putManifest(w, req, repo, reference, body)
	case req.Method != http.MethodGet && req.Method != http.MethodHead:
		refuse(w, http.StatusMethodNotAllowed, "UNSUPPORTED", "the operation is unsupported")
	default:
		return repo.find(w, kind, reference)
	}
	return nil, false
}

func (repo *repository) find(w http.ResponseWriter, kind, reference string) ([]byte, bool) {
	if digest, isTag := repo.tags[reference]; isTag {
		reference = digest
	}
	content, found := repo.blobs[reference]
	mediaType, code := "application/octet-stream", "BLOB_UNKNOWN"
	if kind == "manifests" {
		var stored manifest
		stored, found = repo.manifests[reference]
		content, mediaType, code = stored.content, string(stored.desc.MediaType), "MANIFEST_UNKNOWN"
	}
	if !found {
		refuse(w, http.StatusNotFound, code, "unknown")
		return nil, false
	}
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Docker-Content-Digest", reference)
	return content, true
}

func (repo *repository) referrers(subject string) (entries []v1.Descriptor) {
	for _, digest := range slices.Sorted(maps.Keys(repo.manifests)) {
		stored := repo.manifests[digest]
		if stated, entry, _ := store.ReferrerOf(stored.desc, stored.content); stated != nil && stated.String() == subject {
			entries = append(entries, entry)
		}
	}
	return entries
}

func sendPage[T any](w http.ResponseWriter, req *http.Request, size int, field string, items []T) {
	start, _ := strconv.Atoi(req.URL.Query().Get("start"))
	if items = items[min(start, len(items)):]; size > 0 && len(items) > size {
		items = items[:size]
		w.Header().Set("Link", fmt.Sprintf(`<%s?start=%d>; rel="next"`, req.URL.Path, start+size))
	}
	list, err := json.Marshal(append([]T{}, items...))
	must(err)
	fmt.Fprintf(w, `{"schemaVersion":2,"mediaType":%q,%q:%s}`, w.Header().Get("Content-Type"), field, list)
}

func (r *Registry) upload(w http.ResponseWriter, req *http.Request, name, id string, body []byte) {
	query, repo := req.URL.Query(), r.repository(name)
	digest := query.Get("digest")
	received, open := r.uploads[id]
	if req.Method == http.MethodPost {
		mounted, found := r.repository(query.Get("from")).blobs[query.Get("mount")]
		if found && !r.options.RefuseMounts && r.allows(req, query.Get("from"), "pull") {
			body, digest = mounted, query.Get("mount")
		} else if !r.options.SingleUpload {
			body, digest = nil, ""
		}
		id, open = rand.Text(), true
	}
	received = append(received, body...)
	switch {
	case !open:
		refuse(w, http.StatusNotFound, "BLOB_UPLOAD_UNKNOWN", "blob upload unknown to registry")
	case digest == "":
		r.uploads[id] = received
		w.Header().Set("Location", "/v2/"+name+"/blobs/uploads/"+id)
		w.Header().Set("Range", fmt.Sprintf("0-%d", max(len(received)-1, 0)))
		w.WriteHeader(http.StatusAccepted)
	case store.Describe("", received).Digest.String() != digest:
		refuse(w, http.StatusBadRequest, "DIGEST_INVALID", "provided digest did not match uploaded content")
	default:
		delete(r.uploads, id)
		repo.blobs[digest] = received
		w.Header().Set("Location", "/v2/"+name+"/blobs/"+digest)
		w.Header().Set("Docker-Content-Digest", digest)
		w.WriteHeader(http.StatusCreated)
	}
}

func (r *Registry) putManifest(w http.ResponseWriter, req *http.Request, repo *repository, reference string, body []byte) {
	desc := store.Describe(types.MediaType(req.Header.Get("Content-Type")), body)
	links, err := store.ParseLinks(body)
	isTag := store.ValidTag(reference)
	if err != nil || !isTag && reference != desc.Digest.String() {
		refuse(w, http.StatusBadRequest, "MANIFEST_INVALID", "manifest invalid")
		return
	}
	parts := slices.Concat(links.Layers, links.Manifests)
	if links.Config != nil {
		parts = append(parts, *links.Config)
	}
	for _, part := range parts {
		_, isBlob := repo.blobs[part.Digest.String()]
		if _, isManifest := repo.manifests[part.Digest.String()]; !isBlob && !isManifest && len(part.URLs) == 0 {
			refuse(w, http.StatusBadRequest, "MANIFEST_BLOB_UNKNOWN", "%s is unknown to the registry", part.Digest)
			return
		}
	}
	if _, taken := repo.tags[reference]; taken && r.options.Immutable != "" && regexp.MustCompile(r.options.Immutable).MatchString(reference) {
		refuse(w, http.StatusBadRequest, "TAG_INVALID", "the tag %s cannot be overwritten because the repository is immutable", reference)
		return
	}
	if repo.manifests[desc.Digest.String()] = (manifest{desc, body}); isTag {
		repo.tags[reference] = desc.Digest.String()
	}
	if links.Subject != nil && r.options.Referrers {
		w.Header().Set("OCI-Subject", links.Subject.Digest.String())
	}
	w.Header().Set("Docker-Content-Digest", desc.Digest.String())
	w.WriteHeader(http.StatusCreated)
}
