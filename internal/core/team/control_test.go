package team_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
)

func steer(n int, message string) args {
	return args{"child_id": fmt.Sprint("$", n), "action": "steer", "message": message}
}

func TestBadOrdersAreRefusedAndReachNoChild(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{"lead": {
		use("delegate", background("worker", "a")),
		use("child_control", control(0, "pause")).And("child_control", steer(0, "")).And("child_control", steer(0, strings.Repeat("x", 32<<10+1))),
		use("child_control", control(0, "wait")),
		use("child_control", steer(0, "too late")),
	}})
	s.Run(s.lead(), agent.Succeeded)
	const usage = "action is wait, cancel, or steer"
	s.heard("lead", usage, usage, usage, "outcome: succeeded", "the child has ended; delegate with continuation_of")
	requests := s.requestsOf("a")
	expect.Equal(t, "the child's requests", len(requests), 1)
	expect.Equal(t, "its messages", len(requests[0].Messages), 1)
}

func TestCancelOfAnEndedChildGivesItsResult(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{"lead": {use("delegate", assign("worker", "a")), use("child_control", control(0, "cancel"))}, "a": {say("finished")}})
	s.Run(s.lead(), agent.Succeeded)
	s.heard("lead", "outcome: succeeded", "finished", "outcome: succeeded", "finished")
}

func TestOnlyABackgroundChildCanReportToItsParent(t *testing.T) {
	t.Parallel()
	report := []reply{use("report_to_parent", args{"message": "start " + strings.Repeat("x", 20<<10) + " end"})}
	s := newStage(t, cast{
		"lead":  {use("delegate", assign("worker", "front")).And("delegate", background("worker", "back")), use("child_control", control(1, "wait"))},
		"front": report,
		"back":  report,
	})
	s.Run(s.lead(), agent.Succeeded)
	s.heard("front", `no tool "report_to_parent"`)
	s.heard("lead", "reports: start", "x end")
	for _, m := range s.LastRequest().Messages {
		if len(m.Text) > 9<<10 {
			t.Errorf("the parent was sent a report of %d bytes", len(m.Text))
		}
	}
}

func TestRunCannotReachAnotherRunsChild(t *testing.T) {
	t.Parallel()
	var target atomic.Value
	team := cast{"lead": {use("delegate", assign("worker", "a"))}, "a": {use("write_file", file("a", "1")), say("confidential")}}
	s := stageWith(t, func(r request) reply {
		if r.Prompt() == "stranger" && r.Turn() == 0 {
			return use("child_result", args{"child_id": target.Load()}).And("child_merge", args{"child_id": target.Load()})
		}
		return team.respond(r)
	}, config.Config{})
	owner := s.Start(s.lead())
	owner.End(agent.Succeeded)
	target.Store(owner.Children()[0].ID)

	stranger := s.lead()
	stranger.Prompt = "stranger"
	s.Run(stranger, agent.Succeeded)
	s.heard("stranger", "nor any other", "nor any other")
	s.hasFiles(nil)
}

func TestNextRunParksOnAnEarlierRunsChildsUnknownOutcome(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{"lead": {use("delegate", assign("worker", "a")), say("understood")}, "a": {use("post", posting{"unclear"})}})
	r := s.lead()
	r.Scope.Session = "shared"
	first := s.Start(r)
	open := first.Await(agent.PendingEffect)
	first.Stop(agent.Errorf(agent.CodeCanceled, "canceled"))
	first.End(agent.Canceled)

	next := s.Start(r)
	expect.Equal(t, "what the next run waits on", next.Await(agent.PendingEffect).ID, open.ID)
	decide(t, first, wire.SignalReconcile, agent.Reconciliation{
		ID: open.ID, Digest: open.Digest, Verdict: agent.VerdictApplied, Evidence: "the ledger has it", EffectsStopped: true,
	})
	next.End(agent.Succeeded)
	s.heard("lead", "confirmed that it took effect")
	s.hasPosted("unclear")
}

func findings(status, path string) args {
	return args{"status": status, "summary": "found", "citations": []args{{"path": path, "start_line": 1, "end_line": 1, "claim": "it says so"}}}
}

func TestExploreReportsVerifiedEvidence(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{
		"lead": {
			use("delegate", background("explore", "sure")).And("delegate", background("explore", "stuck")),
			question,
			use("child_control", control(0, "wait")).And("child_control", control(1, "wait")),
			use("run_command", command("echo moved > still.txt")),
			use("child_result", child(0)),
		},
		"sure":  {use("submit_result", findings("completed", "moving.txt")), use("submit_result", findings("completed", "still.txt"))},
		"stuck": {use("submit_result", findings("blocked", "moving.txt"))},
	})
	s.Put("still.txt", "the cited line\n")
	s.Put("moving.txt", "before\n")
	r := s.Start(s.InWorkspace("lead"))
	s.answer(r)
	s.Put("moving.txt", "after\n")
	r.End(agent.Succeeded)

	if tools := s.requestsOf("sure")[0].Tools; slices.Contains(tools, "write_file") || slices.Contains(tools, "run_command") {
		t.Errorf("an explorer has %q", tools)
	}
	s.heard("sure", "moving.txt", "changed")
	s.heard("lead", "the cited line", "excerpt_sha256", `"blocked"`, `"drift":["moving.txt"]`, "is stale: still.txt", "is stale: still.txt")
	afterCommand := s.requestsOf("lead")[4].Messages
	expect.Contains(t, afterCommand[len(afterCommand)-1].Text, "is stale: still.txt")
}
