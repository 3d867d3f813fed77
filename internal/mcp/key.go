package mcp

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/reckon/reckon/internal/schema"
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
}

// hide returns the schema that the model sees.
func (k keyArgument) hide() (json.RawMessage, error) {
	p := parametersOf(k.whole)
	property, found := p.Properties[k.name]
	if !found {
		return nil, fmt.Errorf("the tool has no argument %q; it has: %s", k.name, names(p.Properties))
	}
	var declared struct{ Type string }
	if json.Unmarshal(property, &declared) == nil && declared.Type != "" && declared.Type != "string" {
		return nil, fmt.Errorf("the argument %q is of type %s, and a key is a string", k.name, declared.Type)
	}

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
