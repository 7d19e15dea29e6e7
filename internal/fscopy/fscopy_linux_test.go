package fscopy

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/everyarch/everyarch/internal/testkit"
)

var archive = Options{Recursive: true, Keep: KeepMode | KeepOwner | KeepTimes | KeepHardLinks | KeepXattrs}

func inTree(t *testing.T, tree testkit.Tree) {
	dir := t.TempDir()
	t.Cleanup(func() { testkit.Check(t, Clear(dir)) })
	t.Chdir(dir)
	tree.Write(t, ".")
}

func lstat(t *testing.T, path string) fs.FileInfo {
	info, err := os.Lstat(path)
	testkit.Check(t, err)
	return info
}

func TestManyFilesAndEverySize(t *testing.T) {
	tree := testkit.Tree{}
	for i := range 5 * batchFiles {
		tree[fmt.Sprintf("%d/%d", i%7, i)] = fmt.Sprint(i)
	}
	for _, size := range []int{0, bufferSize - 1, bufferSize, bufferSize + 1, batchBytes + 3} {
		tree[fmt.Sprint("size", size)] = strings.Repeat("0123456", size)[:size]
	}
	inTree(t, nil)
	tree.Write(t, "from")
	for range 2 {
		testkit.Check(t, New(Options{Recursive: true}).Copy("from", "to"))
		tree.Match(t, "to")
	}
}

func TestAttributesAreKeptOnEveryRun(t *testing.T) {
	inTree(t, testkit.Tree{"from/d/a": "1", "from/link": "-> absent"})
	then := time.Unix(1e9, 0)
	testkit.Check(t, os.Link("from/d/a", "from/b"))
	testkit.Check(t, unix.Mkfifo("from/pipe", 0o600))
	testkit.Check(t, os.Chmod("from/b", 0o777|fs.ModeSetuid))
	testkit.Check(t, os.Chtimes("from/d", then, then))
	testkit.Check(t, os.Chtimes("from/b", then, then))
	hasXattrs := unix.Setxattr("from/b", "user.colour", []byte("red"), 0) == nil
	for range 2 {
		testkit.Check(t, New(archive).Copy("from", "to"))
		for _, name := range []string{"d", "d/a", "link", "pipe"} {
			if want, got := lstat(t, "from/"+name), lstat(t, "to/"+name); got.Mode() != want.Mode() || !got.ModTime().Equal(want.ModTime()) {
				t.Errorf("%s is %v, want %v", name, fs.FormatFileInfo(got), fs.FormatFileInfo(want))
			}
		}
		if !os.SameFile(lstat(t, "to/b"), lstat(t, "to/d/a")) {
			t.Error("the hard link became two files")
		}
		if size, _ := unix.Getxattr("to/b", "user.colour", nil); hasXattrs && size != len("red") {
			t.Error("the extended attribute is lost")
		}
	}
}

func TestMirrorReplacesWhatIsReadOnly(t *testing.T) {
	tree := testkit.Tree{"d/a": "new", "d/link": "-> a"}
	inTree(t, testkit.Tree{"victim": "safe", "to/d/a": "-> ../../victim", "to/d/link": "file"})
	tree.Write(t, "from")
	for _, path := range []string{"from/d/a", "from/d", "from"} {
		testkit.Check(t, os.Chmod(path, 0o555))
	}
	for range 2 {
		testkit.Check(t, New(Mirror()).Copy("from", "to"))
		tree.Match(t, "to")
		if mode := lstat(t, "to/d").Mode().Perm(); mode != 0o555 {
			t.Errorf("mode %v", mode)
		}
	}
	testkit.Check(t, Clear("to"))
	testkit.Check(t, Clear("from"))
	testkit.Tree{"victim": "safe"}.Match(t, ".")
}

func TestClearFollowsNoLink(t *testing.T) {
	inTree(t, testkit.Tree{"kept/a": "1", "link": "-> kept", "d/link": "-> ../kept"})
	for _, path := range []string{"link/", "d", "absent"} {
		testkit.Check(t, Clear(path))
	}
	testkit.Tree{"kept/a": "1"}.Match(t, ".")
}

func TestFollowingLinksEnds(t *testing.T) {
	inTree(t, testkit.Tree{"from/a": "1", "from/self": "-> .", "from/there": "-> ../to", "from/z": "2"})
	err := New(Options{Recursive: true, Follow: FollowAll}).Copy("from", "to")
	testkit.Contains(t, fmt.Sprint(err), "cyclic symbolic link 'from/self'", "'from/there', into itself")
	testkit.Tree{"a": "1", "z": "2"}.Match(t, "to")
}

func TestHolesStayHoles(t *testing.T) {
	inTree(t, nil)
	want := make([]byte, 8<<20)
	file, err := os.Create("from")
	testkit.Check(t, err)
	for _, offset := range []int{1 << 20, 5<<20 + 1} {
		_, err := file.WriteAt(want[offset:offset+copy(want[offset:], "data")], int64(offset))
		testkit.Check(t, err)
	}
	testkit.Check(t, file.Truncate(int64(len(want))))
	testkit.Check(t, file.Close())
	testkit.Check(t, New(Options{}).Copy("from", "to"))
	if got, err := os.ReadFile("to"); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the copy differs: %v", err)
	}
	if from, to := raw(lstat(t, "from")).Blocks, raw(lstat(t, "to")).Blocks; from < 1024 && to >= 2048 {
		t.Errorf("%d blocks became %d", from, to)
	}
}

func TestFileThatMisstatesItsSize(t *testing.T) {
	inTree(t, nil)
	want, err := os.ReadFile("/proc/self/cmdline")
	testkit.Check(t, err)
	testkit.Check(t, New(Options{}).Copy("/proc/self/cmdline", "to"))
	testkit.Tree{"to": string(want)}.Match(t, ".")
}

func TestFullDiskIsAnError(t *testing.T) {
	inTree(t, testkit.Tree{"from": "1"})
	testkit.Contains(t, fmt.Sprint(New(Options{}).Copy("from", "/dev/full")), "cannot copy 'from' to '/dev/full': no space left")
}

func TestQuote(t *testing.T) {
	for name, want := range map[string]string{
		"": `''`, "é b": `'é b'`, "it's": `"it's"`, "it's $1": `'it'\''s $1'`,
		"a\n\tb": `'a'$'\n\t''b'`, "\x1b[2J": `''$'\033''[2J'`, "a\xff": `'a'$'\377'`, "\u202e": `''$'\342\200\256'`,
	} {
		if got := Quote(name); got != want {
			t.Errorf("Quote(%q) = %s, want %s", name, got, want)
		}
	}
}
