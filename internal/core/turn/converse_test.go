package turn_test

import (
	"context"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

// chatting plays the workflow of a run whose first reply pays, and waits for an approval to.
type chatting struct {
	t     *testing.T
	w     *coretest.Worker
	r     *coretest.Run
	paid  *calltest.List[agent.Call]
	first wire.Call
	step  int
}

func startChatting(t *testing.T, replies ...testsuite.Reply) *chatting {
	tools, paid := calltest.Payer(calltest.Succeeds)
	look := func(context.Context, agent.Call, struct{}) (string, error) { return "order 7 left on Monday", nil }
	tools = append(tools, agent.NewTool("look", "Look.", look, agent.WithClass(agent.ClassRead)))
	replies = append([]testsuite.Reply{calltest.Pay(5)}, replies...)
	asked := 0
	respond := func(testsuite.ModelRequest) testsuite.Reply {
		asked++
		return replies[min(asked, len(replies))-1]
	}
	w := coretest.NewWorker(t, respond, engine.Options{Tools: tools})
	request := calltest.Asking("pay")
	request.Scope.Session = "s"
	c := &chatting{t: t, w: w, r: w.Start(request), paid: paid, step: 1}
	c.first = calltest.Calls(t, w, c.r)[0]
	return c
}

func (c *chatting) ask(message string, unfinished ...wire.Call) wire.AskModelOutput {
	c.t.Helper()
	c.step++
	in := wire.AskModelInput{Ref: c.r.Opened.Ref, Step: c.step}
	if message != "" {
		in.Inbox = []agent.Steer{{Key: message, Text: message}}
	}
	for _, call := range unfinished {
		in.Unfinished = append(in.Unfinished, call.ID(c.r.Key))
	}
	reply, err := coretest.Do(c.r, c.w.Engine.Asker.AskModel, in)
	c.w.Check(err)
	return reply
}

func (c *chatting) dispatch(call wire.Call) wire.CallToolOutput {
	c.t.Helper()
	out, err := calltest.Dispatch(c.w, c.r, call, 1)
	c.w.Check(err)
	return out
}

func TestModelAnswersWithReadsWhileACallIsPendingAndThenHearsItsOutcome(t *testing.T) {
	t.Parallel()
	c := startChatting(t, calltest.Pay(5), testsuite.Use("look", struct{}{}), testsuite.Say("It is being approved."), testsuite.Say("Paid."))
	approval := c.dispatch(c.first).Pending

	if again := c.ask("Any news?", c.first); len(again.Calls) > 0 || again.Final {
		t.Fatalf("a second payment was let through: %+v", again)
	}
	c.dispatch(c.ask("", c.first).Calls[0])
	if answer := c.ask("", c.first); !answer.Aside || !answer.Final {
		t.Fatalf("the answer is %+v", answer)
	}
	calltest.Told(t, c.w, "This call is pending", "cannot be used while an earlier call is pending", "left on Monday")

	calltest.Accepted(t, coretest.Decide(c.r, wire.SignalApprove, agent.Approval{ID: approval.ID, Approved: true}))
	c.dispatch(c.first)
	if answer := c.ask(""); answer.Aside || !answer.Final {
		t.Fatalf("the last answer is %+v", answer)
	}
	if told := strings.Count(string(c.w.LastRequest().Body), "paid $5"); told != 1 {
		t.Errorf("the model was told the outcome %d times", told)
	}
	c.paid.Has(t, 1)
}

func TestPendingCallThatNeverRanIsSaidNotToHaveWhenItsRunEnds(t *testing.T) {
	t.Parallel()
	c := startChatting(t, testsuite.Say("Soon."))
	c.dispatch(c.first)
	c.ask("Any news?", c.first)
	calltest.Cancel(c.r)

	c.w.Run(agent.Request{Prompt: "And now?", Scope: agent.Scope{Session: "s"}}, agent.Succeeded)
	calltest.Contains(t, "the conversation", string(c.w.LastRequest().Body), "no longer pending", "Not run")
	c.paid.Has(t, 0)
}
