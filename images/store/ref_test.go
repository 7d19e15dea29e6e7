package store_test

import (
	"strings"
	"testing"

	"github.com/everyarch/everyarch/images/store"
)

var digest = "sha256:" + strings.Repeat("a", 64)

func TestParseRef(t *testing.T) {
	for text, want := range map[string]store.Ref{
		"busybox":                          {Repository: "busybox"},
		"localhost:5000/a/b":               {Repository: "localhost:5000/a/b"},
		"[::1]:5000/a:v1@" + digest:        {Repository: "[::1]:5000/a", Tag: "v1", Digest: digest},
		"oci:my dir/@scope":                {Kind: store.Layout, Repository: "my dir/@scope"},
		"oci-archive:a.tar:v1@" + digest:   {Kind: store.OCIArchive, Repository: "a.tar", Tag: "v1", Digest: digest},
		"docker-archive:a.tar:team/app:v1": {Kind: store.DockerArchive, Repository: "a.tar", Tag: "team/app:v1"},
	} {
		if got, err := store.ParseRef(text); got != want || err != nil || got.String() != text {
			t.Errorf("%s is read as %#v, %v", text, got, err)
		}
	}
	for _, text := range []string{
		"", "oci:", "r.example/App", "r.example/a:", "r.example/a:b c", "r.example/a@sha256:12",
		"https://r.example/a", "docker://r.example/a", "r.example/a/../b", "r.example/a//b", "r.example/a/", "./dist/images", "/tmp/a.tar",
		"https://me:hunter2@r.example/a", "me:hunter2@r.example/a@" + digest,
	} {
		if got, err := store.ParseRef(text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q is read as %#v, %v", text, got, err)
		}
	}
}

func FuzzParseRef(f *testing.F) {
	f.Add("r.example:5000/a/b:v1@" + digest)
	f.Add("oci:dir:tag")
	f.Fuzz(func(t *testing.T, text string) {
		ref, err := store.ParseRef(text)
		if err != nil || ref.Kind != store.Registry {
			return
		}
		if ref.String() != text || strings.ContainsAny(ref.Repository, "?# ") {
			t.Errorf("%q is read as %#v", text, ref)
		}
	})
}
