// Package tools is the shape that every tool has inside the worker, wherever it comes from.
package tools

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/job"
)

// Spec is what a run pins about a tool when it starts.
type Spec struct {
	chat.Definition
	Class agent.Class `json:"class"`
	// Guidance joins the system prompt of runs that offer the tool.
	Guidance string `json:"guidance,omitempty"`
	// Timeout is the longest that any one call may take.
	Timeout time.Duration `json:"timeout"`
	// Wait is set if a call may wait for a completion, and is the limit on that.
	Wait time.Duration `json:"wait,omitempty"`
	// External marks a tool that the request declared, and that no worker has.
	External bool `json:"external,omitempty"`
	// InWorkspace sends calls to where the run's workspace is.
	InWorkspace bool   `json:"in_workspace,omitempty"`
	Traits      Traits `json:"-"`
}

// Tool is a Spec with its behaviour.
type Tool struct {
	Spec
	// Prepare works out what a call would do, and changes nothing. The model sees its error.
	Prepare func(ctx context.Context, call Call) (Action, error)
	// Probe, if set, looks for evidence of a call whose outcome was lost. It is given the
	// action's Intent, and the Key and Attempt of the lost call. It must not act.
	Probe func(ctx context.Context, call Call, intent json.RawMessage) (Finding, error)
	// Stop, if set, ends work that outlives the action's context. Otherwise it is like Probe.
	Stop func(ctx context.Context, call Call, intent json.RawMessage) (Finding, error)
	// Approval, if set, says whether a person must approve a call. No rule or grant lifts that.
	Approval func(ctx context.Context, call agent.Call, arguments json.RawMessage) (summary string, ask bool)
	// Awaiter looks after the work that a call begins. See [Action.Wait] and [Result.Follow].
	Awaiter Awaiter
	// Unfit is set on a tool that was made for a run which has no use for it.
	Unfit bool
}

// Action is a prepared call.
type Action struct {
	// Intent is journalled before Do is called, for Probe to read.
	Intent json.RawMessage
	// Timeout, if not zero, shortens the tool's.
	Timeout time.Duration
	// Reserve, if set, leaves what Probe needs to prove that Do never began. It is called before
	// the claim, and must not act. If it fails, the call is rejected with its error.
	Reserve func(ctx context.Context) error
	// Do acts. Its context ends at the timeout or when the run is canceled, and not when the
	// worker loses touch with Temporal. Unless the tool is a read, an error leaves the outcome
	// unknown if it wraps neither [agent.ErrRejected] nor [agent.ErrFailed].
	Do func(ctx context.Context) (Result, error)
	// Wait is set in place of Do, where the claim itself hands the work to whoever does it.
	Wait *Wait
	// Completable lets a completion settle the call, from its claim on.
	Completable bool
	// Outlives is set if the work goes on without its worker, and Probe can collect it. A worker
	// that stops then ends Do's context with the cause [ErrWorkerLeft], and drops what Do returns.
	Outlives bool
}

// ErrWorkerLeft tells an action to return, and to leave its work running.
var ErrWorkerLeft = errors.New("the worker has stopped")

// WorkerLeft reports whether an action's context has ended for that reason.
func WorkerLeft(ctx context.Context) bool { return errors.Is(context.Cause(ctx), ErrWorkerLeft) }

// Call is one attempt at a tool, and the means that the run gives it.
type Call struct {
	agent.Call
	Attempt int
	// Arguments have passed the tool's schema.
	Arguments json.RawMessage

	// Files and Jobs are set for a tool that works in the workspace.
	Files workspace.Files
	Jobs  job.Runner
	// Seen returns the digest that a file had when the session last read or wrote it, or "".
	Seen func(ctx context.Context, path string) (string, error)
	// OwnsJob reports whether the run has a background job of this id.
	OwnsJob func(ctx context.Context, id string) (bool, error)
	// RunningJobs lists the ids of the run's background jobs that are not known to have ended.
	RunningJobs func(ctx context.Context) ([]string, error)
	// Offers reports whether the run has a tool.
	Offers func(tool string) bool
	// MayName reports whether permission rules let the model hear of a path that it did not ask for.
	MayName func(path string) bool
	// SaveArtifact stores content for the session, and LoadArtifact reads it back.
	SaveArtifact func(ctx context.Context, content []byte) (id string, err error)
	LoadArtifact func(ctx context.Context, id string) ([]byte, error)
	// SaveMedia stores an image or a PDF byte for byte, or not at all. It returns file with its
	// Artifact set. Tools use it through [Call.Show].
	SaveMedia func(ctx context.Context, file chat.Media, content []byte) (chat.Media, error)
	// Live, if set, shows output to watchers. It never blocks.
	Live func(text string)

	// Reply is set when the call goes on after a [Result.Question]. It is then a new effect,
	// with a Key of its own.
	Reply *Reply
}

