package wire

import (
	"time"

	"github.com/reckon/reckon/agent"
)

// WorkflowConsole is how a client, which has only Temporal, reaches the store and the hosts.
// Each watcher, reader or operation has one, whose id begins with ConsolePrefix.
const (
	WorkflowConsole = "Console"
	ConsolePrefix   = "reckon-console-"
)

// ConsoleOp names an update of the console, and the activity that serves it.
type ConsoleOp[In, Out any] string

// What a client can ask about a run.
const (
	ReadEvents     ConsoleOp[WatchInput, Events]         = "ReadEvents"
	ReadTranscript ConsoleOp[ReadInput, Chunk]           = "ReadTranscript"
	ReadArtifact   ConsoleOp[ReadInput, Chunk]           = "ReadArtifact"
	ReadFile       ConsoleOp[ReadInput, Chunk]           = "ReadFile"
	ReadDiff       ConsoleOp[ReadInput, Chunk]           = "ReadDiff"
	Rewind         ConsoleOp[RewindInput, agent.Rewound] = "Rewind"
)

// What an operator can ask. A list takes the [Page.Next] of the page before.
const (
	ListSessions   ConsoleOp[string, Page[agent.Session]]         = "ListSessions"
	ForkSession    ConsoleOp[ForkInput, None]                     = "ForkSession"
	DeleteSession  ConsoleOp[agent.Scope, None]                   = "DeleteSession"
	ListSandboxes  ConsoleOp[string, Page[agent.SessionSandbox]]  = "ListSandboxes"
	CloseSandbox   ConsoleOp[string, None]                        = "CloseSandbox"
	AbandonSandbox ConsoleOp[AbandonInput, None]                  = "AbandonSandbox"
	SweepSandboxes ConsoleOp[SweepInput, []agent.Orphan]          = "SweepSandboxes"
	ListHosts      ConsoleOp[string, Page[agent.Host]]            = "ListHosts"
	RetireHost     ConsoleOp[agent.HostLoss, []string]            = "RetireHost"
	SumUsage       ConsoleOp[UsageInput, Page[agent.TenantUsage]] = "SumUsage"
	CollectFiles   ConsoleOp[CollectInput, agent.Collected]       = "CollectFiles"
	CollectRecords ConsoleOp[CollectInput, agent.Collected]       = "CollectRecords"
	Examine        ConsoleOp[string, []agent.Diagnosis]           = "Examine"
)

// ConsoleOps lists the operations that one activity serves.
var ConsoleOps = []string{
	string(RouteMessage),
	string(ReadEvents), string(ReadTranscript), string(ReadArtifact), string(ReadFile), string(ReadDiff), string(Rewind),
	string(ListSessions), string(ForkSession), string(DeleteSession), string(ListSandboxes), string(CloseSandbox), string(SweepSandboxes),
	string(ListHosts), string(RetireHost), string(SumUsage), string(CollectFiles), string(CollectRecords), string(Examine),
	string(ReadResult), string(ListUnresolved),
	string(ReadRequest), string(ForkSessionAt),
	string(ListPending), string(ListEffects), string(ReadReport),
	string(ListErasable), string(EraseSession), string(EraseFiles), string(Scrub),
	string(AbandonSandbox),
}

// Census finds out who serves the task queue, by sending it many an Identify at once.
const (
	Census   ConsoleOp[None, []Identity] = "Census"
	Identify Op[None, Identity]          = "Identify"
)

// Identity is a worker's host and store.
type Identity struct {
	Host  string `json:"host"`
	Store string `json:"store"`
}

// Caller is who asks. Tenant is nil for a client that is bound to none.
type Caller struct {
	Tenant *string `json:"tenant,omitempty"`
}

// Sees reports whether the caller may know of a tenant's records.
func (c Caller) Sees(tenant string) bool { return c.Tenant == nil || *c.Tenant == tenant }

// Inquiry is the input of a console operation.
type Inquiry[T any] struct {
	Caller
	Input T `json:"input"`
}

