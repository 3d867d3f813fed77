package effect

import (
	"context"
	"fmt"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/crashpoint"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// update has change store an effect, with its session locked. If that takes an effect out of
// doubt, it wakes the runs that may be parked on it. The position is the actor's, or nil.
func (j *Journal) update(ctx context.Context, id string, position *store.Position, change func(*store.Tx, *store.Effect, store.Run)) error {
	var parked, misled []store.Run
	var contradiction string
	err := j.Store.Write(ctx, func(tx *store.Tx) error {
		e, known := tx.FindEffect(id)
		if !known && position != nil {
			return store.ErrBehind
		}
		if !known {
			return nil
		}
		tx.Expect(store.EffectOf(id), store.SessionOf(e.Session), store.CallOf(e.Call.ID(e.RunKey)))
		tx.ExpectAdvance(position)
		run := tx.LockRun(e.RunKey)
		if err := tx.Advance(e.RunKey, position); err != nil {
			return err
		}
		e = tx.Effect(id)
		doubted := e.State == store.InDoubt
		earlier := e.Contradiction()
		change(tx, &e, run)
		if e.Contradiction() != earlier {
			contradiction = e.Contradiction()
			misled = tx.WithAncestors(run)
		}
		if doubted && e.State != store.InDoubt {
			parked = tx.Heirs(run)
			for _, heir := range parked {
				j.noteWake(heir)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, run := range misled {
		j.Warn(run.ID, contradiction)
	}
	for _, heir := range parked {
		crashpoint.At("before-wake")
		j.Wake(heir.ID)
	}
	return nil
}

// deliver spools a receipt, stores it and releases the lock.
func (j *Journal) deliver(ctx context.Context, held lock, r receipt, position *store.Position) error {
	j.spool(held, r)
	if err := j.settle(ctx, r, position, "receipt"); err != nil {
		j.keep(held)
		return err
	}
	j.discard(held)
	return nil
}

// settle records what an attempt came to. The first word on an attempt stands.
func (j *Journal) settle(ctx context.Context, r receipt, position *store.Position, source string) error {
	return j.update(ctx, r.ID, position, func(tx *store.Tx, e *store.Effect, run store.Run) { record(tx, e, run, r, source) })
}

func record(tx *store.Tx, e *store.Effect, run store.Run, r receipt, source string) {
	if e.Attempt != r.Attempt || e.Receipt != nil || e.State == store.Void && r.Result == nil {
		return
	}
	superseded := e.Repeated || !r.Claimed.IsZero() && !r.Claimed.Equal(e.Started)
	if superseded && r.found == nil && (r.Result == nil || r.Result.Failed) {
		return // one try's failure says nothing of another's claim
	}
	if session, kept := tx.FindSession(e.Session); kept && r.Trail != "" {
		session.Trail = store.TrailEnd{Host: e.Host, Mark: r.Trail}
		tx.PutSession(session)
	}
	result := r.outcome()
	if e.Reads() {
		result.Harmless = nothingRead.NotApplied
	}
	switch {
	case e.State == store.Decided:
		e.Receipt = new(tx.Fit(e.Session, result))
		secondGuess(tx, e, run)
	case result.Wait != nil:
		handOver(tx, e, run, *result.Wait)
	case r.Result == nil:
		e.Partial = e.Partial || r.found != nil && r.found.Resumable
		tx.MoveEffect(e, store.Void, source)
		if toldUnknown(*e, run) { // so no next attempt is coming to give the call a result
			publish(tx, *e, run, result)
		}
	default:
		e.Receipt = new(tx.Fit(e.Session, result))
		tx.MoveEffect(e, store.Settled, source)
		publish(tx, *e, run, *e.Receipt)
	}
}

// outcome is the result that a receipt stands for.
func (r receipt) outcome() tools.Result {
	if r.Result != nil {
		return *r.Result
	}
	result := tools.Result{Text: "It did not take effect.", Failed: true}
	switch {
	case r.found == nil:
		result.Harmless = proof.NothingHappened(proof.Rejected)
	case r.found.Resumable:
		result.Text = "It was interrupted, and may have been done in part."
	default:
		result.Harmless = r.found.NotApplied
	}
	return result
}

// toldUnknown reports whether the transcript has moved past an open effect's call.
func toldUnknown(e store.Effect, run store.Run) bool {
	return run.HasTold(e.Call) || e.Call.Kind == wire.KindGap
}

// secondGuess records a receipt that arrived after a person's decision, and makes it known if
// the two disagree.
func secondGuess(tx *store.Tx, e *store.Effect, run store.Run) {
	tx.Observe(run, *e.Receipt)
	if e.Contradiction() == "" {
		tx.MoveEffect(e, store.Decided, "a late receipt agrees with the decision")
		return
	}
	news := fmt.Sprintf("A late receipt contradicts the decision %q on %s. The call's own result was: %s",
		e.Decision.Verdict, e.Call.Summary, text.Clip(e.Receipt.Text, 2<<10))
	tx.MoveEffect(e, store.Decided, news)
	tx.Emit(run, agent.EventDecided, agent.EventData{ID: e.ID, Failed: true, Text: news})
	tell(tx, run, news)
	correct(tx, run, e.Contradiction(), !e.Receipt.Harmless.Proven())
}

// correct puts a warning in the result of a run and of those above it, even if they have ended,
// and takes back their word that nothing happened.
func correct(tx *store.Tx, run store.Run, warning string, applied bool) {
	for _, above := range tx.WithAncestors(run) {
		run := tx.LockRun(above.Key)
		run.Result.Warnings = append(run.Result.Warnings, warning)
		run.Touched = run.Touched || applied
		if applied && !run.Live() {
			run.Result.SideEffects = agent.EffectsPossible
			run.Result.Retryable = false
		}
		tx.PutRun(run)
	}
}

// publish makes an effect's result known to the model: as its call's result, and in a message
// of its own if the transcript already says that the outcome is unknown.
func publish(tx *store.Tx, e store.Effect, run store.Run, result tools.Result) {
	if e.ByHook() || result.Question != nil {
		return
	}
	if toldUnknown(e, run) {
		tell(tx, run, fmt.Sprintf("The outcome of the earlier call %s is now known:\n%s", e.Call.Summary, result.Text))
	}
	// What the journal knows outweighs the refusal of another try, if the model has yet to hear that.
	tx.WriteResult(run, store.Answer{Call: e.Call, Result: result, Revises: true})
}

// tell leaves news for the next turn in a run's session and, if the run is a child, in its root's.
func tell(tx *store.Tx, run store.Run, news string) {
	if session, kept := tx.FindSession(run.Session); kept {
		session.Unheard = append(session.Unheard, news)
		tx.PutSession(session)
	}
	if run.Root != "" {
		tell(tx, tx.LockRun(run.Root), "Child "+run.ID+": "+news)
	}
}

// Decide closes an open effect with a person's verdict, which the caller has checked in the
// same transaction.
func Decide(tx *store.Tx, e store.Effect, run store.Run, decision agent.Reconciliation, token string) {
	e.Decision = &decision
	e.Token = token
	tx.MoveEffect(&e, store.Decided, fmt.Sprintf("%s, by %q: %s", decision.Verdict, decision.By, decision.Evidence))
	publish(tx, e, run, Result(e))
}

// LeaveHalfDone puts in doubt an effect that was cut short half way, now that no attempt is coming
// to complete it. It reports whether the effect is such a one.
func LeaveHalfDone(tx *store.Tx, e *store.Effect, why string) bool {
	if e.State != store.Void || !e.Partial {
		return false
	}
	e.Doubt = "it was cut short half way, and " + why
	tx.MoveEffect(e, store.InDoubt, e.Doubt)
	return true
}

// leftHalfDone reports whether [LeaveHalfDone] is why an effect is in doubt.
func leftHalfDone(e store.Effect) bool {
	return e.State == store.InDoubt && e.History[len(e.History)-1].From == store.Void
}

// Result is what a closed effect came to.
func Result(e store.Effect) tools.Result {
	if e.Decision == nil {
		return *e.Receipt
	}
	result := tools.Result{Text: "This call's result was lost. ", Failed: true}
	switch e.Decision.Verdict {
	case agent.VerdictApplied, agent.VerdictAdopt:
		result.Text += "A person checked, and confirmed that it took effect. Do not repeat it."
		result.Failed = false
	case agent.VerdictNotApplied:
		result.Text += "A person checked, and found that it did not take effect. It has not been tried again."
		result.Harmless = proof.NothingHappened(proof.PersonChecked)
	default:
		result.Text += "Whether it took effect is unknown, and a person has given up finding out. Do not assume either."
	}
	if e.Decision.Result != "" {
		result.Text += "\nThey report: " + e.Decision.Result
	}
	return result
}

// MayHaveApplied reports whether an effect may have changed the world.
func MayHaveApplied(e store.Effect) bool {
	switch {
	case e.State == store.Void, e.Reads():
		return false
	case e.Open():
		return true
	case e.Call.Kind == wire.KindSandbox:
		return false // an empty sandbox is the worker's own, and its owner closes it
	}
	contradicted := e.Receipt != nil && !e.Receipt.Harmless.Proven()
	return contradicted || !Result(e).Harmless.Proven()
}
