package wire

import (
	"time"

	"github.com/reckon/reckon/agent"
)

// The activities of a run, in the order in which it first meets them.
const (
	Preflight Op[PreflightInput, PreflightOutput] = "Preflight"
	AskModel  Op[AskModelInput, AskModelOutput]   = "AskModel"
	Compact   Op[AskModelInput, AskModelOutput]   = "Compact"
	CallTool  Op[CallToolInput, CallToolOutput]   = "CallTool"
	Inspect   Op[InspectInput, InspectOutput]     = "Inspect"
	PingHost  Op[Ref, None]                       = "PingHost"
	Decide    Op[DecideInput, DecideOutput]       = "Decide"
	Notify    Op[NotifyInput, None]               = "Notify"
	Conclude  Op[ConcludeInput, ConcludeOutput]   = "Conclude"
	Halt      Op[HaltInput, Marked]               = "Halt"
	Finish    Op[FinishInput, agent.Result]       = "Finish"
)

// Ref names a run in its store.
type Ref struct {
	Key   string `json:"key"`
	Store string `json:"store"`
}

// PreflightInput asks for a request to be checked and its session taken.
type PreflightInput struct {
	Key string `json:"key"`
	// Request is JSON. As bytes it cannot grow past the payload limit by being escaped.
	Request []byte `json:"request,omitempty"`
	// Delegated marks a child, whose request its parent has put in the store.
	Delegated bool `json:"delegated,omitempty"`
	// Cron is set if the workflow has a cron schedule.
	Cron bool `json:"cron,omitempty"`
	// TakesRefusal is set by a workflow that knows what to do with [PreflightOutput.Refusal].
	TakesRefusal bool `json:"takes_refusal,omitempty"`
	// Canceled asks only whether an earlier try took the session. If none did, the answer has no Ref.
	Canceled bool `json:"canceled,omitempty"`
}

