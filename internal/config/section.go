package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Item is one entry of a Section. Its fields have yaml tags.
type Item interface{ Validate() error }

// Section is a list of structured entries, which only everyarch.yaml can hold.
type Section[T Item] struct{ key string }

// sectionRow is a Section without its type parameter.
type sectionRow struct {
	list     reflect.Type
	validate func(*yaml.Node) error
}

var sections = map[string]sectionRow{}

func section[T Item](key string) Section[T] {
	s := Section[T]{key}
	sections[key] = sectionRow{reflect.TypeFor[[]T](), s.validate}
	return s
}

// In returns the section's entries. Load has validated them.
func (s Section[T]) In(c *Config) (items []T) {
	if node := c.file.sections[s.key]; node != nil {
		_ = node.Decode(&items)
	}
	return items
}

// Line returns the line of the entry at a position.
func (s Section[T]) Line(c *Config, position int) int {
	return c.file.sections[s.key].Content[position].Line
}

func (s Section[T]) validate(node *yaml.Node) error {
	var items []T
	// Decoding comes first, because the library refuses runaway aliases.
	decodeErr := node.Decode(&items)
	if _, mistyped := decodeErr.(*yaml.TypeError); decodeErr != nil && !mistyped { //nolint:errorlint // never wrapped
		return decodeErr
	}
	if err := checkShape(s.key, node, reflect.TypeFor[[]T]()); err != nil {
		return err
	}
	if decodeErr != nil {
		return decodeErr
	}
	for i, item := range items {
		if err := item.Validate(); err != nil {
			return fmt.Errorf("line %d: %w", node.Content[i].Line, err)
		}
	}
	return nil
}

// checkShape finds unknown keys and values of the wrong shape, and names them in the user's terms.
// A struct that also has a short form, as one value, implements yaml.Unmarshaler or encoding.TextUnmarshaler.
func checkShape(name string, node *yaml.Node, want reflect.Type) error {
	node = unalias(node)
	switch kind := want.Kind(); {
	case isNull(node):
		return nil
	case kind == reflect.Pointer:
		return checkShape(name, node, want.Elem())
	case node.Kind == yaml.ScalarNode && hasShortForm(want):
		return nil
	case kind == reflect.Slice:
		if node.Kind != yaml.SequenceNode {
			return fmt.Errorf("line %d: %s takes a list, such as [a, b] or lines that start with \"- \"", node.Line, name)
		}
		for _, item := range node.Content {
			if isNull(item) {
				return fmt.Errorf("line %d: an empty entry in %s", item.Line, name)
			}
			if err := checkShape("an entry of "+name, item, want.Elem()); err != nil {
				return err
			}
		}
	case kind == reflect.Map:
		return eachKey(node, func(key string, _ int, value *yaml.Node) error { return checkShape(key, value, want.Elem()) })
	case kind == reflect.Struct:
		fields := yamlFields(want)
		return eachKey(node, func(key string, line int, value *yaml.Node) error {
			if fields[key] == nil {
				return unknownKey(key, line, slices.Collect(maps.Keys(fields)))
			}
			return checkShape(key, value, fields[key])
		})
	case node.Kind != yaml.ScalarNode:
		return fmt.Errorf("line %d: %s takes one value; quote it if it holds \": \" or starts with { or [", node.Line, name)
	}
	return nil
}

func hasShortForm(t reflect.Type) bool {
	_, fromYAML := reflect.PointerTo(t).MethodByName("UnmarshalYAML")
	_, fromText := reflect.PointerTo(t).MethodByName("UnmarshalText")
	return fromYAML || fromText
}

func yamlFields(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		switch name, option, _ := strings.Cut(field.Tag.Get("yaml"), ","); {
		case option == "inline":
			maps.Copy(fields, yamlFields(field.Type))
		case name != "" && name != "-":
			fields[name] = field.Type
		}
	}
	return fields
}
