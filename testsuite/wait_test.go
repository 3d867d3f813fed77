package testsuite_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/worker"
)

type parcel struct {
	Order string `json:"order"`
}

var traceA7 = testsuite.Use("trace", parcel{Order: "A7"})

func traceTool() agent.Tool {
	return agent.NewTool("trace", "Ask the carrier.", func(context.Context, agent.Call, parcel) (string, error) {
		return "", agent.ErrDeferred
	}, agent.WithWait(4*day))
}

func TestEachWaitHasItsWholeTimeThroughSkipsAndCrashes(t *testing.T) {
	t.Parallel()
	env := testsuite.NewEnv(t, echo(traceA7, traceA7), withTools(traceTool()))
	run := env.Start(request)
	for range 2 {
		env.Skip(3 * day)
		env.Crash()
		wantState(t, run, agent.StateWaitingForTool)
		pending := run.Pending()
		if env.Now().Sub(pending.Since).Round(time.Hour) != 3*day || pending.Expires.Sub(env.Now()).Round(time.Hour) != day {
			t.Errorf("at %v, pending is %+v", env.Now(), pending)
		}
		run.Complete(agent.Completion{Result: "in Leeds"})
	}
	wantAnswer(t, run.Result(), "in Leeds")
}

func TestLateCompletionSettlesAWaitThatRanOut(t *testing.T) {
	t.Parallel()
	env := testsuite.NewEnv(t, echo(traceA7), withTools(traceTool()))
	run := env.Start(request)
	key := run.Pending().Key
	env.Skip(5 * day)
	wantState(t, run, agent.StateNeedsReconciliation)
	run.Complete(agent.Completion{ID: key, Result: "in Leeds"})
	wantAnswer(t, run.Result(), "in Leeds")
}

func TestCompletionAfterACancelReachesTheSession(t *testing.T) {
	t.Parallel()
	env := testsuite.NewEnv(t, echo(traceA7), withTools(traceTool()))
	scope := agent.Scope{Session: "s"}
	run := env.Start(agent.Request{Prompt: "Trace.", Scope: scope})
	key := run.Pending().Key
	run.Cancel()
	run.Complete(agent.Completion{ID: key, Result: "in Leeds"})
	env.Run(agent.Request{Prompt: "Well?", Scope: scope})
	if heard := fmt.Sprint(env.Model.Requests()[1].Messages); !strings.Contains(heard, "in Leeds") {
		t.Errorf("the model heard %s", heard)
	}
}

func TestModelConversesWhileAToolWaits(t *testing.T) {
	t.Parallel()
	env := testsuite.NewEnv(t, testsuite.Script(traceA7, testsuite.Say("Not yet."), testsuite.Say("It is in Leeds.")), withTools(traceTool()))
	run := env.Start(agent.Request{Prompt: "Trace.", Tools: agent.ToolSet{Converse: true}})
	env.Skip(day)
	run.Steer(agent.Steer{Text: "Any news?"})
	if transcript := run.Transcript(); transcript[len(transcript)-1].Text != "Not yet." {
		t.Errorf("the transcript is %+v", transcript)
	}
	run.Complete(agent.Completion{Result: "in Leeds"})
	wantAnswer(t, run.Result(), "It is in Leeds.")
}

func ship(ctx workflow.Context, p parcel) (string, error) {
	if p.Order == "" {
		return "", temporal.NewApplicationError("no order", agent.RejectedErrorType)
	}
	return "shipped " + p.Order, workflow.Sleep(ctx, 2*day)
}

func shipping(t *testing.T, order string) *testsuite.Env {
	tool := agent.WorkflowTool[parcel]("ship", "Ship.", "ship", agent.OnTaskQueue("logistics"))
	return testsuite.NewEnv(t, echo(testsuite.Use("ship", parcel{Order: order})), withTools(tool))
}

func logistics(r testsuite.Registry) { r.RegisterWorkflow(ship) }

func TestAnotherTeamsWorkflowWaitsForItsWorkerAndThenForItsTimer(t *testing.T) {
	t.Parallel()
	env := shipping(t, "A7")
	run := env.Start(request)
	env.Skip(day)
	env.Register("logistics", logistics)
	env.Skip(day)
	env.Crash()
	wantState(t, run, agent.StateWaitingForTool)
	env.Skip(day)
	wantAnswer(t, run.Result(), "shipped A7")
}

func TestWorkflowsRejectionReachesTheModel(t *testing.T) {
	t.Parallel()
	env := shipping(t, "")
	env.Register("logistics", logistics)
	result := env.Run(request)
	wantAnswer(t, result, "no order")
	if result.SideEffects != agent.EffectsNone {
		t.Errorf("the side effects are %s", result.SideEffects)
	}
}

func TestCancelReachesAWorkflowTool(t *testing.T) {
	t.Parallel()
	env := shipping(t, "A7")
	var canceled atomic.Bool
	env.Register("logistics", func(r testsuite.Registry) {
		r.RegisterWorkflowWithOptions(func(ctx workflow.Context, p parcel) error {
			_, err := ship(ctx, p)
			canceled.Store(temporal.IsCanceledError(err))
			return err
		}, workflow.RegisterOptions{Name: "ship"})
	})
	run := env.Start(request)
	run.Cancel()
	if outcome := run.Result().Outcome; outcome == agent.Succeeded || !canceled.Load() {
		t.Errorf("the run ended %s, and the workflow's cancel is %t", outcome, canceled.Load())
	}
}

