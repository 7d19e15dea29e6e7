package dockerfile

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/everyarch/everyarch/build/dockerfile/filetree"
	"github.com/everyarch/everyarch/images/store"
)

const maxAccountFile = 10 << 20

// numericID reads a user or group that needs no look-up.
func numericID(text string) (id int, ok bool) {
	number, err := strconv.ParseInt(text, 10, 32)
	return int(number), err == nil && number >= 0 || text == "root" || text == ""
}

func namesOwner(owner string) bool {
	user, group, _ := strings.Cut(owner, ":")
	_, numericUser := numericID(user)
	_, numericGroup := numericID(group)
	return !numericUser || !numericGroup
}

// lookUpOwner resolves USER[:GROUP] as BuildKit does: a bare number is also the group, and an unknown name is root.
func lookUpOwner(ctx context.Context, root *filetree.Node, text string) (*filetree.Owner, error) {
	if text == "" {
		return nil, nil
	}
	user, group, _ := strings.Cut(text, ":")
	id, numeric := numericID(user)
	owner := &filetree.Owner{UID: id, GID: id}
	if !numeric {
		ids, err := accountIDs(ctx, root, "/etc/passwd", user)
		if err != nil {
			return nil, err
		}
		owner = new(filetree.Owner)
		if ids != nil {
			owner.UID, owner.GID = ids[0], ids[1]
		}
	}
	if id, numeric := numericID(group); !numeric {
		ids, err := accountIDs(ctx, root, "/etc/group", group)
		if ids != nil {
			owner.GID = ids[0]
		}
		return owner, err
	} else if group != "" {
		owner.GID = id
	}
	return owner, nil
}

// accountIDs returns the third and fourth fields of a name's line, or nil.
func accountIDs(ctx context.Context, root *filetree.Node, file, name string) (*[2]int, error) {
	_, node, err := root.Resolve(file)
	if node == nil || node.Body == nil {
		return nil, err
	}
	if node.Body.Size > maxAccountFile {
		return nil, fmt.Errorf("%w: %s has more than %d bytes", store.ErrLimit, file, maxAccountFile)
	}
	content, err := node.Body.ReadAll(ctx)
	for line := range strings.Lines(string(content)) {
		if fields := strings.Split(strings.TrimSpace(line)+":::", ":"); fields[0] == name {
			first, _ := strconv.Atoi(fields[2])
			second, _ := strconv.Atoi(fields[3])
			return &[2]int{first, second}, err
		}
	}
	return nil, err
}
