package program

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/rootfs"
)

// maxChanges bounds each list of paths. Past it, anything may have changed.
const maxChanges = 256

// changes is how the running container's files differ from the image's. All paths are real ones.
type changes struct {
	// replaced paths are mounts, and files that the start has written so far.
	replaced paths
	supplied map[string]*rootfs.Node
	// dirs exist, whether or not the image has them.
	dirs map[string]bool
	// Under made, anything may exist that the image lacks; under redirected, a file that is no program.
	made, redirected paths
	// Under chmodded, the start has given itself the modes that it needs. Under permitted, it may have.
	chmodded, permitted paths
}

// paths is a set of subtrees.
type paths []string

func (p *paths) add(root string) {
	if len(*p) >= maxChanges {
		root = "/"
	}
	if !p.hold(root) {
		*p = append(*p, root)
	}
}

func (p *paths) hold(name string) bool {
	return slices.ContainsFunc(*p, func(root string) bool {
		rest, found := strings.CutPrefix(name, root)
		return found && (root == "/" || rest == "" || rest[0] == '/')
	})
}

func (ch *changes) mount(fs *rootfs.FS, process Process) {
	ch.supplied, ch.dirs = map[string]*rootfs.Node{}, map[string]bool{}
	ch.replaced = paths{"/dev", "/proc", "/sys"}
	ch.made = paths{"/run/secrets", "/var/run/secrets"}
	resolve := func(name string) string {
		if resolved, err := fs.Resolve(name); err == nil {
			return resolved
		}
		return path.Join("/", name)
	}
	for _, mount := range process.Mounts {
		root := resolve(mount.Path)
		ch.replace(root)
		for _, name := range slices.Sorted(maps.Keys(mount.Files)) {
			file := path.Join(root, name)
			ch.supplied[file] = mount.Files[name]
			for dir := path.Dir(file); len(dir) >= len(root) && dir != "/"; dir = path.Dir(dir) {
				ch.supplied[dir] = rootfs.EmptyDir()
			}
		}
	}
	for _, volume := range process.Volumes {
		ch.makeDirs(resolve(volume))
		ch.mayHaveMade(resolve(volume))
	}
}

func (ch *changes) replace(name string) {
	delete(ch.supplied, name)
	ch.replaced.add(name)
	ch.makeDirs(path.Dir(name))
}

func (ch *changes) makeDirs(dir string) {
	for ; dir != "/" && dir != "." && !ch.dirs[dir]; dir = path.Dir(dir) {
		ch.dirs[dir] = true
	}
}

func (ch *changes) mayHaveMade(root string) {
	ch.made.add(root)
}

// mounted implements rootfs.View.Mounted.
func (c *container) mounted(name string) (*rootfs.Node, bool) {
	if node := c.changes.supplied[name]; node != nil || c.changes.replaced.hold(name) {
		return node, true
	}
	if c.changes.dirs[name] {
		if _, err := c.fs.Lstat(name); err != nil {
			return rootfs.EmptyDir(), true
		}
	}
	return nil, false
}

// lookup resolves a path as the launch's user, from its working directory.
func (c *container) lookup(l launch, name string) (rootfs.Trace, error) {
	if !path.IsAbs(name) && l.Dir == Unknown || strings.Contains(name, Unknown) {
		return rootfs.Trace{Path: shown(name)}, rootfs.ErrMounted
	}
	view := rootfs.View{Dir: l.Dir, Mounted: c.mounted, MaySearch: func(dir *rootfs.Node) bool { return l.user.may(execute, dir) }}
	return c.fs.Lookup(view, name, true)
}

// realPath names the place that a command's argument means, or the directory that holds it where its end is unknown.
func (c *container) realPath(l launch, name string, follow bool) string {
	if known, _, partly := strings.Cut(name, Unknown); partly {
		name = known[:strings.LastIndex(known, "/")+1]
	}
	if name == "" || !path.IsAbs(name) && l.Dir == Unknown {
		return "/"
	}
	trace, _ := c.fs.Lookup(rootfs.View{Dir: l.Dir}, name, follow)
	return path.Join("/", trace.Path, trace.Rest)
}
