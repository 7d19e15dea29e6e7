//go:build e2e && linux

package e2e

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/everyarch/everyarch/internal/testkit"
)

var cpSeeds = flag.Int("cp-seeds", 150, "how many random trees to copy with both our cp and GNU's")

const (
	olmUser = 1001
	// Generated files are older than this, and so is a copy whose times were kept.
	cpEpoch = 1_500_000_000
)

func TestCpAgreesWithGNU(t *testing.T) {
	t.Parallel()
	shell := testkit.NewShell(t)
	testkit.Contains(t, shell.Must("cp", "--version"), "GNU coreutils")
	home := publicDir(t)
	shell.Must("go", "build", "-C", repository, "-o", home, "./cmd/cp")
	copied := 0
	for seed := range *cpSeeds {
		dir := filepath.Join(home, "world")
		want := newCpWorld(t, dir, seed).run("cp")
		world := newCpWorld(t, dir, seed)
		if diff := cmp.Diff(want, world.run(filepath.Join(home, "cp")), cmp.Comparer(func(a, b string) bool { return a == b })); diff != "" {
			t.Errorf("seed %d, uid %d: cp %q (-GNU +ours):\n%s", seed, world.user, world.args, diff)
		}
		if want.Status == 0 {
			copied++
		}
	}
	if copied < *cpSeeds/5 || copied == *cpSeeds {
		t.Errorf("%d of %d calls succeed, which is no fair sample", copied, *cpSeeds)
	}
}

// publicDir is t.TempDir, but open to other users.
func publicDir(t *testing.T) string {
	dir := t.TempDir()
	testkit.Check(t, os.Chmod(filepath.Dir(dir), 0o755))
	testkit.Check(t, os.Chmod(dir, 0o755))
	return dir
}

// cpWorld is a seeded directory of sources and destinations, and one call of cp in it.
type cpWorld struct {
	*rand.Rand
	t     *testing.T
	dir   string
	user  int
	umask string
	args  []string
	// aliases allows sources that are one file. What becomes of files in their way depends on the order of copying.
	aliases bool
	files   []string
	modes   []func()
}

