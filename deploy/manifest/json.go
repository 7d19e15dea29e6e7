package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/everyarch/everyarch/images/store"
)

const maxJSONDepth = 1000

// jsonReader reads what YAML cannot: values that follow each other, as in a catalog, and all of JSON's escapes.
type jsonReader struct {
	file         *File
	decoder      *json.Decoder
	offset, line int
}

func parseJSON(file *File) (documents []*Node, err error) {
	reader := jsonReader{file: file, decoder: json.NewDecoder(bytes.NewReader(file.text)), line: 1}
	reader.decoder.UseNumber()
	for reader.advance() < len(file.text) {
		document, err := reader.read(0)
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return nil, file.errorAt(len(file.text), errors.New("the JSON ends too early"))
		case err != nil:
			return nil, file.errorAt(reader.advance(), fmt.Errorf("not valid JSON: %w", err))
		}
		documents = append(documents, document)
	}
	return documents, nil
}

// advance returns the offset of the next token, and counts the lines before it.
func (r *jsonReader) advance() int {
	r.offset = max(r.offset, int(r.decoder.InputOffset()))
	for text := r.file.text; r.offset < len(text) && (isBlank(text[r.offset]) || text[r.offset] == ',' || text[r.offset] == ':'); r.offset++ {
		if text[r.offset] == '\n' || text[r.offset] == '\r' && !bytes.HasPrefix(text[r.offset:], []byte("\r\n")) {
			r.line++
		}
	}
	return r.offset
}

func (r *jsonReader) read(depth int) (*Node, error) {
	if depth > maxJSONDepth {
		return nil, fmt.Errorf("%w: values are nested more than %d deep", store.ErrLimit, maxJSONDepth)
	}
	start := r.advance()
	node := &Node{file: r.file, line: r.line, span: span{start: start}}
	token, err := r.decoder.Token()
	switch token := token.(type) {
	case json.Delim:
		err = r.readCollection(node, token == '{', depth)
	case string:
		node.text = token
	case nil:
		node.literal = true
	default:
		node.text, node.literal = fmt.Sprint(token), true
	}
	node.end = int(r.decoder.InputOffset())
	return node, err
}

func (r *jsonReader) readCollection(node *Node, isObject bool, depth int) error {
	if node.kind, node.flow = sequence, true; isObject {
		node.kind = mapping
	}
	for r.decoder.More() {
		first, err := r.read(depth + 1)
		if err != nil {
			return err
		}
		value := first
		if !isObject {
			node.items = append(node.items, value)
		} else if value, err = r.read(depth + 1); err != nil {
			return err
		} else {
			node.pairs = append(node.pairs, Pair{first.text, value})
		}
		node.entries = append(node.entries, span{first.start, value.end})
	}
	node.pairs = distinct(node.pairs)
	r.advance()
	_, err := r.decoder.Token()
	return err
}
