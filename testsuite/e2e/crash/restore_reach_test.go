package crash

import (
	"database/sql"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

// loseChild restores the store to before a child began, once the child has acted. A background
// child has ended by then, and any other is still at work.
func loseChild(t *testing.T, background bool) (*world, *client.Run) {
	w := newWorldWithOwnStore(t)
	restored := make(chan struct{})
	var acted atomic.Bool
	w.respond.Store(new(func(r testsuite.ModelRequest) testsuite.Reply {
		child := r.Prompt() == "pay"
		switch {
		case child && r.Turn() == 0:
			return testsuite.Use("append", w.entry("x"))
		case r.Turn() == 0:
			return testsuite.Use("delegate", arguments{"role": "worker", "task": "pay", "background": background})
		case child:
			acted.Store(true)
		}
		if !child || !background {
			select {
			case <-restored:
			case <-t.Context().Done():
			}
		}
		return done
	}))
	first := w.Embedded()
	delegated := w.arm("after-receipt")
	run := w.Start(agent.Request{Prompt: "lead", Scope: agent.Scope{Session: "session"}, Roles: []agent.Role{{Name: "worker"}}})
	delegated()
	restore := w.backUpStore()
	first.Signal(syscall.SIGCONT)
	rig.Eventually(t, "the child has acted", acted.Load)
	for _, event := range rig.History(t, w.Temporal, run.ID()) {
		if started := event.GetStartChildWorkflowExecutionInitiatedEventAttributes(); started != nil && background {
			rig.Result(t, w.Client.Get(started.GetWorkflowId()), agent.Succeeded)
		}
	}
	first.Kill()
	restore()
	close(restored)
	w.Embedded()
	return w, run
}

func TestChildThatTheStoreHasLostLeavesAGapInItsParentsSession(t *testing.T) {
	rig.Long(t)
	for name, background := range map[string]bool{"it had ended": true, "it was at work": false} {
		t.Run(name, func(t *testing.T) {
			w, run := loseChild(t, background)
			if result := rig.Result(t, run, agent.Unknown); len(result.Unresolved) == 0 {
				t.Fatalf("nothing is unresolved in %+v", result)
			}
			w.respond.Store(new(func(testsuite.ModelRequest) testsuite.Reply { return done }))
			next := w.Start(agent.Request{Prompt: "go on", Scope: agent.Scope{Session: "session"}})
			rig.Eventually(t, "each gap is decided through the next run", func() bool {
				status, err := next.Status(t.Context())
				w.check(err)
				for _, gap := range status.Pending {
					verdict := agent.Reconciliation{ID: gap.ID, Digest: gap.Digest, Verdict: agent.VerdictApplied, Evidence: "read", EffectsStopped: true}
					_ = next.Reconcile(t.Context(), verdict) // the status may still show one that is decided
				}
				return status.State == agent.StateDone
			})
			rig.Result(t, next, agent.Succeeded)
			wantIn(t, strings.Join(heard(w.Model, "user"), "\n"), "started append")
			w.wantLines("x", 1)
		})
	}
}

func TestRunThatEndedAfterTheBackupIsListedWithItsGap(t *testing.T) {
	w := newWorldWithOwnStore(t)
	reached, release := w.hold(0, testsuite.Use("append", w.entry("x")), done)
	first := w.Embedded()
	run := w.startInSession("work")
	reached()
	restore := w.backUpStore()
	release()
	rig.Result(t, run, agent.Succeeded)
	first.Kill()
	restore()
	w.Embedded()
	rig.Eventually(t, "the run is listed", func() bool {
		for status, err := range w.Client.List(t.Context(), client.Filter{State: agent.StateNeedsReconciliation}) {
			if err == nil && status.RunID == run.ID() {
				return true
			}
		}
		return false
	})
}

func TestSessionWithLostWorkIsNeitherForkedNorDeleted(t *testing.T) {
	w := newWorldWithOwnStore(t)
	w.script(done, testsuite.Use("append", w.entry("x")), done)
	first := w.Embedded()
	rig.Result(t, w.startInSession("hello"), agent.Succeeded)
	restore := w.backUpStore()
	rig.Result(t, w.startInSession("work"), agent.Succeeded)
	w.wantLines("x", 1)
	first.Kill()
	restore()
	w.Embedded()
	session := agent.Scope{Session: "session"}
	for what, err := range map[string]error{
		"fork":   w.Client.ForkSession(t.Context(), session, agent.Scope{Session: "other"}),
		"delete": w.Client.DeleteSession(t.Context(), session),
	} {
		if err == nil || !strings.Contains(err.Error(), "the store has lost") {
			t.Errorf("%s gave %v", what, err)
		}
	}
}

func TestRunWhoseJournalCannotBeWrittenEndsUnknown(t *testing.T) {
	w := newWorldWithOwnStore(t)
	w.script(testsuite.Use("append", w.gatedEntry("x")), done)
	w.Embedded()
	run := w.start()
	w.awaitLine("x")
	db, err := sql.Open("sqlite", w.Config.Store+"?_pragma=busy_timeout(60000)")
	w.check(err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), `ALTER TABLE marks RENAME TO away`)
	w.check(err)
	w.openGate()
	wantIn(t, rig.Result(t, run, agent.Unknown).Error.Reason, "no such table")
}

func TestReceiptThatContradictsAVerdictAfterTheRunsEndIsInItsStatus(t *testing.T) {
	rig.Long(t)
	w := newWorldWithOwnStore(t)
	w.script(testsuite.Use("append_briefly", w.entry("x")), done)
	frozen := w.Embedded()
	acting := w.arm("mid-act")
	run := w.Start(agent.Request{Prompt: "work"})
	acting()
	w.Config.DataDir = t.TempDir()
	w.Embedded()
	w.decide(run, agent.VerdictNotApplied)
	if result := rig.Result(t, run, agent.Succeeded); result.SideEffects != agent.EffectsNone || result.Reconciled != 1 {
		t.Fatalf("the result is %+v", result)
	}
	frozen.Signal(syscall.SIGCONT)
	rig.Eventually(t, "the status takes its word back", func() bool {
		status, err := run.Status(t.Context())
		return err == nil && status.Result.SideEffects == agent.EffectsPossible && len(status.Result.Warnings) > 0
	})
}
