package tools

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/reckon/reckon/internal/models/chat"
)

// Define describes a built-in tool whose arguments are the struct In.
func Define[In any](name, description string) chat.Definition {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		panic(fmt.Sprintf("tool %s: %v", name, err))
	}
	tighten(schema)
	encoded, err := json.Marshal(schema)
	if err != nil {
		panic(fmt.Sprintf("tool %s: %v", name, err))
	}
	return chat.Definition{Name: name, Description: description, Schema: encoded}
}

// tighten removes what a Go type adds to a schema and strict providers refuse: null as a second
// type of slices and pointers, and objects without properties. A model's null for an optional
// argument is dropped before the check, so it still works.
func tighten(schema *jsonschema.Schema) {
	if schema == nil {
		return
	}
	if len(schema.Types) == 2 && schema.Types[0] == "null" {
		schema.Type = schema.Types[1]
		schema.Types = nil
	}
	if schema.Type == "object" && schema.Properties == nil {
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	for _, property := range schema.Properties {
		tighten(property)
	}
	tighten(schema.Items)
	tighten(schema.AdditionalProperties)
}

// Typed makes a [Tool.Prepare] that decodes its arguments first.
func Typed[In any](prepare func(context.Context, Call, In) (Action, error)) func(context.Context, Call) (Action, error) {
	return func(ctx context.Context, call Call) (Action, error) {
		var in In
		if err := json.Unmarshal(call.Arguments, &in); err != nil {
			return Action{}, fmt.Errorf("invalid arguments: %w", err)
		}
		return prepare(ctx, call, in)
	}
}

// Direct makes the [Tool.Prepare] of a tool that has nothing to work out beforehand.
func Direct[In any](do func(context.Context, Call, In) (Result, error)) func(context.Context, Call) (Action, error) {
	return Typed(func(_ context.Context, call Call, in In) (Action, error) {
		return Action{Do: func(ctx context.Context) (Result, error) { return do(ctx, call, in) }}, nil
	})
}

// SchemaOrAnyObject stands in for a schema that was left out.
func SchemaOrAnyObject(schema json.RawMessage) json.RawMessage {
	if len(schema) == 0 || string(schema) == "null" {
		return json.RawMessage(`{"type":"object"}`)
	}
	return schema
}
