package crash

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/durable/crashpoint"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

type arguments = map[string]any

var done = testsuite.Say("done")

// ledger is a workspace with a file of lines in it. Each way to add a line adds another when it
// is repeated.
type ledger struct{ dir string }

func newLedger(t testing.TB, dir string) ledger {
	l := ledger{dir}
	rig.WriteFile(t, l.path(), "END\n")
	return l
}

func (l ledger) path() string { return filepath.Join(l.dir, "ledger") }
func (l ledger) gate() string { return filepath.Join(l.dir, "gate") }

func (l ledger) request(prompt string) agent.Request {
	return agent.Request{Prompt: prompt, Workspace: &agent.Workspace{Root: l.dir}}
}

func occurrences(path, line string) (n int) {
	content, _ := os.ReadFile(path)
	for found := range strings.Lines(string(content)) {
		if found == line+"\n" {
			n++
		}
	}
	return n
}

func editing(line string) arguments {
	return arguments{"path": "ledger", "old_string": "END", "new_string": line + "\nEND"}
}

// awaitGate is a command that ends once the gate is open.
const awaitGate = "until [ -e gate ]; do sleep 0.05; done"

// echoing is a command that adds a line, does something else, and ends with a status of its own.
func echoing(line, then string) arguments {
	return arguments{"command": fmt.Sprintf("echo %s >> ledger; %s; echo added %[1]s; exit 7", line, then)}
}

func echoed(line string) string { return "added " + line + "\nexit status 7" }

// world is a fleet of workers, and a ledger for its runs to change.
type world struct {
	*rig.Fleet
	ledger
	t       testing.TB
	respond atomic.Pointer[func(testsuite.ModelRequest) testsuite.Reply]
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return worldOn(t, rig.Shared(t))
}

func worldOn(t testing.TB, server *rig.Server) *world {
	w := &world{t: t}
	w.Fleet = rig.NewFleet(t, server, func(r testsuite.ModelRequest) testsuite.Reply { return (*w.respond.Load())(r) })
	w.ledger = newLedger(t, w.Workspace)
	return w
}

func (w *world) script(replies ...testsuite.Reply) {
	w.respond.Store(new(testsuite.Script(replies...)))
}

func (w *world) start() *client.Run { return w.Start(w.request("work")) }

// startInSession starts a run in the world's one named session.
func (w *world) startInSession(prompt string) *client.Run {
	request := w.request(prompt)
	request.Scope.Session = "session"
	return w.Start(request)
}

func (w *world) entry(line string) entry      { return entry{Ledger: w.path(), Line: line} }
func (w *world) gatedEntry(line string) entry { return entry{w.path(), line, w.gate()} }
func (w *world) openGate()                    { rig.WriteFile(w.t, w.gate(), "") }

func (w *world) needCrashPoints() {
	if !crashpoint.Built {
		w.t.Skip("needs -tags crashpoints")
	}
}

func (w *world) arm(point string) (reached func()) {
	w.needCrashPoints()
	return w.Arm(point)
}

func (w *world) awaitLine(line string) {
	w.t.Helper()
	rig.Eventually(w.t, "the ledger has "+line, func() bool { return occurrences(w.path(), line) > 0 })
}

func (w *world) wantLines(line string, want int) {
	w.t.Helper()
	if got := occurrences(w.path(), line); got != want {
		w.t.Errorf("the effect %q happened %d times, want %d", line, got, want)
	}
}

// heard returns what the model's latest request said in a role.
func heard(model *testsuite.Model, role string) (texts []string) {
	if requests := model.Requests(); len(requests) > 0 {
		for _, message := range requests[len(requests)-1].Messages {
			if message.Role == role {
				texts = append(texts, message.Text)
			}
		}
	}
	return texts
}

// wantResults checks every result that the model has been told, each against a part of it.
func wantResults(t testing.TB, model *testsuite.Model, parts ...string) {
	t.Helper()
	if got := heard(model, "tool"); !slices.EqualFunc(got, parts, strings.Contains) {
		t.Errorf("the model was told %.500q, want %q", got, parts)
	}
}

func (w *world) wantResults(parts ...string) {
	w.t.Helper()
	wantResults(w.t, w.Model, parts...)
}

// wantNews checks that one message, besides the results, has told the model of something.
func (w *world) wantNews(part string) {
	w.t.Helper()
	if got := heard(w.Model, "user"); strings.Count(strings.Join(got, "\n"), part) != 1 {
		w.t.Errorf("the model was told %q, want %q once", got, part)
	}
}

// decide waits for the run to park, and gives a person's verdict.
func (w *world) decide(run *client.Run, verdict agent.Verdict) agent.Pending {
	w.t.Helper()
	pending := rig.State(w.t, run, agent.StateNeedsReconciliation).Pending[0]
	w.check(run.Reconcile(w.t.Context(), agent.Reconciliation{
		ID: pending.ID, Digest: pending.Digest, Verdict: verdict, Evidence: "read the ledger", EffectsStopped: true,
	}))
	return pending
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) awaitEvent(run *client.Run, kind enumspb.EventType) {
	w.t.Helper()
	rig.Eventually(w.t, "the history has "+kind.String(), func() bool {
		return slices.ContainsFunc(rig.History(w.t, w.Temporal, run.ID()), func(e *historypb.HistoryEvent) bool { return e.GetEventType() == kind })
	})
}

func wantIn(t testing.TB, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("got %.500q, want %q in it", got, part)
	}
}
