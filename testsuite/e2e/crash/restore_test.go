package crash

import (
	"crypto/rand"
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	enumspb "go.temporal.io/api/enums/v1"
	temporalclient "go.temporal.io/sdk/client"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

// newWorldWithOwnStore keeps the store out of the data directory, so that each can be restored alone.
func newWorldWithOwnStore(t *testing.T) *world {
	w := newWorld(t)
	w.Config.Store = filepath.Join(t.TempDir(), "store.db")
	return w
}

// backUpStore returns the way to put the backup back, which needs the workers stopped.
func (w *world) backUpStore() (restore func()) {
	backup := filepath.Join(w.t.TempDir(), "backup.db")
	db, err := sql.Open("sqlite", w.Config.Store)
	w.check(err)
	defer db.Close()
	_, err = db.ExecContext(w.t.Context(), `VACUUM INTO $1`, backup)
	w.check(err)
	return func() {
		w.check(os.RemoveAll(w.Config.Store + "-wal"))
		w.check(os.RemoveAll(w.Config.Store + "-shm"))
		w.check(os.Rename(backup, w.Config.Store))
	}
}

func (w *world) copyDataDir() string {
	dir := filepath.Join(w.t.TempDir(), "copy")
	w.check(os.CopyFS(dir, os.DirFS(w.Config.DataDir)))
	return dir
}

// hold scripts the model, and keeps one turn's reply back until it is released.
func (w *world) hold(turn int, replies ...testsuite.Reply) (reached func(), release func()) {
	asked, released := make(chan struct{}, 100), make(chan struct{})
	script := testsuite.Script(replies...)
	w.respond.Store(new(func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() == turn {
			asked <- struct{}{}
			select {
			case <-released:
			case <-w.t.Context().Done():
			}
		}
		return script(r)
	}))
	return func() { <-asked }, func() { close(released) }
}

func wantGap(t testing.TB, result agent.Result, naming string) {
	t.Helper()
	if len(result.Unresolved) != 1 || result.SideEffects != agent.EffectsPossible {
		t.Fatalf("the result is %+v", result)
	}
	wantIn(t, result.Unresolved[0].Reason, naming)
}

func TestRunEndsUnknownWhenTheStoreIsBehindTemporal(t *testing.T) {
	for _, backedUp := range []string{"before the run", "during the run"} {
		t.Run(backedUp, func(t *testing.T) {
			w := newWorldWithOwnStore(t)
			w.Config.Permissions.Ask = []string{"append"}
			reached, release := w.hold(1, testsuite.Use("append", w.entry("x")), done)
			first := w.Embedded()
			restore := w.backUpStore()
			run := w.startInSession("work")
			pending := rig.State(t, run, agent.StateNeedsApproval).Pending[0]
			if backedUp == "during the run" {
				restore = w.backUpStore()
			}
			w.check(run.Approve(t.Context(), agent.Approval{ID: pending.ID, Approved: true}))
			reached()
			first.Kill()
			restore()
			release()
			w.Embedded()
			wantGap(t, rig.Result(t, run, agent.Unknown), "started append")

			w.respond.Store(new(func(testsuite.ModelRequest) testsuite.Reply { return done }))
			next := w.startInSession("go on")
			w.decide(next, agent.VerdictApplied)
			rig.Result(t, next, agent.Succeeded)
			w.wantNews("may not show all that was done")
			if backedUp == "during the run" {
				w.wantResults("may or may not have taken effect")
			}
			w.wantLines("x", 1)
		})
	}
}

// Temporal has heard nothing since the backup, so only the data directory knows of the claim.
func TestClaimThatTheStoreLostWithItsWorkerIsNotMadeAgain(t *testing.T) {
	w := newWorldWithOwnStore(t)
	w.script(testsuite.Use("append", w.gatedEntry("x")), done)
	first := w.Embedded()
	reached := w.arm("before-claim")
	run := w.start()
	reached()
	restore := w.backUpStore()
	first.Signal(syscall.SIGCONT)
	w.awaitLine("x")
	first.Kill()
	restore()
	w.openGate()
	w.Embedded()
	wantGap(t, rig.Result(t, run, agent.Unknown), "started append")
	w.wantLines("x", 1)
}

