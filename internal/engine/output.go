package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/parse/schema"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/evidence"
	"github.com/reckon/reckon/internal/workspace"
)

// submitResult takes the run's output as its arguments.
func (r *run) submitResult() entry {
	parameters, wrapped := asParameters(r.plan.Request.OutputSchema)
	return entry{Tool: tools.Tool{
		Spec: tools.Spec{
			Definition: chat.Definition{Name: submitResult, Description: "Submit the result. This ends your work.", Schema: parameters},
			Class:      agent.ClassRead, Timeout: time.Minute, InWorkspace: r.plan.Baseline != "",
		},
		Prepare: tools.Direct(func(ctx context.Context, call tools.Call, output json.RawMessage) (tools.Result, error) {
			if wrapped {
				var in struct{ Value json.RawMessage }
				_ = json.Unmarshal(output, &in)
				output = in.Value
			}
			return tools.Result{Text: "The result is recorded."}, r.acceptOutput(ctx, call.Files, output)
		}),
	}}
}

// asParameters makes a tool's parameters of an output schema. Providers want those to be plainly
// an object, so any other kind of output is wrapped in the field "value".
func asParameters(schema json.RawMessage) (parameters json.RawMessage, wrapped bool) {
	var keywords map[string]json.RawMessage
	_ = json.Unmarshal(schema, &keywords) // true and false are schemas too, and have none
	has := func(keyword string) bool { return keywords[keyword] != nil }
	switch {
	case string(keywords["type"]) == `"object"`:
		return schema, false
	case keywords != nil && !slices.ContainsFunc([]string{"type", "enum", "const", "items", "anyOf", "oneOf", "$ref"}, has):
		keywords["type"] = json.RawMessage(`"object"`)
		return mustJSON(keywords), false
	}
	// The schema's references to its own parts must follow it to its new place.
	moved := localReference.ReplaceAll(schema, []byte(`${1}/properties/value${2}`))
	return json.RawMessage(`{"type": "object", "required": ["value"], "properties": {"value": ` + string(moved) + `}}`), true
}

var localReference = regexp.MustCompile(`("\$ref"\s*:\s*"#)([/"])`)

// acceptOutput records the run's output, or returns why the model must try again.
func (r *run) acceptOutput(ctx context.Context, files workspace.Files, output json.RawMessage) error {
	validator, err := schema.Compile(r.plan.Request.OutputSchema)
	if err == nil {
		err = validator.Check(output)
	}
	if err != nil {
		return fmt.Errorf("the result does not match the schema: %w", err)
	}
	if r.plan.Baseline != "" {
		baseline, err := r.loadArtifact(ctx, r.plan.Session, r.plan.Baseline)
		if err != nil {
			return err
		}
		if output, err = evidence.Verify(ctx, r.readable(files), baseline, output); err != nil {
			return err
		}
	}
	if output = json.RawMessage(r.Redact(string(output))); !json.Valid(output) {
		return errors.New("the result contains a secret")
	}
	return r.change(ctx, func(s *state) error {
		s.run.Result.Output = output
		return nil
	})
}

// unfenced returns the content of an answer that is one Markdown code block, or else the answer.
func unfenced(answer string) json.RawMessage {
	answer = strings.TrimSpace(answer)
	if _, inside, lines := strings.Cut(answer, "\n"); lines && strings.HasPrefix(answer, "```") {
		answer = strings.TrimSuffix(inside, "```")
	}
	return json.RawMessage(answer)
}
