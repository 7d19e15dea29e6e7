//go:build e2e

package e2e

import (
	"flag"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/images/executable"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/program"
	"github.com/everyarch/everyarch/images/program/loader"
	"github.com/everyarch/everyarch/images/rootfs"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/testkit"
)

var realRoots = flag.String("roots", "", "a pattern for tars of healthy systems, as mmdebstrap makes them, in place of the small built-in one")

// TestRealRootsAgreeWithTheirLoaders asks each root's own loader where the libraries of every program are.
func TestRealRootsAgreeWithTheirLoaders(t *testing.T) {
	t.Parallel()
	tars, err := filepath.Glob(*realRoots)
	testkit.Check(t, err)
	if *realRoots == "" {
		parts := newStartParts(t)
		root := slices.Clone(parts.base)
		for name, content := range parts.files {
			if dir, file := filepath.Split(name); dir != "" {
				root = append(root, testkit.File("/opt/"+name, content), testkit.Symlink("/opt/"+dir+"lib/"+file, "../"+file))
			}
		}
		tars = []string{testkit.NewShell(t).Write("root.tar", string(root.Tar()))}
	}
	if len(tars) == 0 {
		t.Fatal("no root matches")
	}
	for _, path := range tars {
		t.Run(filepath.Base(path), func(t *testing.T) { compareRoot(t, path) })
	}
}

func compareRoot(t *testing.T, tarPath string) {
	shell, fs := testkit.NewShell(t), loadRoot(t, tarPath)
	shell.Must("tar", "-xf", tarPath, "--exclude=./dev/*")
	sh, err := fs.Stat("/bin/sh")
	testkit.Check(t, err)
	p := platform.Linux(sh.Binary.Platforms[0].Arch)
	chroot := []string{shell.Dir}
	if name := map[string]string{"arm64": "aarch64", "ppc64le": "ppc64le", "s390x": "s390x"}[p.Arch]; name != "" {
		qemu, err := exec.LookPath("qemu-" + name + "-static")
		testkit.Check(t, err)
		shell.Must("cp", qemu, "qemu")
		chroot = append(chroot, "/qemu")
	}
	for _, f := range program.Survey(t.Context(), fs, p, program.Process{}, nil, func(finding.Finding) bool { return false }) {
		if t.Log(f.Severity, f.Rule, f.Message); f.Severity == finding.Error {
			t.Error("an error on a healthy system")
		}
	}
	compared := 0
	for _, entry := range fs.Layers[0].Index.Entries {
		if b := entry.Binary; b != nil && b.Role == executable.Program && b.RunsOn(p) && (b.Interp != "" || len(b.Missed) > 0) {
			compared += compareLibraries(t, shell, chroot, fs, entry.Path)
		}
		if *realRoots != "" && entry.Format == executable.Script && entry.Mode&1 != 0 {
			findings, err := program.Check(t.Context(), fs, p, program.Process{Args: []string{entry.Path, "start"}})
			testkit.Check(t, err)
			// To be read: many scripts are not made to be a container's command.
			if len(findings) > 0 && findings[0].Severity != finding.Note {
				t.Log("script", entry.Path, findings[0].Severity, findings[0].Rule, findings[0].Message)
			}
		}
	}
	if t.Logf("%d programs compared", compared); compared == 0 {
		t.Error("the root has no dynamic program")
	}
}

func loadRoot(t *testing.T, tarPath string) *rootfs.FS {
	open := func() (io.ReadCloser, error) { return os.Open(tarPath) }
	file, err := open()
	testkit.Check(t, err)
	defer file.Close()
	l, memory := &rootfs.Layer{Indexer: layer.NewIndexer(nil)}, &store.Memory{}
	l.Index, err = layer.Scan(file)
	testkit.Check(t, err)
	info, err := os.Stat(tarPath)
	testkit.Check(t, err)
	l.Store, l.Desc.Digest, l.Desc.Size = memory, l.Index.DiffID, info.Size()
	memory.AddStream(l.Desc, open)
	fs, err := rootfs.Merge([]*rootfs.Layer{l})
	testkit.Check(t, err)
	return fs
}

// compareLibraries returns 1 if the program has a loader to ask, and else 0.
func compareLibraries(t *testing.T, shell *testkit.Shell, chroot []string, fs *rootfs.FS, path string) int {
	open := func(name string) (rootfs.Trace, error) { return fs.Lookup(rootfs.View{}, name, true) }
	object := func(name string) *loader.Object {
		trace, err := open(name)
		if err != nil {
			return nil
		}
		binary, err := trace.Node.WholeBinary(t.Context())
		testkit.Check(t, err)
		return &loader.Object{Path: name, RealPath: trace.Path, Node: trace.Node, Binary: binary}
	}
	request := loader.Request{Program: object(path), Open: open, Read: func(node *rootfs.Node) string {
		content, err := node.Read(t.Context())
		testkit.Check(t, err)
		return string(content)
	}}
	if request.Loader = object(request.Program.Binary.Interp); request.Loader == nil {
		return 0
	}
	linked, err := loader.Link(t.Context(), request)
	testkit.Check(t, err)
	listed := shell.Run("chroot", slices.Concat(chroot, []string{request.Loader.Path, "--list", path})...)
	// glibc lists a missing version and exits with 0.
	if failed := listed.Status != 0 || strings.Contains(listed.Stderr+listed.Stdout, "not found"); failed != (len(linked.Faults) > 0) {
		t.Errorf("%s: our faults are %+v, and the loader says: %s%s", path, linked.Faults, listed.Stdout, listed.Stderr)
	} else if failed {
		return 1
	}
	theirs, ours := map[string]bool{}, map[string]bool{}
	for _, library := range loaderList(listed.Stdout) {
		if found := object(library); found != nil && found.RealPath != request.Loader.RealPath {
			theirs[found.RealPath] = true
		}
	}
	for _, library := range linked.Libraries {
		ours[library.RealPath] = true
	}
	if !maps.Equal(ours, theirs) {
		t.Errorf("%s: we load %v, and the loader %v", path, ours, theirs)
	}
	return 1
}
