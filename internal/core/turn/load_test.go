package turn_test

import (
	"context"
	"errors"
	"net/http"
	"runtime"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

// another returns a second worker on the same store.
func (w *world) another() *engine.Engine {
	second, err := engine.New(context.Background(), w.Options)
	w.Check(err)
	w.t.Cleanup(second.Close)
	return second
}

// gate is a model whose replies wait until it is opened.
type gate struct {
	arrived chan string
	opened  chan struct{}
}

func newGate() gate { return gate{arrived: make(chan string, 100), opened: make(chan struct{})} }

func (g gate) respond(r testsuite.ModelRequest) testsuite.Reply {
	g.arrived <- r.Prompt()
	return testsuite.Reply{Text: "done", Hold: g.opened}
}

type outcome struct {
	reply wire.AskModelOutput
	err   error
}

// ask serves an attempt at a run's turn in the background.
func ask(ctx context.Context, on *engine.Engine, run *coretest.Run, in wire.AskModelInput) <-chan outcome {
	ended := make(chan outcome, 1)
	in.Ref = run.Opened.Ref
	in.Step = max(in.Step, 1)
	go func() {
		reply, err := on.Asker.AskModel(ctx, task.Task{WorkflowID: run.ID, Execution: run.Key, Attempt: 1, Position: store.NewPosition(nil)}, in)
		ended <- outcome{reply, err}
	}()
	return ended
}

func TestModelCallOutlivesItsActivityAndTheRetryWaitsForIt(t *testing.T) {
	for name, elsewhere := range map[string]bool{"on the same worker": false, "on another": true} {
		t.Run(name, func(t *testing.T) {
			model := newGate()
			w := setUp(t, model.respond)
			expect.NoError(t, w.Engine.Presence.Join(t.Context()))
			run := w.Start(coretest.InSession("go"))
			activity, giveUp := context.WithCancel(t.Context())
			first := ask(activity, w.Engine, run, wire.AskModelInput{})
			<-model.arrived
			giveUp()

			next := w.Engine
			if elsewhere {
				next = w.another()
			}
			impatient, stop := context.WithTimeout(t.Context(), 300*time.Millisecond)
			defer stop()
			if got := <-ask(impatient, next, run, wire.AskModelInput{}); got.err == nil {
				t.Errorf("a retry got %+v while the reply was under way", got.reply)
			}
			retry := ask(t.Context(), next, run, wire.AskModelInput{})
			close(model.opened)
			<-first
			if got := <-retry; got.err != nil || !got.reply.Final || got.reply.Usage.UnknownCalls != 0 {
				t.Errorf("the retry got %+v", got)
			}
			w.WantRequests(1)
		})
	}
}

func TestModelCallEndsWithItsRun(t *testing.T) {
	for name, end := range map[string]func(*coretest.Run, context.CancelFunc){
		"canceled": func(run *coretest.Run, _ context.CancelFunc) { run.Stop(agent.Errorf(agent.CodeCanceled, "stop")) },
		"terminated": func(run *coretest.Run, heartbeatFails context.CancelFunc) {
			run.Terminate()
			heartbeatFails()
		},
	} {
		t.Run(name, func(t *testing.T) {
			model := newGate()
			w := setUp(t, model.respond)
			run := w.Start(coretest.InSession("go"))
			activity, giveUp := context.WithCancel(t.Context())
			defer giveUp()
			asked := ask(activity, w.Engine, run, wire.AskModelInput{})
			<-model.arrived
			end(run, giveUp)
			if got := <-asked; got.err == nil {
				t.Errorf("the turn got %+v", got.reply)
			}
		})
	}
}

func TestCallsPastTheLimitQueueAndAreNotCharged(t *testing.T) {
	model := newGate()
	w := setUp(t, model.respond, coretest.WithProfile("default", llm.Profile{MaxConcurrent: 1}))
	first := ask(t.Context(), w.Engine, w.Start(agent.Request{Prompt: "first"}), wire.AskModelInput{})
	<-model.arrived
	second := w.Start(agent.Request{Prompt: "second"})
	impatient, stop := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer stop()
	<-ask(impatient, w.Engine, second, wire.AskModelInput{})
	w.WantRequests(1)

	close(model.opened)
	expect.NoError(t, (<-first).err)
	if usage := second.End(agent.Succeeded).Usage; usage.ModelCalls != 1 || usage.UnknownCalls != 0 {
		t.Errorf("the run that queued used %+v", usage)
	}
}

func TestOneRefusalForTheRateHoldsTheOtherRunsOfItsKey(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Reply{Status: http.StatusTooManyRequests, RetryAfter: 20 * time.Second}))
	pauses := map[time.Duration]bool{}
	for range 5 {
		got := <-ask(t.Context(), w.Engine, w.Start(agent.Request{Prompt: "go"}), wire.AskModelInput{})
		later, postponed := errors.AsType[*task.Later](got.err)
		if !postponed || later.Pause < 10*time.Second || later.Pause > 30*time.Second {
			t.Fatalf("the turn got %+v", got)
		}
		pauses[later.Pause.Round(10*time.Millisecond)] = true
	}
	w.WantRequests(1)
	if len(pauses) < 3 {
		t.Errorf("the runs would come back together, after %v", pauses)
	}
}

