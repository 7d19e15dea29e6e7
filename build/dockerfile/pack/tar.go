package pack

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/everyarch/everyarch/build/dockerfile/filetree"
)

var (
	typeFlags = map[fs.FileMode]byte{
		0: tar.TypeReg, fs.ModeDir: tar.TypeDir, fs.ModeSymlink: tar.TypeSymlink, fs.ModeNamedPipe: tar.TypeFifo,
		fs.ModeDevice: tar.TypeBlock, fs.ModeDevice | fs.ModeCharDevice: tar.TypeChar,
	}
	specialBits = map[fs.FileMode]int64{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000}
)

// header describes a change. Nothing in it depends on the host.
func header(change filetree.Change, epoch time.Time) *tar.Header {
	h := &tar.Header{
		Typeflag: typeFlags[change.Mode.Type()], Name: change.Path, Linkname: change.Target, Mode: int64(change.Mode.Perm()),
		Uid: change.UID, Gid: change.GID, Devmajor: change.Major, Devminor: change.Minor, ModTime: epoch, Format: tar.FormatPAX,
	}
	for bit, value := range specialBits {
		if change.Mode&bit != 0 {
			h.Mode |= value
		}
	}
	if change.Mode.IsDir() {
		h.Name += "/"
	}
	if change.Capability != "" {
		h.PAXRecords = map[string]string{filetree.CapabilityRecord: change.Capability}
	}
	return h
}

// tarWriter writes a layer: first what can be read in any order, then the members of
// each archive in that archive's order, so that nothing is unpacked or held in memory.
type tarWriter struct {
	*tar.Writer
	epoch   time.Time
	written map[*filetree.Body]string
	buffer  []byte
}

func writeTar(ctx context.Context, out io.Writer, changes []filetree.Change, epoch time.Time) error {
	w := tarWriter{Writer: tar.NewWriter(cancelable{ctx, out}), epoch: epoch, written: map[*filetree.Body]string{}, buffer: make([]byte, 128<<10)}
	var archives []*filetree.Archive
	waiting := map[*filetree.Archive]map[int][]filetree.Change{}
	for _, change := range changes {
		if body := change.Body; body != nil && body.Archive != nil && body.Size > 0 {
			if waiting[body.Archive] == nil {
				archives, waiting[body.Archive] = append(archives, body.Archive), map[int][]filetree.Change{}
			}
			waiting[body.Archive][body.Position] = append(waiting[body.Archive][body.Position], change)
		} else if err := w.write(change, nil); err != nil {
			return err
		}
	}
	for _, archive := range archives {
		for len(waiting[archive]) > 0 {
			if err := w.writeMembers(ctx, archive, waiting[archive]); err != nil {
				return err
			}
		}
	}
	return w.Close()
}

// writeMembers reads an archive once, to its end so that its digest is checked.
// A second copy of a member, other than a hard link, is left waiting.
func (w tarWriter) writeMembers(ctx context.Context, archive *filetree.Archive, waiting map[int][]filetree.Change) error {
	unseen := len(waiting)
	err := archive.Walk(ctx, func(position int, _ *tar.Header, content io.Reader) error {
		changes := waiting[position]
		if changes == nil {
			return nil
		}
		unseen--
		delete(waiting, position)
		for _, change := range changes {
			if change.Body != changes[0].Body {
				waiting[position] = append(waiting[position], change)
			} else if err := w.write(change, content); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && unseen > 0 {
		return fmt.Errorf("an archive %w", errChanged)
	}
	return err
}

var errChanged = errors.New("changed during the build; build again")

// write adds one entry. A nil content is read from the body.
func (w tarWriter) write(change filetree.Change, content io.Reader) error {
	h, body := header(change, w.epoch), change.Body
	if first, ok := w.written[body]; ok {
		h.Typeflag, h.Linkname = tar.TypeLink, first
	} else if body != nil {
		h.Size, w.written[body] = body.Size, change.Path
	}
	if err := w.WriteHeader(h); err != nil || h.Size == 0 {
		return err
	}
	if content == nil {
		file, err := body.Open()
		if err != nil {
			return err
		}
		defer file.Close()
		content = file
	}
	// The wrapper hides WriteTo, which would allocate a buffer for each file.
	count, err := io.CopyBuffer(w.Writer, struct{ io.Reader }{content}, w.buffer)
	if errors.Is(err, tar.ErrWriteTooLong) || err == nil && count != h.Size {
		return fmt.Errorf("the source of /%s %w", change.Path, errChanged)
	}
	return err
}

// cancelable stops a long copy when its context ends.
type cancelable struct {
	ctx context.Context
	out io.Writer
}

func (c cancelable) Write(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.out.Write(p)
}
