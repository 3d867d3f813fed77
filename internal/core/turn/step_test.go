package turn_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func TestEachBudgetStopsARunThatWouldGoOn(t *testing.T) {
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply { return testsuite.Use("page", page{N: r.Turn()}) }, coretest.WithTools(pages()))
	for _, c := range []struct {
		limit  string
		budget agent.Budget
		calls  int
	}{
		{"max_turns", agent.Budget{MaxTurns: new(0)}, 0},
		{"max_turns", agent.Budget{MaxTurns: new(2)}, 2},
		{"max_tool_calls", agent.Budget{MaxToolCalls: new(1)}, 2},
		{"max_prompt_tokens", agent.Budget{MaxPromptTokens: new(1)}, 1},
		{"max_completion_tokens", agent.Budget{MaxCompletionTokens: new(1)}, 1},
	} {
		before := len(w.Model.Requests())
		result := w.Finish(agent.Request{Prompt: "go", Budget: c.budget})
		coretest.WantFailure(t, result, agent.CodeBudgetExceeded, c.limit)
		if sent := len(w.Model.Requests()) - before; sent != c.calls || result.Usage.ModelCalls != c.calls {
			t.Errorf("%s: %d calls were sent and %d counted, want %d", c.limit, sent, result.Usage.ModelCalls, c.calls)
		}
	}
}

func TestBatchThatWouldPassTheBudgetIsAnsweredAndNotDispatched(t *testing.T) {
	w := setUp(t, testsuite.Script(write("a", "1").And("write_file", args{"path": "b", "content": "2"}), testsuite.Say("done")))
	request := w.InWorkspace("go")
	request.Scope.Session = "s"
	request.Budget.MaxToolCalls = new(1)
	result := w.Finish(request)
	coretest.WantFailure(t, result, agent.CodeBudgetExceeded, "max_tool_calls")
	if w.HasFile("a") || result.SideEffects != agent.EffectsNone || result.Usage.ToolCalls != 0 {
		t.Errorf("got %+v", result)
	}
	w.Succeed(request)
	if told := strings.Join(w.LastRequest().Results(), "\n"); strings.Count(told, "Not run") != 2 {
		t.Errorf("the next run was told %q", told)
	}
}

func TestModelThatRepeatsItselfIsWarnedAndThenStopped(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Use("todo_read", nil)))
	coretest.WantFailure(t, w.Finish(agent.Request{Prompt: "go"}), agent.CodeNoProgress, "todo_read")
	w.WantRequests(6)
	expect.Contains(t, coretest.LastText(w.Model.Requests()[3]), "same call")
}

func TestSameCallWithNewResultsIsProgress(t *testing.T) {
	var ticks atomic.Int32
	tick := func(context.Context, agent.Call, struct{}) (int32, error) { return ticks.Add(1), nil }
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() == 8 {
			return testsuite.Say("done")
		}
		return testsuite.Use("clock", nil)
	}, coretest.WithTools(agent.NewTool("clock", "", tick, agent.WithClass(agent.ClassRead))))
	w.Succeed(agent.Request{Prompt: "go"})
	coretest.WantNoText(t, coretest.Conversation(w.LastRequest()), "same call")
}

func TestModelThatHeedsTheWarningStartsWithACleanSlate(t *testing.T) {
	same := slices.Repeat([]testsuite.Reply{testsuite.Use("todo_read", nil)}, 4)
	script := slices.Concat(same, []testsuite.Reply{testsuite.Use("page", page{1, 10})}, same, []testsuite.Reply{testsuite.Say("done")})
	w := setUp(t, testsuite.Script(script...), coretest.WithTools(pages()))
	w.Succeed(agent.Request{Prompt: "go"})
	expect.Contains(t, coretest.Conversation(w.LastRequest()), "same call")
}

func TestMessageThatIsDeliveredTwiceIsHeardOnce(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Use("todo_read", nil), testsuite.Say("done")))
	run := w.Start(agent.Request{Prompt: "go"})
	inbox := []agent.Steer{{Text: "use tabs", Key: "k"}}
	for range 2 {
		_, err := w.ask(run, wire.AskModelInput{Step: 1, Inbox: inbox})
		expect.NoError(t, err)
	}
	run.Inbox = inbox
	run.End(agent.Succeeded)
	if heard := strings.Count(coretest.Conversation(w.LastRequest()), "use tabs"); heard != 1 {
		t.Errorf("the model heard the message %d times", heard)
	}
}

func TestCallsThatOnlyAChildsShareWouldCoverAreWithheld(t *testing.T) {
	lead := testsuite.Script(
		testsuite.Use("delegate", args{"role": "helper", "task": "help", "background": true}),
		write("a", "1").And("write_file", args{"path": "b", "content": "2"}),
		testsuite.Say("done"), testsuite.Say("done"),
	)
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Prompt() == "help" {
			return testsuite.Say("helped")
		}
		return lead(r)
	})
	request := w.InWorkspace("lead")
	request.Budget.MaxToolCalls = new(10)
	request.Roles = []agent.Role{{Name: "helper", Tools: []string{"read_file"}, MaxToolCalls: new(8)}}
	w.Succeed(request)
	expect.Contains(t, coretest.Conversation(w.LastRequest()), "until your children end")
	if written := w.AllFiles(); len(written) > 0 {
		t.Errorf("the workspace has %v", written)
	}
}
