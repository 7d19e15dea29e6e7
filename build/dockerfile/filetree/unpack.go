package filetree

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
)

// unpack extracts an archive as tar would with dest for its root.
func (e *Edit) unpack(ctx context.Context, archives *Archives, file *Body, dest string, owner *Owner) error {
	dest, _, err := e.root.Resolve(dest)
	if err != nil {
		return err
	}
	if err := e.makeAll(dest, directoryMode, owner); err != nil {
		return err
	}
	headers, err := archives.list(ctx, file)
	if err != nil {
		return err
	}
	archive := &Archive{File: file, Walk: func(ctx context.Context, visit Visit) error { return walkFile(ctx, file, visit) }}
	u := unpacker{Edit: e, archive: archive, dest: dest, owner: owner}
	for position, header := range headers {
		name := path.Clean(header.Name)
		if header.Typeflag == tar.TypeXGlobalHeader || name == "." {
			continue
		}
		node := u.node(position, header)
		if node == nil || name == "/" || strings.HasPrefix(name+"/", "../") {
			return fmt.Errorf("%s holds the unusual member %q, and there %w", file.Path, header.Name, ErrUnsupported)
		}
		if err := u.extract(path.Join(dest, name), node); err != nil {
			return err
		}
	}
	return nil
}

type unpacker struct {
	*Edit
	archive *Archive
	dest    string
	owner   *Owner
}

// node returns nil for a member that is left to BuildKit.
func (u unpacker) node(position int, header *tar.Header) *Node {
	node := &Node{Mode: header.FileInfo().Mode(), Owner: Owner{UID: header.Uid, GID: header.Gid}, Capability: header.PAXRecords[CapabilityRecord]}
	if u.owner != nil {
		node.Owner = *u.owner
	}
	switch header.Typeflag {
	case tar.TypeDir, tar.TypeFifo:
	case tar.TypeChar, tar.TypeBlock:
		node.Major, node.Minor = header.Devmajor, header.Devminor
	case tar.TypeReg:
		node.Mode, node.Body = node.Mode&modeBits, &Body{Size: header.Size, Archive: u.archive, Position: position}
	case tar.TypeSymlink:
		node.Mode, node.Target = fs.ModeSymlink|fs.ModePerm, header.Linkname
	case tar.TypeLink:
		// A link that differs from its file, or leads out of the archive, would change that file too.
		linked, _ := u.root.lstat(path.Join(u.dest, Clean(header.Linkname)))
		if linked == nil || linked.Body == nil || linked.Body.Archive != u.archive ||
			linked.Mode != node.Mode || linked.Owner != node.Owner || linked.Capability != node.Capability {
			return nil
		}
		node.Body = linked.Body
	default:
		return nil
	}
	return node
}

func (u unpacker) extract(target string, node *Node) error {
	if u.dest == "/" {
		// Links mean the same inside the archive's root and outside it.
		parent, existing, err := u.root.Resolve(path.Dir(target))
		if err != nil {
			return err
		}
		if existing != nil {
			target = path.Join(parent, path.Base(target))
		}
	}
	// Directories that the archive only implies belong to root, even under a setgid one.
	if err := u.makeAll(path.Dir(target), directoryMode, &Owner{}); errors.Is(err, errNotDirectory) {
		return fmt.Errorf("the archive writes %s through a link or a file, and there %w", target, ErrUnsupported)
	} else if err != nil {
		return err
	}
	return u.put(target, node)
}
