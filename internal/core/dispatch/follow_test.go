package dispatch_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/catalog"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

type nothing struct{}

// courier is a tool that only begins some work, which its follow waits for.
type courier struct {
	sent    calltest.List[string]
	awaited calltest.List[string]
	stopped calltest.List[string]
	wait    func() (tools.Finding, error)
}

func (c *courier) Check(_ context.Context, _ tools.Call, handle tools.Handle) (tools.Finding, error) {
	c.awaited.Add(string(handle.State))
	return c.wait()
}

func (c *courier) Cancel(_ context.Context, _ tools.Call, handle tools.Handle) (tools.Finding, error) {
	c.stopped.Add(string(handle.State))
	return tools.Finding{}, nil
}

const parcel = `{"parcel":7}`

func (c *courier) worker(t *testing.T, wait func() (tools.Finding, error), replies ...testsuite.Reply) *coretest.Worker {
	c.wait = wait
	send := catalog.Inward("send", "Sends.", func(_ context.Context, call tools.Call, _ nothing) (tools.Result, error) {
		c.sent.Add(call.Key)
		return tools.Result{Text: "parcel 7 is on its way", Follow: json.RawMessage(parcel)}, nil
	})
	send.Class = agent.ClassEffect
	send.Awaiter = c
	w := calltest.Scripted(t, engine.Options{}, append([]testsuite.Reply{testsuite.Use("send", nothing{})}, replies...)...)
	calltest.Check(t, w.Engine.Dispatcher.Catalog.Add(send))
	return w
}

func delivered() (tools.Finding, error) {
	return tools.Finding{Applied: true, Result: tools.Result{Text: "delivered"}}, nil
}

func TestWorkThatGoesOnIsPendingAndTakesNoCompletion(t *testing.T) {
	t.Parallel()
	var c courier
	w := c.worker(t, func() (tools.Finding, error) { return tools.Finding{Running: true}, nil })
	r := w.Start(calltest.Plain)
	pending := r.Await(agent.PendingTool)
	calltest.Refused(t, coretest.Decide(r, wire.SignalComplete, agent.Completion{ID: pending.ID, Result: "made up"}), agent.CodeNotPending)
	c.wait = delivered
	r.End(agent.Succeeded)
	calltest.Told(t, w, "delivered")
	c.sent.Has(t, 1)
}

func TestWhatAWaitFindsBecomesTheCallsResult(t *testing.T) {
	t.Parallel()
	var c courier
	w := c.worker(t, delivered)
	if result := w.Run(calltest.Plain, agent.Succeeded); result.SideEffects != agent.EffectsPossible {
		t.Errorf("side effects are %s", result.SideEffects)
	}
	if told := calltest.Told(t, w, "delivered")[0]; strings.Contains(told, "on its way") {
		t.Errorf("the model was told %q", told)
	}
	c.sent.Has(t, 1)
	calltest.Contains(t, "the wait's arguments", c.awaited.Has(t, 1)[0], parcel)
	c.stopped.Has(t, 0)
}

func TestWaitThatFailsDoesNotHideThatTheWorkBegan(t *testing.T) {
	t.Parallel()
	var c courier
	w := c.worker(t, func() (tools.Finding, error) { return tools.Finding{}, errors.New("no route") }, calltest.Question)
	r := w.Start(calltest.Plain)
	r.Await(agent.PendingQuestion)
	calltest.Contains(t, "the result", calltest.Told(t, w, "parcel 7 is on its way")[0], "do not send it again", "no route")
	c.sent.Has(t, 1)
}

func TestWaitNeedsNoSecondApproval(t *testing.T) {
	t.Parallel()
	var c courier
	w := c.worker(t, delivered)
	r := w.Start(calltest.Asking("*"))
	calltest.Approve(t, r, "")
	r.End(agent.Succeeded)
	calltest.Told(t, w, "delivered")
}

