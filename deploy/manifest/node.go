// Package manifest reads Kubernetes and Compose files, finds the images that they name,
// and edits them without disturbing any other byte.
package manifest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/finding"
)

type kind uint8

const (
	scalar kind = iota
	sequence
	mapping
)

// span is a range of bytes in a file's text.
type span struct{ start, end int }

// Node is a YAML or JSON value, with aliases and merge keys resolved.
// Reading a nil Node gives nothing, so that lookups can be chained.
type Node struct {
	text string
	// children is nil in a scalar. Most nodes are, and a catalog has millions.
	*children

	file *File
	line int
	span
	// anchor is the scalar that this alias repeats. nextAlias leads from an anchor through all its aliases.
	anchor, nextAlias *Node

	kind kind
	// literal marks a number, a boolean or null.
	literal bool
	// flow marks a collection in brackets.
	flow bool
	// shared marks what is inside a collection that an alias repeats.
	shared bool
}

type children struct {
	items []*Node
	pairs []Pair
	// entries holds where each item or pair is written.
	entries []span
}

// Pair is an entry of a mapping.
type Pair struct {
	Key   string
	Value *Node
}

// Get follows a path of keys.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		at := slices.IndexFunc(n.Pairs(), func(p Pair) bool { return p.Key == key })
		if at < 0 {
			return nil
		}
		n = n.pairs[at].Value
	}
	return n
}

// Text returns the scalar at a path of keys. Null is empty.
func (n *Node) Text(keys ...string) string {
	if n = n.Get(keys...); n == nil {
		return ""
	}
	return n.text
}

// Items returns the items of the sequence at a path of keys.
func (n *Node) Items(keys ...string) []*Node {
	if n = n.Get(keys...); n == nil || n.kind == scalar {
		return nil
	}
	return n.items
}

// Texts returns the scalars of the sequence at a path of keys.
func (n *Node) Texts(keys ...string) (texts []string) {
	for _, item := range n.Items(keys...) {
		texts = append(texts, item.text)
	}
	return texts
}

// Pairs returns the entries of the mapping at a path of keys.
func (n *Node) Pairs(keys ...string) []Pair {
	if n = n.Get(keys...); n == nil || n.kind == scalar {
		return nil
	}
	return n.pairs
}

// IsTrue reports whether the scalar at a path of keys is true in YAML 1.1, which kubectl reads.
func (n *Node) IsTrue(keys ...string) bool {
	return slices.Contains([]string{"true", "yes", "on", "y"}, strings.ToLower(n.Text(keys...)))
}

// Source returns where the node is written.
func (n *Node) Source() finding.Source { return n.sourceBelow(0) }

func (n *Node) sourceBelow(lines int) finding.Source {
	if n.file.origin != nil {
		return *n.file.origin
	}
	return finding.Source{File: n.file.Name, Line: n.line + lines}
}

// Embedded reports whether the node comes from inside an image or an encoded value.
func (n *Node) Embedded() bool { return n.file.origin != nil }

// Errorf returns an error that starts with the node's file and line.
func (n *Node) Errorf(format string, args ...any) error {
	source := n.Source()
	return fmt.Errorf("%s:%d: %w", source.File, source.Line, fmt.Errorf(format, args...))
}

func (n *Node) isNull() bool { return n == nil || n.literal && n.text == "" }

func (n *Node) raw() []byte { return n.file.text[n.start:n.end] }

// distinct keeps the last pair of each key, as kubectl does.
func distinct(pairs []Pair) []Pair {
	position := map[string]int{}
	kept := pairs[:0]
	for _, pair := range pairs {
		if at, repeated := position[pair.Key]; repeated {
			kept[at] = pair
			continue
		}
		position[pair.Key] = len(kept)
		kept = append(kept, pair)
	}
	return kept
}
