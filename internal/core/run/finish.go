package run

import (
	"context"
	"errors"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

const maxResultBytes = 256 << 10

// Finish ends a run in the store, after which nothing more can start for it, and returns its
// result. It can be repeated.
func (k *Keeper) Finish(ctx context.Context, t task.Task, in wire.FinishInput) (agent.Result, error) {
	r, err := k.EnterToEnd(ctx, t, in.Ref, in.Silent)
	if r == nil && errors.Is(err, store.ErrBehind) {
		return k.endLostRun(ctx, t, in.Ref.Key, in.Scope)
	}
	if r == nil {
		return agent.Result{}, err
	}
	var result agent.Result
	if err == nil {
		result, err = r.finish(ctx, in)
	}
	if errors.Is(err, store.ErrEnded) {
		result, err = r.storedResult(ctx)
	}
	if err == nil {
		err = k.sites.For(r.Plan).Release(ctx, r.Plan)
	}
	return result, AuditAgain(err)
}

// storedResult is for an execution that may not end the run itself.
func (r *Run) storedResult(ctx context.Context) (agent.Result, error) {
	record, found, err := r.findRecord(ctx)
	switch {
	case err != nil:
		return agent.Result{}, err
	case !found:
		return agent.Result{}, store.ErrBehind
	case record.Live():
		return agent.Result{}, store.ErrEnded // another execution has it
	}
	return record.Result, nil
}

func (r *Run) finish(ctx context.Context, in wire.FinishInput) (agent.Result, error) {
	if err := r.settleClosedChildren(ctx); err != nil {
		return agent.Result{}, err
	}
	var ended store.Run
	err := r.Update(ctx, func(s *State) {
		if in.Error != nil && in.Error.Code == agent.CodeHookBlocked && s.Run.Sent == 0 {
			s.Tx.MarkTold(r.Key) // a blocked prompt must not reach the model through the next run
		}
		s.chargeSandbox()
		r.Receive(s, in.Inbox)
		s.end(in.Error)
		ended = s.Run
	})
	if err != nil {
		return agent.Result{}, err
	}
	// A retry of the run would need the home, and is not lent another.
	if ended.LeftCopyUnchanged() && !ended.Result.Retryable {
		r.removeIdleHome()
	}
	r.keeper.metrics.RunEnded(ended.Result.Outcome)
	r.keeper.ForgetContext(r.Plan.Session)
	return ended.Result, nil
}

func (s *State) chargeSandbox() {
	if box, made := s.Tx.FindSandbox(s.Session.ID); made && box.Phase == wire.PhaseReady {
		s.Tx.ChargeSandbox(&box)
		s.Tx.PutSandbox(box)
		s.Run = s.Tx.Run(s.Run.Key)
	}
}

// end answers the open calls, fences the run and reads its result from the journal.
func (s *State) end(reason *agent.Error) {
	effects := s.Tx.RunEffects(s.Run.Key)
	for i := range effects {
		effect.LeaveHalfDone(s.Tx, &effects[i], "the run ended before it could be completed")
		effect.StopWaiting(s.Tx, &effects[i])
	}
	s.Postpone(nil)
	s.leaveUnread()
	s.CloseStep()
	s.ChargeLostCall()
	for _, running := range s.Tx.RunningJobs(s.Run.Session) {
		effect.DoubtJob(s.Tx, s.Run, running, "")
	}
	s.Run.End()
	s.Run.Head = s.Session.Head
	s.Run.Outage = policy.Outage{}
	s.Run.Patience.Summaries = 0
	s.judge(s.judgeConversation(reason), effects)
}

// judge completes the result of a run that has ended.
func (s *State) judge(reason *agent.Error, effects []store.Effect) {
	result := s.Run.Result
	result.RunID = s.Run.ID
	result.Usage = s.Run.Usage
	result.Changed = s.Tx.Changes(s.Run.Key)
	result.Unmerged = s.unmergedIDs()
	result.Error = reason
	if s.Run.Gap {
		result.Error = store.ErrBehind
	}
	result.SideEffects = agent.EffectsNone
	if mayHaveActed(s.Run, effects) {
		result.SideEffects = agent.EffectsPossible
	}
	result.Unresolved = nil
	for _, open := range s.Tx.OpenEffectsUnder(s.Session.ID) {
		result.Unresolved = append(result.Unresolved, open.Pending())
	}
	result.Reconciled = 0
	for _, e := range s.Tx.WithChildren(effects) {
		if e.Decision != nil {
			result.Reconciled++
		}
	}
	s.Run.Result = s.fit(policy.Judge(result))
	// Temporal may yet retry the run, so a watcher has the result from the workflow.
	s.Tx.Emit(s.Run, agent.EventDone, agent.EventData{})
}

// mayHaveActed reports whether a run with these effects, or a child of it, may have changed the world.
func mayHaveActed(record store.Run, effects []store.Effect) bool {
	return record.Gap || record.Touched || len(record.Reserved) > 0 || slices.ContainsFunc(effects, effect.MayHaveApplied)
}

// fit cuts a result to size, and keeps the whole text or output as an artifact.
func (s *State) fit(result agent.Result) agent.Result {
	tooLarge := func() bool { return plainjson.Size(plainjson.Must(result)) > maxResultBytes }
	result.Truncated = false
	result.Artifact = ""
	if !tooLarge() {
		return result
	}
	result.Truncated = true
	result.Artifact = s.Tx.PutArtifact(s.Session.ID, []byte(result.Text))
	if plainjson.Size(result.Output) > maxResultBytes/2 {
		result.Artifact = s.Tx.PutArtifact(s.Session.ID, result.Output)
		result.Output = nil
	}
	for tooLarge() {
		switch {
		case len(result.Changed) > 100:
			result.Changed = result.Changed[:len(result.Changed)/2]
		case len(result.Text) > 0:
			result.Text = text.Head(result.Text, len(result.Text)*3/4)
		case len(result.Unresolved) > 1:
			result.Unresolved = result.Unresolved[:len(result.Unresolved)/2]
		default:
			result.Output = nil
			result.Changed = nil
			result.Files = nil
			result.Checks = nil
			result.Unmerged = nil
			return result
		}
	}
	return result
}
