package pack

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"time"

	"github.com/everyarch/everyarch/build/dockerfile/filetree"
)

// keys identify a layer without reading its files.
type keys struct {
	// shape covers all but the contents and places of this machine's files.
	shape string
	// source adds their places and stamps. It decides the layer's bytes if settled is true.
	source  string
	settled bool
	size    int64
}

func keysOf(changes []filetree.Change, epoch time.Time) keys {
	shape, source := fields{Hash: sha256.New()}, fields{Hash: sha256.New()}
	k := keys{settled: true}
	shape.add([]int64{epoch.Unix()})
	first := make(map[*filetree.Body]int, len(changes))
	for i, change := range changes {
		body := change.Body
		linked, isLink := first[body]
		if body == nil || isLink {
			body = &filetree.Body{Size: -1}
		} else {
			first[body], k.size = i, k.size+body.Size
		}
		content, file := "", body
		if body.Archive != nil {
			content, file = "archive "+body.Archive.Digest, body.Archive.File
		} else if body.Path == "" {
			content = "inline " + string(body.Data)
		}
		shape.add([]int64{int64(change.Mode), int64(change.UID), int64(change.GID), change.Major, change.Minor, int64(linked), body.Size, int64(body.Position)},
			change.Path, change.Target, change.Capability, content)
		if file != nil && file.Path != "" {
			source.add(nil, file.Path, file.Stamp)
			k.settled = k.settled && file.Stamp != ""
		}
	}
	k.shape = "shape " + hex.EncodeToString(shape.Sum(nil))
	k.source = k.shape + " source " + hex.EncodeToString(source.Sum(nil))
	return k
}

// fields hashes values so that no two lists of them run together.
type fields struct {
	hash.Hash
	buffer []byte
}

func (f *fields) add(numbers []int64, texts ...string) {
	f.buffer = f.buffer[:0]
	for _, number := range numbers {
		f.buffer = binary.AppendVarint(f.buffer, number)
	}
	for _, text := range texts {
		f.buffer = append(binary.AppendVarint(f.buffer, int64(len(text))), text...)
	}
	f.Write(f.buffer)
}