// Here the store and the data directory go back together, and nothing knows of the claim.
func TestNoClaimInARestoredDataDirectoryIsNoProof(t *testing.T) {
	w := newWorld(t)
	w.script(testsuite.Use("run_command", echoing("x", awaitGate)), done)
	first := w.Worker()
	reached := w.arm("before-claim")
	run := w.start()
	reached()
	backup := w.copyDataDir()
	first.Signal(syscall.SIGCONT)
	w.awaitLine("x")
	first.Kill()
	w.openGate()
	w.Config.DataDir = backup
	w.Worker()
	// On a slow machine the first attempt is fenced while it is frozen, and the run then has a gap.
	rig.Eventually(t, "the run parks or ends", func() bool {
		status, err := run.Status(t.Context())
		return err == nil && (status.State == agent.StateNeedsReconciliation || status.Result != nil && status.Result.Outcome == agent.Unknown)
	})
	w.wantLines("x", 1)
}

func TestNextRunParksWhenTheStoreHasLostAWholeRun(t *testing.T) {
	w := newWorldWithOwnStore(t)
	w.script(testsuite.Use("append", w.entry("x")), done)
	first := w.Embedded()
	restore := w.backUpStore()
	lost := w.startInSession("work")
	rig.Result(t, lost, agent.Succeeded)
	first.Kill()
	restore()
	w.Embedded()
	wantIn(t, rig.State(t, w.startInSession("work"), agent.StateNeedsReconciliation).Pending[0].Reason, "run "+lost.ID()+" started append")
	w.wantLines("x", 1)
}

func TestRunEndsUnknownWhenItsWorkspaceIsRestoredWithTheDataDirectory(t *testing.T) {
	w := newWorldWithOwnStore(t)
	reached, release := w.hold(1, testsuite.Use("write_file", arguments{"path": "new", "content": "text"}), done)
	first := w.Worker()
	backup := w.copyDataDir()
	run := w.Start(agent.Request{Prompt: "work", Workspace: &agent.Workspace{}})
	reached()
	first.Kill()
	w.check(os.RemoveAll(w.Config.DataDir))
	w.check(os.Rename(backup, w.Config.DataDir))
	release()
	w.Worker()
	wantGap(t, rig.Result(t, run, agent.Unknown), "data directory is older")
}

func TestWorkerOnACopyOfALiveDataDirectoryIsRefused(t *testing.T) {
	rig.Long(t)
	for name, makeWorld := range map[string]func(*testing.T) *world{"one store": newWorldWithOwnStore, "the store copied too": newWorld} {
		t.Run(name, func(t *testing.T) {
			w := makeWorld(t)
			w.script(done)
			original := w.Worker()
			rig.Result(t, w.start(), agent.Succeeded)
			w.Config.DataDir = w.copyDataDir()
			twin := w.Command("worker")
			if twin.Wait(t) == 0 {
				t.Error("the twin exited with 0")
			}
			wantIn(t, twin.Stderr(), "is a copy")
			original.Kill()
			if moved := w.Worker(); moved.Host != original.Host {
				t.Errorf("the copy is host %s, and not %s", moved.Host, original.Host)
			}
			rig.Result(t, w.start(), agent.Succeeded)
		})
	}
}

