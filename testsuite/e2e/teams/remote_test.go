package teams

import (
	"context"
	"iter"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// painter is an agent on the A2A SDK's own server. It asks about a task that is "vague", and
// finishes any other once it is released.
type painter struct {
	a2asrv.PassthroughCallInterceptor
	agents                map[string]worker.RemoteAgent
	release               chan struct{}
	sends, polls, cancels atomic.Int32
}

func newPainter(t *testing.T) *painter {
	p, mux := &painter{release: make(chan struct{})}, http.NewServeMux()
	web := httptest.NewServer(mux)
	t.Cleanup(web.Close)
	mux.Handle("/", a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(p, a2asrv.WithCallInterceptors(p))))
	mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(&a2a.AgentCard{
		Name: "painter", SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(web.URL, a2a.TransportProtocolJSONRPC)},
	}))
	p.agents = map[string]worker.RemoteAgent{"painter": {URL: web.URL}}
	return p
}

func (p *painter) Before(ctx context.Context, _ *a2asrv.CallContext, r *a2asrv.Request) (context.Context, any, error) {
	switch r.Payload.(type) {
	case *a2a.SendMessageRequest:
		p.sends.Add(1)
	case *a2a.GetTaskRequest:
		p.polls.Add(1)
	}
	return ctx, nil, nil
}

func (p *painter) Execute(ctx context.Context, e *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		settle := func(state a2a.TaskState, text string) {
			yield(a2a.NewStatusUpdateEvent(e, state, a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(text))), nil)
		}
		if e.StoredTask == nil {
			yield(a2a.NewSubmittedTask(e, e.Message), nil)
		}
		order := e.Message.Parts[0].Text()
		if order == "vague" {
			settle(a2a.TaskStateInputRequired, "which colour?")
			return
		}
		select {
		case <-p.release:
			settle(a2a.TaskStateCompleted, "painted "+order)
		case <-ctx.Done():
		}
	}
}

func (p *painter) Cancel(_ context.Context, e *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		p.cancels.Add(1)
		yield(a2a.NewStatusUpdateEvent(e, a2a.TaskStateCanceled, nil), nil)
	}
}

func (p *painter) awaited(t *testing.T) {
	t.Helper()
	rig.Eventually(t, "the task is being waited for", func() bool { return p.polls.Load() > 0 })
}

var paintRed = cast{"lead": {use("agent__painter", args{"message": "red"})}}

func TestRemoteTaskSurvivesAWorkerKillWithOneSend(t *testing.T) {
	t.Parallel()
	p, f := newPainter(t), rig.NewFleet(t, rig.Shared(t), paintRed.respond)
	f.Config.RemoteAgents = p.agents
	first := f.Worker()
	run := f.Start(agent.Request{Prompt: "lead"})
	p.awaited(t)
	first.Kill()
	close(p.release)
	f.Worker()
	result := rig.Result(t, run, agent.Succeeded)
	heard(t, f.Model, "lead", "painted red")
	if n := p.sends.Load(); n != 1 || result.SideEffects != agent.EffectsPossible {
		t.Errorf("the agent got %d sends, and the side effects are %s", n, result.SideEffects)
	}
}

func TestCancelIsForwardedToARemoteTask(t *testing.T) {
	t.Parallel()
	p := newPainter(t)
	run := rig.InProcess(t, paintRed.respond, worker.Options{Config: worker.Config{RemoteAgents: p.agents}}).Start(agent.Request{Prompt: "lead"})
	p.awaited(t)
	expect.NoError(t, run.Cancel(t.Context()))
	rig.Result(t, run, agent.Canceled)
	if n := p.cancels.Load(); n != 1 {
		t.Errorf("the agent got %d cancels", n)
	}
}

func TestRemoteAgentsQuestionComesBackToTheModel(t *testing.T) {
	t.Parallel()
	p := newPainter(t)
	close(p.release)
	h := rig.InProcess(t, func(r request) reply {
		switch r.Turn() {
		case 0:
			return use("agent__painter", args{"message": "vague"})
		case 1:
			return use("agent__painter", args{"message": "blue", "task_id": regexp.MustCompile(`task_id: (\S+)|$`).FindStringSubmatch(r.Results()[0])[1]})
		}
		return say("done")
	}, worker.Options{Config: worker.Config{RemoteAgents: p.agents}})
	rig.Result(t, h.Start(agent.Request{Prompt: "lead"}), agent.Succeeded)
	heard(t, h.Model, "lead", "which colour?", "painted blue")
}

func TestWaitThatFailsKeepsTheRemoteTask(t *testing.T) {
	t.Parallel()
	p := newPainter(t)
	p.agents["painter"] = worker.RemoteAgent{URL: p.agents["painter"].URL, Timeout: agent.Duration(time.Second)}
	never := make(chan struct{})
	team := cast{"lead": {paintRed["lead"][0], held(say("late"), never)}}
	h := rig.InProcess(t, team.respond, worker.Options{Config: worker.Config{RemoteAgents: p.agents}})
	run := h.Start(agent.Request{Prompt: "lead"})
	reached(t, h.Model, "lead", 1)
	heard(t, h.Model, "lead", "task_id: ", "do not send it again")
	expect.NoError(t, run.Cancel(t.Context()))
	rig.Result(t, run, agent.Canceled)
	if n := p.cancels.Load(); n != 1 {
		t.Errorf("the agent got %d cancels", n)
	}
}