// PreflightOutput is what the workflow needs to know of an admitted run.
type PreflightOutput struct {
	Marked
	Ref Ref `json:"ref"`
	// Elsewhere is the host on which preflight must run instead, and Refusal is why the run cannot
	// be served. With either, only Scope, Metadata, Deadline and Indexed may be set.
	Elsewhere string       `json:"elsewhere,omitempty"`
	Refusal   *agent.Error `json:"refusal,omitempty"`
	// RequestDigest is that of the request as it was sent.
	RequestDigest string `json:"request_digest,omitempty"`

	Scope     agent.Scope       `json:"scope,omitzero"`
	Metadata  map[string]string `json:"metadata,omitempty"`
	Agent     string            `json:"agent,omitempty"`
	Summary   string            `json:"summary,omitempty"`
	Timeout   time.Duration     `json:"timeout"`
	Deadline  time.Time         `json:"deadline,omitzero"`
	OnUnknown agent.OnUnknown   `json:"on_unknown,omitempty"`
	// Heartbeat is zero for [DefaultHeartbeat].
	Heartbeat time.Duration `json:"heartbeat,omitempty"`
	// Host has the run's local workspace, if it has one.
	Host string `json:"host,omitempty"`
	// URL is that of the run's page, if workers serve one.
	URL string `json:"url,omitempty"`
	// Indexed is set where the namespace has reckon's search attributes.
	Indexed  bool     `json:"indexed,omitempty"`
	Webhook  bool     `json:"webhook,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Guarantees are for the status.
	Guarantees []string `json:"guarantees,omitempty"`
	// Inherited are the calls that earlier runs of the session left open.
	Inherited []string `json:"inherited,omitempty"`
	// Calls come before the first turn, and the other two around each compaction.
	Calls         []Call `json:"calls,omitempty"`
	BeforeCompact []Call `json:"before_compact,omitempty"`
	AfterCompact  []Call `json:"after_compact,omitempty"`
	// AfterBatch follows the calls of each reply.
	AfterBatch []Call `json:"after_batch,omitempty"`
}

// AskModelInput asks for a step's reply, or for room to be made for it.
type AskModelInput struct {
	Ref  Ref `json:"ref"`
	Step int `json:"step"`
	// Inbox holds messages for the model. Each has a key.
	Inbox []agent.Steer `json:"inbox,omitempty"`
	// Unfinished has the ids of the calls that are still without a result.
	Unfinished []string `json:"unfinished,omitempty"`
	// Compactions counts those already made for this step.
	Compactions int `json:"compactions,omitempty"`
	// Forced is set when it was the provider that found the context too large.
	Forced bool `json:"forced,omitempty"`
	// Lending is set while children hold a part of the budget.
	Lending bool `json:"lending,omitempty"`
	// CanPause is set by a workflow that knows what to do with [AskModelOutput.Pause].
	CanPause bool `json:"can_pause,omitempty"`
	// QueuedSince is that of the last [Pause] for a slot. The activity then waits as long as it takes.
	QueuedSince time.Time `json:"queued_since,omitzero"`
	// Ahead is set if the activity is sent along with the last calls of the step before.
	Ahead *Ahead `json:"ahead,omitempty"`
}

// Ahead names the calls for whose results a turn waits: so many, from the index First on.
type Ahead struct {
	First int `json:"first"`
	Count int `json:"count"`
}

// AskModelOutput is what the model wants next.
type AskModelOutput struct {
	// Preview is the beginning of the reply's text, unless previews are off.
	Preview string `json:"preview,omitempty"`
	Calls   []Call `json:"calls,omitempty"`
	Marked
	// Final marks an answer, which ends the run unless something objects to it.
	Final bool `json:"final,omitempty"`
	// Aside marks a reply that was given while calls were unfinished. Its answer ends no run.
	Aside bool `json:"aside,omitempty"`
	// Converses is set if the model answers messages while these calls wait.
	Converses bool `json:"converses,omitempty"`
	// Quick means that the last calls are likely to end soon, and to need nothing of the workflow.
	Quick bool `json:"quick,omitempty"`
	// Alone means that the store has no other worker, so that the shared queue leads to the run's host too.
	Alone bool `json:"alone,omitempty"`
	// Concluded marks an answer about which Conclude would have nothing to do.
	Concluded bool `json:"concluded,omitempty"`
	// QueuedFor is how long the activity has waited for slots.
	QueuedFor time.Duration `json:"queued_for,omitempty"`
	// NotReady means that a turn which was sent ahead has done nothing, and must be sent again.
	NotReady bool `json:"not_ready,omitempty"`
	// Full means that there is no reply until the context has been compacted.
	Full   bool `json:"full,omitempty"`
	Forced bool `json:"forced,omitempty"`
	// AwaitsBudget means that there is no reply until the children give back what they have not spent.
	AwaitsBudget bool `json:"starved,omitempty"`
	// Pause means that there is no reply until a model can be asked again.
	Pause *Pause `json:"pause,omitempty"`
	// Usage is the run's so far. A stored step leaves it out.
	Usage agent.Usage `json:"usage,omitzero"`
}

// Pause is a wait for a model.
type Pause struct {
	For    time.Duration `json:"for"`
	Outage agent.Outage  `json:"outage"`
	// Queued is set if the model is up, and the worker has no slot for the call.
	Queued bool `json:"queued,omitempty"`
}

// ConcludeInput asks what remains to be done about an answer.
type ConcludeInput struct {
	Ref  Ref `json:"ref"`
	Step int `json:"step"`
	// Stage counts the rounds of calls already made for this answer.
	Stage int `json:"stage,omitempty"`
}

// ConcludeOutput is the next thing to do about an answer: calls, another turn, or nothing.
type ConcludeOutput struct {
	Marked
	Calls []Call `json:"calls,omitempty"`
	Stage int    `json:"stage,omitempty"`
	// Resume means that the model has more to do.
	Resume bool `json:"resume,omitempty"`
	// Last means that the calls publish the answer, so that no message can change it any more.
	Last bool `json:"last,omitempty"`
}

// HaltInput asks for what a run has under way to be stopped.
type HaltInput struct {
	Ref
	Silent []SilentCall `json:"silent,omitempty"`
}

// FinishInput asks for a run's result to be recorded and its session released.
type FinishInput struct {
	Ref Ref `json:"ref"`
	// Scope names the session, in case the store has lost the run.
	Scope agent.Scope `json:"scope,omitzero"`
	// Silent are the dispatches that Halt has not covered.
	Silent []SilentCall `json:"silent,omitempty"`
	// Error is why the run ends. Nil means that it has its answer.
	Error *agent.Error `json:"error,omitempty"`
	// Inbox holds messages that the model never saw. They stay in the session.
	Inbox []agent.Steer `json:"inbox,omitempty"`
}

// NotifyInput is an event for the webhook.
type NotifyInput struct {
	ID    string      `json:"id"`
	Event agent.Event `json:"event"`
	// After is how long [WorkflowWebhook] waits before its first try.
	After time.Duration `json:"after,omitempty"`
}

// WorkflowWebhook delivers the end of a run whose own workflow cannot. It takes a [NotifyInput].
const WorkflowWebhook = "Webhook"

// WorkflowID is that of the one [WorkflowWebhook] for an event.
func (in NotifyInput) WorkflowID() string { return "reckon-webhook-" + in.ID }
