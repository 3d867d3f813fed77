// Package schema does three things with the JSON Schema of a tool. [Portable] rewrites it into
// what every provider accepts. [Validator.Check] holds a value to it as its author wrote it.
// [Validator.Mend] repairs arguments whose meaning it makes certain.
package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/reckon/reckon/internal/parse/plainjson"
)

const (
	// MaxBytes is the size of the largest schema.
	MaxBytes = 1 << 20
	// maxNesting is how deep objects and arrays may be nested, in a schema and in a value.
	maxNesting = 128
)

var (
	errTooLarge = fmt.Errorf("it is larger than %d MiB", MaxBytes>>20)
	errTooDeep  = fmt.Errorf("it is nested more than %d levels deep", maxNesting)
)

// kind is a type of JSON Schema, by its name there.
type kind string

const (
	kindAny     kind = ""
	kindNull    kind = "null"
	kindBoolean kind = "boolean"
	kindInteger kind = "integer"
	kindNumber  kind = "number"
	kindString  kind = "string"
	kindArray   kind = "array"
	kindObject  kind = "object"
)

func (k kind) withArticle() string {
	switch k {
	case kindNull:
		return "null"
	case kindInteger, kindArray, kindObject:
		return "an " + string(k)
	}
	return "a " + string(k)
}

// value is JSON with what a Go map loses: the order of keys, keys that come twice, and the
// digits of numbers. Nil stands for an absent value, and may be read like any other.
type value struct {
	// kind is kindNumber for integers too.
	kind kind
	// text is the content of a string, or the literal of another scalar.
	text    string
	items   []*value
	members []member
	// bytes is the length of the text that the value was parsed from, if it was.
	bytes int
}

type member struct {
	name  string
	value *value
}

func newString(text string) *value   { return &value{kind: kindString, text: text} }
func newBoolean(truth bool) *value   { return &value{kind: kindBoolean, text: strconv.FormatBool(truth)} }
func newArray(items []*value) *value { return &value{kind: kindArray, items: items} }
func newObject() *value              { return &value{kind: kindObject} }

// newStrings returns nil for an empty list.
func newStrings[T ~string](list []T) *value {
	if len(list) == 0 {
		return nil
	}
	out := newArray(nil)
	for _, item := range list {
		out.items = append(out.items, newString(string(item)))
	}
	return out
}

func parse(data []byte) (*value, error) {
	if plainjson.Depth(data) > maxNesting {
		return nil, errTooDeep
	}
	// The decoder's tokens say little about a syntax error, and nothing about trailing text.
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("not valid JSON: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return parseNext(decoder)
}

func parseNext(decoder *json.Decoder) (*value, error) {
	start := decoder.InputOffset()
	v, err := parseToken(decoder)
	if err != nil {
		return nil, err
	}
	v.bytes = int(decoder.InputOffset() - start)
	return v, nil
}

func parseToken(decoder *json.Decoder) (*value, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case string:
		return newString(token), nil
	case bool:
		return newBoolean(token), nil
	case json.Number:
		return &value{kind: kindNumber, text: token.String()}, nil
	case json.Delim:
		return parseContainer(decoder, token)
	}
	return &value{kind: kindNull, text: "null"}, nil
}

func parseContainer(decoder *json.Decoder, opening json.Delim) (*value, error) {
	var children []*value
	for decoder.More() {
		child, err := parseNext(decoder)
		if err != nil {
			return nil, err
		}
		children = append(children, child)
	}
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	if opening == '[' {
		return newArray(children), nil
	}
	object := newObject()
	for pair := range slices.Chunk(children, 2) {
		object.add(pair[0].text, pair[1])
	}
	return object, nil
}

func (v *value) is(k kind) bool { return v != nil && v.kind == k }

func (v *value) isTrue() bool  { return v.is(kindBoolean) && v.text == "true" }
func (v *value) isFalse() bool { return v.is(kindBoolean) && v.text == "false" }

// asString is empty for anything but a string.
func (v *value) asString() string {
	if !v.is(kindString) {
		return ""
	}
	return v.text
}

// asItems is empty for anything but an array.
func (v *value) asItems() []*value {
	if v == nil {
		return nil
	}
	return v.items
}

// asMembers is empty for anything but an object.
func (v *value) asMembers() []member {
	if v == nil {
		return nil
	}
	return v.members
}

// get returns the last member of that name, as Go's decoder would.
func (v *value) get(name string) *value {
	for _, m := range slices.Backward(v.asMembers()) {
		if m.name == name {
			return m.value
		}
	}
	return nil
}

// add appends a member, unless its value is absent.
func (v *value) add(name string, content *value) {
	if content != nil {
		v.members = append(v.members, member{name, content})
	}
}

func (v *value) remove(name string) {
	v.members = slices.DeleteFunc(v.members, func(m member) bool { return m.name == name })
}

// plain returns v in the form that the validating library takes.
func (v *value) plain() any {
	switch v.kind {
	case kindString:
		return v.text
	case kindNumber:
		return json.Number(v.text)
	case kindBoolean:
		return v.isTrue()
	case kindArray:
		items := make([]any, len(v.items))
		for i, item := range v.items {
			items[i] = item.plain()
		}
		return items
	case kindObject:
		members := make(map[string]any, len(v.members))
		for _, m := range v.members {
			members[m.name] = m.value.plain()
		}
		return members
	}
	return nil
}

// String returns compact JSON.
func (v *value) String() string {
	var out bytes.Buffer
	v.encode(&out)
	return out.String()
}

func (v *value) encode(out *bytes.Buffer) {
	switch v.kind {
	case kindString:
		encodeString(out, v.text)
	case kindArray:
		out.WriteByte('[')
		for i, item := range v.items {
			if i > 0 {
				out.WriteByte(',')
			}
			item.encode(out)
		}
		out.WriteByte(']')
	case kindObject:
		out.WriteByte('{')
		for i, m := range v.members {
			if i > 0 {
				out.WriteByte(',')
			}
			encodeString(out, m.name)
			out.WriteByte(':')
			m.value.encode(out)
		}
		out.WriteByte('}')
	default:
		out.WriteString(v.text)
	}
}

// encodeString leaves <, > and & as they are, since models and people read the result.
func encodeString(out *bytes.Buffer, text string) {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // every string can be encoded
	out.Truncate(out.Len() - len("\n"))
}
