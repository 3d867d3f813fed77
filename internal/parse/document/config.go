package document

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/internal/text"
)

// Config reads a file as [JSON] does, and decodes it over the values already in into. Inside
// string values, ${VAR} and ${VAR:-default} come from the environment, and $${ stands for ${.
// An unset variable, an unknown key or a value of the wrong type is an error that names it.
func Config[T any](data []byte, into *T, kept ...Kept) error {
	_, tree, err := parse(data)
	if err == nil {
		tree, err = expandTree(tree, "", kept)
	}
	if err != nil {
		return err
	}
	return blame[T](tree, decodeTree(tree, into))
}

// Decode is [Config] without variables, for a file whose text must stay as it is.
func Decode[T any](data []byte, into *T) error {
	data, tree, err := parse(data)
	if err != nil {
		return err
	}
	return blame[T](tree, decodeStrictly(data, into))
}

func parse(file []byte) (data []byte, tree any, err error) {
	if data, err = JSON(file); err != nil {
		return nil, nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&tree)
	return data, tree, err
}

// maxBlameBytes limits what is decoded again to place an error. Past it the place is less exact.
const maxBlameBytes = 4 * MaxSize

// blame adds to a decoder's error, if there is one, the place in the tree that caused it.
func blame[T any](tree any, err error) error {
	if err == nil {
		return nil
	}
	tried := 0
	path := locate(tree, "", func(part any) bool {
		if tried > maxBlameBytes {
			return false
		}
		data, _ := json.Marshal(part) // it came from JSON
		tried += len(data)
		again := decodeStrictly(data, new(T))
		return again != nil && explain(again).Error() == explain(err).Error()
	})
	return at(path, explain(err))
}

func decodeTree(tree, into any) error {
	data, err := json.Marshal(tree)
	if err != nil {
		return err
	}
	return decodeStrictly(data, into)
}

// locate finds the path of the value that fails to decode, by trying each branch alone. The
// decoder's own errors leave out map keys, and say nothing of where a custom type failed.
func locate(tree any, path string, fails func(any) bool) string {
	switch tree := tree.(type) {
	case map[string]any:
		if fails(map[string]any{}) {
			break
		}
		for _, key := range slices.Sorted(maps.Keys(tree)) {
			if alone := func(v any) bool { return fails(map[string]any{key: v}) }; alone(tree[key]) {
				return locate(tree[key], below(path, key), alone)
			}
		}
	case []any:
		if fails([]any{}) {
			break
		}
		for i, item := range tree {
			if alone := func(v any) bool { return fails([]any{v}) }; alone(item) {
				return locate(item, fmt.Sprintf("%s[%d]", path, i), alone)
			}
		}
	}
	return path
}

// below is short whatever the keys are, since it is made for every value.
func below(path, key string) string {
	return text.Clip(path+"."+text.Clip(key, maxShownBytes), 2*maxShownBytes)
}

func at(path string, err error) error {
	if path == "" {
		return err
	}
	return fmt.Errorf("%s: %w", strings.TrimPrefix(path, "."), err)
}

// explain puts a decoder's error in the terms of the file and not of Go.
func explain(err error) error {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("expected %s, found %s", describe(mismatch.Type), mismatch.Value)
	}
	if malformed, ok := errors.AsType[*time.ParseError](err); ok {
		return fmt.Errorf("expected a time such as 2027-01-31T09:00:00+01:00, found %q", malformed.Value)
	}
	if strings.Contains(err.Error(), "unknown field ") {
		return errors.New("unknown key")
	}
	return err
}

func describe(t reflect.Type) string {
	if reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return "a string"
	}
	switch t.Kind() {
	case reflect.Pointer:
		return describe(t.Elem())
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice, reflect.Array:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "keys and values"
	case reflect.Float32, reflect.Float64:
		return "a number"
	default:
		return "a whole number"
	}
}

func expandTree(tree any, path string, kept []Kept) (_ any, err error) {
	switch tree := tree.(type) {
	case string:
		for _, k := range kept {
			tree = k.escape(tree, path)
		}
		expanded, err := expand(tree)
		if err != nil {
			return nil, at(path, err)
		}
		return expanded, nil
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(tree)) {
			if tree[key], err = expandTree(tree[key], below(path, key), kept); err != nil {
				return nil, err
			}
		}
	case []any:
		for i := range tree {
			if tree[i], err = expandTree(tree[i], fmt.Sprintf("%s[%d]", path, i), kept); err != nil {
				return nil, err
			}
		}
	}
	return tree, nil
}

// Kept names variables that [Config] leaves in some values, for the program that is given those.
type Kept struct {
	// Paths matches the values' paths, such as hooks.Stop[0].hooks[0].command.
	Paths *regexp.Regexp
	Names []string
}

var referenceStart = regexp.MustCompile(`\$?\$\{\w+`)

func (k Kept) escape(value, path string) string {
	if !k.Paths.MatchString(strings.TrimPrefix(path, ".")) {
		return value
	}
	return referenceStart.ReplaceAllStringFunc(value, func(start string) string {
		if slices.Contains(k.Names, strings.TrimPrefix(start, "${")) {
			return "$" + start
		}
		return start
	})
}

var reference = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)(:-[^{}]*)?\})?`)

func expand(s string) (expanded string, err error) {
	expanded = reference.ReplaceAllStringFunc(s, func(match string) string {
		if match == "$${" {
			return "${"
		}
		parts := reference.FindStringSubmatch(match)
		name, fallback := parts[1], parts[2]
		value, set := os.LookupEnv(name)
		switch {
		case name == "":
			err = errors.New("${ must begin ${VAR} or ${VAR:-default}; write $${ to keep it as text")
		case !set && fallback == "":
			err = fmt.Errorf("the environment variable %s is not set; write $${%[1]s} to keep it as text", name)
		}
		return cmp.Or(value, strings.TrimPrefix(fallback, ":-"))
	})
	return expanded, err
}
