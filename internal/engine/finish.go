package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/effect"
	"github.com/reckon/reckon/internal/plainjson"
	"github.com/reckon/reckon/internal/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/webhook"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

const maxResultBytes = 256 << 10

// Finish ends a run in the store, after which nothing more can start for it, and returns its
// result. It can be repeated.
func (e *Engine) Finish(ctx context.Context, task Task, in wire.Ending) (result agent.Result, err error) {
	r, err := e.enterToEnd(ctx, task, in.Ref, in.Silent)
	if r == nil && errors.Is(err, store.ErrBehind) {
		return e.endLostRun(ctx, task, in)
	} else if r == nil {
		return result, err
	}
	if err == nil {
		err = r.settleClosedChildren(ctx)
	}
	if err == nil {
		result, err = r.finish(ctx, in)
	}
	if errors.Is(err, store.ErrEnded) {
		result, err = r.storedResult(ctx)
	}
	if err == nil && r.plan.Sandbox == r.plan.Session {
		err = r.standIn(ctx, r.plan.Sandbox)
	}
	return result, auditAgain(err)
}

// storedResult is for an execution that may not end the run itself.
func (r *run) storedResult(ctx context.Context) (agent.Result, error) {
	record, _, err := r.record(ctx)
	if err == nil && record.Live() {
		err = store.ErrEnded // another execution has it
	}
	return record.Result, err
}

func (r *run) finish(ctx context.Context, in wire.Ending) (result agent.Result, err error) {
	err = r.change(ctx, func(s *state) error {
		if in.Error != nil && in.Error.Code == agent.CodeHookBlocked && s.run.Sent == 0 {
			s.MarkTold(r.key) // a blocked prompt must not reach the model through the next run
		}
		if sandbox, made := s.Sandbox(s.session.ID); made && sandbox.Phase == wire.PhaseReady {
			sandbox.ChargeTo(s.Tx, s.run)
			s.PutSandbox(sandbox)
			s.run, _ = s.Run(r.key)
		}
		r.receive(s, in.Inbox)
		s.end(in.Error)
		result = s.run.Result
		return nil
	})
	if err == nil {
		r.Metrics.RunEnded(result.Outcome)
		r.contexts.Remove(r.plan.Session)
	}
	return result, err
}

// end answers the open calls, fences the run and reads its result from the journal.
func (s *state) end(reason *agent.Error) {
	effects := s.RunEffects(s.run.Key)
	for i := range effects {
		effect.LeaveHalfDone(s.Tx, &effects[i], "the run ended before it could be completed")
	}
	s.closeStep()
	s.chargeLostCall()
	s.doubtJobs()
	s.run.End()
	s.run.Head = s.session.Head
	s.run.Outage = policy.Outage{}
	s.run.Patience.Summaries = 0
	s.judge(s.judgeConversation(reason), effects)
}

// judge completes the result of a run that has ended.
func (s *state) judge(reason *agent.Error, effects []store.Effect) {
	if s.run.Gap {
		reason = store.ErrBehind
	}
	result := s.run.Result
	result.RunID, result.Error, result.Usage, result.Changed = s.run.ID, reason, s.run.Usage, s.Changes(s.run.Key)
	result.SideEffects, result.Unresolved = agent.EffectsNone, nil
	if mayHaveActed(s.run, effects) {
		result.SideEffects = agent.EffectsPossible
	}
	for _, open := range s.OpenEffectsUnder(s.session.ID) {
		result.Unresolved = append(result.Unresolved, open.Pending())
	}
	result.Reconciled = 0
	for _, e := range withChildren(s.Tx, slices.Clone(effects)) {
		if e.Decision != nil {
			result.Reconciled++
		}
	}
	s.run.Result = s.fit(policy.Judge(result))
	s.Emit(s.run, agent.EventDone, agent.EventData{Result: &s.run.Result})
}

// mayHaveActed reports whether a run with these effects, or a child of it, may have changed the world.
func mayHaveActed(run store.Run, effects []store.Effect) bool {
	return run.Gap || run.Touched || len(run.Reserved) > 0 || slices.ContainsFunc(effects, mayHaveApplied)
}

func mayHaveApplied(e store.Effect) bool {
	switch {
	case e.State == store.Void:
		return false
	case e.Open():
		return true
	case e.Call.Kind == wire.KindSandbox:
		return false // an empty sandbox is the worker's own, and its owner closes it
	}
	return !effect.Result(e).Harmless.Proven() || e.Receipt != nil && !e.Receipt.Harmless.Proven()
}

// fit cuts a result to size, and keeps the whole text or output as an artifact.
func (s *state) fit(result agent.Result) agent.Result {
	result.Truncated, result.Artifact = false, ""
	if plainjson.Size(mustJSON(result)) <= maxResultBytes {
		return result
	}
	result.Truncated, result.Artifact = true, s.PutArtifact(s.session.ID, []byte(result.Text))
	if plainjson.Size(result.Output) > maxResultBytes/2 {
		result.Artifact, result.Output = s.PutArtifact(s.session.ID, result.Output), nil
	}
	for plainjson.Size(mustJSON(result)) > maxResultBytes {
		switch {
		case len(result.Changed) > 100:
			result.Changed = result.Changed[:len(result.Changed)/2]
		case len(result.Text) > 0:
			result.Text = text.Head(result.Text, len(result.Text)*3/4)
		case len(result.Unresolved) > 1:
			result.Unresolved = result.Unresolved[:len(result.Unresolved)/2]
		default:
			result.Output, result.Changed, result.Files, result.Checks = nil, nil, nil, nil
			return result
		}
	}
	return result
}

// Notify makes one attempt to call the webhook.
func (e *Engine) Notify(ctx context.Context, _ Task, in wire.Notice) (wire.None, error) {
	if e.Config.Webhook.URL == "" { // a run that was refused in preflight could not know
		return wire.None{}, nil
	}
	err := webhook.Send(ctx, e.Config.Webhook, in.Event, text.Digest(in.ID)[:32])
	if errors.Is(err, agent.ErrRejected) {
		err = agent.Errorf(agent.CodeInvalidRequest, "%v", err)
	}
	return wire.None{}, err
}

// PingHost answers a run that waits for this host.
func (e *Engine) PingHost(_ context.Context, _ Task, ref wire.Ref) (wire.None, error) {
	return wire.None{}, e.serves(ref.Store)
}
