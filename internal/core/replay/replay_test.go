package replay_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"image"
	"image/png"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/admin"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func TestReplayIsToldAllThatTheRunWasAndTouchesNothing(t *testing.T) {
	var w *world
	w = setUp(t, func(o *engine.Options) {
		o.Config.MaxTools = 1
		for _, event := range []agent.HookEvent{agent.HookUserPromptSubmit, agent.HookPreToolUse, agent.HookStop} {
			o.Hooks = append(o.Hooks, agent.Hook{Event: event, Run: func(context.Context, agent.HookInput) (agent.HookOutput, error) {
				w.acts.Add(1)
				return agent.HookOutput{}, nil
			}})
		}
	})
	var picture bytes.Buffer
	w.Check(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))))
	w.Put("a.png", picture.String())
	w.Put("AGENTS.md", "THE GUIDE")
	request := w.InWorkspace("go")
	request.Scope.Session = "s"
	request.Targets = []string{"out"}
	request.Tools.Deny = []string{"list_dir"}
	past := w.record(request,
		testsuite.Use("read_file", `{"path": "a.png"}`).And("list_dir", nil).And("no_such_tool", nil),
		testsuite.Reply{Text: "half a", Length: true},
		testsuite.Use("tool_search", `{"query": "refund"}`),
		refund("A").And("write_file", calltest.Write("out")),
		done)

	session := func() (found store.Session) {
		w.Read(func(tx *store.Tx) { found = tx.Session(store.SessionID(request.Scope, "")) })
		return found
	}
	before := session()
	w.Check(os.RemoveAll(w.Workspace))
	result := w.wantSameTalk(past)
	if _, err := os.Stat(w.Workspace); err == nil || !reflect.DeepEqual(session(), before) {
		t.Errorf("the workspace is back, or the session went from %+v to %+v", before, session())
	}
	if result.Text != "done" || result.Usage.ModelCalls != 5 || !strings.Contains(result.Warnings[0], "replay of run "+past.ID) {
		t.Errorf("the result is %+v", result)
	}
}

func TestCallsMatchAsValuesAndInAnOrderThatKeepsTheirResultsTrue(t *testing.T) {
	w := setUp(t)
	pay := testsuite.Use("refund", `{"id": "A", "amount": 40}`)
	past := w.record(plain, together(look("A"), look("B"), pay, refund("B")), look("A"), done)
	rest := together(refund("B"), look("A"))
	reads := together(look("A"), look("B"))

	for name, test := range map[string]struct {
		replies []testsuite.Reply
		// made and recorded are empty if the replay succeeds.
		made, recorded string
	}{
		"reads swapped, and other spelling": {replies: []testsuite.Reply{together(look("B"), look("A")).And("refund", `{"amount":4e1,"id":"\u0041"}`), rest, done}},
		"one call in each reply":            {replies: []testsuite.Reply{look("A"), look("B"), pay, refund("B"), look("A"), done}},
		"another amount":                    {[]testsuite.Reply{reads.And("refund", `{"id":"A","amount":41}`)}, `refund {"id":"A","amount":41}`, `refund {"id": "A", "amount": 40}`},
		"effects swapped":                   {[]testsuite.Reply{together(reads, refund("B"), pay)}, `refund {"id":"B"}`, `refund {"id": "A"`},
		"an effect before a read":           {[]testsuite.Reply{together(look("A"), pay)}, "refund", `look {"id":"B"}`},
		"a read twice":                      {[]testsuite.Reply{together(look("A"), look("A"))}, `look {"id":"A"}`, `look {"id":"B"}`},
		"a call too many":                   {[]testsuite.Reply{together(reads, pay, rest), pay}, "refund", "no more calls"},
		"an early answer":                   {[]testsuite.Reply{reads, done}, "an answer", "refund"},
		"arguments that are no JSON":        {[]testsuite.Reply{testsuite.Use("look", `{"id": `)}, "look", "look"},
	} {
		t.Log(name)
		w.says(test.replies...)
		if test.made != "" {
			wantError(t, w.replay(replayOf(past, 0), agent.Failed), agent.CodeReplayDiverged, "replayed: "+test.made, "recorded: "+test.recorded)
			continue
		}
		w.replay(replayOf(past, 0), agent.Succeeded)
		// The second look at A has its own result, and not the first one's.
		calltest.Contains(t, name, talk(w.LastRequest()), "act 1 on A", "act 3 on A", "act 5 on A")
	}
}

