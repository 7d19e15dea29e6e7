package manifest

import (
	"encoding/json"
	"regexp"
	"strings"
)

// String returns a scalar to insert.
func String(text string) *Node { return &Node{text: text} }

// List returns a sequence to insert.
func List(items ...*Node) *Node { return &Node{kind: sequence, children: &children{items: items}} }

// Map returns a mapping to insert.
func Map(pairs ...Pair) *Node { return &Node{kind: mapping, children: &children{pairs: pairs}} }

var (
	plainSafe = regexp.MustCompile(`^(-{1,2}[A-Za-z]|[A-Za-z/_]|[\d.]+:\d+/)([\w./:@=+-]*[\w/=])?$`)
	// YAML 1.1, which kubectl reads, does not take these for strings.
	plainKeyword = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
)

func quoted(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

func plainOrQuoted(text string) string {
	if plainSafe.MatchString(text) && !plainKeyword.MatchString(text) {
		return text
	}
	return quoted(text)
}

// inline renders the node as JSON on one line, which is also YAML's flow style.
func (n *Node) inline() string {
	var parts []string
	switch {
	case n.kind == sequence:
		for _, item := range n.Items() {
			parts = append(parts, item.inline())
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case n.kind == mapping:
		for _, pair := range n.Pairs() {
			parts = append(parts, pair.inline())
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case n.isNull():
		return "null"
	case n.literal && json.Valid([]byte(n.text)):
		return n.text
	}
	return quoted(n.text)
}

func (p Pair) inline() string { return quoted(p.Key) + ": " + p.Value.inline() }

// block renders the node as lines of YAML, with no indentation of its own.
func (n *Node) block() (lines []string) {
	for _, item := range n.Items() {
		lines = append(lines, hang("- ", item.block())...)
	}
	for _, pair := range n.Pairs() {
		lines = append(lines, pair.block()...)
	}
	switch {
	case lines != nil:
		return lines
	case n.kind == scalar && !n.literal:
		return []string{plainOrQuoted(n.text)}
	}
	return []string{n.inline()}
}

func (p Pair) block() []string {
	key, value := plainOrQuoted(p.Key)+":", p.Value.block()
	switch {
	case len(p.Value.Items()) > 0:
		return append([]string{key}, value...)
	case len(p.Value.Pairs()) > 0:
		return append([]string{key}, hang("  ", value)...)
	}
	return []string{key + " " + value[0]}
}

// hang puts a marker before the first line, and aligns the others with it.
func hang(marker string, lines []string) []string {
	for i := range lines {
		lines[i] = marker + lines[i]
		marker = strings.Repeat(" ", len(marker))
	}
	return lines
}