func TestTurnThatIsSentAheadAsksOnlyOnceItsCallHasAPlainResult(t *testing.T) {
	for name, c := range map[string]struct {
		asks      []string
		steer     bool
		elsewhere bool
		ready     bool
	}{
		"a result":                     {ready: true},
		"a result from another worker": {elsewhere: true, ready: true},
		"an approval":                  {asks: []string{"refund"}},
		"a message":                    {steer: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := setUp(t, testsuite.Script(testsuite.Use("refund", order{"A17"}), testsuite.Say("done")), coretest.WithTools(refunds("paid")))
			run := w.Start(agent.Request{Prompt: "go", Tools: agent.ToolSet{Ask: c.asks}})
			first := (<-ask(t.Context(), w.Engine, run, wire.AskModelInput{})).reply
			on := w.Engine
			if c.elsewhere {
				on = w.another()
			}
			early := ask(t.Context(), on, run, wire.AskModelInput{Step: 2, Ahead: &wire.Ahead{Count: 1}})
			if c.steer {
				_, err := coretest.Do(run, w.Engine.Runs.Receive, wire.ReceiveInput{Ref: run.Opened.Ref, Message: agent.Steer{Text: "stop", Key: "1"}})
				expect.NoError(t, err)
			}
			_, err := coretest.Do(run, w.Engine.Dispatcher.CallTool, wire.CallToolInput{Ref: run.Opened.Ref, Call: first.Calls[0], Attempt: 1, Awaited: true})
			expect.NoError(t, err)

			got := <-early
			if !first.Quick || got.err != nil || got.reply.NotReady == c.ready || got.reply.Concluded != c.ready {
				t.Fatalf("after %+v the turn got %+v", first, got)
			}
			if c.ready {
				expect.Contains(t, coretest.LastText(w.LastRequest()), "paid")
			} else {
				w.WantRequests(1)
			}
		})
	}
}

func TestRunThatIsTerminatedInTheQueueBuysNothing(t *testing.T) {
	model := newGate()
	w := setUp(t, model.respond, coretest.WithProfile("default", llm.Profile{MaxConcurrent: 1}))
	first := ask(t.Context(), w.Engine, w.Start(agent.Request{Prompt: "first"}), wire.AskModelInput{})
	<-model.arrived
	second := w.Start(agent.Request{Prompt: "second"})
	queued := ask(t.Context(), w.Engine, second, wire.AskModelInput{})
	for begun := false; !begun; time.Sleep(time.Millisecond) { // its prompt joins the transcript as it finds no slot
		w.Read(func(tx *store.Tx) { begun = len(tx.Untold(second.Key)) == 0 })
	}
	second.Terminate()
	close(model.opened)
	expect.NoError(t, (<-first).err)
	if got := <-queued; !errors.Is(got.err, store.ErrEnded) {
		t.Errorf("the turn got %+v", got)
	}
	w.WantRequests(1)
}

func TestCompactionReportsItsTimeInTheQueue(t *testing.T) {
	model := newGate()
	read := reader(100, 100, remark)
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Prompt() == "hold the slot" {
			return model.respond(r)
		}
		return read(r)
	}, coretest.WithTools(pages()), coretest.WithProfile("default", llm.Profile{ContextWindow: 8000, MaxConcurrent: 1}))
	run := w.Start(agent.Request{Prompt: "go"})
	in := wire.AskModelInput{Ref: run.Opened.Ref}
	for full := false; !full; {
		in.Step++
		reply, err := coretest.Do(run, w.Engine.Asker.AskModel, in)
		expect.NoError(t, err)
		for _, call := range reply.Calls {
			_, err := coretest.Do(run, w.Engine.Dispatcher.CallTool, wire.CallToolInput{Ref: in.Ref, Call: call, Attempt: 1})
			expect.NoError(t, err)
		}
		full = reply.Full
	}
	holder := ask(t.Context(), w.Engine, w.Start(agent.Request{Prompt: "hold the slot"}), wire.AskModelInput{})
	<-model.arrived
	markOf := func() (mark string) {
		w.Read(func(tx *store.Tx) { mark = tx.Run(run.Key).Mark })
		return mark
	}
	before := markOf()
	compacted := make(chan outcome, 1)
	go func() {
		reply, err := coretest.Do(run, w.Engine.Asker.Compact, in)
		compacted <- outcome{reply, err}
	}()
	for markOf() == before { // it commits as it finds no slot
		runtime.Gosched()
	}
	close(model.opened)
	expect.NoError(t, (<-holder).err)
	if got := <-compacted; got.err != nil || got.reply.QueuedFor == 0 {
		t.Errorf("the compaction got %+v", got)
	}
}
