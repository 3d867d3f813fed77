package loop

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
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
	w.awaitRequests(8) // more than a run that has done nothing would send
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
		if strings.HasPrefix(conversation(r), "REFUND") {
			return child(r)
		}
		return parent(r)
	}, tools(refunds("ok")))
	run := w.Start(agent.Request{Prompt: "go", Roles: []agent.Role{{Name: "clerk"}}})
	wantText(t, rig.State(t, run, agent.StateWaitingForModel).Outage.Reason, "Timed out.")
	w.awaitRequests(6) // more lost calls than the child's share of max_unknown_calls
	mended.Store(true)
	if result := rig.Result(t, run, agent.Succeeded); result.Usage.UnknownCalls != 1 {
		t.Errorf("the usage is %+v", result.Usage)
	}
	wantText(t, conversation(w.last()), "outcome: succeeded")
}

func TestFallbackThatCannotSeeTheRequestsFilesIsPassedOver(t *testing.T) {
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Model == "scripted" {
			return testsuite.Reply{Status: 401}
		}
		return testsuite.Say(r.Model)
	}, profile("default", worker.Model{Vision: new(true), Fallback: []string{"blind", "sighted"}}),
		profile("blind", worker.Model{Model: "blind", Vision: new(false)}), profile("sighted", worker.Model{Model: "sighted", Vision: new(true)}))
	if result := w.succeed(agent.Request{Prompt: "look", Images: []string{"https://example.com/a.png"}}); result.Text != "sighted" {
		t.Errorf("the model %s answered", result.Text)
	}
}

func TestOutageEndsTheRunAfterRetryFor(t *testing.T) {
	w := setUp(t, failingAfterOneReply(testsuite.Reply{Status: 500, Text: "Down."}, new(atomic.Bool)), tools(refunds("ok")),
		profile("default", worker.Model{RetryFor: new(agent.Duration(3 * time.Second))}))
	result := w.run(agent.Request{Prompt: "go"})
	wantFailure(t, result, agent.CodeModelUnavailable, "Down.")
	if result.Retryable || len(w.Model.Requests()) < 3 {
		t.Errorf("after %d requests: %+v", len(w.Model.Requests()), result)
	}
}

func TestRunThatWaitsForAModelCanBeCanceled(t *testing.T) {
	w := setUp(t, failingAfterOneReply(testsuite.Reply{Status: 429, RetryAfter: 10 * time.Minute}, new(atomic.Bool)), tools(refunds("ok")))
	run := w.Start(agent.Request{Prompt: "go"})
	rig.State(t, run, agent.StateWaitingForModel)
	must(t, run.Cancel(w.ctx))
	rig.Result(t, run, agent.Canceled)
	w.wantRequests(2)
}

func TestRunThatHasDoneNothingFailsFastAndRetryable(t *testing.T) {
	w := setUp(t, always(testsuite.Reply{Status: 429, RetryAfter: 10 * time.Minute}))
	result := w.run(agent.Request{Prompt: "go"})
	wantFailure(t, result, agent.CodeModelUnavailable, "429")
	if !result.Retryable {
		t.Errorf("got %+v", result)
	}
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

func TestFallbackOnAnotherAPITakesOverInMidRun(t *testing.T) {
	for name, failure := range map[string]testsuite.Reply{"outage": overloaded, "spend cap": {Status: 400, Code: "insufficient_quota"}} {
		t.Run(name, func(t *testing.T) {
			w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
				switch {
				case r.Model == "broken":
					return testsuite.Reply{Status: 400, Text: "Unsupported value: effort"}
				case r.API == "anthropic" && r.Turn() > 0:
					return failure
				case r.Turn() < 3:
					return testsuite.Reply{Reasoning: "hm"}.And("page", page{r.Turn(), 10})
				}
				return testsuite.Say("done")
			}, tools(pages()),
				profile("default", worker.Model{Model: "claude", API: "anthropic", Fallback: []string{"broken", "backup"}}),
				profile("broken", worker.Model{Model: "broken"}),
				profile("backup", worker.Model{Model: "gemini", API: "gemini"}))
			result := w.succeed(agent.Request{Prompt: "go"})
			var asked []string
			for _, request := range w.Model.Requests() {
				asked = append(asked, request.Model)
			}
			if got := strings.Join(asked, " "); got != "claude claude broken gemini gemini gemini" || len(result.Usage.ByModel) != 2 {
				t.Errorf("it asked %s, and used %+v", got, result.Usage)
			}
			wantText(t, conversation(w.last()), "page 0", "page 2")
			wantText(t, strings.Join(result.Warnings, "\n"), "the fallback backup answered")
		})
	}
}

func TestFallbackThatTheConversationCannotFitDoesNotEndTheRun(t *testing.T) {
	var mended atomic.Bool
	w := setUp(t, failingAfterOneReply(overloaded, &mended), tools(refunds("ok")),
		profile("default", worker.Model{Fallback: []string{"tiny"}}), profile("tiny", worker.Model{Model: "tiny", ContextWindow: 100}))
	run := w.Start(inSession("go"))
	wantText(t, rig.State(t, run, agent.StateWaitingForModel).Outage.Reason, "Overloaded.", "model tiny")
	mended.Store(true)
	rig.Result(t, run, agent.Succeeded)
}

func TestFinalRefusalIsSentOnceWhateverItsStatus(t *testing.T) {
	replies := map[string]testsuite.Reply{
		"model_quota":    {Status: 429, Text: "Your project has exceeded its monthly spending cap."},
		"model_rejected": {Status: 500, Text: "Failed to load image."},
	}
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply { return replies[lastText(r)] })
	for code, reply := range replies {
		wantFailure(t, w.run(agent.Request{Prompt: code}), agent.Code(code), reply.Text)
	}
	w.wantRequests(len(replies))
}