func TestReplayFromATurnWithAnotherModelAndInstructionsShowsWhereItDiffers(t *testing.T) {
	w := setUp(t)
	past := w.record(agent.Request{Prompt: "go", Instructions: "BE KIND"}, look("A"), look("B"), refund("A"), done)
	w.says(done, look("B"), refund("B"))
	request := replayOf(past, 2)
	request.Model = "other"
	request.Instructions = "BE MEAN"
	got := w.replay(request, agent.Failed).Divergence

	if got.Turn != 2 || got.RecordedTurn != 3 || string(got.Call.Arguments) != `{"id":"B"}` || string(got.Recorded.Arguments) != `{"id":"A"}` {
		t.Errorf("the divergence is %+v, with %+v for %+v", got, got.Call, got.Recorded)
	}
	sent := w.Model.Requests()
	if first := sent[4]; first.Model != "other" || talk(first) != strings.Replace(talk(sent[1]), "BE KIND", "BE MEAN", 1) {
		t.Errorf("model %s was first shown\n%s", first.Model, talk(first))
	}
}

func TestPeoplesMessagesAndDecisionsComeWhereTheyCame(t *testing.T) {
	var stops atomic.Int64
	w := setUp(t, func(o *engine.Options) {
		o.Hooks = []agent.Hook{{Event: agent.HookStop, Run: func(context.Context, agent.HookInput) (agent.HookOutput, error) {
			if stops.Add(1) > 1 {
				return agent.HookOutput{}, nil
			}
			return agent.HookOutput{Block: true, Reason: "NOT YET"}, nil
		}}}
	})
	w.says(refund("A"), refund("lost"), testsuite.Say("all set"), look("A"), done)
	past := w.Start(calltest.Asking("refund"))
	calltest.Deny(t, past, "NOT THAT ONE")
	past.Inbox = []agent.Steer{{Text: "AND HURRY", Key: "1"}}
	calltest.Approve(t, past, "")
	calltest.Reconcile(t, past, agent.VerdictApplied)
	past.End(agent.Succeeded)
	calltest.Contains(t, "the conversation", talk(w.LastRequest()), "NOT THAT ONE", "AND HURRY", "NOT YET")
	w.wantSameTalk(past)

	w.says(refund("A"), refund("lost"), look("A"))
	wantError(t, w.replay(replayOf(past, 0), agent.Failed), agent.CodeReplayDiverged, "turn 3 differs from turn 3", "recorded: an answer")
}

func TestRunThatEndedUnknownIsReplayedWithTheWordsThatSaySo(t *testing.T) {
	w := setUp(t)
	w.says(refund("lost"), done)
	past := w.Start(agent.Request{Prompt: "go", OnUnknown: agent.Stop})
	past.End(agent.Unknown)
	if result := w.replay(replayOf(past, 0), agent.Succeeded); len(result.Unresolved) > 0 {
		t.Errorf("the replay has %+v open", result.Unresolved)
	}
	calltest.Told(t, w.Worker, "may or may not have taken effect")
}

func TestTurnThatAModelRefusedCanBeGivenToAnother(t *testing.T) {
	w := setUp(t)
	w.says(refund("A"), testsuite.Reply{Status: 404})
	past := w.Start(plain)
	past.End(agent.Failed)
	w.says(done, done)
	w.replay(replayOf(past, 2), agent.Succeeded)
	calltest.Told(t, w.Worker, "act 1 on A")
}

func TestOutputIsTheReplaysOwnAndIsCheckedAgainstTheSchema(t *testing.T) {
	w := setUp(t)
	submit := func(value string) testsuite.Reply { return testsuite.Use("submit_result", `{"value": `+value+`}`) }
	past := w.record(agent.Request{Prompt: "go", OutputSchema: json.RawMessage(`{"type": "integer"}`)},
		testsuite.Say("no JSON"), look("A"), submit("[]"), submit("1"))

	w.says(look("A"), submit("{}"), submit("2"))
	if got := w.replay(replayOf(past, 0), agent.Succeeded).Output; string(got) != "2" {
		t.Errorf("the output is %s", got)
	}
	if got := talk(w.LastRequest()); strings.Count(got, "No valid result") != 1 {
		t.Errorf("the model was shown\n%s", got)
	}
}

func TestReplayOutlivesRepeatsRestartsAndTheRecordsOfItsRun(t *testing.T) {
	w := setUp(t)
	scope := agent.Scope{Session: "s"}
	past := w.record(agent.Request{Prompt: "go", Scope: scope}, refund("A"), refund("A"), done)
	replay := w.Start(replayOf(past, 0))
	_, err := w.Engine.Admin.DeleteSession(t.Context(), w.Operator(), scope)
	w.Check(err)
	for range 2 {
		reply, err := coretest.Do(replay, w.Engine.Asker.AskModel, wire.AskModelInput{Ref: replay.Opened.Ref, Step: 1})
		if err != nil || len(reply.Calls) > 0 {
			t.Fatalf("the workflow was given %+v: %v", reply.Calls, err)
		}
		w.Restart()
	}
	if result := replay.End(agent.Succeeded); result.Usage.ModelCalls != 3 {
		t.Errorf("the usage is %+v", result.Usage)
	}
	calltest.Contains(t, "the conversation", talk(w.LastRequest()), "act 1 on A", "act 2 on A")
	wantError(t, w.replay(replayOf(past, 0), agent.Failed), agent.CodeNotFound, "deleted")
}