// Result is the definite end of a call. The worker redacts its text and cuts it to size.
type Result struct {
	Text string `json:"text"`
	// Media are images and PDFs for the model to see. Each is in an artifact.
	Media []chat.Media `json:"media,omitempty"`
	// Failed marks a result that reports an error.
	Failed bool `json:"failed,omitempty"`
	// Harmless is set where it is proven that the call changed nothing.
	Harmless proof.Nothing `json:"harmless,omitzero"`
	// Keep carries the result through compaction.
	Keep bool `json:"keep,omitempty"`
	// Whole spares the result the cut to size. Its tool bounds it.
	Whole bool `json:"whole,omitempty"`
	// Uncut names the artifact with all of the text, if that has been cut to size.
	Uncut string `json:"uncut,omitempty"`
	// Changed lists the workspace paths that the call changed.
	Changed []string `json:"changed,omitempty"`
	// Seen maps the paths that the model now knows to their digests.
	Seen map[string]string `json:"seen,omitempty"`
	// ExitStatus is set for a command that ended.
	ExitStatus *int `json:"exit_status,omitempty"`
	// JobStarted names a job that the call left running, and JobEnded one whose end it reports.
	JobStarted string `json:"job_started,omitempty"`
	JobEnded   string `json:"job_ended,omitempty"`
	// Question, if set, must be answered by a person before the call can go on.
	Question *Question `json:"question,omitempty"`
	// Wait, if set, says that the call has no result yet. Its effect stays open.
	Wait *Wait `json:"wait,omitempty"`
	// Follow, if set, names work that is known to have begun to the tool's [Awaiter]. What that
	// finds then replaces this result.
	Follow json.RawMessage `json:"follow,omitempty"`
	// Order is what the workflow must do about the run's children, before any Follow.
	Order *wire.TeamOrder `json:"order,omitempty"`
	// Fatal, if set, ends the run.
	Fatal *agent.Error `json:"fatal,omitempty"`
}

// Question is a tool's request for a person's input.
type Question struct {
	Text string `json:"text"`
	// State comes back to the tool in the [Reply].
	State json.RawMessage `json:"state,omitempty"`
}

// Reply is a person's answer to a [Question].
type Reply struct {
	Question
	Answer string
}

// Finding is what a probe found.
type Finding struct {
	// Applied means that the effect happened, and NotApplied that it did not and no longer can.
	Applied    bool
	NotApplied proof.Nothing
	// Resumable means that a part may be done, which another attempt completes and cannot repeat.
	// Without that attempt the outcome is unknown.
	Resumable bool
	// Running means that the work is provably still under way, so that it is worth waiting.
	Running bool
	// Start is work that has not begun, and that the run's workflow can start.
	Start *wire.Work
	// Result is the call's true result, if it was applied.
	Result Result
	// Note tells a person what was seen, and LastOutput what the action last printed.
	Note       string
	LastOutput string
	// Candidates are the sandboxes that a lost create may have made.
	Candidates []string
}

// Proof puts a finding in the terms of a user's probe.
func (f Finding) Proof() agent.Proof {
	switch {
	case f.Applied:
		return agent.ProofApplied
	case f.NotApplied.Proven():
		return agent.ProofNotApplied
	}
	return agent.ProofNone
}

// Declared is the finding of a probe that a user wrote or configured, whose word is taken.
func Declared(answer agent.Proof, result Result) Finding {
	switch answer {
	case agent.ProofApplied:
		return Finding{Applied: true, Result: result}
	case agent.ProofNotApplied:
		return Finding{NotApplied: proof.NothingHappened(proof.ProbeDeclared)}
	}
	return Finding{}
}
