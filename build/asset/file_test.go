package asset

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/testkit"
)

var formats = []string{"a.tar", "a.tar.gz", "a.tar.xz", "a.tar.zst", "a.zip", "a.gz", "a.xz", "a"}

func saved(t testing.TB, content []byte) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "asset")
	testkit.Check(t, os.WriteFile(file, content, 0o600))
	return file
}

func TestEveryFormatGivesBackItsProgram(t *testing.T) {
	t.Parallel()
	program := testkit.ProgramFor("linux/s390x")
	for _, name := range formats {
		archive := saved(t, testkit.Pack(t, name, testkit.Member{Name: "./bin/app", Content: program}))
		var spool bytes.Buffer
		files, err := Read(t.Context(), archive, &spool)
		if err != nil || len(files) != 1 || !files[0].RunsOn(platform.Linux("s390x")) || files[0].RunsOn(platform.Linux("amd64")) {
			t.Fatalf("%s: %+v, %v", name, files, err)
		}
		if got, err := io.ReadAll(files[0].Content(bytes.NewReader(spool.Bytes()))); err != nil || !bytes.Equal(got, program) {
			t.Errorf("%s: extracted %d bytes, %v", name, len(got), err)
		}
	}
}

func TestACutArchiveNeverGivesAWholeProgram(t *testing.T) {
	t.Parallel()
	random := rand.NewChaCha8([32]byte{7})
	tail := make([]byte, 100_000)
	_, _ = random.Read(tail)
	for _, name := range formats[1:] {
		whole := testkit.Pack(t, name, testkit.Member{Name: "app", Content: testkit.ELF{Arch: "arm64", Tail: tail}.Bytes()})
		for _, size := range []int{10, 300, rand.New(random).IntN(len(whole)), len(whole) - 1} {
			files, err := Read(t.Context(), saved(t, whole[:size]), io.Discard)
			if err != nil && !errors.Is(err, ErrDamaged) || err == nil && files[0].IsProgram() {
				t.Errorf("%s cut to %d of %d bytes: %+v, %v", name, size, len(whole), files, err)
			}
		}
	}
}

func TestLinksLeadOnlyWithinTheArchive(t *testing.T) {
	t.Parallel()
	files, err := Read(t.Context(), saved(t, testkit.Pack(t, "a.tar",
		testkit.Member{Name: "bin/soft", Symlink: "../real"},
		testkit.Member{Name: "real", Content: testkit.Static("amd64")},
		testkit.Member{Name: "real", Content: testkit.Static("arm64")},
		testkit.Member{Name: "bin/hard", Hardlink: "./real"},
		testkit.Member{Name: "out", Symlink: "/bin/sh"},
		testkit.Member{Name: "loop", Symlink: "loop"},
		testkit.Member{Name: "../above", Content: testkit.Static("arm64")},
	)), io.Discard)
	testkit.Check(t, err)
	var got string
	for _, file := range files {
		got += file.Name + " " + platform.Join(file.Platforms()) + "; "
	}
	if want := "bin/soft linux/arm64; real linux/arm64; bin/hard linux/arm64; "; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnArchivePastALimitIsRefusedUnread(t *testing.T) {
	t.Parallel()
	var huge, many bytes.Buffer
	testkit.Check(t, tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "app", Size: MaxUnpackedSize + 1}))
	testkit.Check(t, tar.NewWriter(&many).WriteHeader(&tar.Header{Name: "dir/", Typeflag: tar.TypeDir}))
	packed := testkit.Pack(t, "a.gz", testkit.Member{Content: bytes.Repeat(many.Bytes(), 1000)})
	for _, content := range [][]byte{huge.Bytes(), bytes.Repeat(packed, MaxEntries/1000+1)} {
		if _, err := Read(t.Context(), saved(t, content), io.Discard); !errors.Is(err, store.ErrLimit) {
			t.Errorf("got %v", err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range formats {
		f.Add(testkit.Pack(f, name, testkit.Member{Name: "app", Content: testkit.Static("arm64")}))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		var spool bytes.Buffer
		files, err := Read(t.Context(), saved(t, content), &spool)
		for _, file := range files {
			if end := file.offset + file.length; err == nil && end > int64(spool.Len()) {
				t.Errorf("%s ends at %d, in a spool of %d bytes", file.Name, end, spool.Len())
			}
		}
	})
}
