package registry_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/store/registry"
	"github.com/everyarch/everyarch/internal/testkit"
)

var subject = fourPlatforms().Root

func notes(count int) (*store.Memory, []v1.Descriptor) {
	memory, descs := &store.Memory{}, []v1.Descriptor{}
	for i := range count {
		descs = append(descs, testkit.AddReferrer(memory, subject, fmt.Sprint("note ", i)))
	}
	return memory, descs
}

func wantNotes(t *testing.T, server *testkit.Registry, want int) {
	t.Helper()
	got, err := reader(t, registry.Options{}, server.Host+"/app").Referrers(t.Context(), subject.Digest)
	if err != nil || len(got) != want || got[0].ArtifactType != testkit.NoteType {
		t.Errorf("got %v, %v; want %d notes", got, err, want)
	}
}

func overwriteFallback(t *testing.T, server *testkit.Registry, entries ...v1.Descriptor) {
	desc, index, err := store.NewIndex(entries)
	if err == nil {
		err = writer(t, registry.Options{}, server.Host+"/app").Tag(t.Context(), store.ReferrersTag(subject.Digest), desc, index)
	}
	if err != nil {
		t.Error(err)
	}
}

func TestTheFallbackTagIsWrittenOnlyWithoutTheAPI(t *testing.T) {
	t.Parallel()
	for supported, tags := range map[bool]int{true: 0, false: 1} {
		server := testkit.NewRegistry(t, testkit.RegistryOptions{Referrers: supported})
		memory, descs := notes(12)
		testkit.Check(t, store.Copy(t.Context(), writer(t, registry.Options{}, server.Host+"/app"), memory, descs...))
		if wantNotes(t, server, 12); len(server.Tags("app")) != tags {
			t.Errorf("with the API %v, the tags are %v", supported, server.Tags("app"))
		}
	}
}

func TestSeveralReferrersTakeOneWriteOfTheTag(t *testing.T) {
	t.Parallel()
	server := testkit.NewRegistry(t, testkit.RegistryOptions{Immutable: "."})
	to := writer(t, registry.Options{}, server.Host+"/app")
	memory, descs := notes(2)
	graph, err := store.ReadGraph(t.Context(), memory, descs...)
	testkit.Check(t, err)
	testkit.Check(t, graph.PutBlobs(t.Context(), to))
	batch := to.(interface {
		PutReferrers(context.Context, v1.Hash, []v1.Descriptor, [][]byte) error
	})
	for range 2 {
		testkit.Check(t, batch.PutReferrers(t.Context(), subject.Digest, descs, [][]byte{graph.Manifests[0].Content, graph.Manifests[1].Content}))
	}
	wantCount(t, &server.Log, `^PUT .*/sha256-`, 1)
	wantNotes(t, server, 2)
}

func TestAnOverwrittenReferrerIsListedAgain(t *testing.T) {
	t.Parallel()
	server := testkit.NewRegistry(t)
	memory, descs := notes(2)
	theirs, ours := descs[0], descs[1]
	testkit.Check(t, store.Copy(t.Context(), writer(t, registry.Options{}, server.Host+"/app"), memory, theirs))

	proxy := testkit.NewProxy(t, server.Host)
	proxy.Inject(func(r testkit.Request) testkit.Fault {
		if r.Matches(`^GET .*/sha256-`) && proxy.Count(`^GET .*/sha256-`) == 2 {
			overwriteFallback(t, server, theirs)
		}
		return testkit.Pass
	})
	to := writer(t, registry.Options{}, proxy.Host+"/app")
	testkit.Check(t, store.Copy(t.Context(), to, memory, ours))
	wantCount(t, &proxy.Log, `^PUT .*/sha256-`, 2)
	wantNotes(t, server, 2)

	overwriteFallback(t, server, theirs)
	testkit.Check(t, to.Commit(t.Context()))
	wantNotes(t, server, 2)
}

func TestFallbackEntriesAreNotTrusted(t *testing.T) {
	t.Parallel()
	server := testkit.NewRegistry(t)
	memory, descs := notes(2)
	unrelated := testkit.AddReferrer(memory, descs[0], "about something else")
	testkit.Check(t, store.Copy(t.Context(), writer(t, registry.Options{}, server.Host+"/app"), memory, descs[0], descs[1], unrelated))
	descs[0].ArtifactType = "application/vnd.oci.empty.v1+json"
	overwriteFallback(t, server, descs[0], descs[1], unrelated)
	server.Delete(descs[1].Digest)
	wantNotes(t, server, 1)

	testkit.Check(t, store.Copy(t.Context(), writer(t, registry.Options{}, server.Host+"/app"), memory, testkit.AddReferrer(memory, subject, "new")))
	wantNotes(t, server, 2)
}

func TestPartOfAListIsAnError(t *testing.T) {
	t.Parallel()
	server := testkit.NewRegistry(t, testkit.RegistryOptions{Referrers: true, PageSize: 1, Wrap: answering(`start=1`, http.StatusNotFound, "")})
	memory, descs := notes(2)
	to := writer(t, registry.Options{}, server.Put("app:a", fourPlatforms()))
	server.Put("app:b", fourPlatforms())
	testkit.Check(t, store.Copy(t.Context(), to, memory, descs...))
	_, err := to.Referrers(t.Context(), subject.Digest)
	wantUnanswered(t, err, "page 2")
	_, err = to.Tags(t.Context())
	wantUnanswered(t, err, "page 2")
}
