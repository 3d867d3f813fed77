package admin

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

// Op is an operation as a client asks for it.
type Op struct {
	Name string
	// Direct is set if it needs no console: it holds no session, and is quick to repeat.
	Direct bool
	// Waits is set for a long poll.
	Waits bool
	Serve func(context.Context, task.Task, wire.Inquiry[json.RawMessage]) (wire.Response[json.RawMessage], error)
}

// Ops returns all of them.
func (a *Admin) Ops() []Op {
	direct := []Op{
		op(a, wire.ReadTranscript, a.ReadTranscript),
		op(a, wire.ReadArtifact, a.ReadArtifact),
		op(a, wire.ReadFile, a.ReadFile),
		op(a, wire.ReadDiff, a.ReadDiff),
		op(a, wire.ReadRequest, a.ReadRequest),
		op(a, wire.ReadResult, a.ReadResult),
		op(a, wire.ReadReport, a.ReadReport),
		op(a, wire.RouteMessage, a.RouteMessage),
		op(a, wire.ListUnresolved, a.ListUnresolved),
		op(a, wire.ListPending, a.ListPending),
		op(a, wire.ListEffects, a.ListEffects),
		op(a, wire.ListErasable, a.ListErasable),
		op(a, wire.ListSessions, a.ListSessions),
		op(a, wire.ListSandboxes, a.ListSandboxes),
		op(a, wire.ListHosts, a.ListHosts),
		op(a, wire.SumUsage, a.SumUsage),
	}
	for i := range direct {
		direct[i].Direct = true
	}
	watch := op(a, wire.ReadEvents, a.ReadEvents)
	watch.Waits = true
	return append(direct,
		watch,
		op(a, wire.Rewind, a.Rewind),
		op(a, wire.ForkSession, a.ForkSession),
		op(a, wire.ForkSessionAt, a.ForkSessionAt),
		op(a, wire.DeleteSession, a.DeleteSession),
		op(a, wire.CloseSandbox, a.CloseSandbox),
		op(a, wire.AbandonSandbox, a.AbandonSandbox),
		op(a, wire.SweepSandboxes, a.SweepSandboxes),
		op(a, wire.RetireHost, a.RetireHost),
		op(a, wire.CollectFiles, a.CollectFiles),
		op(a, wire.CollectRecords, a.CollectRecords),
		op(a, wire.EraseSession, a.EraseSession),
		op(a, wire.EraseFiles, a.EraseFiles),
		op(a, wire.Scrub, a.Scrub),
		op(a, wire.Examine, a.Examine),
	)
}

func op[In, Out any](a *Admin, name wire.ConsoleOp[In, Out], serve func(context.Context, Caller, In) (Out, error)) Op {
	return Op{Name: string(name), Serve: func(ctx context.Context, t task.Task, asked wire.Inquiry[json.RawMessage]) (response wire.Response[json.RawMessage], err error) {
		var in In
		if err := json.Unmarshal(asked.Input, &in); err != nil {
			return response, agent.Errorf(agent.CodeMalformed, "the input of %s cannot be read: %v", name, err)
		}
		out, err := serve(ctx, Caller{Caller: asked.Caller, Task: t}, in)
		if elsewhere, ok := errors.AsType[*Elsewhere](err); ok {
			response.Elsewhere = elsewhere.Host
			return response, nil
		}
		// A refusal is an answer, and no failure of the worker's to be logged.
		if refusal, ok := errors.AsType[*agent.Error](err); ok {
			response.Refusal = agent.Errorf(refusal.Code, "%s", text.Ends(a.Secrets.Redact(refusal.Reason), 4<<10))
			return response, nil
		}
		if err != nil {
			return response, err
		}
		paged, ok := any(out).(wire.Paged)
		response.More = ok && paged.More()
		response.Output, err = json.Marshal(out)
		return response, err
	}}
}
