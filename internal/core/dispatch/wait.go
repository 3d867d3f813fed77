package dispatch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

const (
	// lookTimeout bounds one look at work that goes on elsewhere.
	lookTimeout = 45 * time.Second
	// lookAgainAfter is the pause after a look that failed.
	lookAgainAfter = 5 * time.Second
)

// unfinished means that a call cannot go on until its work has ended.
type unfinished struct{ wait wire.Wait }

func (u *unfinished) Error() string { return "waiting for the result of " + u.wait.Pending.ID }

func (a *attempt) waitsForTool() bool {
	return slices.ContainsFunc(a.effects, func(e store.Effect) bool { return e.State == store.Waiting })
}

// await returns the result of a call that has handed its work on, or else an [*unfinished].
func (a *attempt) await(ctx context.Context) (tools.Result, error) {
	e, err := a.dispatcher.Journal.Reload(ctx, a.id)
	if err != nil {
		return tools.Result{}, err
	}
	a.arguments = e.Arguments // as hooks and the approver left them
	if e.State != store.Waiting {
		return a.resultAfterWait(ctx, e)
	}
	var found tools.Finding
	if e.Completable {
		found.Running = a.overdue != e.Pending().Digest && a.run.Store.Now().Before(e.Handover.Until)
	} else if found, err = a.lookAtWork(ctx, e); err != nil {
		return tools.Result{}, err
	}
	if found.Running || found.Start != nil {
		wait, err := a.noteWait(ctx, found)
		return tools.Result{}, cmp.Or(err, error(&unfinished{wait}))
	}
	look := a.dispatcher.probe(e, false)
	if !e.Completable {
		look = func(context.Context) (tools.Finding, error) { return found, nil }
	}
	if a.started && !e.Handover.Seen && !found.Applied {
		// Or the next inspection would take the lack of a record for proof.
		if _, err := a.noteWait(ctx, tools.Finding{Running: true}); err != nil {
			return tools.Result{}, err
		}
	}
	e, err = a.dispatcher.Journal.Inspect(ctx, e, look, time.Now())
	if err != nil {
		return tools.Result{}, err
	}
	return a.resultAfterWait(ctx, e)
}

// lookAtWork takes a look that fails for a reason to look again, since it says nothing of the work.
func (a *attempt) lookAtWork(ctx context.Context, e store.Effect) (tools.Finding, error) {
	awaiter, err := a.dispatcher.Catalog.AwaiterOf(a.run, e.Tool)
	if err != nil {
		return tools.Finding{}, err
	}
	handle := handleOf(e)
	handle.Seen = handle.Seen || a.started
	looking, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	found, err := awaiter.Check(looking, a.run.ToolCall(e.ID, e.Attempt, e.Arguments, nil), handle)
	if err != nil {
		a.dispatcher.Log.Warn("a tool's work could not be looked at", zap.String("tool", e.Tool), a.dispatcher.Secrets.LogField(err))
		return tools.Finding{}, &unfinished{wire.Wait{Pending: *a.dispatcher.Journal.Present(e), Recheck: lookAgainAfter}}
	}
	return found, nil
}

func handleOf(e store.Effect) tools.Handle {
	return tools.Handle{State: e.Intent, Since: e.Started, Seen: e.Handover.Seen}
}

// noteWait records a look at work that goes on, and tells watchers of the wait the first time.
func (a *attempt) noteWait(ctx context.Context, found tools.Finding) (wire.Wait, error) {
	wait := wire.Wait{Start: found.Start, Execution: a.run.Task.Execution}
	err := a.run.Change(ctx, func(s *run.State) error {
		e := s.Tx.Effect(a.id)
		if e.State != store.Waiting || s.Run.Stopping {
			return effect.ErrLost
		}
		wait.Pending = *a.dispatcher.Journal.Present(e)
		if e.Completable {
			wait.Left = max(e.Handover.Until.Sub(s.Tx.Now()), time.Millisecond)
		} else {
			wait.Recheck = policy.Recheck(s.Tx.Now().Sub(e.Started))
		}
		if !e.Handover.Announced {
			s.Tx.Emit(s.Run, agent.EventPending, agent.EventData{Pending: &wait.Pending})
		}
		if len(a.additions) > 0 { // the dispatch that has the result will not have these
			s.Tell(a.id, a.run.Redact("About the call "+a.call.Summary+":\n"+strings.Join(a.additions, "\n\n")))
		}
		e.Handover.Announced = true
		e.Handover.Seen = e.Handover.Seen || found.Running
		s.Tx.NoteEffect(e)
		return nil
	})
	return wait, err
}

// resultAfterWait answers a call whose wait has ended. One that came to nothing is not made again, since
// the next wait would be as long.
func (a *attempt) resultAfterWait(ctx context.Context, e store.Effect) (tools.Result, error) {
	switch {
	case e.State == store.Settled:
		return *e.Receipt, nil
	case e.State != store.Void:
		return tools.Result{}, effect.ErrLost
	case e.Reads():
		return a.answer(ctx, effect.Failure(errors.New("no result came while the run waited"), proof.ReadsOnly))
	}
	return a.answer(ctx, effect.Failure(errors.New("no result came in time, and a check shows that it did not take effect"), proof.ProbeDeclared))
}

// asJournalledRead returns a read that may wait in the form of an action that can be repeated, and that
// is never in doubt.
func asJournalledRead(action tools.Action) tools.Action {
	read := action.Do
	if read == nil {
		return action
	}
	action.Do = func(ctx context.Context) (tools.Result, error) {
		result, err := effect.Guard(ctx, read)
		if err != nil {
			return effect.Failure(err, proof.ReadsOnly), nil
		}
		return result, nil
	}
	return action
}

// pendingFollow shows the wait for work that a call, which has its receipt, is known to have begun.
func (a *attempt) pendingFollow(handle tools.Handle, found tools.Finding) *unfinished {
	id := followed(a.call).ID(a.run.Key)
	pending := agent.Pending{
		ID:        id,
		Kind:      agent.PendingTool,
		RunID:     a.record.ID,
		Tool:      a.call.Tool,
		Arguments: text.Ends(a.run.Redact(a.step.Calls[a.call.Index].Arguments), 8<<10),
		Reason:    text.Line(a.run.Redact(found.Note), 500),
		Digest:    text.Digest(id)[:16],
		Key:       id,
		Since:     handle.Since,
	}
	return &unfinished{wire.Wait{Pending: pending, Recheck: policy.Recheck(a.run.Store.Now().Sub(handle.Since))}}
}
