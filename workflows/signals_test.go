package workflows

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

var approval = agent.Pending{ID: "ask-1", Kind: agent.PendingApproval, Tool: "deploy", Digest: "d1"}

// rawJSON is a payload that is sent as it is written, valid or not.
func rawJSON(data string) converter.RawValue {
	return converter.NewRawValue(&commonpb.Payload{
		Metadata: map[string][]byte{converter.MetadataEncoding: []byte(converter.MetadataEncodingJSON)},
		Data:     []byte(data),
	})
}

func TestApprovalLetsTheSameAttemptGoOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.callWaits(approval)
	ack := updateAt[agent.Ack](w, 72*time.Hour, wire.SignalApprove, agent.Approval{ID: approval.ID, Approved: true})
	w.run("")

	equal(t, "accepted", ack.Accepted, true)
	equal(t, "attempts", attempts(w), []int{1, 1})
	var states []agent.State
	for _, memo := range w.memos {
		states = append(states, memo.State)
	}
	equal(t, "states in the memo", states, []agent.State{agent.StateRunning, agent.StateNeedsApproval, agent.StateRunning, agent.StateDone})
}

func TestApprovalThatExpiresIsLookedAtAgainThen(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	expiring := approval
	expiring.Expires = epoch.Add(5 * time.Hour)
	w.callWaits(expiring)
	w.run("")
	equal(t, "dispatches", timesOf(w, wire.CallTool), []time.Duration{0, 5 * time.Hour})
}

func TestNewsThatComesDuringTheDispatchIsNotMissed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.callWaits(approval)
	w.takes[string(wire.CallTool)] = time.Minute
	w.signalAt(time.Second, wire.SignalWake, wire.None{})
	w.run("")
	equal(t, "dispatches", timesOf(w, wire.CallTool), []time.Duration{0, time.Minute})
}

func TestRefusalWakesTheRunOnlyIfTheStoreMayKnowMore(t *testing.T) {
	t.Parallel()
	for code, wokenAt := range map[agent.Code]time.Duration{
		agent.CodeNotPending:   time.Hour,
		agent.CodeRunClosed:    time.Hour,
		agent.CodeStaleDigest:  2 * time.Hour,
		agent.CodeUnauthorized: 2 * time.Hour,
	} {
		w := newWorld(t)
		w.callWaits(approval)
		script(w, wire.Decide, wire.DecideOutput{Ack: agent.Ack{Code: code}})
		w.signalAt(time.Hour, wire.SignalApprove, agent.Approval{})
		w.signalAt(2*time.Hour, wire.SignalWake, wire.None{})
		w.run("")
		equal(t, string(code), timesOf(w, wire.CallTool)[1], wokenAt)
	}
}

func TestMalformedSignalsAreRefusedAndTheLatestTenShown(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.callWaits(approval)
	for minute := range 12 {
		w.signalAt(time.Duration(minute+1)*time.Minute, wire.SignalApprove, rawJSON(`{"id":`))
	}
	status := w.statusAt(time.Hour)
	w.signalAt(2*time.Hour, wire.SignalWake, wire.None{})
	w.run("")

	equal(t, "decisions stored", len(tasksOf(w, wire.Decide)), 0)
	equal(t, "state", status.State, agent.StateNeedsApproval)
	equal(t, "refusals", len(status.Refusals), 10)
	equal(t, "code", status.Refusals[0].Code, agent.CodeMalformed)
	equal(t, "the oldest", status.Refusals[0].Time, epoch.Add(3*time.Minute))
}

func TestDecisionWakesTheOthersThatWaitOnItEvenIfOneHasClosed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.callWaits(approval)
	script(w, wire.Decide, wire.DecideOutput{Ack: accepted.Ack, Wake: []string{"child", "default-test-workflow-id", "owner"}})
	w.signalAt(time.Hour, wire.SignalApprove, agent.Approval{})
	w.run("")
	equal(t, "woken", w.woken, []string{"child", "owner"})
}

func TestRunDoesNotCloseOnADecisionThatIsUnderWay(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.takes[string(wire.AskModel)] = time.Minute
	w.takes[string(wire.Decide)] = 5 * time.Minute
	ack := updateAt[agent.Ack](w, time.Second, wire.SignalAnswer, agent.Answer{})
	w.run("")
	equal(t, "accepted", ack.Accepted, true)
}

func TestMessagesThatArriveDuringTheAnswerGetAnotherTurn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.takes[string(wire.AskModel)] = time.Minute
	w.signalAt(time.Second, wire.SignalSteer, agent.Steer{Text: "again"})
	w.signalAt(2*time.Second, wire.SignalSteer, agent.Steer{Text: "again"})
	w.signalAt(3*time.Second, wire.SignalSteer, agent.Steer{Text: "last", Key: "mine"})
	w.run("")

	equal(t, "activities", w.story(), "Preflight AskModel Receive Receive Receive AskModel Conclude Finish")
	inbox := inputsOf(w, wire.AskModel)[1].Inbox
	if len(inbox) != 3 || inbox[0].Key == inbox[1].Key || inbox[2].Key != "mine" {
		t.Errorf("the model got %+v, want three messages in order, each with a key of its own", inbox)
	}
	equal(t, "left over", inputsOf(w, wire.Finish)[0].Inbox, nil)
}

func TestMessageThatTheModelNeverSawStaysInTheSession(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.callWaits(approval)
	message := agent.Steer{Text: "use staging", Key: "k"}
	w.signalAt(time.Minute, wire.SignalSteer, message)
	w.at(time.Hour, w.env.CancelWorkflow)
	w.run(agent.CodeCanceled)
	equal(t, "left over", inputsOf(w, wire.Finish)[0].Inbox, []agent.Steer{message})
}

