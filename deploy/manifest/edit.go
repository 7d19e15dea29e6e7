package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/finding"
)

// Editor collects changes to parsed files, and leaves every other byte as it is.
// The zero value is ready. Nodes keep their old values.
type Editor struct {
	// Changes says what was done, for people.
	Changes []Change

	splices map[*File][]splice
	// values holds the scalars that are set whole; parts holds changes inside scalars, by offset.
	values map[*Node]string
	parts  map[*Node]map[int]part
	err    error
}

// Change describes one edit.
type Change struct {
	finding.Source
	Message string `json:"message"`
}

type splice struct {
	span
	text string
}

type part struct{ old, new string }

// Describe adds a line to Changes.
func (e *Editor) Describe(source finding.Source, format string, args ...any) {
	e.Changes = append(e.Changes, Change{source, fmt.Sprintf(format, args...)})
}

// Set gives a scalar another value, in the quotes that it has. Its aliases keep the old value.
func (e *Editor) Set(n *Node, text string) {
	if n.text == text || !e.owns(n) {
		return
	}
	if e.values == nil {
		e.values = map[*Node]string{}
	}
	e.values[n] = text
	for alias := n.nextAlias; alias != nil && n.anchor == nil; alias = alias.nextAlias {
		if _, set := e.values[alias]; !set {
			e.values[alias] = n.text
		}
	}
}

// Rename replaces a reference where it is written, and reports whether there is such a place.
// Aliases follow their anchor.
func (e *Editor) Rename(image Image, reference string) bool {
	if image.node == nil || image.node.Embedded() {
		return false
	}
	n := cmp.Or(image.node.anchor, image.node)
	if e.parts == nil {
		e.parts = map[*Node]map[int]part{}
	}
	if e.parts[n] == nil {
		e.parts[n] = map[int]part{}
	}
	e.parts[n][image.offset] = part{image.Reference, reference}
	return true
}

// owns reports whether a change to n would change nothing else.
func (e *Editor) owns(n *Node) bool {
	if n.shared && e.err == nil {
		e.err = n.Errorf("an alias repeats this value elsewhere, so it cannot be changed alone; write the alias out")
	}
	return !n.shared
}

func (e *Editor) splice(file *File, at span, text string) {
	if e.splices == nil {
		e.splices = map[*File][]splice{}
	}
	e.splices[file] = append(e.splices[file], splice{at, text})
}

// Result returns a file's content after the changes, in the encoding that it had.
func (e *Editor) Result(file *File) (content []byte, changed bool, err error) {
	if e.err != nil {
		return nil, false, e.err
	}
	e.spliceScalars()
	splices := e.splices[file]
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	text, done := make([]byte, 0, len(file.text)), 0
	for _, s := range splices {
		if s.start < done {
			return nil, false, file.errorAt(s.start, errors.New("two changes overlap; make them by hand"))
		}
		text, done = append(append(text, file.text[done:s.start]...), s.text...), s.end
	}
	text = append(text, file.text[done:]...)
	changed = !bytes.Equal(text, file.text)
	if changed {
		if _, err := Parse(file.Name, text); err != nil {
			return nil, false, fmt.Errorf("the file's layout does not allow the change; make it by hand: %w", err)
		}
	}
	content, err = file.encoding.NewEncoder().Bytes(text)
	return content, changed, err
}

func (e *Editor) spliceScalars() {
	for n, text := range e.values {
		e.splice(n.file, n.span, n.restyled(text))
	}
	for n, parts := range e.parts {
		e.splice(n.file, n.span, n.withParts(parts))
	}
	e.values, e.parts = nil, nil
}

// restyled returns text as it should be written in the scalar's place.
func (n *Node) restyled(text string) string {
	switch raw := n.raw(); {
	case n.file.isJSON || bytes.HasPrefix(raw, []byte(`"`)):
		return quoted(text)
	case len(raw) == 0:
		return " " + plainOrQuoted(text)
	case raw[0] == '\'' && !strings.Contains(text, "\n"):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return plainOrQuoted(text)
}

// withParts returns the scalar as written, with parts of its value replaced.
func (n *Node) withParts(parts map[int]part) string {
	raw, written, locator := string(n.raw()), map[int]part{}, n.locator()
	for _, offset := range slices.Sorted(maps.Keys(parts)) {
		p := parts[offset]
		at := locator.find(offset, p.old)
		if at < 0 {
			return quoted(replaceParts(n.text, parts))
		}
		written[at] = p
	}
	return replaceParts(raw, written)
}

func replaceParts(text string, parts map[int]part) string {
	var out strings.Builder
	done := 0
	for _, at := range slices.Sorted(maps.Keys(parts)) {
		out.WriteString(text[done:at])
		out.WriteString(parts[at].new)
		done = at + len(parts[at].old)
	}
	return out.String() + text[done:]
}
