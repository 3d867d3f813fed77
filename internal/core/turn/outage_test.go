package turn_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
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

func TestFallbackThatCannotSeeTheRequestsFilesIsPassedOver(t *testing.T) {
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Model == "scripted" {
			return testsuite.Reply{Status: 401}
		}
		return testsuite.Say(r.Model)
	}, coretest.WithProfile("default", llm.Profile{Vision: new(true), Fallback: []string{"blind", "sighted"}}),
		coretest.WithProfile("blind", llm.Profile{Model: "blind", Vision: new(false)}), coretest.WithProfile("sighted", llm.Profile{Model: "sighted", Vision: new(true)}))
	if result := w.Succeed(agent.Request{Prompt: "look", Images: []string{"https://example.com/a.png"}}); result.Text != "sighted" {
		t.Errorf("the model %s answered", result.Text)
	}
}

func TestOutageEndsTheRunAfterRetryFor(t *testing.T) {
	w := setUp(t, failingAfterOneReply(testsuite.Reply{Status: 500, Text: "Down."}, new(atomic.Bool)), coretest.WithTools(refunds("ok")),
		coretest.WithProfile("default", llm.Profile{RetryFor: new(agent.Duration(time.Second))}))
	result := w.Finish(agent.Request{Prompt: "go"})
	coretest.WantFailure(t, result, agent.CodeModelUnavailable, "Down.")
	if result.Retryable || len(w.Model.Requests()) < 3 {
		t.Errorf("after %d requests: %+v", len(w.Model.Requests()), result)
	}
}

func TestRunThatHasDoneNothingFailsFastAndRetryable(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Reply{Status: 429, RetryAfter: 10 * time.Minute}))
	result := w.Finish(agent.Request{Prompt: "go"})
	coretest.WantFailure(t, result, agent.CodeModelUnavailable, "429")
	if !result.Retryable {
		t.Errorf("got %+v", result)
	}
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
			}, coretest.WithTools(pages()),
				coretest.WithProfile("default", llm.Profile{Model: "claude", API: "anthropic", Fallback: []string{"broken", "backup"}}),
				coretest.WithProfile("broken", llm.Profile{Model: "broken"}),
				coretest.WithProfile("backup", llm.Profile{Model: "gemini", API: "gemini"}))
			result := w.Succeed(agent.Request{Prompt: "go"})
			var asked []string
			for _, request := range w.Model.Requests() {
				asked = append(asked, request.Model)
			}
			if got := strings.Join(asked, " "); got != "claude claude broken gemini gemini gemini" || len(result.Usage.ByModel) != 2 {
				t.Errorf("it asked %s, and used %+v", got, result.Usage)
			}
			expect.Contains(t, coretest.Conversation(w.LastRequest()), "page 0", "page 2")
			expect.Contains(t, strings.Join(result.Warnings, "\n"), "the fallback backup answered")
		})
	}
}

func TestFallbackThatTheConversationCannotFitDoesNotEndTheRun(t *testing.T) {
	var mended atomic.Bool
	w := setUp(t, failingAfterOneReply(overloaded, &mended), coretest.WithTools(refunds("ok")),
		coretest.WithProfile("default", llm.Profile{Fallback: []string{"tiny"}}), coretest.WithProfile("tiny", llm.Profile{Model: "tiny", ContextWindow: 100}))
	run := w.Start(coretest.InSession("go"))
	expect.Contains(t, w.awaitPause(run).Outage.Reason, "Overloaded.", "model tiny")
	w.skipPause(run)
	mended.Store(true)
	run.End(agent.Succeeded)
}

func TestFinalRefusalIsSentOnceWhateverItsStatus(t *testing.T) {
	replies := map[string]testsuite.Reply{
		"model_quota":    {Status: 429, Text: "Your project has exceeded its monthly spending cap."},
		"model_rejected": {Status: 500, Text: "Failed to load image."},
	}
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply { return replies[coretest.LastText(r)] })
	for code, reply := range replies {
		coretest.WantFailure(t, w.Finish(agent.Request{Prompt: code}), agent.Code(code), reply.Text)
	}
	w.WantRequests(len(replies))
}

func TestCutStreamIsRetriedAndLeavesNoText(t *testing.T) {
	t.Parallel()
	for _, api := range []string{"chat", "responses"} {
		t.Run(api, func(t *testing.T) {
			w := setUp(t, coretest.InOrder(testsuite.Reply{Chunks: []string{"half ", "of it"}, Cut: true}, testsuite.Say("whole"), testsuite.Say("more")),
				coretest.WithProfile("default", llm.Profile{API: api}))
			result := w.Succeed(coretest.InSession("first"))
			if result.Text != "whole" || result.Usage.ModelCalls != 1 || result.Usage.UnknownCalls != 1 {
				t.Errorf("got %+v", result)
			}
			w.Succeed(coretest.InSession("second"))
			if got := coretest.Conversation(w.LastRequest()); got != "first\nwhole\nsecond\n" {
				t.Errorf("the session holds %q", got)
			}
		})
	}
}

