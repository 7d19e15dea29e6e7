package program

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/program/shell"
	"github.com/everyarch/everyarch/images/rootfs"
)

// The permission bits for others.
const (
	execute uint16 = 1
	read    uint16 = 4
)

// identity is who a process runs as.
type identity struct {
	uid    uint32
	groups []uint32
	// overrides is set for root with CAP_DAC_OVERRIDE, and for a user that is not known.
	overrides bool
	unknown   bool
}

var (
	superuser   = identity{groups: []uint32{0}, overrides: true}
	unknownUser = identity{overrides: true, unknown: true}
)

// may applies the kernel's check: only the first of owner, group and others that fits counts.
func (u identity) may(access uint16, node *rootfs.Node) bool {
	switch {
	case u.overrides:
		return access != execute || node.Kind == layer.Dir || node.Mode&0o111 != 0
	case node.UID == u.uid:
		return node.Mode>>6&access != 0
	case slices.Contains(u.groups, node.GID):
		return node.Mode>>3&access != 0
	}
	return node.Mode&access != 0
}

// changesBy reports whether executing the file changes the process's privileges.
func (u identity) changesBy(node *rootfs.Node) bool {
	return !u.unknown && (node.Mode&setUID != 0 && node.UID != u.uid ||
		node.Mode&setGID != 0 && node.GID != u.groups[0] ||
		node.Capability != "" && u.uid != 0)
}

func (u identity) String() string {
	if u.unknown {
		return "the user"
	}
	return fmt.Sprint("uid ", u.uid)
}

// identify resolves USER[:GROUP] as the image specification says.
func (c *container) identify(l launch, spec string) (identity, shell.Result) {
	userName, groupName, _ := strings.Cut(spec, ":")
	users, usersKnown := c.database("/etc/passwd")
	groups, groupsKnown := c.database("/etc/group")
	missing := func(kind, name, file string, known bool) (identity, shell.Result) {
		if !known {
			return unknownUser, shell.Result{}
		}
		node, _ := c.fs.Stat(file)
		message := fmt.Sprintf("the %s %q is not in %s", kind, name, file)
		if node == nil {
			message += ", which does not exist"
		}
		return unknownUser, c.fail(l, fault{
			rule: finding.UserUnknown, path: file, blame: node, doubtful: c.changes.made.hold(file),
			message: message,
			hint:    "use a number, as in USER 65532:65532, or add the " + kind + " to " + file,
		})
	}
	if !shell.Known(spec) {
		return unknownUser, shell.Result{}
	}
	entry, uid, found := findEntry(users, cmp.Or(userName, "0"))
	if !found {
		return missing("user", userName, "/etc/passwd", usersKnown)
	}
	user := identity{uid: uid, groups: []uint32{0}, overrides: uid == 0 && c.process.Capabilities.has("DAC_OVERRIDE")}
	switch {
	case groupName != "":
		if _, user.groups[0], found = findEntry(groups, groupName); !found {
			return missing("group", groupName, "/etc/group", groupsKnown)
		}
	case entry != nil:
		user.groups[0], _ = parseID(entry[3])
		for group := range groups {
			if gid, ok := parseID(group[2]); ok && slices.Contains(strings.Split(group[3], ","), entry[0]) {
				user.groups = append(user.groups, gid)
			}
		}
	}
	return user, shell.Result{}
}

// findEntry looks for a number, which need not be listed, or else a name.
func findEntry(entries iter.Seq[[]string], name string) (entry []string, id uint32, found bool) {
	wanted, numeric := parseID(name)
	for entry := range entries {
		if id, ok := parseID(entry[2]); ok && (numeric && id == wanted || !numeric && entry[0] == name) {
			return entry, id, true
		}
	}
	return nil, wanted, numeric
}

func parseID(text string) (uint32, bool) {
	id, err := strconv.ParseUint(text, 10, 32)
	return uint32(id), err == nil
}

// database returns the lines of passwd or group, with at least four fields each.
func (c *container) database(file string) (entries iter.Seq[[]string], known bool) {
	var text string
	trace, err := c.lookup(launch{user: superuser}, file)
	if err == nil && trace.Node.Kind == layer.File {
		text = c.read(trace.Node)
	}
	return func(yield func([]string) bool) {
		for line := range strings.Lines(text) {
			line = strings.TrimSpace(line)
			if line == "" || line[0] == '#' || !strings.Contains(line, ":") {
				continue
			}
			if !yield(strings.SplitN(line+":::", ":", 5)) {
				return
			}
		}
	}, c.err == nil && !errors.Is(err, rootfs.ErrMounted)
}
