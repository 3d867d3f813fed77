package tools

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/reckon/reckon/internal/chat"
)

// Define describes a built-in tool whose arguments are the struct In.
func Define[In any](name, description string) chat.Definition {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		panic(fmt.Sprintf("tool %s: %v", name, err))
	}
	encoded, err := json.Marshal(schema)
	if err != nil {
		panic(fmt.Sprintf("tool %s: %v", name, err))
	}
	return chat.Definition{Name: name, Description: description, Schema: encoded}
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

// Validator checks JSON values against a schema.
type Validator struct{ schema *jsonschema.Resolved }

// Compile prepares a JSON Schema. It fetches no remote reference.
func Compile(schema json.RawMessage) (Validator, error) {
	var parsed jsonschema.Schema
	if err := json.Unmarshal(schema, &parsed); err != nil {
		return Validator{}, err
	}
	resolved, err := parsed.Resolve(nil)
	return Validator{resolved}, err
}

// Check returns why value does not match the schema, or nil.
func (v Validator) Check(value []byte) error {
	var instance any
	if err := json.Unmarshal(value, &instance); err != nil {
		return fmt.Errorf("not valid JSON: %w", err)
	}
	return v.schema.Validate(instance)
}
