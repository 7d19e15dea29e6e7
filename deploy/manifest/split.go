package manifest

import (
	"bytes"
	"math"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
)

// minPart is the least YAML that is worth a goroutine, in bytes.
const minPart = 256 << 10

// parseYAML reads a long stream on every core. If a part fails, the whole is read again in one
// piece, which gives the right line, and finds an anchor that is in another part.
func parseYAML(file *File) ([]*Node, error) {
	whole := span{0, len(file.text)}
	parts := splitDocuments(file.text, max(minPart, len(file.text)/runtime.GOMAXPROCS(0)))
	if len(parts) == 1 {
		return parseDocuments(file, whole, 1)
	}
	documents := make([][]*Node, len(parts))
	var group errgroup.Group
	counter := cursor{line: 1}
	for i, part := range parts {
		counter.text = file.text[:part.start]
		counter.seek(math.MaxInt, 0)
		firstLine := counter.line
		group.Go(func() (err error) {
			documents[i], err = parseDocuments(file, part, firstLine)
			return err
		})
	}
	if group.Wait() != nil {
		return parseDocuments(file, whole, 1)
	}
	return slices.Concat(documents...), nil
}

// splitDocuments cuts text into parts of at least a size, at lines of ---, which no value can hold.
func splitDocuments(text []byte, size int) (parts []span) {
	const marker = "\n---"
	start := 0
	for at := size; at < len(text); {
		found := bytes.Index(text[at:], []byte(marker))
		if found < 0 {
			break
		}
		cut := at + found + 1
		at += found + len(marker)
		if at < len(text) && isBlank(text[at]) {
			parts = append(parts, span{start, cut})
			start, at = cut, cut+size
		}
	}
	return append(parts, span{start, len(text)})
}