func TestMessageIsRefusedOnceTheAnswerIsBeingPublished(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	push := wire.Call{Kind: wire.KindPush, Class: agent.ClassEffect}
	script(w, wire.Conclude, wire.ConcludeOutput{Calls: []wire.Call{push}, Last: true}, wire.ConcludeOutput{})
	w.takes[string(wire.CallTool)] = time.Minute
	late := updateAt[agent.Ack](w, time.Second, wire.SignalSteer, agent.Steer{Text: "wait"})
	empty := updateAt[agent.Ack](w, 2*time.Second, wire.SignalSteer, agent.Steer{})
	w.run("")
	equal(t, "a message", late.Code, agent.CodeRunClosed)
	equal(t, "one with no text", empty.Code, agent.CodeMalformed)
	equal(t, "turns", len(tasksOf(w, wire.AskModel)), 1)
}

func TestMessageIsNotAcceptedByARunThatFailsPreflight(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.opened = wire.PreflightOutput{Refusal: agent.Errorf(agent.CodeSessionBusy, "taken")}
	w.takes[string(wire.Preflight)] = time.Minute
	ack := updateAt[agent.Ack](w, time.Second, wire.SignalSteer, agent.Steer{Text: "hello"})
	w.run(agent.CodeSessionBusy)
	equal(t, "refusal", ack.Code, agent.CodeRunClosed)
}

func TestWarningsAreShownOnceAndBounded(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.takes[string(wire.AskModel)] = 10 * time.Minute
	for i := range 50 {
		w.signalAt(time.Duration(i+1)*time.Second, wire.SignalWarn, fmt.Sprint(i/2))
	}
	status := w.statusAt(5 * time.Minute)
	w.run("")
	equal(t, "warnings", strings.Join(status.Warnings, " "), "0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19")
}

func TestWebhookHearsOfEachWaitOnceAndOfTheEnd(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.opened.Webhook = true
	w.opened.Metadata = map[string]string{"ticket": "7"}
	changed := approval
	changed.Digest = "d2"
	w.modelCalls(effect(0))
	waits := wire.CallToolOutput{Pending: &approval}
	script(w, wire.CallTool, waits, waits, wire.CallToolOutput{Pending: &changed}, wire.CallToolOutput{})
	for hour := range 3 {
		w.signalAt(time.Duration(hour+1)*time.Hour, wire.SignalWake, wire.None{})
	}
	w.run("")

	var kinds []agent.EventType
	for _, in := range inputsOf(w, wire.Notify) {
		kinds = append(kinds, in.Event.Type)
		equal(t, "metadata", in.Event.Data.Metadata, w.opened.Metadata)
	}
	equal(t, "events", kinds, []agent.EventType{agent.EventPending, agent.EventPending, agent.EventDone})
}

func TestWebhookThatStaysDownDoesNotFailTheRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.opened.Webhook = true
	failFirst(w, wire.Notify, 1000, errors.New("503"))
	w.run("")
	equal(t, "the tries of the run, and of the workflow that takes over", timesOf(w, wire.Notify), []time.Duration{0, time.Second})
}

func TestLateVerdictReachesTheStoreOnlyIfItIsWellFormed(t *testing.T) {
	t.Parallel()
	for payload, want := range map[string]agent.Code{
		`{"run_id":"fix-42","verdict":"applied"}`: "",
		`{"run_id":"fix-42","verdikt":"applied"}`: agent.CodeMalformed,
		`["fix-42"]`: agent.CodeMalformed,
	} {
		w := newWorld(t)
		w.env.ExecuteWorkflow(wire.WorkflowReconcile, rawJSON(payload))
		var ack agent.Ack
		if err := w.env.GetWorkflowResult(&ack); err != nil {
			t.Fatal(err)
		}
		equal(t, payload, ack.Code, want)
		equal(t, "stored", len(tasksOf(w, wire.Decide)) == 1, want == "")
		for _, in := range inputsOf(w, wire.Decide) {
			equal(t, "run", in.RunID, "fix-42")
		}
	}
}

func TestRunDoesNotContinueAsNewOverASignalOfTheSameTask(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.toolsWait(effect(0))
	w.takes[string(wire.Decide)] = time.Minute
	w.at(time.Minute, func() { w.env.SignalWorkflowSkippingWorkflowTask(wire.SignalComplete, agent.Completion{ID: "0"}) })
	w.at(time.Hour, func() { w.env.SetContinueAsNewSuggested(true) })
	w.runUntilContinued()
	equal(t, "the execution's end", w.elapsed(), time.Hour+time.Minute)
	equal(t, "the dispatches", timesOf(w, wire.CallTool), []time.Duration{0, time.Hour + time.Minute})
}

func TestWarningOfTheLastTaskGoesOnToTheNextExecution(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.toolsWait(effect(0))
	w.at(time.Minute, func() { w.env.SignalWorkflowSkippingWorkflowTask(wire.SignalWarn, "it ran") })
	w.at(time.Hour, func() { w.env.SetContinueAsNewSuggested(true) })
	equal(t, "warnings", w.runUntilContinued().Opened.Warnings, []string{"it ran"})
}

func TestMessageThatComesInTheTaskOfTheAnswerGetsAnotherTurn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var once sync.Once
	stub(w, wire.Conclude, func(wire.ConcludeInput) (wire.ConcludeOutput, error) {
		once.Do(func() { w.env.SignalWorkflowSkippingWorkflowTask(wire.SignalSteer, agent.Steer{Text: "wait"}) })
		return wire.ConcludeOutput{}, nil
	})
	w.run("")
	equal(t, "activities", w.story(), "Preflight AskModel Conclude Receive AskModel Conclude Finish")
}
