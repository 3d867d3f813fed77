package coretest_test

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func TestMain(m *testing.M) { coretest.Main(m) }

// diary records what tools were called with.
type diary struct {
	mutex   sync.Mutex
	entries []string
}

type entry struct {
	Text string `json:"text"`
}

func note(text string) testsuite.Reply { return testsuite.Use("note", entry{text}) }

// write fails after the entry "unclear", without saying what happened.
func (d *diary) write(_ context.Context, _ agent.Call, in entry) (string, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.entries = append(d.entries, in.Text)
	if in.Text == "unclear" {
		return "", errors.New("the connection was reset")
	}
	return "noted", nil
}

func (d *diary) holds(t *testing.T, want ...string) {
	t.Helper()
	d.mutex.Lock()
	defer d.mutex.Unlock()
	expect.Equal(t, "the diary", d.entries, want)
}

// scripts holds the replies for each prompt. After those the model says "done".
type scripts map[string][]testsuite.Reply

func newWorker(t *testing.T, s scripts) (*coretest.Worker, *diary) {
	d := new(diary)
	respond := func(r testsuite.ModelRequest) testsuite.Reply {
		if script := s[r.Prompt()]; r.Turn() < len(script) {
			return script[r.Turn()]
		}
		return testsuite.Say("done")
	}
	return coretest.NewWorker(t, respond, engine.Options{Tools: []agent.Tool{agent.NewTool("note", "Write a note.", d.write)}}), d
}

func guarded(prompt string) agent.Request {
	return agent.Request{Prompt: prompt, Tools: agent.ToolSet{Ask: []string{"note"}}, Roles: []agent.Role{{Name: "aide"}}}
}

func TestCallsGoInOrderUntilTheModelAnswers(t *testing.T) {
	t.Parallel()
	w, d := newWorker(t, scripts{"go": {note("a").And("note", entry{"b"}), note("c"), testsuite.Say("the answer")}})
	expect.Equal(t, "the text", w.Run(agent.Request{Prompt: "go"}, agent.Succeeded).Text, "the answer")
	d.holds(t, "a", "b", "c")
	expect.Equal(t, "requests", len(w.Model.Requests()), 3)
}

func TestParkedRunStaysWhereItIsThroughARestartAndThenGoesOn(t *testing.T) {
	t.Parallel()
	w, d := newWorker(t, scripts{"go": {note("a")}})
	r := w.Start(guarded("go"))
	pending := r.Await(agent.PendingApproval)
	w.Restart()
	expect.Equal(t, "what it waits for again", r.Await(agent.PendingApproval).ID, pending.ID)
	d.holds(t)

	r.Inbox = []agent.Steer{{Key: "k", Text: "by the way"}}
	coretest.Decide(r, wire.SignalApprove, agent.Approval{ID: pending.ID, Approved: true})
	r.End(agent.Succeeded)
	d.holds(t, "a")
	expect.Contains(t, string(w.LastRequest().Body), "by the way")
}

func TestLostCallStopsOrParksItsRunAndIsNeverRepeated(t *testing.T) {
	t.Parallel()
	w, d := newWorker(t, scripts{"go": {note("unclear")}})
	w.Run(agent.Request{Prompt: "go", OnUnknown: agent.Stop}, agent.Unknown)
	d.holds(t, "unclear")

	r := w.Start(agent.Request{Prompt: "go"})
	r.Await(agent.PendingEffect)
	open := r.Await(agent.PendingEffect)
	d.holds(t, "unclear", "unclear")
	coretest.Decide(r, wire.SignalReconcile, agent.Reconciliation{
		ID: open.ID, Digest: open.Digest, Verdict: agent.VerdictNotApplied, Evidence: "looked", EffectsStopped: true,
	})
	r.End(agent.Succeeded)
	d.holds(t, "unclear", "unclear")
}

func TestFailedCheckSendsTheModelBackToWork(t *testing.T) {
	t.Parallel()
	w, _ := newWorker(t, scripts{"go": {testsuite.Say("too early"), testsuite.Use("write_file", `{"path": "made", "content": "x"}`)}})
	request := w.InWorkspace("go")
	request.Checks = []agent.Check{{Name: "made", Command: "test -e made"}}
	expect.Equal(t, "the text", w.Run(request, agent.Succeeded).Text, "done")
	expect.Equal(t, "the file", w.File("made"), "x")
}

func TestAnswerWaitsForABackgroundChildAndAStopCancelsIt(t *testing.T) {
	t.Parallel()
	w, d := newWorker(t, scripts{"lead": {testsuite.Use("delegate", `{"role": "aide", "task": "help", "background": true}`)}, "help": {note("a")}})
	r := w.Start(guarded("lead"))
	pending := r.Await(agent.PendingApproval)
	child := r.Children()[0]
	expect.Equal(t, "who waits", pending.RunID, child.ID)

	r.Stop(agent.Errorf(agent.CodeCanceled, "canceled"))
	child.End(agent.Canceled)
	expect.Equal(t, "model calls, with the child's", r.End(agent.Canceled).Usage.ModelCalls, len(w.Model.Requests()))
	d.holds(t)
}

func TestClusterTakesAWorkflowForOpenUntilItEndsOrIsTerminated(t *testing.T) {
	t.Parallel()
	w, _ := newWorker(t, nil)
	terminated := w.Start(agent.Request{Prompt: "go"})
	terminated.Terminate()
	ended := w.Start(agent.Request{Prompt: "go"}).Advance()
	refused := w.Start(agent.Request{Prompt: "go", Model: "missing"})
	expect.Equal(t, "why it was refused", refused.End(agent.Failed).Error.Code, agent.CodeInvalidRequest)

	for r, want := range map[*coretest.Run]bool{w.Start(agent.Request{Prompt: "go"}): true, terminated: false, ended: false, refused: false} {
		open, err := w.Cluster.IsOpen(t.Context(), store.Run{ID: r.ID, Key: r.Key})
		w.Check(err)
		expect.Equal(t, "open", open, want)
	}
}
