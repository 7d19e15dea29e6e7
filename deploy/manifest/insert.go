package manifest

import (
	"bytes"
	"slices"
	"strings"
)

// Put sets a key of a mapping, which it adds if need be. Only a scalar may replace a scalar
// that has a value.
func (e *Editor) Put(parent *Node, key string, value *Node) {
	old := parent.Get(key)
	switch {
	case !e.owns(parent):
	case old == nil || old.shared && (old.start < parent.start || old.start > parent.end):
		// A key that a merge brought in is overridden here.
		pair := Pair{key, value}
		e.insert(parent, len(parent.entries), []string{pair.inline()}, pair.block())
	case value.kind == scalar:
		e.Set(old, value.text)
	case parent.flow:
		e.splice(old.file, old.span, value.inline())
	default:
		text, end := old.file.text, lineEnd(old.file.text, old.end)
		e.splice(old.file, span{len(bytes.TrimRight(text[:old.start], " \t")), old.end}, "")
		e.splice(old.file, span{end, end}, parent.below(end, Pair{key, value}.block()[1:]))
	}
}

// Append adds items to the sequence under a key of a mapping, which it creates if need be.
func (e *Editor) Append(parent *Node, key string, items ...*Node) {
	switch list := parent.Get(key); {
	case len(items) == 0:
	case len(list.Items()) == 0:
		e.Put(parent, key, List(items...))
	default:
		e.Insert(list, len(list.items), items...)
	}
}

// Insert adds items to a sequence, before the item at a position or at its end.
func (e *Editor) Insert(list *Node, position int, items ...*Node) {
	if len(items) == 0 || !e.owns(list) {
		return
	}
	var inline []string
	for _, item := range items {
		inline = append(inline, item.inline())
	}
	e.insert(list, position, inline, List(items...).block())
}

func (e *Editor) insert(n *Node, position int, inline, block []string) {
	file, atEnd := n.file, position == len(n.entries)
	add := func(at int, text string) { e.splice(file, span{at, at}, text) }
	switch {
	case n.flow && len(n.entries) == 0:
		add(n.start+1, strings.Join(inline, ", "))
	case n.flow && atEnd:
		add(n.entries[position-1].end, n.comma()+strings.Join(inline, n.comma()))
	case n.flow:
		add(n.entries[position].start, strings.Join(inline, n.comma())+n.comma())
	case position == 0:
		at := n.marker(0)
		add(at, strings.TrimLeft(n.below(at, append(block, "")), "\r\n "))
	default:
		at := lineEnd(file.text, n.entries[position-1].end)
		add(at, n.below(at, block))
	}
}

// Replace puts another item in the place of one of a sequence.
func (e *Editor) Replace(list *Node, position int, item *Node) {
	if !e.owns(list) {
		return
	}
	at := list.entries[position]
	if list.flow {
		e.splice(list.file, at, item.inline())
		return
	}
	at.start = list.marker(position)
	e.splice(list.file, at, strings.TrimLeft(list.below(at.start, List(item).block()), "\r\n "))
}

// InsertObject adds an object to a file, just before another.
func (e *Editor) InsertObject(before, object *Node) {
	file := before.file
	if list, position := findItem(file.Documents, before); list != nil {
		e.Insert(list, position, object)
		return
	}
	newline := file.newline(before.start)
	at, text := before.start, object.inline()+newline
	if !file.isJSON {
		at = documentStart(file.text, before.start)
		text = strings.Join(append(object.block(), "---", ""), newline)
		if bytes.HasPrefix(file.text[at:], []byte("---")) {
			text = "---" + newline + strings.TrimSuffix(text, "---"+newline)
		}
	}
	e.splice(file, span{at, at}, text)
}

// documentStart returns the start of the line at an offset, or of the comments just above it.
func documentStart(text []byte, at int) int {
	at = lineStart(text, at)
	for at > 0 && !bytes.HasPrefix(text[at:], []byte("---")) {
		above := lineStart(text, len(bytes.TrimRight(text[:at], "\r\n")))
		if text[above] != '#' {
			break
		}
		at = above
	}
	return at
}

// findItem returns the List or array that holds an object, if one does.
func findItem(nodes []*Node, object *Node) (list *Node, position int) {
	for _, node := range nodes {
		if node.kind == mapping {
			node = node.Get("items")
		}
		if position := slices.Index(node.Items(), object); position >= 0 {
			return node, position
		}
		if list, position := findItem(node.Items(), object); list != nil {
			return list, position
		}
	}
	return nil, 0
}

// marker returns where an entry of a block collection starts: at its key, or at its dash.
func (n *Node) marker(position int) int {
	switch text := n.file.text; {
	case n.kind == mapping:
		return n.entries[position].start
	case position == 0:
		return skipProperties(text, n.start)
	default:
		return skipFiller(text, n.entries[position-1].end)
	}
}

// below returns lines as entries of a block collection, each after a line break.
func (n *Node) below(at int, lines []string) string {
	first := n.marker(0)
	start := n.file.newline(at) + strings.Repeat(" ", first-lineStart(n.file.text, first))
	return start + strings.Join(lines, start)
}

// comma returns what separates the entries of a flow collection.
func (n *Node) comma() string {
	first := n.entries[0].start
	indent := n.file.text[lineStart(n.file.text, first):first]
	if len(bytes.TrimSpace(indent)) == 0 {
		return "," + n.file.newline(first) + string(indent)
	}
	return ", "
}
