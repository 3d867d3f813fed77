package answer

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
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/parse/schema"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/evidence"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace"
)

// SubmitResult is the tool that takes the run's output as its arguments.
func SubmitResult(r *run.Run) tools.Tool {
	wanted := r.Plan.Request.OutputSchema
	parameters, wrapped := asParameters(wanted)
	description := "Submit the result. This ends your work."
	if also := r.Plan.RoleSchema; len(also) > 0 {
		// Providers refuse parameters that are an allOf.
		description += " The result must also match this schema: " + string(also)
	}
	return tools.Tool{
		Spec: tools.Spec{
			Definition:  chat.Definition{Name: plan.SubmitResult, Description: description, Schema: parameters},
			Class:       agent.ClassRead,
			Timeout:     time.Minute,
			InWorkspace: r.Plan.Baseline != "",
			Traits:      tools.Traits{Own: true, Final: true},
		},
		Unfit: len(wanted) == 0,
		Prepare: tools.Direct(func(ctx context.Context, call tools.Call, output json.RawMessage) (tools.Result, error) {
			if wrapped {
				var in struct{ Value json.RawMessage }
				if err := json.Unmarshal(output, &in); err != nil {
					return tools.Result{}, err
				}
				output = in.Value
			}
			return tools.Result{Text: "The result is recorded."}, acceptOutput(ctx, r, call.Files, output)
		}),
	}
}

// asParameters makes a tool's parameters of an output schema. Providers want those to be plainly
// an object, so any other kind of output is wrapped in the field "value".
func asParameters(wanted json.RawMessage) (parameters json.RawMessage, wrapped bool) {
	var keywords map[string]json.RawMessage
	_ = json.Unmarshal(wanted, &keywords) // true and false are schemas too, and have none
	has := func(keyword string) bool { return keywords[keyword] != nil }
	switch {
	case string(keywords["type"]) == `"object"`:
		return wanted, false
	case keywords != nil && !slices.ContainsFunc([]string{"type", "enum", "const", "items", "anyOf", "oneOf", "$ref"}, has):
		keywords["type"] = json.RawMessage(`"object"`)
		return plainjson.Must(keywords), false
	}
	// The schema's references to its own parts must follow it to its new place.
	moved := localReference.ReplaceAll(wanted, []byte(`${1}/properties/value${2}`))
	return json.RawMessage(`{"type": "object", "required": ["value"], "properties": {"value": ` + string(moved) + `}}`), true
}

var localReference = regexp.MustCompile(`("\$ref"\s*:\s*"#)([/"])`)

// acceptOutput records the run's output, or returns why the model must try again.
func acceptOutput(ctx context.Context, r *run.Run, cited workspace.Files, output json.RawMessage) error {
	if err := matches(r.Plan.Request.OutputSchema, output); err != nil {
		return fmt.Errorf("the result does not match the schema: %w", err)
	}
	if also := r.Plan.RoleSchema; len(also) > 0 {
		if err := matches(also, output); err != nil {
			return fmt.Errorf("the result does not match your role's schema, which applies too: %w", err)
		}
	}
	if r.Plan.Baseline != "" {
		baseline, err := r.Artifact(ctx, r.Plan.Baseline)
		if err != nil {
			return err
		}
		if output, err = evidence.Verify(ctx, r.Readable(cited), baseline, output); err != nil {
			return err
		}
	}
	output = json.RawMessage(r.Redact(string(output)))
	if !json.Valid(output) {
		return errors.New("the result contains a secret")
	}
	return r.Update(ctx, func(s *run.State) { s.Run.Result.Output = output })
}

func matches(wanted, output json.RawMessage) error {
	validator, err := schema.Compile(wanted)
	if err != nil {
		return err
	}
	return validator.Check(output)
}

// checkOutput takes the answer's text for the output, unless one has been submitted.
func (v *review) checkOutput(ctx context.Context) ([]wire.Call, error) {
	if len(v.run.Plan.Request.OutputSchema) == 0 || v.record.Result.Output != nil {
		return nil, nil
	}
	err := acceptOutput(ctx, v.run, v.site, unfenced(v.record.Result.Text))
	if err == nil || errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrEnded) {
		return nil, err
	}
	message := fmt.Sprintf("Your answer was not accepted: %v. Answer again with only the JSON.", err)
	if v.run.Plan.Offers(plan.SubmitResult) {
		message = "No valid result has been submitted. Call submit_result with arguments that match its schema."
	}
	return nil, &objection{kind: outputObjection, message: message, code: agent.CodeOutputInvalid, remark: chat.InvalidOutput}
}

// unfenced returns the content of an answer that is one Markdown code block, or else the answer.
func unfenced(answer string) json.RawMessage {
	answer = strings.TrimSpace(answer)
	if _, inside, lines := strings.Cut(answer, "\n"); lines && strings.HasPrefix(answer, "```") {
		answer = strings.TrimSuffix(inside, "```")
	}
	return json.RawMessage(answer)
}
