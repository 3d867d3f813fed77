package loop

import (
	"slices"
	"strings"
	"testing"
	"time"

	historypb "go.temporal.io/api/history/v1"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestEachBudgetStopsARunThatWouldGoOn(t *testing.T) {
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply { return testsuite.Use("page", page{N: r.Turn()}) }, tools(pages()))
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
		{"timeout", agent.Budget{Timeout: new(agent.Duration(0))}, 0},
		{"deadline", agent.Budget{Deadline: time.Now().Add(-time.Hour)}, 0},
	} {
		before := len(w.Model.Requests())
		result := w.run(agent.Request{Prompt: "go", Budget: c.budget})
		wantFailure(t, result, agent.CodeBudgetExceeded, c.limit)
		if sent := len(w.Model.Requests()) - before; sent != c.calls || result.Usage.ModelCalls != c.calls {
			t.Errorf("%s: %d calls were sent and %d counted, want %d", c.limit, sent, result.Usage.ModelCalls, c.calls)
		}
	}
}

func TestTimeoutInterruptsAReplyUnderWay(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Reply{Text: "hm", Hold: make(chan struct{})}))
	wantFailure(t, w.run(agent.Request{Prompt: "go", Budget: agent.Budget{Timeout: new(agent.Duration(time.Second))}}), agent.CodeBudgetExceeded, "timeout")
}

func TestBatchThatWouldPassTheBudgetIsAnsweredAndNotDispatched(t *testing.T) {
	w := setUp(t, testsuite.Script(write("a", "1").And("write_file", args{"path": "b", "content": "2"}), testsuite.Say("done")))
	request := w.inWorkspace("go")
	request.Scope.Session, request.Budget.MaxToolCalls = "s", new(1)
	result := w.run(request)
	wantFailure(t, result, agent.CodeBudgetExceeded, "max_tool_calls")
	if w.has("a") || result.SideEffects != agent.EffectsNone || result.Usage.ToolCalls != 0 {
		t.Errorf("got %+v", result)
	}
	w.succeed(request)
	if told := strings.Join(w.last().Results(), "\n"); strings.Count(told, "Not run") != 2 {
		t.Errorf("the next run was told %q", told)
	}
}

func TestParentWaitsWhileItsChildHoldsWhatIsLeftOfTheBudget(t *testing.T) {
	hold := newGate()
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		switch {
		case r.Prompt() != "lead":
			return testsuite.Reply{Text: "helped", Hold: hold.opened}
		case r.Turn() == 0:
			return testsuite.Use("delegate", args{"role": "helper", "task": "help", "background": true})
		case r.Turn() == 1:
			return testsuite.Use("todo_read", nil).And("todo_read", nil)
		}
		return testsuite.Say("done")
	})
	run := w.Start(agent.Request{
		Prompt: "lead", Budget: agent.Budget{MaxTurns: new(10), MaxToolCalls: new(10)},
		Roles: []agent.Role{{Name: "helper", Instructions: "Help.", MaxTurns: new(8), MaxToolCalls: new(8)}},
	})
	rig.Eventually(t, "the parent has been refused its third turn", func() bool {
		return slices.ContainsFunc(rig.History(t, w.Temporal, run.ID()), func(e *historypb.HistoryEvent) bool {
			return strings.Contains(e.GetActivityTaskCompletedEventAttributes().String(), "starved") || e.GetActivityTaskFailedEventAttributes() != nil
		})
	})
	hold.open()
	rig.Result(t, run, agent.Succeeded)
	wantText(t, conversation(w.last()), "until your children end")
}
