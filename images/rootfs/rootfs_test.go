package rootfs_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/rootfs"
	. "github.com/everyarch/everyarch/internal/testkit" //nolint:revive // the tables read as file listings
)

func merge(t *testing.T, layers ...Layer) (*rootfs.FS, error) {
	t.Helper()
	var indexed []*rootfs.Layer
	for _, l := range layers {
		index, err := layer.Scan(bytes.NewReader(l.Tar()))
		Check(t, err)
		indexed = append(indexed, &rootfs.Layer{Index: index})
	}
	return rootfs.Merge(indexed)
}

// list spells a tree as "/dir/ /file /link@".
func list(dir *rootfs.Node, prefix string) (names []string) {
	for name, node := range dir.Children() {
		names = append(names, prefix+"/"+name+map[layer.Kind]string{layer.Dir: "/", layer.Symlink: "@"}[node.Kind])
		names = append(names, list(node, prefix+"/"+name)...)
	}
	return names
}

func TestMerge(t *testing.T) {
	base := Layer{File("/d/a", ""), File("/d/s/b", ""), Symlink("/l", "d")}
	for want, above := range map[string]Layer{
		"/d/ /d/s/ /d/s/b /l@":               {Whiteout("/d/a"), Whiteout("/absent")},
		"/l@":                                {Whiteout("/d")},
		"/d/ /d/new /l@":                     {File("/d/new", ""), Whiteout("/d")},
		"/d/ /d/s/ /d/s/c /l@":               {File("/d/s/c", ""), Opaque("/d")},
		"/d /l@":                             {File("/d", "")},
		"/d/ /d/a /d/s/ /d/s/b /l/":          {Dir("/l"), Dir("/d")},
		"/d/ /d/a /d/s/ /d/s/b /l/ /l/x":     {File("/l/x", "")},
		"/d/ /d/a /d/s/ /d/s/b /d/x /l@ /m@": {Symlink("/m", "/d"), File("/m/x", "")},
	} {
		fs, err := merge(t, base, above)
		Check(t, err)
		if got := strings.Join(list(fs.Root, ""), " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestHardLinkOutlivesItsTarget(t *testing.T) {
	fs, err := merge(t, Layer{File("/a", "#!/bin/sh"), HardLink("/b", "/a")}, Layer{File("/a", "")})
	Check(t, err)
	if content, err := fs.ReadFile(t.Context(), "/b"); err != nil || string(content) != "#!/bin/sh" {
		t.Errorf("got %q, %v", content, err)
	}
}

func TestLayersThatNoRuntimeUnpacks(t *testing.T) {
	for _, l := range []Layer{{HardLink("/a", "/absent")}, {File("/a", ""), File("/a/b", "")}, {Symlink("/a", "a"), File("/a/b", "")}} {
		if _, err := merge(t, l); !errors.Is(err, layer.ErrMalformed) {
			t.Errorf("%v: got %v", l[len(l)-1].Name, err)
		}
	}
}

// TestLookupAgreesWithTheKernel resolves random paths in random trees of relative links, here and on disk.
func TestLookupAgreesWithTheKernel(t *testing.T) {
	// Deep enough that no number of .. in one lookup leaves the tree by a name that exists.
	const top = "/t/t"
	found := 0
	for seed := range uint64(25) {
		random := rand.New(rand.NewPCG(seed, 0))
		randomPath := func(names ...string) string {
			parts := make([]string, 1+random.IntN(3))
			for i := range parts {
				parts[i] = names[random.IntN(len(names))]
			}
			return strings.Join(parts, "/")
		}
		root, err := filepath.EvalSymlinks(t.TempDir())
		Check(t, errors.Join(err, os.MkdirAll(root+top, 0o755)))
		tree, dirs := Layer{Dir(top)}, []string{top}
		for range 25 {
			name, target := path.Join(dirs[random.IntN(len(dirs))], fmt.Sprint(random.IntN(3))), randomPath("0", "1", "2", "..", ".")
			switch kind := random.IntN(4); {
			case kind < 2 && os.Mkdir(root+name, 0o755) == nil:
				tree, dirs = append(tree, Dir(name)), append(dirs, name)
			case kind == 2 && os.Symlink(target, root+name) == nil:
				tree = append(tree, Symlink(name, target))
			}
		}
		fs, err := merge(t, tree)
		Check(t, err)
		for range 100 {
			name := top + "/" + randomPath("0", "1", "2", "0", "1", "2", "..", "")
			_, statErr := os.Stat(root + name)
			want, _ := filepath.EvalSymlinks(root + name)
			if statErr == nil && !strings.HasPrefix(want, root+top) {
				continue
			}
			trace, err := fs.Lookup(rootfs.View{}, name, true)
			if (err == nil) != (statErr == nil) || err == nil && root+trace.Path != want {
				t.Fatalf("seed %d: %s leads to %s, %v; on disk to %s, %v", seed, name, trace.Path, err, want, statErr)
			} else if err == nil && trace.Link != nil {
				found++
			}
		}
	}
	if found < 20 {
		t.Errorf("only %d lookups went through a link", found)
	}
}
