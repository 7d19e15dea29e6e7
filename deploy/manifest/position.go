package manifest

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// The YAML library gives the line and column at which a node starts. This file finds its bytes.

// cursor turns lines and columns into offsets, in linear time as long as they mostly rise.
type cursor struct {
	text                 []byte
	offset, line, column int
}

func (c *cursor) seek(line, column int) int {
	for c.offset < len(c.text) && (c.line < line || c.line == line && c.column < column) {
		r, size := rune(c.text[c.offset]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRune(c.text[c.offset:])
		}
		c.offset += size
		c.column++
		if isBreak(r) && (r != '\r' || !bytes.HasPrefix(c.text[c.offset:], []byte("\n"))) {
			c.line, c.column = c.line+1, 1
		}
	}
	return c.offset
}

func isBreak(r rune) bool {
	return r == '\n' || r == '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029'
}

func isBlank(b byte) bool { return b == ' ' || b == '\t' || b == '\n' || b == '\r' }

func lineStart(text []byte, at int) int { return bytes.LastIndexAny(text[:at], "\r\n") + 1 }

func lineEnd(text []byte, at int) int {
	if length := bytes.IndexAny(text[at:], "\r\n"); length >= 0 {
		return at + length
	}
	return len(text)
}

// skipFiller passes blanks and comments.
func skipFiller(text []byte, at int) int {
	for at < len(text) && (isBlank(text[at]) || text[at] == '#') {
		if text[at] == '#' {
			at = lineEnd(text, at)
		} else {
			at++
		}
	}
	return at
}

// skipProperties passes a node's anchor and tag.
func skipProperties(text []byte, at int) int {
	for at < len(text) && (text[at] == '&' || text[at] == '!') {
		for at < len(text) && !isBlank(text[at]) {
			at++
		}
		at = skipFiller(text, at)
	}
	return at
}

// closingBracket returns the end of a flow collection whose last entry ends at the offset.
func closingBracket(text []byte, at int) int {
	at = skipFiller(text, min(at, len(text)))
	if at < len(text) && text[at] == ',' {
		at = skipFiller(text, at+1)
	}
	return min(at+1, len(text))
}

func scalarSpan(text []byte, at int, node *yaml.Node) span {
	if node.Value == "" && node.Style&^yaml.TaggedStyle == 0 {
		return span{at, at}
	}
	start := skipProperties(text, at)
	switch {
	case node.Style == 0 && bytes.HasPrefix(text[start:], []byte(node.Value)):
		return span{start, start + len(node.Value)}
	case node.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0:
		return span{start, closingQuote(text, start)}
	case node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		return span{start, endOfWords(text, lineEnd(text, start), node.Value)}
	}
	return span{start, endOfWords(text, start, node.Value)}
}

func closingQuote(text []byte, start int) int {
	if start >= len(text) {
		return len(text)
	}
	quote := text[start]
	for at := start + 1; at < len(text); at++ {
		switch {
		case text[at] != quote && text[at] != '\\':
		case quote == '"' && text[at] == '\\', quote == '\'' && bytes.HasPrefix(text[at:], []byte("''")):
			at++
		case text[at] == quote:
			return at + 1
		}
	}
	return len(text)
}

// endOfWords relies on unquoted scalars having no escapes: only their blanks differ from the text.
func endOfWords(text []byte, at int, value string) int {
	for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ' ' || r == '\t' || r == '\n' }) {
		at += max(0, bytes.Index(text[at:], []byte(word)))
		at = min(at+len(word), len(text))
	}
	return at
}

// locator finds words of a scalar's value in its written form, each after the one before.
type locator struct {
	value string
	raw   []byte
	// valueAt and rawAt are past the last word, and lines counts the line breaks before it.
	valueAt, rawAt, lines int
}

// hidingEscape matches the escapes that can stand for part of a reference.
var hidingEscape = regexp.MustCompile(`\\([/xU\r\n]|u00(2[d-fD-F]|3[0-9aA]|[4-7]))`)

func (n *Node) locator() *locator {
	l := &locator{value: n.text, raw: n.raw()}
	switch {
	case len(l.raw) == 0:
	case l.raw[0] == '|' || l.raw[0] == '>':
		l.rawAt = lineEnd(l.raw, 0)
	case l.raw[0] == '"' && bytes.IndexByte(l.raw, '\\') >= 0 && hidingEscape.Match(l.raw):
		l.raw = nil
	}
	return l
}

// find returns where the word at an offset of the value is written, or -1 if escapes hide it.
func (l *locator) find(offset int, word string) int {
	from := l.rawAt
	for range strings.Count(l.value[l.valueAt:offset], word) + 1 {
		next := bytes.Index(l.raw[min(l.rawAt, len(l.raw)):], []byte(word))
		if next < 0 {
			l.raw, l.valueAt = nil, offset+len(word)
			return -1
		}
		l.rawAt += next + len(word)
	}
	l.valueAt = offset + len(word)
	l.lines += bytes.Count(l.raw[from:l.rawAt], []byte("\n"))
	return l.rawAt - len(word)
}