// Response is the output of a console operation.
type Response[T any] struct {
	Output  T            `json:"output"`
	Refusal *agent.Error `json:"refusal,omitempty"`
	// Elsewhere, if set, is the host that must serve the inquiry instead.
	Elsewhere string `json:"elsewhere,omitempty"`
	// More keeps the console open for the next page.
	More bool `json:"more,omitempty"`
}

// Paged is an output that may be followed by another.
type Paged interface{ More() bool }

// Page is part of a list.
type Page[T any] struct {
	Items []T `json:"items"`
	// Next is the cursor of the next page, and empty on the last.
	Next string `json:"next"`
}

// More implements [Paged].
func (p Page[T]) More() bool { return p.Next != "" }

// RunName names a run to the console.
type RunName struct {
	ID string `json:"id"`
	// First is the id of the run's first execution, which tells it from others that have had
	// the same ID. Empty means the last of those.
	First string `json:"first,omitempty"`
}

// WatchInput asks for the stored events that follow number After.
type WatchInput struct {
	Run   RunName `json:"run"`
	After int     `json:"after"`
	// Closed says that the workflow has closed, so that there is nothing to wait for.
	Closed bool `json:"closed,omitempty"`
	// Live is nil for no live text.
	Live *LiveCursor `json:"live,omitempty"`
}

// LiveCursor says what a watcher has been shown of a run's live text.
type LiveCursor struct {
	// Pause is how long more text from the same source is saved up for one page.
	Pause time.Duration `json:"pause"`
	// Shown has the sources with no text, and with Offset at the end of what has been shown.
	Shown []Live `json:"shown,omitempty"`
}

// Events is the next of a run's stored events. It is empty if none came in time.
type Events struct {
	Events []agent.Event `json:"events"`
	// Live events come before the stored ones. If there are any, Shown is the next [LiveCursor.Shown].
	Live  []agent.Event `json:"live,omitempty"`
	Shown []Live        `json:"shown,omitempty"`
	// Admitted is false while the store has no such run.
	Admitted bool `json:"admitted,omitempty"`
	// Result comes with the last events, if the run has ended in the store.
	Result *agent.Result `json:"result,omitempty"`
	// Last means that the workflow has closed, and these are its last events.
	Last bool `json:"last,omitempty"`
}

// More implements [Paged].
func (e Events) More() bool { return !e.Last }

// ReadInput asks for a chunk of something of a run's.
type ReadInput struct {
	Run RunName `json:"run"`
	// Name is an artifact's id or a file's path.
	Name string   `json:"name,omitempty"`
	From Position `json:"from,omitzero"`
}

// Position is where a chunk begins. The zero value is the start.
type Position struct {
	// Version ties the later chunks to what the first was cut from.
	Version string `json:"version,omitempty"`
	Entry   int    `json:"entry,omitempty"`
	Offset  int    `json:"offset,omitempty"`
}

// Chunk is part of a stream of bytes. Next is nil on the last.
type Chunk struct {
	Data []byte    `json:"data"`
	Next *Position `json:"next,omitempty"`
}

// More implements [Paged].
func (c Chunk) More() bool { return c.Next != nil }

// RewindInput asks for a run to be rewound.
type RewindInput struct {
	Run RunName `json:"run"`
	agent.Rewind
}

// ForkInput asks for a new session that goes on from another's transcript.
type ForkInput struct {
	From agent.Scope `json:"from"`
	To   agent.Scope `json:"to"`
}

// SweepInput asks for orphaned sandboxes to be killed.
type SweepInput struct {
	DryRun bool `json:"dry_run,omitempty"`
}

// AbandonInput gives up on a sandbox that its provider cannot be asked about.
type AbandonInput struct {
	Sandbox  string `json:"sandbox"`
	Evidence string `json:"evidence"`
}

// UsageInput asks for a page of usage.
type UsageInput struct {
	Filter agent.UsageFilter `json:"filter"`
	Paging
}

// CollectInput asks for what the runs that ended by a certain time have left behind to be deleted.
type CollectInput struct {
	Before   time.Time `json:"before"`
	Sessions bool      `json:"sessions,omitempty"`
	DryRun   bool      `json:"dry_run,omitempty"`
	// Host is whose files to collect.
	Host string `json:"host,omitempty"`
}
