package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

// Class says whether a tool may be run again when its outcome is lost.
type Class string

const (
	// ClassEffect is never repeated. The empty class, and any unknown one, reads as this.
	ClassEffect Class = "effect"
	// ClassIdempotent may be repeated with the same [Call.Key].
	ClassIdempotent Class = "idempotent"
	// ClassRead changes nothing, and may be repeated or run in parallel.
	ClassRead Class = "read"
)

// A tool that changes the world wraps one of these in its error to say what it knows. Any
// other error, a panic or a timeout leaves the outcome unknown.
var (
	// ErrRejected means that nothing happened.
	ErrRejected = errors.New("rejected, nothing happened")
	// ErrFailed means that the action definitely failed, though perhaps after changing something.
	ErrFailed = errors.New("failed")
)

// ErrDeferred, from a tool, means that it has begun the work and that the result will come later,
// in a [Completion] with the call's key. The run waits for that at no cost. See [WithWait].
var ErrDeferred = errors.New("the result will come later")

// Call describes one use of a tool.
type Call struct {
	// Key is the same on every attempt at this call, and differs from that of any other.
	// Pass it on as an idempotency key.
	Key      string
	RunID    string
	Scope    Scope
	Metadata map[string]string
	// ApprovedBy names who approved the call, if it needed approval.
	ApprovedBy string
}

// Proof is what a probe found out about a call whose outcome was lost.
type Proof int

const (
	// ProofNone leaves the decision to a person.
	ProofNone Proof = iota
	// ProofApplied means that the effect happened.
	ProofApplied
	// ProofNotApplied means that the effect did not happen and no longer can, even through a
	// request still in flight. The call is then dispatched again.
	ProofNotApplied
)

// Tool is a function of the worker's that a model may call. [NewTool] makes one from a typed
// function; fill in the fields yourself only where the schema is not known at compile time.
type Tool struct {
	Name        string
	Description string
	// Schema is the JSON Schema of the arguments, which are checked against it before Run.
	Schema json.RawMessage
	Class  Class
	// Timeout limits one attempt. Zero means 10 minutes.
	Timeout time.Duration
	// Wait limits the wait for a [Completion] after [ErrDeferred]. Zero means 24 hours, but a tool
	// of [ClassRead] must set it in order to defer.
	Wait time.Duration
	// OptIn offers the tool only to runs that name it in [ToolSet.Only].
	OptIn bool
	// Temporal names a workflow or an activity that does the work, in place of Run and Probe.
	Temporal TemporalTarget
	// Run returns the text that the model sees.
	Run func(ctx context.Context, call Call, arguments json.RawMessage) (string, error)
	// Probe, if set, looks for evidence of a lost call. It must change nothing.
	Probe func(ctx context.Context, call Call, arguments json.RawMessage) (string, Proof, error)
	// Approval, if set, says whether a person must approve a call, and sums it up for them.
	Approval func(call Call, arguments json.RawMessage) (summary string, ask bool)
}

// ToolOption adjusts a tool made by [NewTool].
type ToolOption func(*Tool)

// NewTool makes a tool of class [ClassEffect] from a function. The schema comes from In, a
// struct whose `jsonschema` tags describe its fields. The model sees Out as it is if it is a
// string, and as JSON otherwise. NewTool panics if In has no JSON Schema.
func NewTool[In, Out any](name, description string, run func(context.Context, Call, In) (Out, error), options ...ToolOption) Tool {
	tool := describeTool[In](name, description)
	tool.Run = func(ctx context.Context, call Call, arguments json.RawMessage) (string, error) {
		var in In
		if err := json.Unmarshal(arguments, &in); err != nil {
			return "", fmt.Errorf("%w: %w", ErrRejected, err)
		}
		out, err := run(ctx, call, in)
		if err != nil {
			return "", err
		}
		return render(out), nil
	}
	return tool.with(options)
}

func describeTool[In any](name, description string) Tool {
	tool := Tool{Name: name, Description: description, Class: ClassEffect}
	schema, err := jsonschema.For[In](nil)
	if err == nil {
		tool.Schema, err = json.Marshal(schema)
	}
	if err != nil {
		panic(fmt.Sprintf("the arguments of tool %q have no JSON Schema: %v", name, err))
	}
	return tool
}

func (t Tool) with(options []ToolOption) Tool {
	for _, option := range options {
		option(&t)
	}
	return t
}

// render cannot fail: by now the effect has happened, and the model must hear so.
func render[Out any](out Out) string {
	if text, ok := any(out).(string); ok {
		return text
	}
	encoded, err := json.Marshal(out)
	if err != nil {
		return fmt.Sprintf("The call succeeded, but its result cannot be shown: %v", err)
	}
	return string(encoded)
}

// WithClass sets a tool's class.
func WithClass(class Class) ToolOption { return func(t *Tool) { t.Class = class } }

// WithTimeout limits one attempt at a tool.
func WithTimeout(timeout time.Duration) ToolOption { return func(t *Tool) { t.Timeout = timeout } }

// WithWait limits how long a run waits for the [Completion] of a call that has returned
// [ErrDeferred]. The tool's probe is then asked, and without proof the outcome is unknown.
func WithWait(limit time.Duration) ToolOption { return func(t *Tool) { t.Wait = limit } }

// OptIn offers a tool only to runs that name it in [ToolSet.Only].
func OptIn() ToolOption { return func(t *Tool) { t.OptIn = true } }

// WithProbe lets the worker settle a lost call without a person. With [ProofApplied], the
// probe's Out stands in for the tool's. A probe must change nothing.
func WithProbe[In, Out any](probe func(context.Context, Call, In) (Out, Proof, error)) ToolOption {
	return func(t *Tool) {
		t.Probe = func(ctx context.Context, call Call, arguments json.RawMessage) (string, Proof, error) {
			var in In
			if err := json.Unmarshal(arguments, &in); err != nil {
				return "", ProofNone, err
			}
			out, proof, err := probe(ctx, call, in)
			return render(out), proof, err
		}
	}
}

// WithApproval makes the calls for which rule says ask wait for a person, who is shown the
// summary. A call whose arguments do not decode is asked about.
func WithApproval[In any](rule func(Call, In) (summary string, ask bool)) ToolOption {
	return func(t *Tool) {
		t.Approval = func(call Call, arguments json.RawMessage) (string, bool) {
			var in In
			if err := json.Unmarshal(arguments, &in); err != nil {
				return "the approval rule cannot read the arguments: " + err.Error(), true
			}
			return rule(call, in)
		}
	}
}
