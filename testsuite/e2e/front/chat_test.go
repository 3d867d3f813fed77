package front

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func (w *world) post(path, format string, args ...any) string {
	w.t.Helper()
	return w.send(acmeToken, "POST", path, fmt.Sprintf(format, args...)).want(w.t, http.StatusOK).body
}

// field returns the first value of a string in a stream.
func field(t *testing.T, stream, pattern string) string {
	t.Helper()
	found := regexp.MustCompile(pattern + `":"([^"]*)"`).FindStringSubmatch(stream)
	if found == nil {
		t.Fatalf("there is no %s in:\n%s", pattern, stream)
	}
	return found[1]
}

func (w *world) agui(thread, said, more string) string {
	w.t.Helper()
	return w.post("/ag-ui/support", `{"threadId": %q, "runId": "r", "messages": [{"id": "m", "role": "user", "content": %q}]%s}`, thread, said, more)
}

func resume(t *testing.T, stream, payload string) string {
	return fmt.Sprintf(`, "resume": [{"interruptId": %q, "status": "resolved", "payload": %s}]`, field(t, stream, `"interrupts":\[\{"id`), payload)
}

func TestRepeatsOverAGUIStartAndPayNothingTwice(t *testing.T) {
	w := newWorld(t, worker.Options{})
	var streams [3]string
	var together sync.WaitGroup
	for i := range streams {
		together.Go(func() { streams[i] = w.agui("thread", "refund A7", "") })
	}
	together.Wait()
	approval := resume(t, streams[0], `{"approved": true, "arguments": {"order": "A7", "cents": 5}}`)
	for _, stream := range streams {
		expect.Contains(t, stream, "TOOL_CALL_START", `"reason":"approval"`, field(t, streams[0], `"interrupts":\[\{"id`))
	}
	for range 2 {
		expect.Contains(t, w.agui("thread", "refund A7", approval), "TOOL_CALL_RESULT", "paid 5 cents", `"type":"success"`)
	}
	expect.Contains(t, w.agui("thread", "refund A7", ""), "I will refund it.", "paid 5 cents", `"type":"success"`)
	w.wantPaid(t, "A7 5")
	expect.Equal(t, "workflows", workflowTypes(t, w.Temporal, w.Options.Config.TaskQueue, 1), map[string]int{agent.WorkflowType: 1})

	const thread = `{"threadId": "thread", "messages": [%s]%s}`
	expect.Contains(t, w.post("/ag-ui/support", thread, `{"id": "next", "role": "user", "content": "refund B8"}`, ""), `"type":"interrupt"`)
	expect.Contains(t, w.post("/ag-ui/support", thread, "", approval), "paid 5 cents", `"type":"success"`)
}

func TestRefusalOfAPagesToolInItsHistoryIsNoResult(t *testing.T) {
	w := newWorld(t, worker.Options{})
	const input = `{"threadId": "thread", "messages": [{"id": "m", "role": "user", "content": "fumble"}%s],
		"tools": [{"name": "pick", "description": "Pick.", "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}}}]}`
	first := w.post("/ag-ui/support", input, "")
	calls := regexp.MustCompile(`"TOOL_CALL_END","toolCallId":"([^"]*)"`).FindAllStringSubmatch(first, -1)
	expect.Equal(t, "calls", len(calls), 2)
	var history string
	for i, result := range []string{"invalid arguments", "the blue one"} {
		history += fmt.Sprintf(`, {"role": "assistant", "toolCalls": [{"id": %[1]q, "function": {"name": "pick"}}]},
			{"role": "tool", "toolCallId": %[1]q, "content": %q}`, calls[i][1], result)
	}
	expect.Contains(t, w.post("/ag-ui/support", input, history), "Done", "the blue one", `"type":"success"`)
}

func TestQuestionsAndUnknownOutcomesAreInterrupts(t *testing.T) {
	w := newWorld(t, worker.Options{})
	asked := w.agui("question", "ask me", "")
	expect.Contains(t, w.agui("question", "ask me", resume(t, asked, `"Leeds"`)), "Leeds", `"type":"success"`)

	lost := w.agui("doubt", "transfer B2", "")
	expect.Contains(t, lost, `"reason":"effect"`, "the bank closed the connection")
	abandoned := w.agui("doubt", "transfer B2", resume(t, lost, `{"verdict": "abandon", "evidence": "the bank is closed"}`))
	expect.Contains(t, abandoned, `"type":"RUN_ERROR"`, `"code":"effect_unknown"`)
	w.wantPaid(t, "B2 4900")
}

