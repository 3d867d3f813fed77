package run_test

import (
	"os"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
)

// backUp copies the store while the worker is stopped, and returns the way to put the copy back.
func (w *world) backUp() (restore func()) {
	w.t.Helper()
	file := w.Options.Config.Store
	w.Engine.Close()
	backup, err := os.ReadFile(file)
	w.Check(err)
	w.Restart()
	return func() {
		w.t.Helper()
		w.Engine.Close()
		w.Check(os.WriteFile(file, backup, 0o600))
		w.Restart()
	}
}

func endedWithGap(t *testing.T, result agent.Result) {
	t.Helper()
	expect.Equal(t, "outcome", result.Outcome, agent.Unknown)
	expect.Equal(t, "side effects", result.SideEffects, agent.EffectsPossible)
	expect.Equal(t, "retryable", result.Retryable, false)
	refused(t, result.Error, agent.CodeEffectUnknown)
}

func TestRunEndsUnknownIfTheStoreForgetsWhatItDid(t *testing.T) {
	t.Parallel()
	for name, admitted := range map[string]bool{"a backup from its start": true, "a backup without it": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, plays{"go": {mail, question}})
			restore := w.backUp()
			r := w.Start(talk("s", "go"))
			if admitted {
				restore = w.backUp()
			}
			r.Await(agent.PendingQuestion)
			restore()

			endedWithGap(t, r.End(agent.Unknown))
			w.Start(talk("s", "go")).Await(agent.PendingEffect)
			w.hasSent(1)
			expect.Equal(t, "requests", len(w.Model.Requests()), 2)
		})
	}
}

func TestGapThatOneHostFoundSurvivesASecondRestore(t *testing.T) {
	t.Parallel()
	w := newWorld(t, plays{"go": {mail}})
	r := w.Start(talk("s", "go"))
	ref := r.Opened.Ref
	reply, err := coretest.Do(r, w.Engine.Asker.AskModel, wire.AskModelInput{Ref: ref, Step: 1})
	w.Check(err)
	restore := w.backUp()
	unheard := task.Task{WorkflowID: r.ID, Execution: r.Key, Attempt: 1, Position: store.NewPosition(nil)}
	_, err = w.Engine.Dispatcher.CallTool(t.Context(), unheard, wire.CallToolInput{Ref: ref, Call: reply.Calls[0], Attempt: 1})
	w.Check(err)
	restore()
	_, err = coretest.Do(r, w.Engine.Dispatcher.Halt, wire.HaltInput{Ref: ref})
	w.Check(err)

	// The run is finished on a host that has no trail of it.
	w.Check(os.RemoveAll(w.Engine.Config.Dir(config.Trails)))
	restore()
	result, err := coretest.Do(r, w.Engine.Runs.Finish, wire.FinishInput{Ref: ref, Error: agent.Errorf(agent.CodeCanceled, "canceled")})
	w.Check(err)
	endedWithGap(t, result)
	w.hasSent(1)
}

func TestRestoreThatLosesNothingStopsNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, plays{"go": {mail, question}})
	r := w.park(talk("s", "go"))
	w.backUp()()
	answer(t, r)
	r.End(agent.Succeeded)
	w.hasSent(1)
}

func TestSessionWaitsForAPersonIfOnlyTheDataDirectoryRemembersARun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, plays{"go": {mail}})
	w.Run(talk("s", "hello"), agent.Succeeded)
	restore := w.backUp()
	w.Run(talk("s", "go"), agent.Succeeded)
	restore()

	scope := agent.Scope{Session: "s"}
	refused(t, errorOf(w.Engine.Admin.DeleteSession(t.Context(), w.Operator(), scope)), agent.CodeEffectUnknown)
	refused(t, errorOf(w.Engine.Admin.ForkSession(t.Context(), w.Operator(), wire.ForkInput{From: scope, To: agent.Scope{Session: "f"}})), agent.CodeEffectUnknown)
	w.Run(talk("unrelated", "hello"), agent.Succeeded)

	next := w.Start(talk("s", "what now?"))
	confirm(t, next, next.Await(agent.PendingEffect))
	next.End(agent.Succeeded)
	w.hasSent(1)
}

func TestSweepFindsARunThatEndedAfterTheBackup(t *testing.T) {
	t.Parallel()
	w := newWorld(t, plays{"go": {question, mail}, "ask": {question}})
	ended := w.park(talk("s", "go"))
	waiting := w.park(talk("", "ask"))
	restore := w.backUp()
	answer(t, ended)
	ended.End(agent.Succeeded)
	restore()

	w.Sweep()
	endedWithGap(t, w.record(ended).Result)
	expect.Equal(t, "the run that still waits is live", w.record(waiting).Live(), true)
}

// outOfTime ends a run, and unlike a cancel does not itself make side effects possible.
var outOfTime = agent.Errorf(agent.CodeBudgetExceeded, "the time is up")

func TestSilentAttemptCannotActOnceItsRunHasEnded(t *testing.T) {
	t.Parallel()
	w := newWorld(t, plays{"go": {mail}})
	r := w.Start(talk("", "go"))
	reply, err := coretest.Do(r, w.Engine.Asker.AskModel, wire.AskModelInput{Ref: r.Opened.Ref, Step: 1})
	w.Check(err)
	silent := wire.SilentCall{Call: reply.Calls[0], Attempt: 1, Marks: []string{w.record(r).Mark}}

	result, err := coretest.Do(r, w.Engine.Runs.Finish, wire.FinishInput{Ref: r.Opened.Ref, Error: outOfTime, Silent: []wire.SilentCall{silent}})
	w.Check(err)
	expect.Equal(t, "side effects", result.SideEffects, agent.EffectsNone)
	is(t, errorOf(coretest.Do(r, w.Engine.Dispatcher.CallTool, wire.CallToolInput{Ref: r.Opened.Ref, Call: silent.Call, Attempt: 1})), store.ErrEnded)
	w.hasSent(0)
}

func TestSilentAttemptIsInDoubtIfNothingProvesThatItWasNeverClaimed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, plays{"go": {mail}})
	r := w.Start(talk("", "go"))
	reply, err := coretest.Do(r, w.Engine.Asker.AskModel, wire.AskModelInput{Ref: r.Opened.Ref, Step: 1})
	w.Check(err)
	silent := wire.SilentCall{Call: reply.Calls[0], Attempt: 1, Marks: []string{w.record(r).Mark}}
	// Another host could have taken the call, and the store could have been restored while it was down.
	w.Check(w.Engine.Store.Write(t.Context(), func(tx *store.Tx) error {
		tx.UpdateHost("another", func(*store.Host) {})
		return nil
	}))
	w.backUp()()

	result, err := coretest.Do(r, w.Engine.Runs.Finish, wire.FinishInput{Ref: r.Opened.Ref, Error: outOfTime, Silent: []wire.SilentCall{silent}})
	w.Check(err)
	expect.Equal(t, "side effects", result.SideEffects, agent.EffectsPossible)
	if len(result.Unresolved) != 1 || result.Unresolved[0].Tool != "mail" {
		t.Errorf("unresolved: %+v", result.Unresolved)
	}
}
