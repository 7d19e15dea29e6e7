package layout

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/pgzip"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/atomicfile"
)

const tarBlock = 512

// packed is a member of the archive being written: a blob, or content.
type packed struct {
	name    string
	desc    v1.Descriptor
	content []byte
}

// pack replaces the file with what the draft's index reaches. The same content gives the same bytes.
func (d *draft) pack(ctx context.Context) error {
	from := &reader{name: "its source", files: d}
	members, err := d.members(ctx, from)
	if err != nil {
		return err
	}
	dir := filepath.Dir(d.ref.Repository)
	sweep(dir)
	file, err := atomicfile.Create(dir)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := writeTar(ctx, file.File, from, members); err != nil {
		return err
	}
	_ = d.close() // Windows cannot replace a file that is open
	if name := d.ref.Repository; strings.HasSuffix(name, ".gz") || strings.HasSuffix(name, ".tgz") {
		return atomicfile.Write(name, 0o644, func(w io.Writer) error {
			compressed := pgzip.NewWriter(w)
			if _, err := io.Copy(compressed, interruptible{file, ctx}); err != nil {
				return err
			}
			return compressed.Close()
		})
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return file.Commit(d.ref.Repository, 0o644)
}

func (d *draft) members(ctx context.Context, from *reader) (members []packed, err error) {
	add := func(name string, content []byte) {
		members = append(members, packed{name, store.Describe("", content), content})
	}
	add(markerFile, []byte(marker))
	index, _ := d.index()
	if d.ref.Kind == store.DockerArchive {
		var images []savedImage
		if index, images, err = dockerView(ctx, from, index); err != nil {
			return nil, err
		}
		saved, err := json.Marshal(images)
		if err != nil {
			return nil, err
		}
		add(dockerFile, saved)
	}
	encoded, err := index.encode()
	if err != nil {
		return nil, err
	}
	add(indexFile, encoded)
	blobs := slices.Clone(index.entries)
	for _, node := range reachable(ctx, from, index.entries) {
		blobs = append(append(blobs, node.Links.Manifests...), node.Links.Layers...)
		if node.Links.Config != nil {
			blobs = append(blobs, *node.Links.Config)
		}
	}
	for _, blob := range store.Union(nil, blobs...) {
		// What is absent is a foreign layer, or a platform that another tool left out.
		if size, err := d.size(ctx, blob.Digest); err == nil {
			members = append(members, packed{name: blobPath(blob.Digest), desc: v1.Descriptor{Digest: blob.Digest, Size: size}})
		}
	}
	slices.SortFunc(members, func(a, b packed) int { return strings.Compare(b.name, a.name) })
	return members, ctx.Err()
}

// writeTar lays out every header first, so that the blobs can be fetched into their places at once.
func writeTar(ctx context.Context, file *os.File, from store.Reader, members []packed) error {
	offsets, end := make([]int64, len(members)), int64(0)
	for i, member := range members {
		var header bytes.Buffer
		err := tar.NewWriter(&header).WriteHeader(&tar.Header{
			Typeflag: tar.TypeReg, Name: member.name, Size: member.desc.Size, Mode: 0o644, ModTime: time.Unix(0, 0),
		})
		if err != nil {
			return err
		}
		if _, err := file.WriteAt(append(header.Bytes(), member.content...), end); err != nil {
			return err
		}
		offsets[i] = end + int64(header.Len())
		end = offsets[i] + (member.desc.Size+tarBlock-1)/tarBlock*tarBlock
	}
	if err := file.Truncate(end + 2*tarBlock); err != nil {
		return err
	}
	return store.ForEach(ctx, members, func(ctx context.Context, i int, member packed) error {
		if member.content != nil {
			return nil
		}
		return copyBlob(ctx, io.NewOffsetWriter(file, offsets[i]), from, member.desc)
	})
}