func TestLongAnswerArrivesWhole(t *testing.T) {
	w := newWorld(t, worker.Options{})
	said := strings.Repeat("0123456789", 5000)
	for range 2 { // live, and then from the store
		var text string
		for _, delta := range regexp.MustCompile(`"delta":"([^"]*)"`).FindAllStringSubmatch(w.agui("thread", said, ""), -1) {
			text += delta[1]
		}
		expect.Equal(t, "the answer", text, "**Done**: "+said)
	}
}

func TestAISDKShowsADenialAndRejoinsALiveRun(t *testing.T) {
	w := newWorld(t, worker.Options{})
	w.send(acmeToken, "GET", "/ai-sdk/support/chat/stream", "").want(t, http.StatusNoContent)
	first := w.post("/ai-sdk/support", `{"id": "chat", "messages": [{"id": "m", "role": "user", "parts": [{"type": "text", "text": "refund A7"}]}]}`)
	id := field(t, first, "approvalId")
	w.send(acmeToken, "GET", "/ai-sdk/support/chat/stream", "").want(t, http.StatusOK, "I will refund it.", id, "[DONE]")
	second := w.post("/ai-sdk/support", `{"id": "chat", "messages": [{"id": "m.reply", "role": "assistant", "parts": [
		{"toolCallId": %q, "state": "approval-responded", "approval": {"id": %q, "approved": false, "reason": "too late"}}]}]}`, field(t, first, "toolCallId"), id)
	expect.Contains(t, second, `"messageId":"m.reply"`, "tool-output-denied", "too late", `"finishReason":"stop"`)
	if strings.Contains(second, "tool-input-available") {
		t.Errorf("the call is told twice:\n%s", second)
	}
	w.wantPaid(t)
}

func TestRepeatedYesOverA2ADoesNotApproveTheNextCall(t *testing.T) {
	w := newWorld(t, worker.Options{})
	call := func(method, params string) string {
		return w.post("/a2a/support", `{"jsonrpc": "2.0", "id": 1, "method": %q, "params": %s}`, method, params)
	}
	say := func(id, task, text string) string {
		return call("SendMessage", fmt.Sprintf(`{"message": {"messageId": %q, "taskId": %q, "role": "ROLE_USER", "parts": [{"text": %q}]}}`, id, task, text))
	}
	task := field(t, say("first", "", "twice A7"), `"task":\{"id`)
	expect.Contains(t, say("first", "", "twice A7"), task, "TASK_STATE_INPUT_REQUIRED")
	expect.Contains(t, say("unclear", task, "yes, but not now"), `reply \"yes\" or \"no\"`)
	for range 2 {
		expect.Contains(t, say("second", task, "Yes."), "TASK_STATE_INPUT_REQUIRED")
	}
	w.wantPaid(t, "A7 4900")
	expect.Contains(t, call("CancelTask", `{"id": "`+task+`"}`), "TASK_STATE_CANCELED")
	expect.Contains(t, call("GetTask", `{"id": "`+task+`"}`), "TASK_STATE_CANCELED")
	expect.Contains(t, call("GetTask", `{"id": "absent"}`), `"code":-32001`)
	rig.Eventually(t, "the task is listed", func() bool { return strings.Contains(call("ListTasks", `{}`), task) })
}

func TestRepeatedSteerOverA2ADoesNotBecomeAnApproval(t *testing.T) {
	held := make(chan struct{})
	gate := agent.Hook{Event: agent.HookPreToolUse, Run: func(context.Context, agent.HookInput) (agent.HookOutput, error) {
		<-held
		return agent.HookOutput{}, nil
	}}
	w := newWorld(t, worker.Options{Hooks: []agent.Hook{gate}})
	say := func(id, task, text string) string {
		return w.post("/a2a/support", `{"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"configuration": {"returnImmediately": true},
			"message": {"messageId": %q, "taskId": %q, "role": "ROLE_USER", "parts": [{"text": %q}]}}}`, id, task, text)
	}
	run := w.Client.Get(field(t, say("first", "", "refund A7"), `"task":\{"id`))
	rig.Eventually(t, "the model has been asked", func() bool { return len(w.Model.Requests()) > 0 })
	say("early", run.ID(), "yes")
	close(held)
	rig.State(t, run, agent.StateNeedsApproval)
	say("early", run.ID(), "yes")
	expect.NoError(t, run.Approve(t.Context(), agent.Approval{Message: "never"}))
	rig.Result(t, run, agent.Succeeded)
	w.wantPaid(t)
}
