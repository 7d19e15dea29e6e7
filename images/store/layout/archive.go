package layout

import (
	"context"
	"errors"
	"io"
	"io/fs"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
)

// archive is a tar file, seen as a layout.
type archive struct {
	tar     *tarFile
	catalog *catalog
	// elsewhere holds the blobs of Docker's format, which are not at their digests' paths, and its made-up manifests.
	elsewhere map[v1.Hash]*io.SectionReader
}

// openArchive reads either format under either name, and prefers the one that ref names.
func openArchive(ctx context.Context, ref store.Ref) (*archive, error) {
	tar, err := openTar(ctx, ref.Repository)
	if err != nil {
		return nil, err
	}
	a := &archive{tar: tar, catalog: &catalog{}, elsewhere: map[v1.Hash]*io.SectionReader{}}
	index, saved := tar.open(indexFile), tar.open(dockerFile)
	if index != nil {
		a.catalog, err = readCatalog(index)
	}
	switch {
	case err != nil:
	case saved != nil && (index == nil || ref.Kind == store.DockerArchive):
		err = a.readDocker(ctx, saved)
	case index == nil:
		err = errors.New("the archive holds neither " + indexFile + " nor " + dockerFile + ", so it is not an image; `docker save` writes one, and `docker export` does not")
	}
	if err != nil {
		tar.close()
		return nil, err
	}
	return a, nil
}

func (a *archive) index() (*catalog, error) { return a.catalog, nil }

func (a *archive) blob(_ context.Context, digest v1.Hash) (io.ReadCloser, int64, error) {
	content := a.elsewhere[digest]
	if content == nil {
		content = a.tar.open(blobPath(digest))
	}
	if content == nil {
		return nil, 0, fs.ErrNotExist
	}
	return io.NopCloser(fromStart(content)), content.Size(), nil
}

// fromStart gives each reader a position of its own.
func fromStart(content *io.SectionReader) *io.SectionReader {
	return io.NewSectionReader(content, 0, content.Size())
}
