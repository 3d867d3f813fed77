package wire

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
)

// Kind says on whose behalf a call is made.
type Kind string

// The model makes calls of KindTool, and the run itself the others. Index counts within a
// step and kind.
const (
	KindTool    Kind = "tool"
	KindFollow  Kind = "follow"
	KindSandbox Kind = "sandbox"
	KindClone   Kind = "clone"
	KindSetup   Kind = "setup"
	KindTarget  Kind = "target"
	KindCheck   Kind = "check"
	KindPush    Kind = "push"
	KindJob     Kind = "job"
	KindHook    Kind = "hook"
	// KindGap stands for whatever calls the store has lost. It is never dispatched.
	KindGap Kind = "gap"
)

// Call is one thing to do, with what the workflow needs to schedule it. Its arguments are in
// the store.
type Call struct {
	Step  int  `json:"step"`
	Kind  Kind `json:"kind"`
	Index int  `json:"index"`
	// Tool is the tool's name, or a hook's event.
	Tool        string        `json:"tool"`
	Class       agent.Class   `json:"class"`
	Timeout     time.Duration `json:"timeout"`
	InWorkspace bool          `json:"in_workspace,omitempty"`
	// Concurrent lets an effect run beside its neighbours, as reads do.
	Concurrent bool `json:"concurrent,omitempty"`
	// Hooked is set if a hook that acts may run with the call.
	Hooked  bool   `json:"hooked,omitempty"`
	Summary string `json:"summary,omitempty"`
	// AsyncOf is set on a call that runs the async hooks of another, and is that one's id.
	AsyncOf string `json:"async_of,omitempty"`
}

// MayAct reports whether a dispatch of the call can claim an effect.
func (c Call) MayAct() bool { return c.Class != agent.ClassRead || c.Hooked }

// ID is the call's identity, and that of its effect, within the run that has this key.
func (c Call) ID(key string) string { return fmt.Sprintf("%s.%d.%s.%d", key, c.Step, c.Kind, c.Index) }

// AtStep returns a copy of the calls that belongs to a step.
func AtStep(calls []Call, step int) []Call {
	calls = slices.Clone(calls)
	for i := range calls {
		calls[i].Step = step
	}
	return calls
}

// CallToolInput is one attempt at a call.
type CallToolInput struct {
	Ref     Ref  `json:"ref"`
	Call    Call `json:"call"`
	Attempt int  `json:"attempt"`
	// GiveUp, if set, is why the call is to be answered without acting.
	GiveUp string `json:"give_up,omitempty"`
	// Overdue is the digest of a pending wait once the workflow has waited out its [Wait.Left].
	Overdue string `json:"overdue,omitempty"`
	// Started is set once the workflow has seen Temporal start the call's [Work].
	Started bool `json:"started,omitempty"`
	// QueuedSince is that of the last output.
	QueuedSince time.Time `json:"queued_since,omitzero"`
	// Awaited is set if the next turn has been sent ahead.
	Awaited bool `json:"awaited,omitempty"`
}

// CallToolOutput is how a dispatch ended. The zero value means that the call has its result.
type CallToolOutput struct {
	// Preview comes with a result, unless previews are off. It is first, since a row in the UI shows only the beginning.
	Preview *CallPreview `json:"preview,omitempty"`
	Marked
	// Lost means that only an inspection can tell what happened.
	Lost bool `json:"lost,omitempty"`
	// Stale, with Lost, means that the attempt did not claim, and may be sent again with the new mark.
	Stale bool `json:"stale,omitempty"`
	// QueuedSince is set if the worker has had no slot for the call since then. It is to be sent again.
	QueuedSince time.Time `json:"queued_since,omitzero"`
	// QueuedFor is how long this dispatch has waited for a slot.
	QueuedFor time.Duration `json:"queued_for,omitempty"`
	// Pending is what a person must decide before the call is dispatched again.
	Pending *agent.Pending `json:"pending,omitempty"`
	// Wait is set while the call's work goes on. The call is dispatched again to look at it.
	Wait *Wait `json:"wait,omitempty"`
	// Follow is a read that waits for the work that the call began.
	Follow *Call `json:"follow,omitempty"`
	// Async runs the call's async hooks. The run goes on meanwhile.
	Async *Call `json:"async,omitempty"`
	// Order is what the call needs done about the run's children.
	Order *TeamOrder `json:"team,omitempty"`
	// Refusal says why the call was answered without being made. The activity then ends with [ErrorRefused].
	Refusal string `json:"-"`
}

// InspectInput asks what became of a call.
type InspectInput struct {
	Ref    Ref    `json:"ref"`
	CallID string `json:"call_id"`
	// Attempt is the last one dispatched. It is fenced, with all before it.
	Attempt int `json:"attempt"`
	// Silent is set if no worker answered that attempt.
	Silent *SilentCall `json:"silent,omitempty"`
	// HostAway means that the claimant's host did not answer.
	HostAway bool `json:"host_away,omitempty"`
}

// InspectOutput is what an inspection found. Unless one of the first three is set, nothing of the
// call is in doubt, and it may be dispatched as attempt Next.
type InspectOutput struct {
	Marked
	// Elsewhere is the host that has the evidence.
	Elsewhere string         `json:"elsewhere,omitempty"`
	Pending   *agent.Pending `json:"pending,omitempty"`
	Abandoned bool           `json:"abandoned,omitempty"`
	Next      int            `json:"next,omitempty"`
}

// DecideInput carries a person's decision, as they sent it.
type DecideInput struct {
	Ref Ref `json:"ref"`
	// RunID stands in for Ref when the run has closed.
	RunID   string          `json:"run_id,omitempty"`
	Signal  string          `json:"signal"`
	Payload json.RawMessage `json:"payload"`
	// SignalNumber counts the execution's signals of this name, up to this one. It is 0 for an update.
	SignalNumber int `json:"signal_number,omitempty"`
	// Waiting lists the ids that the run waits on, for a decision that names none.
	Waiting []string `json:"waiting,omitempty"`
	// HostAway means that the claimant's host did not answer.
	HostAway bool `json:"host_away,omitempty"`
}

// DecideOutput is what became of a decision.
type DecideOutput struct {
	Ack agent.Ack `json:"ack"`
	ID  string    `json:"id,omitempty"`
	// Elsewhere, if set, is the host that must first say whether the owner is alive.
	Elsewhere string `json:"elsewhere,omitempty"`
	// Decided is what was accepted.
	Decided *agent.Decided `json:"decided,omitempty"`
	// Wake lists the workflows that wait on the decision.
	Wake []string `json:"wake,omitempty"`
}

// ShortID stands for the id of something pending in a decision that is sent to its run.
func ShortID(id string) string { return "#" + text.Digest(id)[:12] }
