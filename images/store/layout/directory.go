package layout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/atomicfile"
	"github.com/everyarch/everyarch/internal/memo"
)

const (
	lockPoll = 5 * time.Millisecond
	// abandonedAfter is the age at which a temporary file is taken to be a killed run's.
	abandonedAfter = time.Hour
)

// directory is an OCI layout. Every file appears whole, by a rename, and index.json changes last.
type directory struct {
	path    string
	created memo.Map[string, struct{}]
	turn    sync.Mutex
}

func openDirectory(path string, mustExist bool) (*directory, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && mustExist:
		return nil, fmt.Errorf("the directory does not exist: %w", store.ErrNotFound)
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, err
	case !info.IsDir():
		return nil, fmt.Errorf("it is a file, and a layout is a directory; for a tar file write oci-archive:%s or docker-archive:%[1]s", path)
	case mustExist:
		if _, err := os.Stat(filepath.Join(path, indexFile)); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("the directory is not an OCI layout: %s: %w", indexFile, store.ErrNotFound)
		}
	}
	return &directory{path: path}, nil
}

// openRegular refuses pipes and devices, on which a read could wait for ever.
func openRegular(path string) (*os.File, int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	return file, info.Size(), err
}

func (d *directory) index() (*catalog, error) {
	file, _, err := openRegular(filepath.Join(d.path, indexFile))
	if errors.Is(err, fs.ErrNotExist) {
		return &catalog{}, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return readCatalog(file)
}

func (d *directory) blob(_ context.Context, digest v1.Hash) (io.ReadCloser, int64, error) {
	return openRegular(filepath.Join(d.path, blobPath(digest)))
}

func (d *directory) putBlob(ctx context.Context, desc v1.Descriptor, from store.Reader) error {
	path := filepath.Join(d.path, blobPath(desc.Digest))
	if err := memo.Run(ctx, &d.created, desc.Digest.Algorithm, func() error { return d.create(filepath.Dir(path)) }); err != nil {
		return err
	}
	// Not under blobs/, where other tools take every name for a digest.
	file, err := atomicfile.Create(d.path)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := copyBlob(ctx, file, from, desc); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return file.Commit(path, 0o644)
}

func (d *directory) create(blobs string) error {
	sweep(d.path)
	return os.MkdirAll(blobs, 0o755)
}

// sweep removes what killed runs left half written.
func sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && isTemporary(entry.Name()) && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

func isTemporary(name string) bool {
	number, found := strings.CutPrefix(name, atomicfile.TempPrefix)
	return found && number != "" && strings.Trim(number, "0123456789") == ""
}

func (d *directory) update(ctx context.Context, change edit) error {
	d.turn.Lock()
	defer d.turn.Unlock()
	unlock, err := lock(ctx, d.path)
	if err != nil {
		return err
	}
	defer unlock()
	index, err := d.index()
	if err != nil {
		return err
	}
	if err := change(ctx, index); err != nil {
		return err
	}
	content, err := index.encode()
	if err == nil {
		err = store.CheckManifestSize(int64(len(content)))
	}
	if err != nil {
		return err
	}
	if err := d.replace(markerFile, []byte(marker)); err != nil {
		return err
	}
	return d.replace(indexFile, content)
}

// replace leaves a file alone that is right already.
func (d *directory) replace(name string, content []byte) error {
	path := filepath.Join(d.path, name)
	if current, err := os.ReadFile(path); err == nil && bytes.Equal(current, content) {
		return nil
	}
	return atomicfile.WriteBytes(path, 0o644, content)
}

func (d *directory) commit(context.Context) error { return nil }

func (d *directory) close() error { return nil }

// lock excludes other processes until unlock or a kill. Where a directory cannot
// be locked, as on Windows and NFS, a file in it stands in.
func lock(ctx context.Context, dir string) (unlock func(), err error) {
	for _, held := range []*flock.Flock{
		flock.New(dir, flock.SetFlag(os.O_RDONLY)),
		flock.New(filepath.Join(dir, ".everyarch.lock"), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666)),
	} {
		if _, err = held.TryLockContext(ctx, lockPoll); err == nil {
			return func() { _ = held.Unlock() }, nil
		}
	}
	return nil, fmt.Errorf("locking %s: %w", dir, err)
}
