package loop

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

// The model fails each of these tests by itself if a request is not well formed.

func TestCancelDuringACommandLeavesEveryCallAResult(t *testing.T) {
	w := setUp(t, testsuite.Script(
		command("touch began; sleep 60").And("run_command", args{"command": "touch second"}),
		testsuite.Say("done"),
	))
	request := w.inWorkspace("sleep")
	request.Scope.Session = "s"
	run := w.Start(request)
	w.awaitFile("began")
	expect.NoError(t, run.Cancel(w.ctx))
	if result := w.wait(run); result.Outcome != agent.Canceled || len(result.Unresolved) > 0 {
		t.Fatalf("got %+v", result)
	}

	w.succeed(request)
	if results := w.last().Results(); len(results) != 2 || !strings.Contains(results[1], "Not run") || w.has("second") {
		t.Errorf("the next run was told %q", results)
	}
	coretest.WantRoles(t, w.last(), "user assistant tool tool user")
}

func TestCancelInMidReplyLeavesNothingOfIt(t *testing.T) {
	partial := testsuite.Use("todo_write", `{"todos": [{"cont`)
	partial.Hold = make(chan struct{})
	w := setUp(t, coretest.InOrder(partial, testsuite.Say("done")))
	run := w.Start(inSession("first"))
	w.awaitRequests(1)
	expect.NoError(t, run.Cancel(w.ctx))
	if result := w.wait(run); result.Outcome != agent.Canceled || result.Usage.UnknownCalls != 1 {
		t.Errorf("got %+v", result)
	}
	w.succeed(inSession("second"))
	coretest.WantRoles(t, w.last(), "user user")
}

func TestMessageThatArrivesWhileToolsRunComesAfterTheirResults(t *testing.T) {
	hold := newGate()
	w := setUp(t, testsuite.Script(testsuite.Use("wait", nil).And("wait", nil), testsuite.Say("done")), tools(hold.tool()))
	run := w.Start(agent.Request{Prompt: "go"})
	// Both arrive only if reads run in parallel.
	hold.await(t, 2)
	for range 2 {
		expect.NoError(t, run.Steer(w.ctx, agent.Steer{Text: "use tabs", Key: "k"}))
	}
	hold.open()
	rig.Result(t, run, agent.Succeeded)
	coretest.WantRoles(t, w.last(), "user assistant tool tool user")
	expect.Contains(t, coretest.LastText(w.last()), "use tabs")
}

func TestMessageThatArrivesWithTheAnswerIsServedAndALaterOneRefused(t *testing.T) {
	hold := newGate()
	w := setUp(t, testsuite.Script(testsuite.Reply{Text: "done", Hold: hold.opened}, testsuite.Say("and that too")))
	run := w.Start(agent.Request{Prompt: "go"})
	w.awaitRequests(1)
	expect.NoError(t, run.Steer(w.ctx, agent.Steer{Text: "one more thing"}))
	hold.open()
	if result := w.wait(run); result.Text != "and that too" || coretest.LastText(w.last()) != "one more thing" {
		t.Errorf("got %+v", result)
	}
	if err := run.Steer(w.ctx, agent.Steer{Text: "too late"}); code(err) != agent.CodeRunClosed {
		t.Errorf("a message for a closed run got %v", err)
	}
}

func TestEffectsRunInTheirOrderAndReadsSeeThoseBefore(t *testing.T) {
	var (
		mutex sync.Mutex
		log   string
	)
	type note struct {
		Text string `json:"text"`
	}
	add := func(_ context.Context, _ agent.Call, in note) (string, error) {
		mutex.Lock()
		defer mutex.Unlock()
		log += in.Text
		return log, nil
	}
	w := setUp(t, testsuite.Script(
		testsuite.Use("add", note{"a"}).And("add", note{"b"}).And("show", note{}).And("show", note{}).And("add", note{"c"}),
		testsuite.Say("done"),
	), tools(agent.NewTool("add", "", add), agent.NewTool("show", "", add, agent.WithClass(agent.ClassRead))))
	w.succeed(agent.Request{Prompt: "go"})
	if diff := cmp.Diff([]string{"a", "ab", "ab", "ab", "abc"}, w.last().Results()); diff != "" {
		t.Error(diff)
	}
}
