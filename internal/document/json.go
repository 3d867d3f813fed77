// Package document reads the YAML and JSON files that people write.
package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	strictjson "sigs.k8s.io/json"
)

// MaxSize is the size of the largest document, in bytes.
const MaxSize = 1 << 20

// ReadFile reads just enough of a file for [Text] to tell that it is too large.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxSize+1))
}

// Text decodes a file in UTF-8, or in UTF-16 with a byte order mark.
func Text(data []byte) (string, error) {
	if len(data) > MaxSize {
		return "", errors.New("the file is over the limit of 1 MiB")
	}
	content, _, err := transform.String(unicode.BOMOverride(encoding.UTF8Validator), string(data))
	if err != nil {
		return "", fmt.Errorf("the file is not UTF-8 or UTF-16 text: %w", err)
	}
	return content, nil
}

// JSON converts a YAML 1.2 or JSON file, read as [Text] does, to JSON.
// It refuses duplicate keys. An empty file gives an empty object.
func JSON(data []byte) ([]byte, error) {
	content, err := Text(data)
	if err != nil {
		return nil, err
	}
	data = []byte(content)
	// YAML parsers refuse some JSON, such as escaped surrogate pairs, and round long numbers.
	if !json.Valid(data) {
		return fromYAML(data)
	}
	return data, decodeStrictly(data, new(any))
}

// decodeStrictly matches keys by case, and refuses unknown and repeated ones.
func decodeStrictly(data []byte, into any) error {
	faults, err := strictjson.UnmarshalStrict(data, into)
	if err == nil && len(faults) > 0 {
		return faults[0]
	}
	return err
}

func fromYAML(data []byte) ([]byte, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var root yaml.Node
	if err := decoder.Decode(&root); err != nil && !errors.Is(err, io.EOF) {
		if strings.Contains(err.Error(), "cannot start any token") {
			err = fmt.Errorf("%w; indent with spaces and not tabs, and quote a value that starts with @, %% or `", err)
		}
		return nil, err
	}
	for {
		var rest any
		if err := decoder.Decode(&rest); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		} else if rest != nil {
			return nil, errors.New("the file holds more than one YAML document")
		}
	}
	if size := retag(&root, map[*yaml.Node]int{}); size > 2*MaxSize {
		return nil, errors.New("the file's aliases expand past the limit of 2 MiB")
	}
	var value any
	if err := root.Decode(&value); err != nil {
		return nil, err
	}
	if value == nil {
		return []byte("{}"), nil
	}
	return json.Marshal(value)
}

// retag makes strings of keys and dates, as JSON needs. It returns the node's size with its
// aliases expanded, and records those of anchors in sizes.
func retag(node *yaml.Node, sizes map[*yaml.Node]int) int {
	size := 1 + len(node.Value) + sizes[node.Alias]
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode
		if child.Tag == "!!timestamp" || (isKey && child.Tag != "!!merge") {
			child.Tag = "!!str"
		}
		size = min(size+retag(child, sizes), 4*MaxSize)
	}
	if node.Anchor != "" {
		sizes[node] = size
	}
	return size
}
