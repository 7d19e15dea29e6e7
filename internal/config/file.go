package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/everyarch/everyarch/internal/textfile"
)

// FileName is the config file that is read from the working directory.
const FileName = "everyarch.yaml"

const maxFileSize = 1 << 20

// file is a parsed everyarch.yaml.
type file struct {
	path     string
	settings map[string]written
	sections map[string]*yaml.Node
}

// written is a setting as the file spells it, so that a tag of 1.10 is not the number 1.1.
type written struct {
	values []string
	line   int
}

func readFile(path string) (*file, error) {
	if path == "" {
		for _, name := range []string{FileName, "everyarch.yml"} {
			if _, err := os.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
				return readFile(name)
			}
		}
		return &file{}, nil
	}
	if info, err := os.Stat(path); err == nil && info.Size() > maxFileSize {
		return nil, fmt.Errorf("%s has %d bytes, and a config file may have %d", path, info.Size(), maxFileSize)
	}
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("reading the config file: %w", err)
	}
	return parseFile(path, text)
}

func parseFile(path string, text []byte) (*file, error) {
	f := &file{path: path, settings: map[string]written{}, sections: map[string]*yaml.Node{}}
	root, err := onlyDocument(text)
	if err == nil && root != nil {
		err = eachKey(root, f.read)
		if root.Kind == yaml.ScalarNode {
			err = textfile.ExplainYAML(text, err)
		}
	}
	if err != nil {
		// The library says "yaml: line 3: ...", and so do our own errors.
		message := strings.TrimPrefix(strings.TrimPrefix(err.Error(), "yaml: "), "unmarshal errors:\n  ")
		if place, found := strings.CutPrefix(message, "line "); found {
			return nil, fmt.Errorf("%s:%s", path, place)
		}
		return nil, fmt.Errorf("%s: %s", path, message)
	}
	return f, nil
}

func onlyDocument(text []byte) (root *yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, textfile.ExplainYAML(text, err)
		case isNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document; the settings belong in one", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

func (f *file) read(key string, line int, value *yaml.Node) error {
	if section, found := sections[key]; found {
		f.sections[key] = value
		return section.validate(value)
	}
	at := slices.IndexFunc(table, func(e *Entry) bool { return e.Key == key || e.Flag == key })
	switch {
	case at < 0 && strings.HasPrefix(key, "x-"):
		// As in Compose files, these only hold anchors.
		return nil
	case at < 0:
		known := slices.Collect(maps.Keys(sections))
		for _, e := range table {
			known = append(known, e.Key)
		}
		return unknownKey(key, line, known)
	case isNull(value):
		return nil
	}
	entry := table[at]
	if earlier, twice := f.settings[entry.Key]; twice {
		return fmt.Errorf("line %d: %s is another name for the setting on line %d", line, key, earlier.line)
	}
	values, err := f.valuesOf(entry, value)
	if err == nil {
		err = entry.validate(values)
	}
	if err != nil {
		return fmt.Errorf("line %d: %s: %w", line, key, err)
	}
	f.settings[entry.Key] = written{values, line}
	return nil
}

func (f *file) valuesOf(entry *Entry, node *yaml.Node) ([]string, error) {
	values := []string{node.Value}
	if node.Kind != yaml.ScalarNode {
		if entry.Shape == Single || entry.Shape == Switch {
			return nil, errors.New("this takes one value")
		}
		if node.Decode(&values) != nil {
			return nil, errors.New("this takes a value or a list of values")
		}
	}
	values = entry.split(values)
	for i, value := range values {
		if entry.IsPath && !filepath.IsAbs(value) && !strings.Contains(value, "://") {
			values[i] = filepath.Join(filepath.Dir(f.path), value)
		}
	}
	return values, nil
}

// eachKey visits a mapping in the order of the file, with aliases and merge keys resolved.
func eachKey(mapping *yaml.Node, visit func(key string, line int, value *yaml.Node) error) error {
	if mapping = unalias(mapping); mapping.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: expected KEY: VALUE lines here", mapping.Line)
	}
	var values map[string]yaml.Node
	if err := mapping.Decode(&values); err != nil {
		return err
	}
	lines := map[string]int{}
	for key, value := range values {
		lines[key] = value.Line
	}
	for i := 0; i < len(mapping.Content); i += 2 {
		lines[mapping.Content[i].Value] = mapping.Content[i].Line
	}
	keys := slices.Sorted(maps.Keys(values))
	slices.SortStableFunc(keys, func(a, b string) int { return lines[a] - lines[b] })
	for _, key := range keys {
		value := values[key]
		if err := visit(key, lines[key], unalias(&value)); err != nil {
			return err
		}
	}
	return nil
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func unknownKey(key string, line int, known []string) error {
	nearest, _ := Nearest(key, known)
	return fmt.Errorf("line %d: unknown key %q; did you mean %q?", line, key, nearest)
}
