// Package document reads the YAML and JSON files that people write.
package document

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	strictjson "sigs.k8s.io/json"

	"github.com/reckon/reckon/internal/parse/plainjson"
)

// MaxSize is the size of the largest document, in bytes.
const MaxSize = 1 << 20

const (
	// maxDepth is how deeply mappings and lists may be nested.
	maxDepth = 256
	// maxShownBytes is how much of a key or a path an error shows.
	maxShownBytes = 200
)

var errTooDeep = fmt.Errorf("the file is nested more than %d levels deep", maxDepth)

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
	if plainjson.Depth(data) > maxDepth {
		return nil, errTooDeep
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
