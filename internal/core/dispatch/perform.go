package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/skills"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/observe/telemetry"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// maxQuestions bounds how often one call may come back for a person's input.
const maxQuestions = 10

// perform authorizes a call and makes it, as often as it comes back with an answered question.
func (a *attempt) perform(ctx context.Context) (tools.Result, error) {
	tool, err := a.authorize(ctx)
	if err != nil {
		return a.refuse(ctx, err)
	}
	if a.site != nil && tool.Traits.ReadsPath {
		tool = skills.WithWorkerSkills(a.run, a.site, tool)
	}
	use := a.toolCall(ctx, tool)
	use.ApprovedBy = a.approver()
	for round := range maxQuestions {
		if round > 0 {
			use.Key = fmt.Sprintf("%s.reply%d", a.id, round)
		}
		result, err := a.round(ctx, tool, use)
		if err == nil && result.Wait != nil {
			return a.await(ctx)
		}
		if err != nil || result.Question == nil {
			return result, err
		}
		use.Reply, err = a.askPerson(ctx, use.Key, *result.Question)
		if err != nil {
			return tools.Result{}, err
		}
	}
	return a.answer(ctx, tools.Result{Text: fmt.Sprintf("Error: the tool asked for input %d times without finishing.", maxQuestions), Failed: true})
}

// toolCall returns what an authorized call's tool is given to work with.
func (a *attempt) toolCall(ctx context.Context, tool tools.Tool) tools.Call {
	use := a.run.ToolCall(a.id, a.number, a.arguments, a.site)
	use.Live = a.run.LiveText(ctx, wire.Live{Turn: a.call.Step, Attempt: a.number, ID: a.id, Tool: a.call.Tool})
	if a.site == nil {
		return use
	}
	if tool.Traits.Searches {
		use.Files = a.searchable()
	}
	if a.inPlanMode() {
		// A command that is known only to read can still run helpers that are not: git's, for one.
		use.Jobs = a.site.ReadingOnly()
	}
	return use
}

// round makes the call once, unless the store shows that it was made and ended in a question.
func (a *attempt) round(ctx context.Context, tool tools.Tool, use tools.Call) (tools.Result, error) {
	if e, closed := a.closedEffect(use.Key); closed {
		return effect.Result(e), nil
	}
	reads := a.call.Class == agent.ClassRead
	if reads && tool.Traits.Ambient {
		question, asked, err := a.findQuestion(ctx, questionID(use.Key))
		if err != nil || asked {
			return tools.Result{Question: question.Asked}, err
		}
	}
	action, err := effect.Guard(ctx, func(ctx context.Context) (tools.Action, error) { return tool.Prepare(ctx, use) })
	if err != nil {
		return a.refuse(ctx, err)
	}
	action.Timeout = cmp.Or(action.Timeout, tool.Timeout, time.Minute)

	began := time.Now()
	ctx, endTrace := telemetry.StartTool(ctx, tool.Name, use.Key)
	var result tools.Result
	switch {
	case !reads:
		result, err = a.act(ctx, use, action, a.call.Class)
	case action.Completable || action.Wait != nil:
		result, err = a.act(ctx, use, asJournalledRead(action), agent.ClassIdempotent)
	default:
		result, err = a.read(ctx, action)
	}
	failed := err != nil || result.Failed
	endTrace(failed)
	a.dispatcher.Metrics.ToolCall(a.call.Tool, failed, time.Since(began))
	return result, err
}

func (a *attempt) closedEffect(id string) (store.Effect, bool) {
	for _, e := range a.effects {
		if e.ID == id && (e.State == store.Settled || e.State == store.Decided) {
			return e, true
		}
	}
	return store.Effect{}, false
}

// read needs no journal. One that ignores its deadline is left behind.
func (a *attempt) read(ctx context.Context, action tools.Action) (tools.Result, error) {
	wanted, unwatch := a.dispatcher.Stops.Watch(ctx, a.record)
	defer unwatch()
	reading, cancel := context.WithTimeout(wanted, action.Timeout)
	defer cancel()
	type outcome struct {
		result tools.Result
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		result, err := effect.Guard(reading, action.Do)
		done <- outcome{result, err}
	}()
	var got outcome
	select {
	case got = <-done:
	case <-reading.Done():
		got.err = fmt.Errorf("the call did not finish within %v", action.Timeout)
	}
	switch {
	case errors.Is(got.err, store.ErrUnavailable), errors.Is(got.err, store.ErrEnded):
		return tools.Result{}, got.err
	case ctx.Err() != nil:
		return tools.Result{}, ctx.Err()
	case got.err != nil && wanted.Err() != nil:
		return tools.Result{}, run.ErrStopping
	case got.err != nil:
		a.brokeOff = true
		return a.answer(ctx, effect.Failure(got.err, proof.ReadsOnly))
	case got.result.Question != nil:
		return got.result, nil
	}
	got.result.Harmless = proof.NothingHappened(proof.ReadsOnly)
	return a.answer(ctx, got.result)
}

const noCheckpoint = "some turns have no checkpoint, and their files cannot be rewound: the workspace was over the limits, " +
	"its disk lacked room, or its files could not be read"

// act checkpoints the workspace if this is the step's first change to it, and then acts once.
func (a *attempt) act(ctx context.Context, use tools.Call, action tools.Action, class agent.Class) (tools.Result, error) {
	var checkpoint string
	if a.site != nil && a.step.Checkpoint == "" && a.dispatcher.Catalog.Traits(a.call).NeedsCheckpoint(a.call) {
		var err error
		if checkpoint, err = a.site.Checkpoint(ctx); err != nil {
			return a.refuse(ctx, fmt.Errorf("the workspace could not be checkpointed: %w", err))
		}
		if checkpoint == "" {
			if err := a.run.Update(ctx, func(s *run.State) { s.Warn(noCheckpoint) }); err != nil {
				return tools.Result{}, err
			}
		}
	}
	if ctx.Err() != nil {
		return tools.Result{}, ctx.Err()
	}
	return a.dispatcher.Journal.Do(ctx, effect.Attempt{
		Owner:     a.run.Owner(),
		ID:        use.Key,
		Call:      a.call,
		Number:    a.number,
		Tool:      a.call.Tool,
		Class:     class,
		Arguments: use.Arguments,

		ApprovedBy: use.ApprovedBy,
		Proposed:   a.stored.Edit.Proposed,

		Action:    action,
		InDataDir: a.run.InDataDir(),
		WithClaim: func(tx *store.Tx, owner store.Run) error {
			a.emitStart(tx, owner)
			if checkpoint != "" {
				a.step.Checkpoint = checkpoint
				owner.First = cmp.Or(owner.First, checkpoint)
				tx.PutStep(owner.Key, a.call.Step, a.step)
				tx.PutRun(owner)
			}
			if record := a.dispatcher.Catalog.Chore(a.call.Kind).WithClaim; record != nil {
				return record(tx, action.Intent)
			}
			return nil
		},
	})
}
