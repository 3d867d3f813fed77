// Package workflows is reckon's deterministic orchestration. A workflow here holds only control:
// where the run is, what it waits for and how long it has worked. All else is in the store.
package workflows

import (
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// run is one execution of the workflow AgentRun.
type run struct {
	carried

	pending    []agent.Pending // the run's own; its children's are in Children
	waits      []*toolWait     // the calls that wait for their tool
	round      *round          // the calls of the reply that is being worked through
	early      *earlyTurn      // the next turn, if it has been sent ahead
	concluded  bool            // the last reply is an answer about which there is nothing to do
	notifying  int             // counts the webhooks that are being delivered
	starting   int             // counts the tools' workflows that Temporal has yet to start
	conversing bool            // the model is being asked while calls wait
	wakes      int             // counts the hints that the store has news
	announced  []string        // the ids of pending things that the webhook has been told of
	awayFrom   int             // counts the calls that wait for the host
	awaiting   int             // counts the calls that wait for a child
	outage     *agent.Outage   // set from a pause for the model until its next reply
	closing    bool            // no message can reach the model any more
	result     *agent.Result

	listener  *listener
	async     asyncHooks
	clock     clock
	arrivals  arrivals
	published string
	interrupt *agent.Error // why the work was canceled, unless a user did it
	stopWork  workflow.CancelFunc
	atHost    []*workflow.CancelFunc
}

// carried is all that continue-as-new hands on. A parent starts its child with one, too.
type carried struct {
	// RequestDigest lets a client tell a repeat of the request from another one.
	RequestDigest string               `json:"request_digest,omitempty"`
	Opened        wire.PreflightOutput `json:"opened,omitzero"`
	Position      position             `json:"position,omitzero"`
	// Step is the last one with a reply. Final is set if that is an answer, and Waiting has the calls
	// that wait for their tool. Converses is set if the model answers messages meanwhile.
	Step      int         `json:"step,omitempty"`
	Final     bool        `json:"final,omitempty"`
	Waiting   []*openCall `json:"waiting,omitempty"`
	Converses bool        `json:"converses,omitempty"`
	// Compactions counts those already made for the next step.
	Compactions int              `json:"compactions,omitempty"`
	Started     time.Time        `json:"started,omitzero"`
	Worked      time.Duration    `json:"worked,omitempty"`
	Usage       agent.Usage      `json:"usage,omitzero"`
	Inbox       []agent.Steer    `json:"inbox,omitempty"`
	Steers      int              `json:"steers,omitempty"`
	Refusals    []agent.Refusal  `json:"refusals,omitempty"`
	HostLost    bool             `json:"host_lost,omitempty"`
	Children    []wire.ChildNews `json:"children,omitempty"`
	// Decisions are the latest that were accepted. JustRefused is set if a refusal has come since.
	Decisions   []agent.Decided `json:"decisions,omitempty"`
	JustRefused bool            `json:"just_refused,omitempty"`
	// Parent is the workflow id of a child's parent, and Key is the child's key.
	Parent string `json:"parent,omitempty"`
	Key    string `json:"key,omitempty"`
}

// agentRun takes its request raw, so that a malformed one gets an answer that names the cause.
func agentRun(ctx workflow.Context, request converter.RawValue, from *carried) (agent.Result, error) {
	r := newRun(ctx, from)
	ctx = workflow.WithValue(ctx, openedKey{}, &r.Opened)
	work, stopWork := workflow.WithCancel(ctx)
	r.stopWork = stopWork
	if err := r.listen(ctx); err != nil {
		return agent.Result{}, err
	}
	err := r.live(work, request)
	if workflow.IsContinueAsNewError(err) {
		return agent.Result{}, err
	}
	return r.finish(ctx, err)
}

func newRun(ctx workflow.Context, from *carried) *run {
	r := &run{round: new(round)}
	info := workflow.GetInfo(ctx)
	if from != nil && (info.ContinuedExecutionRunID != "" || info.ParentWorkflowExecution != nil) {
		r.carried = *from
	}
	if r.Started.IsZero() {
		r.Started = workflow.Now(ctx)
	}
	return r
}

// live is the story of a run. It returns nil once the run has its answer.
func (r *run) live(ctx workflow.Context, request converter.RawValue) error {
	// Each marker updates the search attributes, and those of one workflow task share the write.
	hasChange(ctx, changeFewerHops)
	if r.Step == 0 {
		if err := r.open(ctx, request); err != nil {
			return err
		}
	}
	r.startClock(ctx)
	if err := r.prepare(ctx); err != nil {
		return err
	}
	for {
		calls, err := r.nextRound(ctx)
		if err != nil {
			return err
		}
		if err := r.workThrough(ctx, calls); err != nil {
			return err
		}
		if r.Final {
			if done, err := r.conclude(ctx); done || err != nil {
				return err
			}
		}
		if historyIsLong(ctx) && r.early == nil {
			return r.continueAsNew(ctx)
		}
	}
}

// nextRound returns the calls that the last execution left waiting, or else those of the next reply.
func (r *run) nextRound(ctx workflow.Context) (*round, error) {
	if waiting := r.Waiting; len(waiting) > 0 {
		r.Waiting = nil
		return &round{calls: waiting}, nil
	}
	if err := r.awaitAsyncVerdicts(ctx); err != nil {
		return nil, err
	}
	reply, err := r.askModel(ctx, r.Step+1, nil)
	if err != nil {
		return nil, err
	}
	r.Step++
	r.Final = reply.Final && !reply.Aside
	r.Converses = reply.Converses
	r.concluded = reply.Concluded
	g := r.newRound(reply.Calls)
	g.quick = reply.Quick && len(r.Opened.AfterBatch) == 0
	g.alone = reply.Alone
	return g, nil
}

// historyIsLong keeps histories short enough to replay quickly on a cold worker.
func historyIsLong(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return info.GetCurrentHistoryLength() > 2000 || info.GetContinueAsNewSuggested()
}

func (r *run) continueAsNew(ctx workflow.Context) error {
	if err := r.awaitAsync(ctx); err != nil {
		return err
	}
	if err := r.awaitQuiet(ctx); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	r.Worked = r.clock.worked(ctx)
	return workflow.NewContinueAsNewError(ctx, agent.WorkflowType, nil, wire.Payload(&r.carried))
}
