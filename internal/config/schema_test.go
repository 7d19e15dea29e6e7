package config

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/everyarch/everyarch/internal/testkit"
)

var update = flag.Bool("update", false, "rewrite the generated schema")

const schemaPath = "../../docs/schema/everyarch.schema.json"

// schema is the part of JSON Schema that the file needs.
type schema struct {
	Dialect     string            `json:"$schema,omitempty"`
	Description string            `json:"description,omitempty"`
	Type        []string          `json:"type,omitempty"`
	Items       *schema           `json:"items,omitempty"`
	Properties  map[string]schema `json:"properties,omitempty"`
	Patterns    map[string]schema `json:"patternProperties,omitempty"`
	Additional  *bool             `json:"additionalProperties,omitempty"`
}

// scalar is text, which YAML may also have read as a number or a boolean.
var scalar = []string{"string", "number", "boolean"}

func schemaOf(t reflect.Type) (s schema) {
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem())
	case reflect.Slice:
		s = schema{Type: []string{"array", "null"}, Items: new(schemaOf(t.Elem()))}
	case reflect.Map:
		s = schema{Type: []string{"object"}, Patterns: map[string]schema{"": schemaOf(t.Elem())}}
	case reflect.Struct:
		s = schema{Type: []string{"object"}, Properties: map[string]schema{}, Additional: new(false)}
		for name, field := range yamlFields(t) {
			s.Properties[name] = schemaOf(field)
		}
	default:
		return schema{Type: scalar}
	}
	if hasShortForm(t) {
		s.Type = append(s.Type, "string")
	}
	return s
}

func TestSchemaIsCurrent(t *testing.T) {
	root := schema{
		Dialect: "https://json-schema.org/draft/2020-12/schema", Description: FileName, Type: []string{"object"},
		Properties: map[string]schema{}, Patterns: map[string]schema{"^x-": {Description: "holds YAML anchors"}}, Additional: new(false),
	}
	for _, entry := range table {
		s := schema{Description: strings.ReplaceAll(entry.Usage, "`", ""), Type: scalar}
		switch entry.Shape {
		case Switch:
			s.Type = []string{"boolean"}
		case List, Repeated:
			s.Type, s.Items = append([]string{"array"}, scalar...), &schema{Type: scalar}
		case Single:
		}
		root.Properties[entry.Key], root.Properties[entry.Flag] = s, s
	}
	for key, section := range sections {
		root.Properties[key] = schemaOf(section.list)
	}
	text, err := json.MarshalIndent(root, "", "  ")
	testkit.Check(t, err)
	// One line for a list of types.
	compact := regexp.MustCompile(`\[[^\]{]*\]`).ReplaceAllStringFunc(string(text), func(list string) string {
		return strings.ReplaceAll(strings.Join(strings.Fields(list), ""), ",", ", ")
	})
	testkit.Generated(t, schemaPath, compact+"\n", *update)
}

// TestTheManualsConfigsLoad also holds the schema to them, and to the project's own file.
func TestTheManualsConfigsLoad(t *testing.T) {
	compiled, err := jsonschema.NewCompiler().Compile(schemaPath)
	testkit.Check(t, err)
	validate := func(text string) error {
		var value map[string]any
		testkit.Check(t, yaml.Unmarshal([]byte(text), &value))
		return compiled.Validate(value)
	}
	if validate("images: [{name: a, goo: [b]}]") == nil {
		t.Error("the schema accepts an unknown key")
	}
	own, err := os.ReadFile("../../" + FileName)
	testkit.Check(t, err)
	examples := []string{string(own)}
	pages, err := filepath.Glob("../../docs/*.md")
	testkit.Check(t, err)
	for _, page := range append(pages, "../../README.md") {
		content, err := os.ReadFile(page)
		testkit.Check(t, err)
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(content), -1) {
			switch key, _, _ := strings.Cut(block[1], ":"); {
			case key == "go" || key == "prebuilt":
				examples = append(examples, "images:\n- name: a\n  "+strings.ReplaceAll(block[1], "\n", "\n  "))
			case compiled.Properties[key] != nil:
				examples = append(examples, block[1])
			}
		}
	}
	for _, example := range examples {
		if _, err := parseFile(FileName, []byte(example)); err != nil {
			t.Errorf("%v\n%s", err, example)
		}
		if err := validate(example); err != nil {
			t.Errorf("%v\n%s", err, example)
		}
	}
	if len(examples) < 6 {
		t.Errorf("found only %d examples", len(examples))
	}
}
