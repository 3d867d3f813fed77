package catalog

import (
	"encoding/json"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// Chore is a kind of call that a run makes for itself, before its first turn or after its last.
type Chore struct {
	Kind   wire.Kind
	Traits tools.Traits
	// Tool makes the tool for one call.
	Tool func(*run.Run, wire.Call) tools.Tool
	// Arguments gives a call's arguments. Nil means that it has none.
	Arguments func(*plan.Plan, wire.Call, store.Run) json.RawMessage
	// RuledAs gives the call as permission rules see it. Nil means that none binds it.
	RuledAs func(p *plan.Plan, arguments json.RawMessage) policy.Call
	// BeforePlanning is set if it comes before the model's work, so that plan mode does not bind it.
	BeforePlanning bool
	// WithClaim, if set, commits with the claim of a call that has this intent, and can refuse it.
	WithClaim func(tx *store.Tx, intent json.RawMessage) error
	// Failure is the code with which a failed call ends the run. Empty means that the run goes on.
	Failure agent.Code
}

// AddChores adds kinds of chore.
func (c *Catalog) AddChores(chores ...Chore) {
	for _, chore := range chores {
		c.chores[chore.Kind] = chore
	}
}

// Chore returns what is known of a kind of call. For one that is no chore, that is nothing.
func (c *Catalog) Chore(kind wire.Kind) Chore { return c.chores[kind] }

// ChoreCall returns a call of a chore, for the workflow to dispatch.
func (c *Catalog) ChoreCall(r *run.Run, step int, kind wire.Kind, index int, about string) wire.Call {
	call := wire.Call{Step: step, Kind: kind, Index: index, Tool: string(kind)}
	tool := c.chores[kind].Tool(r, call)
	call.Class = tool.Class
	call.Timeout = tool.Timeout
	call.InWorkspace = tool.InWorkspace
	call.Summary = text.Line(r.Redact(string(kind)+": "+about), 160)
	return call
}

// RuledLike is a [Chore.RuledAs] for a chore that the rules for a model's tool bind. Its arguments
// are the requester's and not the model's, but the worker's rules hold all the same.
func RuledLike(tool string) func(*plan.Plan, json.RawMessage) policy.Call {
	return func(_ *plan.Plan, arguments json.RawMessage) policy.Call {
		return policy.Call{Tool: tool, Class: agent.ClassEffect, Arguments: arguments, Scripted: true}
	}
}

// CommandArguments are those of a chore that runs a command.
func CommandArguments(command string) json.RawMessage {
	return plainjson.Must(struct {
		Command string `json:"command"`
	}{command})
}

// GitArguments is a [Chore.Arguments] for a chore that works on the run's repository.
func GitArguments(p *plan.Plan, _ wire.Call, _ store.Run) json.RawMessage {
	return plainjson.Must(p.Git())
}
