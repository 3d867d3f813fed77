package store

import (
	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// maxToldArguments is the most of an edit that the model is shown.
const maxToldArguments = 16 << 10

// Edit is a person's change to a call's arguments, made as they approved it. Zero means none.
type Edit struct {
	// Proposed is what they were shown: the model's arguments, after hooks, and redacted.
	Proposed  string          `json:"proposed"`
	Arguments agent.Arguments `json:"arguments"`
}

// RecordEdit sets the edit under which a call goes ahead, unless the call has its result.
func (tx *Tx) RecordEdit(run Run, call wire.Call, edit Edit) {
	record := tx.Call(call.ID(run.Key))
	if record.Result != nil {
		return
	}
	record.RunKey = run.Key
	record.Step = call.Step
	record.Edit = edit
	tx.putCall(record)
}

// WithEditNote returns what the model is told of the call, given what there is to say of its
// outcome. The note is no part of the stored result, so that no hook can replace it, and it is
// there whoever wrote the result: the tool, a probe or a person.
func (c Call) WithEditNote(result tools.Result) tools.Result {
	if c.Edit.Arguments != "" {
		edited := string(plainjson.Unescape([]byte(c.Edit.Arguments)))
		result.Text += "\n\nA person changed the call's arguments to: " + text.Ends(edited, maxToldArguments)
	}
	return result
}
