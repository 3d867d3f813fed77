package workflows

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

const readFile = wire.Op[inquiry, response](wire.ReadFile)

func (w *world) execute(name string, args ...any) {
	w.t.Helper()
	w.env.ExecuteWorkflow(name, args...)
	if err := w.env.GetWorkflowError(); err != nil {
		w.t.Fatalf("%s failed after %s: %v", name, w.story(), err)
	}
}

func TestConsoleEndsWithTheLastPage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	script(w, readFile, response{Output: []byte("1"), More: true}, response{Output: []byte("2")})
	first := updateAt[response](w, time.Second, string(readFile), inquiry{})
	second := updateAt[response](w, 50*time.Second, string(readFile), inquiry{})
	w.execute(wire.WorkflowConsole)
	equal(t, "pages", string(first.Output)+string(second.Output), "12")
	equal(t, "time", w.elapsed(), 50*time.Second)
}

func TestConsoleThatItsClientHasLeftEnds(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	script(w, readFile, response{More: true})
	updateAt[response](w, time.Second, string(readFile), inquiry{})
	w.execute(wire.WorkflowConsole)
	equal(t, "time", w.elapsed(), 2*consoleIdle)
}

func TestConsoleAsksTheHostThatHasTheFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	script(w, readFile, response{Elsewhere: "a"}, response{Output: []byte("1")})
	got := updateAt[response](w, time.Second, string(readFile), inquiry{})
	w.execute(wire.WorkflowConsole)
	equal(t, "activities", w.story(), "ReadFile@console ReadFile@a")
	equal(t, "output", string(got.Output), "1")
}

func TestConsoleNamesAHostThatDoesNotAnswer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	script(w, readFile, response{Elsewhere: "a"})
	w.away["a"] = forever
	got := updateAt[response](w, time.Second, string(readFile), inquiry{})
	w.execute(wire.WorkflowConsole)
	equal(t, "refusal", got.Refusal, agent.Errorf(agent.CodeHostLost, "host a has the files, and does not answer; start a worker there"))
}

func TestCensusNamesEachWorkerOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	script(w, wire.Identify, wire.Identity{Host: "a"}, wire.Identity{Host: "a"}, wire.Identity{Host: "b"})
	got := updateAt[wire.Response[[]wire.Identity]](w, time.Second, string(wire.Census), inquiry{})
	w.execute(wire.WorkflowConsole)
	slices.SortFunc(got.Output, func(a, b wire.Identity) int { return strings.Compare(a.Host, b.Host) })
	equal(t, "workers", got.Output, []wire.Identity{{Host: "a"}, {Host: "b"}})
}

func TestSandboxIsTendedWhenDueOrWokenUntilItIsClosed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ready := wire.SandboxState{Phase: wire.PhaseReady, Next: time.Hour}
	script(w, wire.TendSandbox, ready, ready, wire.SandboxState{Phase: wire.PhaseClosed})
	w.signalAt(90*time.Minute, wire.SignalWake, wire.None{})
	w.execute(wire.WorkflowSandboxOwner, wire.TendInput{Session: "s"})
	equal(t, "times", timesOf(w, wire.TendSandbox), []time.Duration{0, time.Hour, 90 * time.Minute})
}

func TestOwnerDoesNotEndOnNewsThatCameWhileItTended(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	script(w, wire.TendSandbox, wire.SandboxState{Phase: wire.PhaseClosed})
	w.takes[string(wire.TendSandbox)] = time.Minute
	w.signalAt(time.Second, wire.SignalWake, wire.None{})
	w.execute(wire.WorkflowSandboxOwner, wire.TendInput{Session: "s"})
	equal(t, "activities", w.story(), "TendSandbox TendSandbox")
}

func TestOwnerPassesAVerdictOnAndKeepsItsRefusal(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	unknown := wire.SandboxState{Phase: wire.PhaseUnknown, RunKey: ref.Key, Pending: []agent.Pending{{ID: "create"}}, Next: forever}
	script(w, wire.TendSandbox, unknown, wire.SandboxState{Phase: wire.PhaseClosed})
	script(w, wire.Decide, wire.DecideOutput{Ack: agent.Ack{Code: agent.CodeStaleDigest}})
	w.signalAt(time.Hour, wire.SignalReconcile, agent.Reconciliation{})
	w.execute(wire.WorkflowSandboxOwner, wire.TendInput{Session: "s", Store: ref.Store})

	decision := inputsOf(w, wire.Decide)[0]
	equal(t, "run", decision.Ref, ref)
	equal(t, "waiting", decision.Waiting, []string{"create"})
	equal(t, "refusal", query[wire.SandboxState](w, wire.QueryStatus).Refusals[0].Code, agent.CodeStaleDigest)
}