type cpResult struct {
	Status     int
	Complained bool
	Verbose    []string
	Tree       map[string]string
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func newCpWorld(t *testing.T, dir string, seed int) *cpWorld {
	w := &cpWorld{Rand: rand.New(rand.NewPCG(uint64(seed), 1)), t: t, dir: dir, user: os.Getuid()}
	if w.IntN(2) == 0 && w.user == 0 {
		w.user = olmUser
	}
	w.umask = pick(w.Rand, "022", "022", "077", "002", "027")
	w.args = []string{pick(w.Rand, "-R", "-r", "-Rv", "-av", "-a", "--archive", "--recursive", "-pvr", "-v", "-vp")}
	for range w.IntN(4) {
		w.args = append(w.args, pick(w.Rand, "-v", "-p", "-f", "-n", "-L", "-P", "-fv", "-Lp", "--verbose", "--preserve", "--force",
			"--no-clobber", "--dereference", "--no-dereference", "--preserve=mode,timestamps"))
	}
	occupied := w.IntN(2) == 0
	w.aliases = !occupied || !strings.Contains(w.args[0], "-a")
	for _, name := range []string{"", "src", "dst", "else"} {
		w.create(filepath.Join(dir, name), os.Mkdir(filepath.Join(dir, name), 0o755), 0o755)
	}
	names := []string{"a", "b", "c"}
	for _, name := range names {
		w.entry(filepath.Join(dir, "src", name), 3, true)
		if occupied {
			w.entry(filepath.Join(dir, "dst", name), 3, false)
		}
	}
	for _, setMode := range slices.Backward(w.modes) {
		setMode()
	}
	one := "src/" + pick(w.Rand, "a", "b", "c", "a/", "b/.")
	operands := pick(w.Rand,
		[]string{one, "dst"}, []string{one, "dst/"}, []string{one, "dst/b"}, []string{one, "new"}, []string{one, "new/"}, []string{one, "absent/new"},
		[]string{"src", "new"}, []string{"src/.", "dst"}, []string{"src/", "dst"}, []string{"-T", "src", "dst"}, []string{"-T", one, "dst/a"},
		[]string{"src/a", "src/b", "src/c", "dst"}, []string{"src/a", "absent", "src/c", "dst"}, []string{"src/a", "src/b", "new"},
		[]string{"-t", "dst", "src/a", "src/b"}, []string{"src/c", "--target-directory=dst", "src/a"}, []string{"--", "src/b", "dst/c"},
	)
	w.args = append(w.args, operands...)
	return w
}

// entry makes something at path. Small sets of names and kinds make sources and destinations meet.
func (w *cpWorld) entry(path string, depth int, isSource bool) {
	outside := filepath.Join(w.dir, "else", fmt.Sprint(len(w.modes)))
	switch kind := w.IntN(12); {
	case kind < 2*depth:
		w.create(path, os.Mkdir(path, 0o700), pick[uint32](w.Rand, 0o755, 0o755, 0o755, 0o777, 0o700, 0o555, 0o1777, 0o2775))
		for _, name := range []string{"a", "b", "c", "d e", "it's", "new\nline", "-é$"} {
			if w.IntN(2) == 0 {
				w.entry(filepath.Join(path, name), depth-1, isSource)
			}
		}
	case kind == 8 && isSource && w.aliases:
		w.create(path, os.Symlink(pick(w.Rand, "a", "b", "absent", "a/b", "."), path), 0)
	case kind == 8:
		if w.IntN(4) > 0 {
			w.file(outside)
		}
		w.create(path, os.Symlink(outside, path), 0)
	case kind == 9 && isSource && w.aliases && len(w.files) > 0:
		testkit.Check(w.t, os.Link(pick(w.Rand, w.files...), path))
	case kind == 9 && !isSource:
		w.file(outside)
		testkit.Check(w.t, os.Link(outside, path))
	case kind == 10 && isSource && depth < 2:
		// Only a recursive copy gets this deep. Another would wait for a writer.
		w.create(path, unix.Mkfifo(path, 0o600), 0o664)
	default:
		if w.file(path); isSource {
			w.files = append(w.files, path)
		}
	}
}

func (w *cpWorld) file(path string) {
	content := bytes.Repeat(fmt.Appendf(nil, "%08x", w.Uint32()), pick(w.Rand, 0, 1, 1, 9, 9, 512, 512, 16384, 40000))
	file, err := os.Create(path)
	testkit.Check(w.t, err)
	offset := pick[int64](w.Rand, 0, 0, 0, 0, 0, 0, 200_000)
	_, err = file.WriteAt(content, offset)
	testkit.Check(w.t, err)
	testkit.Check(w.t, file.Truncate(2*offset+int64(len(content))))
	w.create(path, file.Close(), pick[uint32](w.Rand, 0o644, 0o644, 0o644, 0o755, 0o666, 0o600, 0o444, 0o4755, 0o2755))
}

// create notes a new file, to give it an owner, a mode and times once its children are there.
func (w *cpWorld) create(path string, err error, mode uint32) {
	testkit.Check(w.t, err)
	owner := w.user
	if w.IntN(8) == 0 && os.Getuid() == 0 && strings.Contains(path, "/src/") {
		// Whether GNU cp -p keeps the sticky bit of another user's directory depends on the destination.
		owner, mode = 2002, mode&^unix.S_ISVTX
	}
	if !strings.Contains(path, "/src/") {
		// GNU cp -p leaves a destination's old setuid, setgid and sticky bits. Ours sets the exact mode.
		mode &= 0o777
	}
	when := unix.NsecToTimespec(w.Int64N(cpEpoch * 1e9))
	w.modes = append(w.modes, func() {
		if os.Getuid() == 0 {
			testkit.Check(w.t, os.Lchown(path, owner, owner))
		}
		if mode != 0 {
			testkit.Check(w.t, unix.Chmod(path, mode))
		}
		testkit.Check(w.t, unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{when, when}, unix.AT_SYMLINK_NOFOLLOW))
	})
}

// run calls a cp, describes all that the world then holds, and removes it.
func (w *cpWorld) run(cp string) cpResult {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(w.t.Context(), "sh", append([]string{"-c", "umask " + w.umask + `; exec "$@"`, "sh", cp}, w.args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = w.dir, &stdout, &stderr
	cmd.Env = []string{"LC_ALL=C.UTF-8", "PATH=" + os.Getenv("PATH")}
	if w.user != os.Getuid() {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(w.user), Gid: uint32(w.user)}}
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		w.t.Fatal(err)
	}
	// GNU cp goes in the order of inode numbers.
	result := cpResult{cmd.ProcessState.ExitCode(), stderr.Len() > 0, slices.Sorted(strings.Lines(stdout.String())), describeTree(w.t, w.dir)}
	testkit.Check(w.t, os.RemoveAll(w.dir))
	return result
}

// describeTree returns each entry's attributes and content, and leaves the directories writable.
func describeTree(t *testing.T, dir string) map[string]string {
	tree := map[string]string{}
	firstNames := map[uint64]string{}
	testkit.Check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		name, stat := strings.TrimPrefix(path, dir), info.Sys().(*syscall.Stat_t)
		text := fmt.Sprintf("%v %d:%d", info.Mode(), stat.Uid, stat.Gid)
		if info.ModTime().Unix() < cpEpoch {
			text += fmt.Sprint(" modified ", info.ModTime().UnixNano())
		}
		if first, found := firstNames[stat.Ino]; found {
			text += " same as " + first
		} else {
			firstNames[stat.Ino] = name
		}
		var content []byte
		switch info.Mode().Type() {
		case 0:
			content, err = os.ReadFile(path)
			text += fmt.Sprintf(" %d bytes %.6x", len(content), sha256.Sum256(content))
		case fs.ModeSymlink:
			var target string
			target, err = os.Readlink(path)
			text += " -> " + target
		case fs.ModeDir:
			err = os.Chmod(path, 0o700)
		}
		tree[name] = text
		return err
	}))
	return tree
}
