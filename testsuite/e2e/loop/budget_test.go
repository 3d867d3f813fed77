package loop

import (
	"slices"
	"strings"
	"testing"
	"time"

	historypb "go.temporal.io/api/history/v1"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestRunWithNoTimeLeftAsksNothing(t *testing.T) {
	w := setUp(t, testsuite.Script())
	for limit, budget := range map[string]agent.Budget{
		"timeout":  {Timeout: new(agent.Duration(0))},
		"deadline": {Deadline: time.Now().Add(-time.Hour)},
	} {
		result := w.run(agent.Request{Prompt: "go", Budget: budget})
		coretest.WantFailure(t, result, agent.CodeBudgetExceeded, limit)
		if result.Usage.ModelCalls != 0 {
			t.Errorf("%s: the usage is %+v", limit, result.Usage)
		}
	}
	w.wantRequests(0)
}

func TestTimeoutInterruptsAReplyUnderWay(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Reply{Text: "hm", Hold: make(chan struct{})}))
	coretest.WantFailure(t, w.run(agent.Request{Prompt: "go", Budget: agent.Budget{Timeout: new(agent.Duration(time.Second))}}), agent.CodeBudgetExceeded, "timeout")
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
	expect.Contains(t, coretest.Conversation(w.last()), "until your children end")
}
