package layer_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/everyarch/everyarch/images/cache"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/testkit"
)

var (
	longName = "/" + strings.Repeat("é", 200)
	sample   = testkit.Layer{
		testkit.Dir("./etc"), testkit.File("./etc/passwd", "root"), testkit.File("data", "secret").WithMode(0o600),
		testkit.File(longName, testkit.Dynamic("s390x", "libc.so.6")).WithXattr("security.capability", "\x01").WithOwner(1<<22, 7).WithMode(0o4755),
		testkit.Symlink("/l", "../x"), testkit.HardLink("/h", "./a/../data"), testkit.Whiteout("/a/b"), testkit.Opaque("/c"), testkit.File("../../run", "#!/bin/sh\nok"),
		testkit.File("/go", testkit.GoProgram("amd64", "build\tGOAMD64=v3\n")),
	}
)

// counting counts the blobs that are read.
type counting struct {
	*store.Memory
	reads atomic.Int32
}

func (c *counting) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	c.reads.Add(1)
	return c.Memory.Blob(ctx, desc)
}

func stored(mediaType types.MediaType, content []byte) (*counting, v1.Descriptor) {
	from := &counting{Memory: &store.Memory{}}
	return from, from.Add(mediaType, content)
}

func TestIndexInEachCompression(t *testing.T) {
	for _, mediaType := range []types.MediaType{types.OCILayer, types.OCILayerZStd, types.OCIUncompressedLayer} {
		_, packed := testkit.Compress(mediaType, sample.Tar())
		from, desc := stored(types.DockerLayer, packed)
		index, err := layer.NewIndexer(nil).Index(t.Context(), from, desc)
		testkit.Check(t, err)
		want := []layer.Entry{
			{Path: "/etc", Kind: layer.Dir, Mode: 0o755}, {Path: "/etc/passwd", Mode: 0o755, Body: "root"}, {Path: "/data", Mode: 0o600},
			{Path: longName, Mode: 0o4755, UID: 1 << 22, GID: 7, Capability: "\x01"},
			{Path: "/l", Kind: layer.Symlink, Mode: 0o777, Link: "../x"}, {Path: "/h", Kind: layer.HardLink, Mode: 0o755, Link: "/data"},
			{Path: "/a/b", Kind: layer.Whiteout, Mode: 0o755}, {Path: "/c", Kind: layer.Opaque, Mode: 0o755},
			{Path: "/run", Mode: 0o755, Body: "#!/bin/sh\nok"}, {Path: "/go", Mode: 0o755},
		}
		if diff := cmp.Diff(want, index.Entries, cmpopts.IgnoreFields(layer.Entry{}, "Facts", "Size")); diff != "" {
			t.Errorf("%s: %s", mediaType, diff)
		}
		if index.DiffID != store.Describe("", sample.Tar()).Digest {
			t.Errorf("%s: the diff ID is %s", mediaType, index.DiffID)
		}
	}
}

func TestFailuresKeepTheirCause(t *testing.T) {
	_, packed := testkit.Compress("", sample.Tar())
	reset := errors.New("connection reset")
	flipped := bytes.Clone(packed)
	flipped[len(flipped)/2] ^= 1
	var huge bytes.Buffer
	testkit.Check(t, tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "huge", Size: layer.MaxUnpackedBytes + 1}))
	for name, c := range map[string]struct {
		described []byte
		served    io.Reader
		want      error
	}{
		"damaged in the store": {packed, bytes.NewReader(flipped), store.ErrCorrupt},
		"broken transfer":      {packed, io.MultiReader(bytes.NewReader(packed[:99]), iotest.ErrReader(reset)), reset},
		"cut before hashing":   {described: packed[:len(packed)-4], want: layer.ErrMalformed},
		"cut tar":              {described: sample.Tar()[:1026], want: layer.ErrMalformed},
		"no tar":               {described: bytes.Repeat([]byte("text"), 999), want: layer.ErrMalformed},
		"long path":            {described: testkit.Layer{testkit.Dir(strings.Repeat("a/", 3000))}.Tar(), want: store.ErrLimit},
		"endless padding":      {described: append(sample.Tar(), make([]byte, 65<<20)...), want: store.ErrLimit},
		"huge file":            {described: huge.Bytes(), want: store.ErrLimit},
	} {
		from, desc := stored(types.OCILayer, c.described)
		if c.served != nil {
			from.AddStream(desc, func() (io.ReadCloser, error) { return io.NopCloser(c.served), nil })
		}
		_, err := layer.NewIndexer(nil).Index(t.Context(), from, desc)
		if !errors.Is(err, c.want) || errors.Is(err, layer.ErrMalformed) != errors.Is(c.want, layer.ErrMalformed) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestALayerIsReadOnceAndConfirmedInEachStore(t *testing.T) {
	from, desc := stored(testkit.Compress("", sample.Tar()))
	indexer := layer.NewIndexer(nil)
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() {
			if _, err := indexer.Index(t.Context(), from, desc); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if reads := from.reads.Load(); reads != 1 {
		t.Errorf("read %d times", reads)
	}
	if _, err := indexer.Index(t.Context(), &store.Memory{}, desc); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("in a store that lacks it: got %v", err)
	}
}

func TestTheCacheNeverChangesAnAnswer(t *testing.T) {
	from, desc := stored(testkit.Compress("", sample.Tar()))
	want, err := layer.Scan(bytes.NewReader(sample.Tar()))
	testkit.Check(t, err)
	ask := func(dir string, wantReads int32) {
		t.Helper()
		from.reads.Store(0)
		indexer := layer.NewIndexer(cache.Open(dir, 1<<30))
		got, err := indexer.Index(t.Context(), from, desc)
		testkit.Check(t, err)
		contents, err := indexer.Contents(t.Context(), from, desc, []int{2})
		testkit.Check(t, err)
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" || string(contents[2]) != "secret" || from.reads.Load() != wantReads {
			t.Errorf("%d reads, want %d; content %q\n%s", from.reads.Load(), wantReads, contents[2], diff)
		}
	}
	dir := t.TempDir()
	ask(dir, 2)
	ask(dir, 0)
	for _, damage := range []func([]byte) []byte{
		func(b []byte) []byte { return b[:len(b)-1] },
		func(b []byte) []byte { b[len(b)-3] ^= 1; return b },
		func([]byte) []byte { return nil },
	} {
		testkit.Check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if content, readErr := os.ReadFile(path); readErr == nil {
				return os.WriteFile(path, damage(content), 0o600)
			}
			return err
		}))
		ask(dir, 2)
	}
	ask(filepath.Join(os.DevNull, "unwritable"), 2)
}

func FuzzScan(f *testing.F) {
	f.Add(sample.Tar())
	f.Fuzz(func(t *testing.T, content []byte) {
		index, err := layer.Scan(bytes.NewReader(content))
		if err == nil && index.DiffID != store.Describe("", content).Digest {
			t.Error("the diff ID does not cover the whole tar")
		}
	})
}
