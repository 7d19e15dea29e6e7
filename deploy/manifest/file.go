package manifest

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/textfile"
)

// MaxFileSize bounds one file, in bytes.
const MaxFileSize = 512 << 20

// File is a stream of YAML documents or JSON values.
type File struct {
	Name string
	// Documents leaves out the empty ones.
	Documents []*Node

	text     []byte
	encoding encoding.Encoding
	isJSON   bool
	// variables are those that a Compose file is read with.
	variables map[string]string
	// origin stands in for every position, in a file that the user does not have.
	origin *finding.Source
}

// encodings lets an edited file be saved as it was found, by its byte order mark.
var encodings = map[string]encoding.Encoding{
	"\xef\xbb\xbf": unicode.UTF8BOM,
	"\xff\xfe":     unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
	"\xfe\xff":     unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
}

// read parses all that the reader has. A size that is known spares the buffer's growth, and refuses a huge file unread.
func read(name string, from io.Reader, size int64) (*File, error) {
	var data bytes.Buffer
	if size <= MaxFileSize {
		data.Grow(int(size) + bytes.MinRead)
		if _, err := data.ReadFrom(io.LimitReader(from, MaxFileSize+1)); err != nil {
			return nil, fmt.Errorf("reading %s: %w", name, err)
		}
	}
	if max(size, int64(data.Len())) > MaxFileSize {
		return nil, fmt.Errorf("%w: %s has more than %d MiB; split it", store.ErrLimit, name, MaxFileSize>>20)
	}
	return Parse(name, data.Bytes())
}

// Parse reads a file's content.
func Parse(name string, data []byte) (*File, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	file := &File{Name: name, text: text, encoding: encoding.Nop}
	for mark, found := range encodings {
		if bytes.HasPrefix(data, []byte(mark)) {
			file.encoding = found
		}
	}
	var jsonErr error
	if trimmed := bytes.TrimSpace(text); len(trimmed) > 0 && (trimmed[0] == '{' || trimmed[0] == '[') {
		if file.Documents, jsonErr = parseJSON(file); jsonErr == nil {
			file.isJSON = true
			return file, nil
		}
	}
	file.Documents, err = parseYAML(file)
	switch {
	case err == nil:
		return file, nil
	case jsonErr != nil && !helmAction.Match(text):
		return nil, jsonErr
	}
	return nil, err
}

// ParseEmbedded reads content that came out of an image or an encoded value. All of it is reported at origin.
func ParseEmbedded(name string, data []byte, origin finding.Source) (*File, error) {
	file, err := Parse(name, data)
	if err == nil {
		file.origin = &origin
	}
	return file, err
}

// Objects returns the file's mappings, with Lists and arrays replaced by their items.
func (f *File) Objects() []*Node { return flatten(nil, f.Documents) }

func flatten(objects, nodes []*Node) []*Node {
	for _, node := range nodes {
		switch {
		case node.kind == sequence:
			objects = flatten(objects, node.items)
		case strings.HasSuffix(node.Text("kind"), "List") && node.Get("items") != nil:
			objects = flatten(objects, node.Items("items"))
		case node.kind == mapping:
			objects = append(objects, node)
		}
	}
	return objects
}

func (f *File) errorAt(offset int, err error) error {
	return fmt.Errorf("%s:%d: %w", f.Name, 1+bytes.Count(f.text[:offset], []byte("\n")), err)
}

// newline returns the line ending in use at an offset.
func (f *File) newline(at int) string {
	end := lineEnd(f.text, at)
	if end == len(f.text) {
		end = lineEnd(f.text, 0)
	}
	switch rest := f.text[end:]; {
	case bytes.HasPrefix(rest, []byte("\r\n")):
		return "\r\n"
	case bytes.HasPrefix(rest, []byte("\r")):
		return "\r"
	}
	return "\n"
}

// Join makes one YAML stream of several files' content. That of one file stays as it is.
func Join(contents [][]byte) (stream []byte, err error) {
	if len(contents) == 1 {
		return contents[0], nil
	}
	for _, content := range contents {
		if content, err = textfile.Decode(content); err != nil {
			return nil, err
		}
		if len(stream) > 0 && !bytes.HasSuffix(stream, []byte("\n")) {
			stream = append(stream, '\n')
		}
		if !bytes.HasPrefix(content, []byte("---")) {
			stream = append(stream, "---\n"...)
		}
		stream = append(stream, content...)
	}
	return stream, nil
}
