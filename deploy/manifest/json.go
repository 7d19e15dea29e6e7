package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/everyarch/everyarch/images/store"
)

const maxJSONDepth = 1000

var jsonLiteral = regexp.MustCompile(`^(true|false|null|-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?)`)

// jsonReader reads what YAML cannot: values that follow each other, as in a catalog, and all of
// JSON's escapes. The library checks each value first, so the reader only finds where its parts are.
type jsonReader struct {
	file         *File
	offset, line int
}

// checkedJSON is decoded into for the syntax check alone.
type checkedJSON struct{}

func (*checkedJSON) UnmarshalJSON([]byte) error { return nil }

func parseJSON(file *File) (documents []*Node, err error) {
	reader, decoder := jsonReader{file: file, line: 1}, json.NewDecoder(bytes.NewReader(file.text))
	for {
		switch err := decoder.Decode(&checkedJSON{}); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, explainJSON(file, reader.offset)
		}
		document, err := reader.read(0)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

// explainJSON reads the value at an offset again, since a Decoder's errors do not say where in its stream they are.
func explainJSON(file *File, start int) error {
	err := json.Unmarshal(file.text[start:], &checkedJSON{})
	syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
	if !isSyntax || syntax.Error() == "unexpected end of JSON input" {
		return file.errorAt(len(file.text), errors.New("the JSON ends too early"))
	}
	return file.errorAt(start+int(syntax.Offset)-1, fmt.Errorf("not valid JSON: %w", err))
}

// next moves to the next token, and returns its first byte.
func (r *jsonReader) next() byte {
	for text := r.file.text; ; r.offset++ {
		switch b := text[r.offset]; {
		case b == '\n', b == '\r' && text[r.offset+1] != '\n':
			r.line++
		case !isBlank(b) && b != ',' && b != ':':
			return b
		}
	}
}

func (r *jsonReader) read(depth int) (node *Node, err error) {
	first := r.next()
	node = &Node{file: r.file, line: r.line, span: span{start: r.offset}}
	switch {
	case depth > maxJSONDepth:
		err = node.Errorf("%w: values are nested more than %d deep", store.ErrLimit, maxJSONDepth)
	case first == '{':
		err = r.readObject(node, depth)
	case first == '[':
		err = r.readArray(node, depth)
	case first == '"':
		node.text, err = r.readString()
	default:
		node.text, node.literal = r.readLiteral(), true
	}
	node.end = r.offset
	return node, err
}

func (r *jsonReader) readString() (text string, err error) {
	start := r.offset
	r.offset = closingQuote(r.file.text, start)
	written := r.file.text[start:r.offset]
	if bytes.IndexByte(written, '\\') < 0 {
		return string(written[1 : len(written)-1]), nil
	}
	err = json.Unmarshal(written, &text)
	return text, err
}

// readLiteral gives null as the empty text.
func (r *jsonReader) readLiteral() string {
	written := jsonLiteral.Find(r.file.text[r.offset:])
	r.offset += len(written)
	if string(written) == "null" {
		return ""
	}
	return string(written)
}

func (r *jsonReader) readArray(node *Node, depth int) error {
	node.kind, node.flow, node.children = sequence, true, &children{}
	for r.offset++; r.next() != ']'; {
		item, err := r.read(depth + 1)
		if err != nil {
			return err
		}
		node.items, node.entries = append(node.items, item), append(node.entries, item.span)
	}
	r.offset++
	return nil
}

func (r *jsonReader) readObject(node *Node, depth int) error {
	node.kind, node.flow, node.children = mapping, true, &children{}
	for r.offset++; r.next() != '}'; {
		start := r.offset
		key, err := r.readString()
		if err != nil {
			return err
		}
		value, err := r.read(depth + 1)
		if err != nil {
			return err
		}
		node.pairs, node.entries = append(node.pairs, Pair{key, value}), append(node.entries, span{start, value.end})
	}
	node.pairs = distinct(node.pairs)
	r.offset++
	return nil
}
