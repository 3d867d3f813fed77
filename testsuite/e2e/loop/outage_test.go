package loop

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

var overloaded = testsuite.Reply{Status: 503, Text: "Overloaded.", RetryAfter: 2 * time.Second}

// failingAfterOneReply refunds an order, and then fails until it is mended.
func failingAfterOneReply(failure testsuite.Reply, mended *atomic.Bool) responder {
	return func(r testsuite.ModelRequest) testsuite.Reply {
		switch {
		case r.Turn() == 0:
			return testsuite.Use("refund", order{"A17"})
		case mended.Load():
			return testsuite.Say("done")
		}
		return failure
	}
}

func TestOutageIsWaitedOutInPlainSightAndOffTheClock(t *testing.T) {
	var mended atomic.Bool
	w := setUp(t, failingAfterOneReply(overloaded, &mended), tools(refunds("ok")))
	run := w.Start(agent.Request{Prompt: "go"})
	outage := rig.State(t, run, agent.StateWaitingForModel).Outage
	if !strings.Contains(outage.Reason, "Overloaded.") || outage.Until.Sub(outage.Since) != 15*time.Minute || !outage.NextTry.After(outage.Since) {
		t.Errorf("the status shows %+v", outage)
	}
	rig.Eventually(t, "the run holds no activity", func() bool {
		described, err := w.Temporal.DescribeWorkflowExecution(w.ctx, run.ID(), "")
		return err == nil && len(described.GetPendingActivities()) == 0
	})
	w.awaitRequests(3) // one of them after a pause
	mended.Store(true)
	rig.Result(t, run, agent.Succeeded)
	if status := rig.State(t, run, agent.StateDone); status.Outage != nil || status.Usage.ToolCalls != 1 {
		t.Errorf("at its end the status is %+v", status)
	}
	var left time.Duration // of budget.timeout, when its timer was last set
	for _, event := range rig.History(t, w.Temporal, run.ID()) {
		if length := event.GetTimerStartedEventAttributes().GetStartToFireTimeout().AsDuration(); length > time.Minute {
			left = length
		}
	}
	if left == time.Hour {
		t.Error("the run's clock never stood still")
	}
}

func TestChildsOutageIsItsParentsToo(t *testing.T) {
	var mended atomic.Bool
	child := failingAfterOneReply(testsuite.Reply{Status: 504, Text: "Timed out.", RetryAfter: 1100 * time.Millisecond}, &mended)
	parent := testsuite.Script(testsuite.Use("delegate", `{"role": "clerk", "task": "REFUND"}`), testsuite.Say("done"))
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if strings.HasPrefix(coretest.Conversation(r), "REFUND") {
			return child(r)
		}
		return parent(r)
	}, tools(refunds("ok")))
	run := w.Start(agent.Request{Prompt: "go", Roles: []agent.Role{{Name: "clerk"}}})
	expect.Contains(t, rig.State(t, run, agent.StateWaitingForModel).Outage.Reason, "Timed out.")
	w.awaitRequests(4) // one of them after a pause
	mended.Store(true)
	if result := rig.Result(t, run, agent.Succeeded); result.Usage.UnknownCalls != 1 {
		t.Errorf("the usage is %+v", result.Usage)
	}
	expect.Contains(t, coretest.Conversation(w.last()), "outcome: succeeded")
}

func TestRunThatWaitsForAModelCanBeCanceled(t *testing.T) {
	w := setUp(t, failingAfterOneReply(testsuite.Reply{Status: 429, RetryAfter: 10 * time.Minute}, new(atomic.Bool)), tools(refunds("ok")))
	run := w.Start(agent.Request{Prompt: "go"})
	rig.State(t, run, agent.StateWaitingForModel)
	expect.NoError(t, run.Cancel(w.ctx))
	rig.Result(t, run, agent.Canceled)
	w.wantRequests(2)
}

func TestOutageDuringASummaryIsWaitedOutToo(t *testing.T) {
	var mended atomic.Bool
	read := reader(8, 100, remark)
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if asksForSummary(r) && !mended.Load() {
			return overloaded
		}
		return read(r)
	}, tools(pages()), window(8000))
	run := w.Start(agent.Request{Prompt: "go"})
	rig.State(t, run, agent.StateWaitingForModel)
	mended.Store(true)
	rig.Result(t, run, agent.Succeeded)
}
