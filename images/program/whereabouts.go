package program

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/rootfs"
)

// whereaboutsCost is the steps that looking through every layer counts as.
const whereaboutsCost = 200

// whereabouts says what became of a missing file, with the layer that is to blame if there is one.
// It adds ifElsewhere to the hint for a file that is in another place.
func (c *container) whereabouts(name, ifElsewhere string) (*rootfs.Layer, string) {
	const absent = "add it to the image, or use a base that has it"
	if strings.ContainsAny(name, " \t") {
		return nil, "in a JSON list and after env on a #! line, the command is one word: give each argument separately"
	}
	if top, _, found := strings.Cut(strings.TrimPrefix(name, "/"), "/"); found && path.IsAbs(name) {
		dir := c.fs.Root.Child(top)
		if _, err := c.fs.Stat("/usr" + name); err == nil && dir != nil && dir.Kind == layer.Dir && c.wasSymlink("/"+top) {
			return dir.Layer, fmt.Sprintf("this layer's directory /%s replaced the base's link to usr/%[1]s: copy those files to /usr/%[1]s", top)
		}
	}
	if c.steps += whereaboutsCost; c.steps > maxSteps/2 {
		c.steps -= whereaboutsCost
		return nil, absent
	}
	suffix := "/" + path.Base(name)
	for _, l := range slices.Backward(c.fs.Layers) {
		for i := range l.Index.Entries {
			entry := &l.Index.Entries[i]
			if !strings.HasSuffix(entry.Path, suffix) || entry.Kind == layer.Dir {
				continue
			}
			if node, err := c.fs.Stat(entry.Path); err != nil && entry.Kind == layer.Whiteout {
				return l, fmt.Sprintf("this layer removes %s: keep it", entry.Path)
			} else if err == nil && (node.Binary != nil || node.Mode&0o111 != 0) {
				return nil, fmt.Sprintf("the image has %s: %s", entry.Path, ifElsewhere)
			}
		}
	}
	if suffix == "/sh" {
		return nil, `the image has no shell: write the command as a JSON list, as in CMD ["/app"]`
	}
	return nil, absent
}

func (c *container) wasSymlink(name string) bool {
	for _, l := range c.fs.Layers {
		for i := range l.Index.Entries {
			if entry := &l.Index.Entries[i]; entry.Kind == layer.Symlink && entry.Path == name {
				return true
			}
		}
	}
	return false
}
