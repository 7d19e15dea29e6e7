package gobuild

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Past these, looking at a tree would cost more than asking Go. The depth also ends a loop of links.
const (
	mostEntries = 50_000
	mostDepth   = 40
)

var errTooLarge = errors.New("the tree is too large to look at")

// stamp differs whenever a file's content does, since no program can set the time of a change.
// Changed is zero on a system that has no such time.
type stamp struct {
	Size, Modified, Changed int64
	Inode                   uint64
}

// survey sums up the names and stamps of the files in a tree.
type survey struct {
	sum [sha256.Size]byte
	// settled is when the clock of the file system has surely moved on from the last change.
	settled time.Time
}

type surveyor struct {
	survey
	hash    hash.Hash
	entries int
	// skipped holds the names and paths that are passed over.
	skipped   []string
	skipTests bool
}

func (s *surveyor) walk(root string) (survey, error) {
	s.hash = sha256.New()
	err := s.visit(root, 0)
	s.hash.Sum(s.sum[:0])
	return s.survey, err
}

func (s *surveyor) visit(path string, depth int) error {
	s.entries++
	if s.entries > mostEntries || depth > mostDepth {
		return errTooLarge
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	now := stampOf(info)
	if now.Changed == 0 {
		return errors.ErrUnsupported
	}
	s.note(now)
	if !info.IsDir() {
		record := append([]byte(path), 0)
		for _, number := range []uint64{uint64(now.Size), uint64(now.Modified), uint64(now.Changed), now.Inode} {
			record = binary.BigEndian.AppendUint64(record, number)
		}
		s.hash.Write(record)
		return nil
	}
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrPermission) {
		// Go cannot list it either.
		return nil
	}
	// Another module counts only where it is used, and then it is a tree of its own.
	isModule := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "go.mod" && e.Type().IsRegular() })
	if depth > 0 && isModule && !strings.Contains(filepath.ToSlash(path), "/vendor/") {
		return nil
	}
	for _, entry := range entries {
		name := entry.Name()
		child := path + string(filepath.Separator) + name
		if err == nil && !s.skips(name, child) {
			err = s.visit(child, depth+1)
		}
	}
	return err
}

func (s *surveyor) skips(name, path string) bool {
	return slices.Contains(s.skipped, name) || slices.Contains(s.skipped, path) || s.skipTests && strings.HasSuffix(name, "_test.go")
}

func (s *surveyor) note(file stamp) {
	tick := 20 * time.Millisecond
	if file.Changed%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	if settled := time.Unix(0, file.Changed).Add(tick); settled.After(s.settled) {
		s.settled = settled
	}
}
