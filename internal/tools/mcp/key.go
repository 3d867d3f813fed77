package mcp

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/reckon/reckon/internal/parse/schema"
)

// intent is what the journal keeps of a call, beside its arguments, for a probe to read.
type intent struct {
	// Key is the key that the server was given, if any. It stays the same through the server's
	// questions, though each answer is an effect with a key of its own.
	Key string `json:"key,omitempty"`
	// Unseen is set if the probe was asked just before the call, and did not show its effect.
	Unseen bool `json:"unseen,omitempty"`
}

// parameters is the top level of a tool's schema.
type parameters struct {
	Properties map[string]json.RawMessage `json:"properties"`
	Required   []string                   `json:"required"`
}

// parametersOf reads what it can. A name that it misses is one that no setting can use.
func parametersOf(toolSchema json.RawMessage) parameters {
	var p parameters
	_ = json.Unmarshal(toolSchema, &p)
	return p
}

// keyArgument is the argument of a tool that gets the call's key.
type keyArgument struct {
	name string
	// whole is the tool's schema as the server gave it, with the argument.
	whole json.RawMessage
	// alone judges an object that holds only this argument.
	alone *schema.Validator
	// format is the argument's format, if that is a kind of UUID. No validator checks formats.
	format string
}

// sampleKey has the shape of a call's key: the run's key, the step, the kind and the index.
const sampleKey = "0199c1de-7a52-7c3e-9b41-5f0d2a6e8c17.1.tool.0"

// newKeyArgument refuses an argument that takes neither a key nor a UUID, since every call would fail.
func newKeyArgument(name string, whole json.RawMessage) (*keyArgument, error) {
	p := parametersOf(whole)
	property, found := p.Properties[name]
	if !found {
		return nil, fmt.Errorf("the tool has no argument %q; it has: %s", name, names(p.Properties))
	}
	var declared struct{ Type string }
	if json.Unmarshal(property, &declared) == nil && declared.Type != "" && declared.Type != "string" {
		return nil, fmt.Errorf("the argument %q is of type %s, and a key is a string", name, declared.Type)
	}

	var parts schemaParts
	if err := json.Unmarshal(whole, &parts); err != nil {
		return nil, err
	}
	k := &keyArgument{name: name, whole: whole, alone: schema.CompileLenient(encode(parts)), format: parts.uuidFormat(property)}
	if !slices.Contains([]string{"", "uuid", "uuid5"}, k.format) {
		return nil, fmt.Errorf("the argument %q has the format %s, and a key's UUID is of version 5", name, k.format)
	}
	if err := k.check(k.valueFor(sampleKey)); err != nil {
		return nil, fmt.Errorf("the argument %q takes neither a key such as %s nor a UUID: %w", name, sampleKey, err)
	}
	return k, nil
}

// schemaParts is a tool's schema without what it demands of the arguments together.
type schemaParts struct {
	Draft       json.RawMessage            `json:"$schema,omitempty"`
	Properties  map[string]json.RawMessage `json:"properties"`
	Defs        map[string]json.RawMessage `json:"$defs,omitempty"`
	Definitions map[string]json.RawMessage `json:"definitions,omitempty"`
}

// uuidFormat returns a format such as uuid or uuid4 from a property, from one of its
// alternatives, or from the definition that one of those refers to.
func (s schemaParts) uuidFormat(property json.RawMessage) string {
	type formatted struct {
		Format string `json:"format"`
		Ref    string `json:"$ref"`
	}
	var own formatted
	var choices struct{ AnyOf, OneOf, AllOf []formatted }
	// What does not decode names no format.
	_ = json.Unmarshal(property, &own)
	_ = json.Unmarshal(property, &choices)
	read := map[string]bool{}
	for _, part := range slices.Concat([]formatted{own}, choices.AnyOf, choices.OneOf, choices.AllOf) {
		if ref := part.Ref; !read[ref] {
			read[ref] = true
			_ = json.Unmarshal(s.Defs[strings.TrimPrefix(ref, "#/$defs/")], &part)
			_ = json.Unmarshal(s.Definitions[strings.TrimPrefix(ref, "#/definitions/")], &part)
		}
		if strings.HasPrefix(part.Format, "uuid") {
			return part.Format
		}
	}
	return ""
}

// valueFor returns the key itself if the argument takes it, and otherwise a UUID that is derived
// from it. The derivation must never change: a call that is sent again after an upgrade of the
// worker would look new to the server.
func (k keyArgument) valueFor(key string) string {
	if k.format == "" && k.check(key) == nil {
		return key
	}
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("reckon:"+key)).String()
}

func (k keyArgument) check(value string) error {
	return k.alone.Check(encode(map[string]string{k.name: value}))
}

// hide returns the schema that the model sees.
func (k keyArgument) hide() (json.RawMessage, error) {
	p := parametersOf(k.whole)
	var keywords map[string]json.RawMessage
	if err := json.Unmarshal(k.whole, &keywords); err != nil {
		return nil, err
	}
	delete(p.Properties, k.name)
	keywords["properties"] = encode(p.Properties)
	delete(keywords, "required")
	if required := slices.DeleteFunc(p.Required, func(name string) bool { return name == k.name }); len(required) > 0 {
		keywords["required"] = encode(required)
	}
	return encode(keywords), nil
}

// fill gives the argument the key, in place of any value that the model has guessed at.
func (k keyArgument) fill(arguments json.RawMessage, key string) (json.RawMessage, error) {
	fields, err := fieldsOf(arguments)
	if err != nil {
		return nil, err
	}
	fields[k.name] = encode(key)
	filled := encode(fields)
	if err := schema.CompileLenient(k.whole).Check(filled); err != nil {
		return nil, fmt.Errorf("the tool's schema refuses the call once %s has its key, as idempotency_args asks: %w", k.name, err)
	}
	return filled, nil
}

// fieldsOf splits a call's arguments, and never returns a nil map.
func fieldsOf(arguments json.RawMessage) (map[string]json.RawMessage, error) {
	var fields map[string]json.RawMessage
	if len(arguments) > 0 {
		if err := json.Unmarshal(arguments, &fields); err != nil {
			return nil, fmt.Errorf("the arguments are not a JSON object: %w", err)
		}
	}
	if fields == nil {
		fields = map[string]json.RawMessage{}
	}
	return fields, nil
}

// encode is for values that came from JSON, and so cannot fail.
func encode[T any](value T) json.RawMessage {
	encoded, _ := json.Marshal(value)
	return encoded
}
