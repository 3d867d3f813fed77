package activities

import (
	"context"
	"errors"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/admin"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

type operation[In, Out any] func(context.Context, admin.Caller, In) (Out, error)

func registerConsole(to worker.ActivityRegistry, e *engine.Engine) {
	addConsole(to, e, wire.ReadEvents, untilWorkerStops(e.Admin.ReadEvents))
	addConsole(to, e, wire.ReadTranscript, e.Admin.ReadTranscript)
	addConsole(to, e, wire.ReadArtifact, e.Admin.ReadArtifact)
	addConsole(to, e, wire.ReadFile, e.Admin.ReadFile)
	addConsole(to, e, wire.ReadDiff, e.Admin.ReadDiff)
	addConsole(to, e, wire.ReadRequest, e.Admin.ReadRequest)
	addConsole(to, e, wire.ForkSessionAt, e.Admin.ForkSessionAt)
	addConsole(to, e, wire.Rewind, e.Admin.Rewind)
	addConsole(to, e, wire.RouteMessage, e.Admin.RouteMessage)
	addConsole(to, e, wire.ListSessions, e.Admin.ListSessions)
	addConsole(to, e, wire.ForkSession, e.Admin.ForkSession)
	addConsole(to, e, wire.DeleteSession, e.Admin.DeleteSession)
	addConsole(to, e, wire.ListSandboxes, e.Admin.ListSandboxes)
	addConsole(to, e, wire.CloseSandbox, e.Admin.CloseSandbox)
	addConsole(to, e, wire.SweepSandboxes, e.Admin.SweepSandboxes)
	addConsole(to, e, wire.ListHosts, e.Admin.ListHosts)
	addConsole(to, e, wire.RetireHost, e.Admin.RetireHost)
	addConsole(to, e, wire.SumUsage, e.Admin.SumUsage)
	addConsole(to, e, wire.CollectFiles, e.Admin.CollectFiles)
	addConsole(to, e, wire.CollectRecords, e.Admin.CollectRecords)
	addConsole(to, e, wire.Examine, e.Admin.Examine)
	addConsole(to, e, wire.ReadResult, e.Admin.ReadResult)
	addConsole(to, e, wire.ListUnresolved, e.Admin.ListUnresolved)
	add(to, e, wire.Identify, e.Identify)
}

func addConsole[In, Out any](to worker.ActivityRegistry, e *engine.Engine, op wire.ConsoleOp[In, Out], serve operation[In, Out]) {
	add(to, e, wire.Op[wire.Inquiry[In], wire.Response[Out]](op), func(ctx context.Context, served task.Task, in wire.Inquiry[In]) (wire.Response[Out], error) {
		out, err := serve(ctx, admin.Caller{Caller: in.Caller, Task: served}, in.Input)
		if elsewhere, ok := errors.AsType[*admin.Elsewhere](err); ok {
			return wire.Response[Out]{Elsewhere: elsewhere.Host}, nil
		}
		// A refusal is an answer, and no failure of the worker's to be logged.
		if refusal, ok := errors.AsType[*agent.Error](err); ok {
			return wire.Response[Out]{Refusal: agent.Errorf(refusal.Code, "%s", text.Ends(e.Secrets.Redact(refusal.Reason), 4<<10))}, nil
		}
		paged, ok := any(out).(wire.Paged)
		return wire.Response[Out]{Output: out, More: ok && paged.More()}, err
	})
}

// untilWorkerStops cuts a long poll short when the worker stops, which would otherwise wait for it.
func untilWorkerStops[In, Out any](poll operation[In, Out]) operation[In, Out] {
	return func(ctx context.Context, caller admin.Caller, in In) (Out, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		go func() {
			select {
			case <-activity.GetWorkerStopChannel(ctx):
				cancel()
			case <-ctx.Done():
			}
		}()
		return poll(ctx, caller, in)
	}
}