func TestCallThatIsDispatchedForAReplayAfterAllCannotAct(t *testing.T) {
	w := setUp(t)
	past := w.record(plain, refund("A"), done)
	w.says(refund("B"))
	replay := w.Start(replayOf(past, 0))
	_, _ = coretest.Do(replay, w.Engine.Asker.AskModel, wire.AskModelInput{Ref: replay.Opened.Ref, Step: 1}) // it diverges

	call := wire.Call{Step: 1, Kind: wire.KindTool, Tool: "refund", Class: agent.ClassEffect}
	if _, err := calltest.Dispatch(w.Worker, replay, call, 1); w.acts.Load() != 1 {
		t.Errorf("the tool ran, and the dispatch gave %v", err)
	}
	err := w.Engine.Store.Write(t.Context(), func(tx *store.Tx) error {
		tx.MoveEffect(&store.Effect{ID: "e", RunKey: replay.Key, Call: call}, store.Claimed, "")
		return nil
	})
	if !errors.Is(err, store.ErrReplay) {
		t.Errorf("a claim gave %v", err)
	}
}

func TestReplayThatCannotBeServedIsRefusedByName(t *testing.T) {
	w := setUp(t)
	past := w.record(plain, done)
	w.says(refund("A"))
	live := w.Start(calltest.Asking("refund"))
	live.Await(agent.PendingApproval)

	for _, test := range []struct {
		change func(*agent.Request)
		code   agent.Code
		cause  string
	}{
		{func(r *agent.Request) { r.Scope.Tenant = "other" }, agent.CodeNotFound, "no run"},
		{func(r *agent.Request) { r.Replay.RunID = "nobody" }, agent.CodeNotFound, "no run"},
		{func(r *agent.Request) { r.Replay.RunID = "" }, agent.CodeInvalidRequest, "run_id"},
		{func(r *agent.Request) { r.Replay.RunID = live.ID }, agent.CodeSessionBusy, "is live"},
		{func(r *agent.Request) { r.Replay.FromTurn = 2 }, agent.CodeInvalidRequest, "no turn 2"},
		{func(r *agent.Request) { r.Replay.FromTurn = -1 }, agent.CodeInvalidRequest, "from_turn"},
		{func(r *agent.Request) { r.Model = "absent" }, agent.CodeInvalidRequest, "no model profile"},
		{func(r *agent.Request) { r.Scope.Session = "s" }, agent.CodeInvalidRequest, "scope.session"},
		{func(r *agent.Request) { r.Workspace = &agent.Workspace{} }, agent.CodeInvalidRequest, "takes only"},
		{func(r *agent.Request) { r.Budget.MaxCostUSD = new(1.0) }, agent.CodeUnenforceable, "no price"},
	} {
		request := replayOf(past, 0)
		test.change(&request)
		wantError(t, w.replay(request, agent.Failed), test.code, test.cause)
	}

	live.Terminate()
	w.says(refund("A"), done)
	w.replay(replayOf(live, 0), agent.Succeeded)
	calltest.Told(t, w.Worker, "Not run")
}

func TestReplayIsHandedOffAsTheRunWas(t *testing.T) {
	w := setUp(t, func(o *engine.Options) {
		o.Config.Agents = map[string]agent.Request{
			"triage":  {Instructions: "Sort it.", Handoffs: []string{"billing"}, Tools: agent.ToolSet{Only: []string{"look"}}},
			"billing": {Instructions: "Pay it.", Model: "other", Handoffs: []string{"triage"}, Tools: agent.ToolSet{Only: []string{"refund"}}},
		}
	})
	handTo := func(name string) testsuite.Reply { return testsuite.Use("handoff", `{"agent": "`+name+`"}`) }
	past := w.record(agent.Request{Agent: "triage", Prompt: "go"}, handTo("billing"), refund("A"), handTo("triage"), look("A"), done)
	w.wantSameTalk(past)

	request := replayOf(past, 0)
	request.Instructions = "Be brief."
	before := len(w.Model.Requests())
	w.replay(request, agent.Succeeded)
	for i, asked := range w.Model.Requests()[before:] {
		billing := i == 1 || i == 2
		if strings.Contains(asked.System, "Be brief.") == billing || (asked.Model == "other") != billing {
			t.Errorf("turn %d went to %s with:\n%s", i+1, asked.Model, asked.System)
		}
	}

	sent := w.Model.Requests()[1]
	inspection, err := w.Engine.Admin.ReadRequest(t.Context(), admin.Caller{}, wire.ReadInput{Run: wire.RunName{ID: past.ID}, Name: "2"})
	w.Check(err)
	if shown := string(inspection.Data); !strings.Contains(shown, "Pay it.") || !strings.Contains(shown, `"exact":true`) {
		t.Errorf("the turn after the handoff was sent\n%s\nand is shown as\n%s", sent.System, shown)
	}
}
