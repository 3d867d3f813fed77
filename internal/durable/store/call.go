package store

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// Call is the record of one call.
type Call struct {
	ID     string `json:"id"`
	RunKey string `json:"run_key"`
	Step   int    `json:"step"`
	// Session has the artifact with the result's text. Format 1 has the text in the record.
	Session string `json:"session,omitempty"`
	// Fenced is the last attempt that may no longer claim an effect.
	Fenced int `json:"fenced,omitempty"`
	// Result is what the model is told.
	Result *tools.Result `json:"result,omitempty"`
	// Reviewed is set once no hook has anything more to say about the result.
	Reviewed bool `json:"reviewed,omitempty"`
	// Edit is set before the call goes ahead, if its approver has changed the arguments.
	Edit Edit `json:"edit,omitzero"`
	// Async are the hooks that run once the call has its result.
	Async []AsyncHook `json:"async,omitempty"`
}

// AsyncHook is a hook that has been fired, and that a call of its own runs.
type AsyncHook struct {
	Name    string          `json:"name"`
	Timeout time.Duration   `json:"timeout"`
	Input   agent.HookInput `json:"input"`
}

// QueueHook notes an async hook with a call, in place of an earlier firing of it. It returns all that the call has.
func (tx *Tx) QueueHook(runKey string, call wire.Call, hook AsyncHook) []AsyncHook {
	record := tx.Call(call.ID(runKey))
	record.RunKey = runKey
	record.Step = call.Step
	others := slices.DeleteFunc(record.Async, func(other AsyncHook) bool { return other.Name == hook.Name })
	record.Async = slices.Concat(others, []AsyncHook{hook})
	tx.putCall(record)
	return record.Async
}

// Call loads the record of a call. One that has been neither fenced nor answered has a blank one.
func (tx *Tx) Call(id string) Call {
	call, _ := first(decodeWithText(tx, tx.lookUp(CallOf(id)), func(c *Call) *tools.Result { return c.Result }))
	call.ID = id
	return call
}

func (tx *Tx) putCall(c Call) {
	var textID string
	if c.Session != "" {
		c.Result, textID = tx.storeText(c.Session, c.Result)
	}
	tx.exec(`INSERT INTO calls (id, run_key, step, session_id, text_id, body) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (id) DO UPDATE SET
			run_key = excluded.run_key, step = excluded.step, session_id = excluded.session_id, text_id = excluded.text_id, body = excluded.body`,
		c.ID, c.RunKey, c.Step, c.Session, textID, encode(tx, c))
}

// FenceCall bars a call's attempts up to the given one from claiming, and returns the last that is barred.
func (tx *Tx) FenceCall(runKey, id string, attempt int) int {
	call := tx.Call(id)
	call.RunKey = runKey
	call.Fenced = max(call.Fenced, attempt)
	tx.putCall(call)
	return call.Fenced
}

// Answer is a result for a call.
type Answer struct {
	Call   wire.Call
	Result tools.Result
	// Revises lets the result take the place of one that the model has yet to be told. It must then
	// hold all that the earlier one says has happened.
	Revises bool
	// Reviewed means that no hook is to be asked about the result.
	Reviewed bool
	// Arguments are shown with the result of a call whose start was not. Truncated says that they were cut.
	Arguments json.RawMessage
	Truncated bool
}

// WriteResult is the only function that stores a call's result. The first one stands, unless it is
// revised before the transcript has it. It returns the result that stands.
func (tx *Tx) WriteResult(run Run, answer Answer) tools.Result {
	call := answer.Call
	record := tx.Call(call.ID(run.Key))
	result := tx.Fit(run.Session, answer.Result)
	tx.Observe(run, result)
	if record.Result != nil && (!answer.Revises || run.HasTold(call)) {
		return *record.Result
	}
	if record.Result == nil && call.Kind != wire.KindHook {
		tx.Emit(run, agent.EventToolFinished, agent.EventData{
			Turn:      call.Step,
			ID:        record.ID,
			Tool:      call.Tool,
			Failed:    result.Failed,
			Text:      text.Clip(result.Text, 400),
			Arguments: answer.Arguments,
			Truncated: answer.Truncated,
		})
	}
	record.RunKey = run.Key
	record.Session = run.Session
	record.Step = call.Step
	record.Result = &result
	record.Reviewed = record.Reviewed || answer.Reviewed
	tx.putCall(record)
	return result
}
