package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
)

// maxExpanded limits a document with its aliases written out.
const maxExpanded = 2 * MaxSize

// Fields returns the top-level values of a YAML mapping that are scalars, as they are written, by
// their keys in lower case. Null is left out, and of two equal keys the later wins. Nothing below
// the top is looked at, so aliases cost nothing.
func Fields(data []byte) (map[string]string, error) {
	root, err := parseYAML(data)
	if err != nil || root == nil {
		return nil, err
	}
	if root.Kind != yaml.MappingNode {
		return nil, errors.New("expected keys and values")
	}
	fields := map[string]string{}
	for i := 0; i < len(root.Content); i += 2 {
		key := root.Content[i]
		value := dealias(root.Content[i+1])
		if value.Kind == yaml.ScalarNode && value.ShortTag() != "!!null" {
			fields[strings.ToLower(key.Value)] = value.Value
		}
	}
	return fields, nil
}

func fromYAML(data []byte) ([]byte, error) {
	root, err := parseYAML(data)
	if err != nil {
		return nil, err
	}
	if root == nil {
		return []byte("{}"), nil
	}
	converter := yamlConverter{open: map[*yaml.Node]bool{}}
	value, err := converter.value(root, 0)
	if err != nil {
		return nil, err
	}
	return plainjson.Marshal(value)
}

// parseYAML returns nil for a file that holds nothing.
func parseYAML(data []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var root *yaml.Node
	for first := true; ; first = false {
		var next yaml.Node
		err := decoder.Decode(&next)
		switch {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil && strings.Contains(err.Error(), "cannot start any token"):
			return nil, fmt.Errorf("%w; indent with spaces and not tabs, and quote a value that starts with @, %% or `", err)
		case err != nil:
			return nil, err
		case len(next.Content) == 0 || next.Content[0].Kind == yaml.ScalarNode && next.Content[0].ShortTag() == "!!null":
		case !first:
			return nil, errors.New("the file holds more than one YAML document")
		default:
			root = next.Content[0]
		}
	}
}

func dealias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// yamlConverter turns nodes into values that JSON can hold. The library's own conversion compares
// each key of a mapping with every other, which takes minutes for 1 MiB of them.
type yamlConverter struct {
	// size counts the nodes and the bytes of text so far.
	size int
	// open holds the anchored nodes that are being converted.
	open map[*yaml.Node]bool
}

func (c *yamlConverter) count(node *yaml.Node) error {
	c.size += 1 + len(node.Value)
	if c.size > maxExpanded {
		return fmt.Errorf("the file's aliases expand past the limit of %d MiB", maxExpanded>>20)
	}
	return nil
}

// value converts a node that has depth mappings and lists around it.
func (c *yamlConverter) value(node *yaml.Node, depth int) (any, error) {
	node = dealias(node)
	if err := c.count(node); err != nil {
		return nil, err
	}
	if node.Kind == yaml.ScalarNode {
		return scalar(node)
	}
	if c.open[node] {
		return nil, fmt.Errorf("line %d: the anchor %q contains itself", node.Line, text.Clip(node.Anchor, maxShownBytes))
	}
	if depth == maxDepth {
		return nil, errTooDeep
	}
	if node.Anchor != "" {
		c.open[node] = true
		defer delete(c.open, node)
	}
	if node.Kind == yaml.MappingNode {
		return c.mapping(node, depth+1)
	}
	list := make([]any, len(node.Content))
	for i, item := range node.Content {
		value, err := c.value(item, depth+1)
		if err != nil {
			return nil, err
		}
		list[i] = value
	}
	return list, nil
}

// scalar leaves a date as text, since JSON has none.
func scalar(node *yaml.Node) (any, error) {
	if tag := node.ShortTag(); tag == "!!str" || tag == "!!timestamp" {
		return node.Value, nil
	}
	var value any
	err := node.Decode(&value)
	return value, err
}

func (c *yamlConverter) mapping(node *yaml.Node, depth int) (map[string]any, error) {
	values := make(map[string]any, len(node.Content)/2)
	lines := make(map[string]int, len(node.Content)/2)
	var merged any
	for i := 0; i < len(node.Content); i += 2 {
		line := node.Content[i].Line
		key := dealias(node.Content[i])
		if key.Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("line %d: a key must be text", line)
		}
		if err := c.count(key); err != nil {
			return nil, err
		}
		if earlier, repeated := lines[key.Value]; repeated {
			return nil, fmt.Errorf("line %d: mapping key %q already defined at line %d", line, text.Clip(key.Value, maxShownBytes), earlier)
		}
		lines[key.Value] = line
		value, err := c.value(node.Content[i+1], depth)
		if err != nil {
			return nil, err
		}
		if key.ShortTag() == "!!merge" && key.Value == "<<" {
			merged = value
		} else {
			values[key.Value] = value
		}
	}
	if merged == nil {
		return values, nil
	}
	return values, c.merge(values, merged, lines["<<"])
}

// merge adds the keys that values lacks from what "<<" gives: a mapping, or a list of them.
func (c *yamlConverter) merge(values map[string]any, merged any, line int) error {
	sources, isList := merged.([]any)
	if !isList {
		sources = []any{merged}
	}
	for _, source := range sources {
		mapping, isMapping := source.(map[string]any)
		if !isMapping {
			return fmt.Errorf("line %d: << takes a mapping, or a list of mappings", line)
		}
		// Each mapping around this one may copy the keys again.
		c.size += len(mapping)
		for key, value := range mapping {
			if _, set := values[key]; !set {
				values[key] = value
			}
		}
	}
	return c.count(&yaml.Node{})
}