func TestSilentProviderTimesOutAndUsesUpTheUnknownCalls(t *testing.T) {
	t.Parallel()
	for name, everyTick := range map[string]func(http.ResponseWriter){
		"no headers":   func(http.ResponseWriter) {},
		"only headers": func(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() },
		"only comments": func(w http.ResponseWriter) {
			_, _ = fmt.Fprint(w, ": wait\n\n")
			_ = http.NewResponseController(w).Flush()
		},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int32
			silent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				calls.Add(1)
				_, _ = io.Copy(io.Discard, r.Body) // The server notices a closed connection only after that.
				w.Header().Set("Content-Type", "text/event-stream")
				for ; r.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
					everyTick(w)
				}
			}))
			t.Cleanup(silent.Close)
			w := setUp(t, testsuite.Script(), coretest.WithProfile("default", llm.Profile{Model: "silent", ContextWindow: 128_000, BaseURL: silent.URL, FirstByteTimeout: agent.Duration(time.Second)}))
			result := w.Finish(agent.Request{Prompt: "go", Budget: agent.Budget{MaxUnknownCalls: new(1)}})
			coretest.WantFailure(t, result, agent.CodeBudgetExceeded, "max_unknown_calls")
			if calls.Load() != 2 || result.Usage.UnknownCalls != 2 || result.Usage.PromptTokens == 0 {
				t.Errorf("%d calls were sent, and the usage is %+v", calls.Load(), result.Usage)
			}
		})
	}
}

func TestRefusalThatWouldRecurStopsAtOnceInTheProvidersWords(t *testing.T) {
	refusals := map[agent.Code]testsuite.Reply{
		agent.CodeModelQuota:     {Status: 429, Code: "insufficient_quota", Text: "check your plan"},
		agent.CodeModelAuth:      {Status: 401, Text: "incorrect key"},
		agent.CodeModelRejected:  {Status: 400, Text: "unsupported value"},
		agent.CodeInvalidRequest: {Status: 404, Text: "the model does not exist"},
	}
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply { return refusals[agent.Code(r.Prompt())] })
	for code, refusal := range refusals {
		result := w.Finish(agent.Request{Prompt: string(code)})
		coretest.WantFailure(t, result, code, refusal.Text)
		if result.Retryable || result.SideEffects != agent.EffectsNone || result.Usage.PromptTokens != 0 {
			t.Errorf("got %+v", result)
		}
	}
	w.WantRequests(len(refusals))
}

// ask serves the activity that gets a step's reply.
func (w *world) ask(r *coretest.Run, in wire.AskModelInput) (wire.AskModelOutput, error) {
	in.Ref = r.Opened.Ref
	return coretest.Do(r, w.Engine.Asker.AskModel, in)
}

// takeStep gets a step's reply and makes its calls.
func (w *world) takeStep(r *coretest.Run, step int) {
	w.t.Helper()
	reply, err := w.ask(r, wire.AskModelInput{Step: step})
	w.Check(err)
	for _, call := range reply.Calls {
		_, err := coretest.Do(r, w.Engine.Dispatcher.CallTool, wire.CallToolInput{Ref: r.Opened.Ref, Call: call, Attempt: 1})
		w.Check(err)
	}
}

// awaitPause takes a run through its first step, and returns the pause that its second meets.
func (w *world) awaitPause(r *coretest.Run) wire.Pause {
	w.t.Helper()
	w.takeStep(r, 1)
	in := wire.AskModelInput{Ref: r.Opened.Ref, Step: 2, CanPause: true}
	for {
		reply, err := w.ask(r, in)
		w.Check(err)
		if reply.Pause != nil {
			return *reply.Pause
		}
		if !reply.Full {
			w.t.Fatalf("the run did not pause: %+v", reply)
		}
		_, err = coretest.Do(r, w.Engine.Asker.Compact, in)
		w.Check(err)
		in.Compactions++
	}
}

// skipPause stands in for the time that a run would wait before it asks again.
func (w *world) skipPause(r *coretest.Run) {
	w.t.Helper()
	w.Check(w.Engine.Store.Write(w.t.Context(), func(tx *store.Tx) error {
		record := tx.LockRun(r.Key)
		for name, trouble := range record.Outage.Troubles {
			if !trouble.Ready.IsZero() {
				trouble.Ready = time.Now()
				record.Outage.Troubles[name] = trouble
			}
		}
		tx.PutRun(record)
		return nil
	}))
}

func TestRunThatHasActedOutlastsMoreFailuresThanANewOneWould(t *testing.T) {
	var mended atomic.Bool
	w := setUp(t, failingAfterOneReply(overloaded, &mended), coretest.WithTools(refunds("ok")))
	run := w.Start(agent.Request{Prompt: "go"})
	first := w.awaitPause(run).Outage
	for range 11 {
		w.skipPause(run)
		if later := w.awaitPause(run).Outage; !later.Since.Equal(first.Since) || !later.Until.Equal(first.Until) {
			t.Fatalf("the outage was %+v, and is now %+v", first, later)
		}
	}
	mended.Store(true)
	w.skipPause(run)
	if result := run.End(agent.Succeeded); result.Usage.ToolCalls != 1 || result.Usage.ModelCalls != 2 {
		t.Errorf("the usage is %+v", result.Usage)
	}
	w.WantRequests(14)
}

