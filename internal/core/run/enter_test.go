package run_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/wire"
)

// temporal is a cluster that has gone on to another execution, or has lost its runs.
type temporal struct {
	*coretest.Cluster
	running string
	lost    bool
}

func (c temporal) IsRunning(_ context.Context, _, execution string) (bool, error) {
	return execution == c.running, nil
}

func (c temporal) HasLost(context.Context, store.Run) (bool, error) { return c.lost, nil }

func (w *world) connect(c temporal) {
	c.Cluster = w.Cluster
	w.Options.Cluster = c
	w.Restart()
}

func taskOf(r *coretest.Run, execution string) task.Task {
	return task.Task{WorkflowID: r.ID, Execution: execution, Attempt: 1, Position: store.NewPosition(nil)}
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func TestExecutionThatTakesARunOverFencesTheOneBefore(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	r := w.Start(talk("", "go"))
	w.connect(temporal{running: "second"})
	runs := w.Engine.Runs
	ctx := t.Context()
	first := w.enter(r)

	is(t, errorOf(runs.Enter(ctx, taskOf(r, "unheard of"), r.Opened.Ref)), store.ErrEnded)
	w.Check(first.Tell(ctx, "early", "from the first, in time"))

	second, err := runs.Enter(ctx, taskOf(r, "second"), r.Opened.Ref)
	w.Check(err)
	w.Check(second.Tell(ctx, "new", "from the second"))
	is(t, first.Tell(ctx, "late", "from the first, too late"), store.ErrEnded)
	is(t, errorOf(coretest.Do(r, runs.Enter, r.Opened.Ref)), store.ErrEnded)
	is(t, errorOf(coretest.Do(r, runs.Finish, wire.FinishInput{Ref: r.Opened.Ref})), store.ErrEnded)

	var told []string
	w.Read(func(tx *store.Tx) {
		for _, message := range tx.Untold(r.Key) {
			told = append(told, message.Text)
		}
	})
	expect.Equal(t, "what the model will be told", told, []string{"go", "from the first, in time", "from the second"})
}

func TestExecutionThatEndedARunCannotReviveIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	r := w.Start(talk("", "go"))
	w.finish(r, canceled)
	is(t, errorOf(coretest.Do(r, w.Engine.Runs.Enter, r.Opened.Ref)), store.ErrEnded)
	expect.Equal(t, "live", w.record(r).Live(), false)
}

func TestResetCannotReviveARunWhoseSessionHasGoneOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	r := w.Start(talk("s", "first"))
	r.End(agent.Succeeded)
	w.Run(talk("s", "second"), agent.Succeeded)
	w.connect(temporal{running: "reset"})
	refused(t, errorOf(w.Engine.Runs.Enter(t.Context(), taskOf(r, "reset"), r.Opened.Ref)), agent.CodeSessionMoved)
	expect.Equal(t, "live", w.record(r).Live(), false)
}

func TestHaltedRunGoesNoFurtherThoughItsWorkflowForgetsTheCancel(t *testing.T) {
	t.Parallel()
	w := newWorld(t, plays{"go": {mail}})
	r := w.Start(talk("", "go"))
	w.Check(errorOf(coretest.Do(r, w.Engine.Dispatcher.Halt, wire.HaltInput{Ref: r.Opened.Ref})))
	r.End(agent.Canceled)
	expect.Equal(t, "requests", len(w.Model.Requests()), 0)
}

func TestWorkerOfAnotherStoreHandsEveryTaskBack(t *testing.T) {
	t.Parallel()
	r := newWorld(t, nil).Start(talk("", "go"))
	stranger := newWorld(t, nil)
	runs := stranger.Engine.Runs
	ref := r.Opened.Ref
	is(t, errorOf(coretest.Do(r, runs.Enter, ref)), task.ErrOtherStore)
	is(t, errorOf(coretest.Do(r, runs.Finish, wire.FinishInput{Ref: ref})), task.ErrOtherStore)
	is(t, errorOf(coretest.Do(r, runs.EndedChildren, ref)), task.ErrOtherStore)
	is(t, errorOf(coretest.Do(r, runs.Report, wire.ReportInput{Ref: ref})), task.ErrOtherStore)
	stranger.Read(func(tx *store.Tx) { expect.Equal(t, "its sessions", tx.Sessions(nil, "", 1), nil) })
	r.End(agent.Succeeded)
}

func TestRefusedChangeStoresNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	r := w.Start(talk("", "go"))
	refusal := errors.New("no")
	is(t, w.enter(r).Change(t.Context(), func(s *run.State) error {
		s.Tell("note", "never said")
		s.Warn("never warned")
		return refusal
	}), refusal)
	lacks(t, fmt.Sprint(r.End(agent.Succeeded).Warnings), "never warned")
	expect.Equal(t, "the conversation", w.lastHeard(), "go")
}

func TestStartThatTemporalTakesForNewFindsTheRunThatItLost(t *testing.T) {
	t.Parallel()
	const fresh = "the new workflow's key"
	for name, c := range map[string]struct {
		earlier, again     string
		lost               bool
		rejoins, conflicts bool
	}{
		"the same request, after an action": {earlier: "act", again: "act", lost: true, rejoins: true},
		"another request, after an action":  {earlier: "act", again: "other", lost: true, conflicts: true},
		"the same request, after mere talk": {earlier: "talk", again: "talk", lost: true},
		"an id that is reused":              {earlier: "act", again: "act"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, plays{"act": {mail}})
			r := w.Start(talk("", c.earlier))
			stored := r.End(agent.Succeeded)
			w.connect(temporal{running: fresh, lost: c.lost})

			key, err := w.Engine.Runs.KeyFor(t.Context(), taskOf(r, fresh), wire.PreflightInput{Key: fresh, Request: plainjson.Must(talk("", c.again))})
			if c.conflicts {
				refused(t, err, agent.CodeIDConflict)
				return
			}
			w.Check(err)
			if !c.rejoins {
				expect.Equal(t, "the key", key, fresh)
				return
			}
			expect.Equal(t, "the key", key, r.Key)
			is(t, errorOf(w.Engine.Runs.Enter(t.Context(), taskOf(r, fresh), r.Opened.Ref)), store.ErrEnded)
			result, err := w.Engine.Runs.Finish(t.Context(), taskOf(r, fresh), wire.FinishInput{Ref: r.Opened.Ref})
			w.Check(err)
			expect.Equal(t, "the result", result, stored)
			w.hasSent(1)
		})
	}
}