func TestQueueWithNoWorkerIsNamed(t *testing.T) {
	t.Parallel()
	tool := agent.WorkflowTool[parcel]("trace", "Trace.", "Trace", agent.OnTaskQueue("carrier"))
	wantFailure(t, func(t testing.TB) {
		testsuite.NewEnv(t, echo(traceA7), withTools(tool)).Run(request)
	}, `no worker serves the task queue "carrier"`)
}

func TestOwnWorkflowRunsAnAgentThatCallsItsActivityAfterACrash(t *testing.T) {
	t.Parallel()
	env := testsuite.NewEnv(t, echo(traceA7), withTools(agent.ActivityTool[parcel]("trace", "Trace.", "Trace")))
	queue := env.Options.Config.TaskQueue
	env.Register(queue, func(r testsuite.Registry) {
		r.RegisterActivityWithOptions(func(_ context.Context, p parcel) (string, error) {
			return p.Order + " is in Leeds", nil
		}, activity.RegisterOptions{Name: "Trace"})
		r.RegisterWorkflowWithOptions(func(ctx workflow.Context) (result agent.Result, err error) {
			err = workflow.ExecuteChildWorkflow(ctx, agent.WorkflowType, request).Get(ctx, &result)
			return result, err
		}, workflow.RegisterOptions{Name: "Ticket"})
	})
	env.Crash()
	ticket, err := env.Temporal.ExecuteWorkflow(t.Context(), temporalclient.StartWorkflowOptions{TaskQueue: queue}, "Ticket")
	if err != nil {
		t.Fatal(err)
	}
	env.Settle()
	var result agent.Result
	if err := ticket.Get(t.Context(), &result); err != nil {
		t.Fatal(err)
	}
	wantAnswer(t, result, "A7 is in Leeds")
}

var external = agent.Request{Prompt: "Trace.", Tools: agent.ToolSet{Converse: true, External: []agent.ExternalTool{{Name: "trace"}}}}

func TestCompletionWithNoIDThatIsSentAgainIsNotTheNextCallsResult(t *testing.T) {
	t.Parallel()
	env := testsuite.NewEnv(t, echo(traceA7, testsuite.Use("trace", parcel{Order: "B8"})), worker.Options{})
	run := env.Start(external)
	send := func(result string) error {
		defer env.Settle()
		return env.Client.Get(run.ID()).Complete(t.Context(), agent.Completion{Result: result})
	}
	if first, again, other := send("in Leeds"), send("in Leeds"), send("in York"); first != nil || again == nil || other != nil {
		t.Errorf("the completions got %v, %v and %v", first, again, other)
	}
	wantAnswer(t, run.Result(), "in York")
}

func TestReplyThatFailsDuringAWaitLeavesTheWaitAlone(t *testing.T) {
	t.Parallel()
	env := testsuite.NewEnv(t, func(r testsuite.ModelRequest) testsuite.Reply {
		switch last := r.Messages[len(r.Messages)-1].Text; {
		case r.Turn() == 0:
			return traceA7
		case strings.Contains(last, "in Leeds"):
			return testsuite.Say(last)
		}
		return testsuite.Reply{Status: http.StatusUnauthorized, Text: "the key is being rotated"}
	}, worker.Options{})
	run := env.Start(external)
	run.Steer(agent.Steer{Text: "Any news?"})
	wantState(t, run, agent.StateWaitingForTool)
	run.Complete(agent.Completion{Result: "in Leeds"})
	wantAnswer(t, run.Result(), "in Leeds")
}

func TestCallersToolsOutlastAHandoff(t *testing.T) {
	t.Parallel()
	options := worker.Options{Config: worker.Config{Agents: map[string]agent.Request{"parcels": {Instructions: "Find it."}}}}
	env := testsuite.NewEnv(t, testsuite.Script(testsuite.Use("handoff", `{"agent": "parcels"}`), traceA7, testsuite.Say("Not yet.")), options)
	request := external
	request.Handoffs = []string{"parcels"}
	run := env.Start(request)
	run.Steer(agent.Steer{Text: "Any news?"})
	if transcript := run.Transcript(); transcript[len(transcript)-1].Text != "Not yet." || run.Pending().Tool != "trace" {
		t.Errorf("the transcript is %+v", transcript)
	}
}

func TestCallsThatTheCallerCouldNotBeShownWholeAreNotMade(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "sk-the-workers-own-key")
	large := testsuite.Use("trace", parcel{Order: strings.Repeat("7", 60<<10)})
	large.Calls = slices.Repeat(large.Calls, 5)
	for refusal, reply := range map[string]testsuite.Reply{
		"256 KiB": large,
		"secrets": testsuite.Use("trace", parcel{Order: "sk-the-workers-own-key"}),
	} {
		options := worker.Options{Config: worker.Config{Models: map[string]worker.Model{"default": {Model: "scripted", APIKeyEnv: "OPENAI_API_KEY", ContextWindow: 1 << 20, MaxOutputTokens: 1 << 18}}}}
		wantAnswer(t, testsuite.NewEnv(t, echo(reply), options).Run(external), refusal)
	}
}
