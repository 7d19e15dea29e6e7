package fscopy

import (
	"errors"
	"io/fs"
	"math"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	bufferSize = 128 << 10
	pipeSize   = 1 << 20
)

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// handle is a bare descriptor. An os.File would cost more system calls than a small file's copy.
type handle int

func open(path string, flags int, mode fs.FileMode) (handle, error) {
	fd, err := retry(func() (int, error) { return unix.Open(path, flags|unix.O_CLOEXEC, uint32(mode)) })
	return handle(fd), err
}

func (h handle) Close() error { return unix.Close(int(h)) }

func retry(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

// transfer copies a file's content in the cheapest way that both file systems have.
func transfer(to, from handle, info fs.FileInfo) error {
	if !info.Mode().IsRegular() {
		return stream(to, from, math.MaxInt64, 0)
	}
	size := info.Size()
	var destination unix.Stat_t
	if size < bufferSize || unix.Fstat(int(to), &destination) != nil || destination.Mode&unix.S_IFMT != unix.S_IFREG {
		return stream(to, from, math.MaxInt64, size)
	}
	if unix.IoctlFileClone(int(to), int(from)) == nil {
		return nil
	}
	if raw(info).Blocks*512 < size {
		return transferSparse(to, from, size)
	}
	// Only a hint: ext4 fills blocks faster that were allocated at once. Elsewhere it costs time, or compression.
	if system := new(unix.Statfs_t); unix.Fstatfs(int(to), system) == nil && system.Type == unix.EXT4_SUPER_MAGIC {
		_ = unix.Fallocate(int(to), unix.FALLOC_FL_KEEP_SIZE, 0, size)
	}
	return splice(to, from, math.MaxInt64)
}

// transferSparse leaves holes as holes.
func transferSparse(to, from handle, size int64) error {
	for end := int64(0); ; {
		start, err := unix.Seek(int(from), end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return unix.Ftruncate(int(to), max(size, end))
		} else if err != nil && end == 0 {
			return splice(to, from, math.MaxInt64)
		} else if err != nil {
			return err
		}
		if end, err = unix.Seek(int(from), start, unix.SEEK_HOLE); err != nil {
			return err
		}
		for _, h := range []handle{from, to} {
			if _, err := unix.Seek(int(h), start, unix.SEEK_SET); err != nil {
				return err
			}
		}
		if err := splice(to, from, end-start); err != nil {
			return err
		}
	}
}

// splice copies up to limit bytes inside the kernel. Where that stops, for whatever
// reason, stream finds the true end or the true error. copy_file_range and sendfile
// do the same through a pipe of 64 KiB, which is slower.
func splice(to, from handle, limit int64) error {
	var pipe [2]int
	if unix.Pipe2(pipe[:], unix.O_CLOEXEC) != nil {
		return stream(to, from, limit, 0)
	}
	defer unix.Close(pipe[0])
	defer unix.Close(pipe[1])
	_, _ = unix.FcntlInt(uintptr(pipe[1]), unix.F_SETPIPE_SZ, pipeSize)
	move := func(from, to int, count int64) int64 {
		n, _ := unix.Splice(from, nil, to, nil, int(count), 0)
		return max(int64(n), 0) //nolint:unconvert // It is an int on 32-bit systems.
	}
	for held := int64(0); limit > 0; {
		if held == 0 {
			held = move(int(from), pipe[1], min(limit, pipeSize))
		}
		written := move(pipe[0], int(to), held)
		if written == 0 {
			if _, err := unix.Seek(int(from), -held, unix.SEEK_CUR); err != nil {
				return err
			}
			break
		}
		held, limit = held-written, limit-written
	}
	return stream(to, from, limit, 0)
}

// stream copies up to limit bytes. A short read of exactly size bytes is the whole file, which saves asking again.
func stream(to, from handle, limit, size int64) error {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	for limit > 0 {
		n, err := retry(func() (int, error) { return unix.Read(int(from), buffer[:min(limit, bufferSize)]) })
		if err != nil || n == 0 {
			return err
		}
		if limit -= int64(n); int64(n) == size && n < bufferSize {
			limit = 0
		}
		for rest := buffer[:n]; len(rest) > 0; rest = rest[n:] {
			if n, err = retry(func() (int, error) { return unix.Write(int(to), rest) }); err != nil {
				return err
			}
		}
	}
	return nil
}