func TestTimeoutsOfAGatewayInOneOutageAreOneUnknownCall(t *testing.T) {
	var mended atomic.Bool
	timeout := testsuite.Reply{Status: 504, Text: "Timed out.", RetryAfter: time.Minute}
	w := setUp(t, failingAfterOneReply(timeout, &mended), coretest.WithTools(refunds("ok")))
	run := w.Start(agent.Request{Prompt: "go", Budget: agent.Budget{MaxUnknownCalls: new(1)}})
	for range 5 {
		w.awaitPause(run)
		w.skipPause(run)
	}
	mended.Store(true)
	if usage := run.End(agent.Succeeded).Usage; usage.UnknownCalls != 1 {
		t.Errorf("the usage is %+v", usage)
	}
	w.WantRequests(7)
}

func TestPauseOutlivesTheWorkerAndNothingIsAskedDuringIt(t *testing.T) {
	limited := testsuite.Reply{Status: 429, Text: "Slow down.", RetryAfter: 10 * time.Minute}
	w := setUp(t, failingAfterOneReply(limited, new(atomic.Bool)), coretest.WithTools(refunds("ok")))
	run := w.Start(agent.Request{Prompt: "go"})
	before := w.awaitPause(run)
	w.Restart()
	after := w.awaitPause(run)
	if after.For > before.For || after.For < 9*time.Minute {
		t.Errorf("a pause of %v became one of %v", before.For, after.For)
	}
	expect.Contains(t, after.Outage.Reason, "Slow down.")
	w.WantRequests(2)
}

func TestPauseIsLeftToARetryOfTheActivity(t *testing.T) {
	t.Parallel()
	limited := testsuite.Reply{Status: 429, Text: "Slow down.", RetryAfter: 50 * time.Second}
	wantLater := func(t *testing.T, err error) {
		t.Helper()
		later, postponed := errors.AsType[*task.Later](err)
		if !postponed || later.Pause < 20*time.Second || !strings.Contains(later.Error(), "Slow down.") {
			t.Errorf("got %#v", err)
		}
	}
	t.Run("if the run has done nothing", func(t *testing.T) {
		w := setUp(t, coretest.Always(limited))
		_, err := w.ask(w.Start(agent.Request{Prompt: "go"}), wire.AskModelInput{Step: 1, CanPause: true})
		wantLater(t, err)
	})
	t.Run("if the workflow cannot pause", func(t *testing.T) {
		w := setUp(t, failingAfterOneReply(limited, new(atomic.Bool)), coretest.WithTools(refunds("ok")))
		run := w.Start(agent.Request{Prompt: "go"})
		w.takeStep(run, 1)
		_, err := w.ask(run, wire.AskModelInput{Step: 2})
		wantLater(t, err)
	})
}

func TestWhatTheRunsOwnModelRefusesIsNotOfferedToAFallback(t *testing.T) {
	refusals := map[string]testsuite.Reply{"filtered": {Filtered: true}, "rejected": {Status: 400, Text: "No."}}
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply { return refusals[r.Prompt()] },
		coretest.WithProfile("default", llm.Profile{Fallback: []string{"lenient"}}), coretest.WithProfile("lenient", llm.Profile{Model: "lenient"}))
	for prompt := range refusals {
		coretest.WantFailure(t, w.Finish(agent.Request{Prompt: prompt}), agent.CodeModelRejected, "model scripted")
	}
	w.WantRequests(len(refusals))
}

func TestFailureNamesEveryModelThatWasTried(t *testing.T) {
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Model == "spare" {
			return testsuite.Reply{Status: 404, Text: "No such model."}
		}
		return testsuite.Reply{Status: 401, Text: "Wrong key."}
	}, coretest.WithProfile("default", llm.Profile{Fallback: []string{"spare"}}), coretest.WithProfile("spare", llm.Profile{Model: "spare"}))
	result := w.Finish(agent.Request{Prompt: "go"})
	coretest.WantFailure(t, result, agent.CodeModelAuth, "Wrong key.")
	expect.Contains(t, result.Error.Reason, "model scripted", "model spare", "No such model.")
}

func TestWorkerThatLacksTheRunsProfileHandsTheTurnBack(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")), coretest.WithProfile("special", llm.Profile{}))
	run := w.Start(agent.Request{Prompt: "go", Model: "special"})
	special := w.Options.Config.Models["special"]
	delete(w.Options.Config.Models, "special")
	w.Restart()
	if _, err := w.ask(run, wire.AskModelInput{Step: 1}); !errors.Is(err, task.ErrHandBack) {
		t.Errorf("got %v", err)
	}
	w.WantRequests(0)

	w.Reconfigure("special", func(m *llm.Profile) { *m = special })
	run.End(agent.Succeeded)
}