func TestCancelIsForwardedOnlyToWorkThatIsUnderWay(t *testing.T) {
	t.Parallel()
	for dispatches, want := range []int{0, 1, 0} { // before the call, before its wait, and after that
		var c courier
		w := c.worker(t, delivered)
		r := w.Start(calltest.Plain)
		next := &calltest.Calls(t, w, r)[0]
		for range dispatches {
			out, err := calltest.Dispatch(w, r, *next, 1)
			calltest.Check(t, err)
			next = out.Follow
		}
		calltest.Cancel(r)
		if stopped := c.stopped.All(); !slices.Equal(stopped, slices.Repeat([]string{parcel}, want)) {
			t.Errorf("after %d dispatches the cancel stopped %q", dispatches, stopped)
		}
	}
}

// interviewing starts a run with an effect that asks so many questions before it ends.
func interviewing(t *testing.T, questions int) (*coretest.Worker, *coretest.Run, *calltest.List[tools.Call]) {
	rounds := new(calltest.List[tools.Call])
	tool := catalog.Inward("interview", "Asks.", func(_ context.Context, call tools.Call, _ nothing) (tools.Result, error) {
		round := rounds.Add(call)
		if round > questions {
			return tools.Result{Text: "heard " + call.Reply.Answer}, nil
		}
		return tools.Result{Question: &tools.Question{Text: fmt.Sprint("question ", round), State: plainjson.Must(round)}}, nil
	})
	tool.Class = agent.ClassEffect
	w := calltest.Scripted(t, engine.Options{}, testsuite.Use("interview", nothing{}))
	calltest.Check(t, w.Engine.Dispatcher.Catalog.Add(tool))
	return w, w.Start(calltest.Plain), rounds
}

func TestEachAnsweredQuestionIsANewEffectThatIsMadeOnce(t *testing.T) {
	t.Parallel()
	w, r, rounds := interviewing(t, 2)
	r.Await(agent.PendingQuestion) // a dispatch more than is needed
	calltest.Contains(t, "the first", calltest.Answer(t, r, "red").Reason, "question 1")
	calltest.Contains(t, "the second", calltest.Answer(t, r, "blue").Reason, "question 2")
	r.End(agent.Succeeded)
	calltest.Told(t, w, "heard blue")
	made := rounds.Has(t, 3)
	if reply := made[1].Reply; reply.Answer != "red" || string(reply.State) != "1" {
		t.Errorf("the second round got %+v", reply)
	}
	if made[0].Key == made[1].Key || made[1].Key == made[2].Key {
		t.Errorf("the keys are %s, %s and %s", made[0].Key, made[1].Key, made[2].Key)
	}
}

func TestToolCannotAskForEver(t *testing.T) {
	t.Parallel()
	w, r, rounds := interviewing(t, 100)
	for range 10 {
		calltest.Answer(t, r, "yes")
	}
	r.End(agent.Succeeded)
	calltest.Told(t, w, "asked for input 10 times")
	rounds.Has(t, 10)
}

func TestHalfDoneCallThatIsThenRefusedGoesToAPerson(t *testing.T) {
	t.Parallel()
	var prepared atomic.Int32
	tool := tools.Tool{
		Spec: tools.Spec{Definition: tools.Define[nothing]("migrate", "Migrates."), Class: agent.ClassEffect, Timeout: time.Minute},
		Prepare: func(context.Context, tools.Call) (tools.Action, error) {
			if prepared.Add(1) > 1 {
				return tools.Action{}, errors.New("the table is locked")
			}
			return tools.Action{Do: func(context.Context) (tools.Result, error) { return tools.Result{}, calltest.Unclear() }}, nil
		},
		Probe: func(context.Context, tools.Call, json.RawMessage) (tools.Finding, error) {
			return tools.Finding{Resumable: true}, nil
		},
	}
	w := calltest.Scripted(t, engine.Options{}, testsuite.Use("migrate", nothing{}))
	calltest.Check(t, w.Engine.Dispatcher.Catalog.Add(tool))
	r := w.Start(calltest.Plain)
	calltest.Contains(t, "the reason", r.Await(agent.PendingEffect).Reason, "cannot be completed", "the table is locked")
	if result := calltest.Cancel(r); result.SideEffects != agent.EffectsPossible {
		t.Errorf("side effects are %s", result.SideEffects)
	}
}
