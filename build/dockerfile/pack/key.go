package pack

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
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
	shape, source := sha256.New(), sha256.New()
	k := keys{settled: true}
	fmt.Fprintln(shape, epoch.Unix())
	first := map[*filetree.Body]int{}
	for i, change := range changes {
		fmt.Fprintf(shape, "%q %d %d %d %q %q %d %d\n",
			change.Path, change.Mode, change.UID, change.GID, change.Target, change.Capability, change.Major, change.Minor)
		body := change.Body
		if body == nil {
			continue
		}
		if linked, ok := first[body]; ok {
			fmt.Fprintln(shape, "link", linked)
			continue
		}
		first[body], k.size = i, k.size+body.Size
		if body.Archive == nil {
			fmt.Fprintf(shape, "body %d %q\n", body.Size, body.Data)
		} else {
			fmt.Fprintln(shape, "member", body.Size, body.Position, body.Archive.Digest)
			body = body.Archive.File
		}
		if body != nil && body.Path != "" {
			fmt.Fprintf(source, "%q %s\n", body.Path, body.Stamp)
			k.settled = k.settled && body.Stamp != ""
		}
	}
	k.shape = "shape " + hex.EncodeToString(shape.Sum(nil))
	k.source = k.shape + " source " + hex.EncodeToString(source.Sum(nil))
	return k
}
