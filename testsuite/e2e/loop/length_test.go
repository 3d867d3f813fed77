package loop

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestRoundAddsLittleToTheHistoryWhateverItsResult(t *testing.T) {
	rig.Long(t)
	const rounds = 100
	w := setUp(t, reader(rounds+1, 8<<10, ""), tools(pages()), window(400_000))
	run := w.Start(agent.Request{Prompt: "go", Budget: agent.Budget{MaxPromptTokens: new(100_000_000)}})
	if result := rig.Result(t, run, agent.Succeeded); result.Usage.ToolCalls != rounds+1 || len(coretest.Conversation(w.last())) < rounds*8<<10 {
		t.Fatalf("got %+v", result)
	}
	// The rounds lie between the second question to the model and the last. The first starts the clock too.
	var asked, events, size, eventsSoFar, sizeSoFar int
	for _, event := range rig.History(t, w.Temporal, run.ID()) {
		if event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName() == "AskModel" {
			asked, events, size = asked+1, eventsSoFar, sizeSoFar
		}
		// A machine that is too busy to take a workflow task in time adds two events of its own.
		if timedOut := event.GetWorkflowTaskTimedOutEventAttributes() != nil; asked > 1 && timedOut {
			eventsSoFar--
		} else if asked > 1 {
			eventsSoFar, sizeSoFar = eventsSoFar+1, sizeSoFar+proto.Size(event)
		}
	}
	t.Logf("a round adds %.1f events and %d bytes", float64(events)/rounds, size/rounds)
	if asked != rounds+2 || events > 12*rounds || size > rounds*3<<10 {
		t.Errorf("%d questions added %d events and %d bytes, want at most 12 and 3 KiB a round", asked, events, size)
	}
}

func TestContinueAsNewCarriesBudgetsMessagesAndJobs(t *testing.T) {
	rig.Long(t)
	hold, jobID := newGate(), regexp.MustCompile(`job_id: (\S+)`)
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		switch r.Turn() {
		case 0:
			return testsuite.Use("run_command", args{"command": "until test -e go; do sleep 0.05; done; echo survived; touch gone", "background": true})
		case 1:
			return testsuite.Use("wait", nil)
		case 2:
			return command("touch go; until test -e gone; do sleep 0.05; done")
		}
		return testsuite.Use("job_output", args{"job_id": jobID.FindStringSubmatch(coretest.Conversation(r))[1]})
	}, tools(hold.tool()))
	request := w.inWorkspace("go")
	request.Budget.MaxTurns = new(5)
	run := w.Start(request)
	hold.await(t, 1)

	// Signals are the cheapest way to a long history.
	var sent []string
	for length := int64(0); length <= 2000; {
		for range 100 {
			sent = append(sent, fmt.Sprint("note ", len(sent)))
			expect.NoError(t, w.Temporal.SignalWorkflow(w.ctx, run.ID(), "", "steer", agent.Steer{Text: sent[len(sent)-1]}))
		}
		described, err := w.Temporal.DescribeWorkflowExecution(w.ctx, run.ID(), "")
		expect.NoError(t, err)
		length = described.GetWorkflowExecutionInfo().GetHistoryLength()
	}
	hold.open()

	result := w.wait(run)
	coretest.WantFailure(t, result, agent.CodeBudgetExceeded, "max_turns")
	if rig.History(t, w.Temporal, run.ID())[0].GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId() == "" {
		t.Error("the run did not continue as new")
	}
	if result.Usage.ModelCalls != 5 || result.Usage.ToolCalls != 5 {
		t.Errorf("the usage is %+v", result.Usage)
	}
	expect.Contains(t, w.last().Results()[0], "survived")
	if heard := regexp.MustCompile(`note \d+`).FindAllString(coretest.Conversation(w.last()), -1); !slices.Equal(heard, sent) {
		t.Errorf("%d messages were sent, and the model heard %d, or in another order", len(sent), len(heard))
	}
	if _, err := w.Client.Start(w.ctx, run.ID(), request); err != nil {
		t.Errorf("the same request no longer attaches: %v", err)
	}
}