func TestRunThatTemporalHasLostIsNotRepeatedUnderItsID(t *testing.T) {
	rig.Long(t)
	w := newWorld(t)
	w.script(testsuite.Use("append", w.entry("x")), testsuite.Say("the first answer"))
	first := w.Embedded()
	id := "lost-" + rand.Text()
	start := func(on *client.Client, id, prompt string) *client.Run {
		run, err := on.Start(t.Context(), id, w.request(prompt))
		w.check(err)
		return run
	}
	for _, id := range []string{id, id + "-other"} {
		rig.Result(t, start(w.Client, id, "work"), agent.Succeeded)
	}
	first.Kill()

	empty := rig.NewFleet(t, rig.NewServer(t), testsuite.Script(testsuite.Use("append", w.entry("x")), done))
	empty.Config.DataDir = w.Config.DataDir
	empty.Config.WorkspaceRoots = w.Config.WorkspaceRoots
	empty.Embedded()
	if result := rig.Result(t, start(empty.Client, id, "work"), agent.Succeeded); result.Text != "the first answer" || result.SideEffects != agent.EffectsPossible {
		t.Errorf("the same request gave %+v", result)
	}
	if result := rig.Result(t, start(empty.Client, id+"-other", "other work"), agent.Failed); result.Error.Code != agent.CodeIDConflict {
		t.Errorf("another request gave %v", result.Error)
	}
	w.wantLines("x", 2)
}

func TestCronScheduleIsRefused(t *testing.T) {
	w := newWorld(t)
	w.script(done)
	w.Worker()
	id := "cron-" + rand.Text()
	options := temporalclient.StartWorkflowOptions{ID: id, TaskQueue: w.Config.TaskQueue, CronSchedule: "@every 1s"}
	started, err := w.Temporal.ExecuteWorkflow(t.Context(), options, agent.WorkflowType, w.request("work"))
	w.check(err)
	const untilClosed = true
	closed, err := w.Temporal.GetWorkflowHistory(t.Context(), id, started.GetRunID(), untilClosed, enumspb.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT).Next()
	w.check(err)
	w.check(w.Temporal.TerminateWorkflow(t.Context(), id, "", "the test is over"))
	wantIn(t, closed.String(), "use a Temporal Schedule")
}

func TestDenialOfACallThatHasRunIsRefusedAfterTemporalIsRestored(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	w := worldOn(t, rig.NewServer(t))
	w.Config.Permissions.Ask = []string{"append"}
	w.script(testsuite.Use("append", w.entry("x")), done)
	worker := w.Embedded()
	restart := func(meanwhile func()) {
		worker.Kill()
		w.Server.Kill()
		meanwhile()
		w.Server.Restart(t)
		worker = w.Embedded()
	}
	run := w.start()
	pending := rig.State(t, run, agent.StateNeedsApproval).Pending[0]
	var restore func()
	restart(func() { restore = w.Server.BackUp(t) })
	rig.State(t, run, agent.StateNeedsApproval)
	w.check(run.Approve(t.Context(), agent.Approval{ID: pending.ID, Approved: true}))
	rig.Result(t, run, agent.Succeeded)
	restart(restore)
	rig.State(t, run, agent.StateNeedsApproval)
	if err := run.Approve(t.Context(), agent.Approval{ID: pending.ID}); err == nil {
		t.Error("the denial was acknowledged")
	}
	rig.Result(t, run, agent.Succeeded)
	w.wantLines("x", 1)
}

func TestLateReceiptThatContradictsAVerdictIsInTheStatusAndTheResult(t *testing.T) {
	rig.Long(t)
	w := newWorldWithOwnStore(t)
	reached, release := w.hold(1, testsuite.Use("append_briefly", w.entry("x")), done)
	frozen := w.Embedded()
	acting := w.arm("mid-act")
	run := w.Start(agent.Request{Prompt: "work"})
	acting()
	w.Config.DataDir = t.TempDir()
	w.Embedded()
	w.decide(run, agent.VerdictNotApplied)
	reached()
	frozen.Signal(syscall.SIGCONT)
	rig.Eventually(t, "the status warns", func() bool {
		status, err := run.Status(t.Context())
		return err == nil && strings.Contains(strings.Join(status.Warnings, "\n"), "contradicts")
	})
	release()
	result := rig.Result(t, run, agent.Succeeded)
	wantIn(t, strings.Join(result.Warnings, "\n"), "contradicts")
	if result.SideEffects != agent.EffectsPossible {
		t.Errorf("the side effects are %s", result.SideEffects)
	}
}
