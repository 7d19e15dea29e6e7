package manifest

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/textfile"
)

// Aliases may repeat aliasFactor times a file's size, and aliasAllowance bytes more.
const (
	aliasFactor    = 10
	aliasAllowance = 8 << 20
	nodeWeight     = 16
)

// yamlReader turns the library's nodes into ours, in the order in which they are written.
type yamlReader struct {
	file        *File
	cursor      cursor
	anchors     map[*yaml.Node]anchored
	linesBefore int
	// weight is the size of all that was read, with aliases expanded. The aliases' part is taken from mayRepeat.
	weight, mayRepeat int
}

type anchored struct {
	node   *Node
	weight int
}

// parseDocuments reads a part of a file, which gets its share of what aliases may repeat.
func parseDocuments(file *File, part span, firstLine int) (documents []*Node, err error) {
	text := file.text[part.start:part.end]
	reader := yamlReader{
		file: file, cursor: cursor{text: file.text, offset: part.start, line: 1, column: 1}, linesBefore: firstLine - 1,
		anchors: map[*yaml.Node]anchored{}, mayRepeat: aliasFactor * len(text),
	}
	if part.start == 0 {
		reader.mayRepeat += aliasAllowance
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, explainYAML(file, err)
		}
		root, _, err := reader.read(document.Content[0])
		if err != nil {
			return nil, err
		}
		if !root.isNull() {
			documents = append(documents, root)
		}
	}
}

// read also returns where the value is written, which for an alias is not where its node is.
func (r *yamlReader) read(from *yaml.Node) (*Node, span, error) {
	at := r.cursor.seek(from.Line, from.Column)
	node := &Node{file: r.file, line: r.linesBefore + from.Line, span: span{at, at}}
	if from.Kind == yaml.AliasNode {
		node.end = min(at+len("*")+len(from.Value), len(r.file.text))
		repeated, err := r.repeat(from.Alias, node)
		return repeated, node.span, err
	}
	before := r.weight
	r.weight += nodeWeight + len(from.Value)
	if from.Kind == yaml.ScalarNode {
		node.span = scalarSpan(r.file.text, at, from)
		node.literal = from.Tag != "!!str"
		if from.Tag != "!!null" {
			node.text = from.Value
		}
	} else if err := r.readCollection(from, node); err != nil {
		return nil, span{}, err
	}
	if from.Anchor != "" {
		r.anchors[from] = anchored{node, r.weight - before}
	}
	return node, span{at, node.end}, nil
}

func (r *yamlReader) repeat(anchor *yaml.Node, alias *Node) (*Node, error) {
	target, complete := r.anchors[anchor]
	if !complete {
		return nil, alias.Errorf("an alias refers to a value that contains it")
	}
	r.weight += target.weight
	r.mayRepeat -= target.weight
	if r.mayRepeat < 0 {
		return nil, alias.Errorf("%w: aliases expand to more than %d times the file's size", store.ErrLimit, aliasFactor)
	}
	if target.node.kind != scalar {
		target.node.share()
		return target.node, nil
	}
	alias.text, alias.literal, alias.anchor = target.node.text, target.node.literal, target.node
	alias.nextAlias, target.node.nextAlias = target.node.nextAlias, alias
	return alias, nil
}

func (n *Node) share() {
	if n.shared {
		return
	}
	n.shared = true
	for _, item := range n.Items() {
		item.share()
	}
	for _, pair := range n.Pairs() {
		pair.Value.share()
	}
}

func (r *yamlReader) readCollection(from *yaml.Node, node *Node) error {
	node.kind, node.flow = sequence, from.Style&yaml.FlowStyle != 0
	if node.flow {
		node.start = skipProperties(r.file.text, node.start)
		node.end = node.start + 1
	}
	node.children = &children{items: make([]*Node, len(from.Content)), entries: make([]span, len(from.Content))}
	for i, child := range from.Content {
		var err error
		if node.items[i], node.entries[i], err = r.read(child); err != nil {
			return err
		}
		node.end = max(node.end, node.entries[i].end)
	}
	if node.flow {
		node.end = closingBracket(r.file.text, node.end)
	}
	if from.Kind == yaml.MappingNode {
		return pairUp(from, node)
	}
	return nil
}

// pairUp turns a node's alternating keys and values into a mapping.
func pairUp(from *yaml.Node, node *Node) error {
	var merged []Pair
	own := make([]Pair, 0, len(node.items)/2)
	for i := 0; i+1 < len(node.items); i += 2 {
		key, value := node.items[i], node.items[i+1]
		node.entries[i/2] = span{node.entries[i].start, max(node.entries[i].end, node.entries[i+1].end)}
		switch {
		case key.kind == mapping && node.flow:
			// {{ .Values.name }} is valid YAML: a mapping whose key is a mapping.
			return node.Errorf("%w", errTemplate)
		case from.Content[i].Tag == "!!merge":
			merged = append(merged, value.Pairs()...)
			for _, source := range slices.Backward(value.Items()) {
				merged = append(merged, source.Pairs()...)
			}
		case strings.HasPrefix(key.text, "\u00a0"):
			return key.Errorf("%w", textfile.ErrNoBreakSpace)
		case key.text == "kind" && slices.ContainsFunc(own, isKind) && from.Column == 1:
			return key.Errorf("a second kind in one document; put a line of --- between objects")
		default:
			own = append(own, Pair{strings.TrimPrefix(key.text, "\ufeff"), value})
		}
	}
	node.kind, node.entries, node.items = mapping, slices.Clone(node.entries[:len(node.items)/2]), nil
	node.pairs = distinct(slices.Insert(own, 0, merged...))
	return nil
}

func isKind(p Pair) bool { return p.Key == "kind" }
