package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/everyarch/everyarch/internal/fscopy"
)

const (
	annotationsName = "annotations.yaml"
	bundlePrefix    = "operators.operatorframework.io.bundle."
	manifestsKey    = bundlePrefix + "manifests.v1"
	// The whole bundle has to fit a ConfigMap of this size.
	maxAnnotationsSize = 1 << 20
)

// annotations is what cpb needs from an annotations.yaml.
type annotations struct {
	path      string
	manifests string
	ofBundle  bool
}

func readAnnotations(path string) (annotations, error) {
	found, err := parseFile(path)
	if err != nil {
		return annotations{}, fmt.Errorf("%s: %w", fscopy.Quote(path), err)
	}
	found.path = path
	return found, nil
}

func parseFile(path string) (annotations, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return annotations{}, errors.Unwrap(err)
	case !info.Mode().IsRegular():
		return annotations{}, errors.New("not a regular file")
	case info.Size() > maxAnnotationsSize:
		return annotations{}, errors.New("larger than the limit of 1 MiB")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return annotations{}, errors.Unwrap(err)
	}
	return parseAnnotations(data)
}

// parseAnnotations works on nodes, because decoding would refuse what OLM has long accepted: a repeated key.
func parseAnnotations(data []byte) (found annotations, err error) {
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		return found, err
	}
	mapping := entries(&document)["annotations"]
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return found, errors.New(`no "annotations:" map at the top level`)
	}
	for key, value := range entries(mapping) {
		found.ofBundle = found.ofBundle || strings.HasPrefix(key, bundlePrefix)
		if key != manifestsKey || value.ShortTag() == "!!null" {
			continue
		}
		if value.Kind != yaml.ScalarNode {
			return found, fmt.Errorf("line %d: %s must be a path", value.Line, manifestsKey)
		}
		found.manifests = strings.TrimSpace(value.Value)
	}
	return found, nil
}

// entries returns a mapping's values, with aliases and merge keys resolved.
func entries(node *yaml.Node) map[string]*yaml.Node {
	values := map[string]*yaml.Node{}
	visited := map[*yaml.Node]bool{}
	var collect func(node *yaml.Node)
	collect = func(node *yaml.Node) {
		if node = unalias(node); visited[node] {
			return
		}
		visited[node] = true
		merged := node.Content
		if node.Kind == yaml.MappingNode {
			merged = nil
			// Backwards, since the last of a repeated key counts.
			for i := len(node.Content) - 2; i >= 0; i -= 2 {
				if key := unalias(node.Content[i]); key.ShortTag() == "!!merge" {
					merged = append(merged, node.Content[i+1])
				} else if values[key.Value] == nil {
					values[key.Value] = unalias(node.Content[i+1])
				}
			}
		}
		for _, child := range merged {
			collect(child)
		}
	}
	collect(node)
	return values
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Alias != nil {
		return node.Alias
	}
	return node
}
