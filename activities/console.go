package activities

import (
	"context"
	"errors"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

func registerConsole(to worker.ActivityRegistry, e *engine.Engine) {
	addConsole(to, e, wire.ReadEvents, readEvents)
	addConsole(to, e, wire.ReadTranscript, engine.Console.ReadTranscript)
	addConsole(to, e, wire.ReadArtifact, engine.Console.ReadArtifact)
	addConsole(to, e, wire.ReadFile, engine.Console.ReadFile)
	addConsole(to, e, wire.ReadDiff, engine.Console.ReadDiff)
	addConsole(to, e, wire.Rewind, engine.Console.Rewind)
	addConsole(to, e, wire.ListSessions, engine.Console.ListSessions)
	addConsole(to, e, wire.ForkSession, engine.Console.ForkSession)
	addConsole(to, e, wire.DeleteSession, engine.Console.DeleteSession)
	addConsole(to, e, wire.ListSandboxes, engine.Console.ListSandboxes)
	addConsole(to, e, wire.CloseSandbox, engine.Console.CloseSandbox)
	addConsole(to, e, wire.SweepSandboxes, engine.Console.SweepSandboxes)
	addConsole(to, e, wire.ListHosts, engine.Console.ListHosts)
	addConsole(to, e, wire.RetireHost, engine.Console.RetireHost)
	addConsole(to, e, wire.SumUsage, engine.Console.SumUsage)
	addConsole(to, e, wire.CollectFiles, engine.Console.CollectFiles)
	addConsole(to, e, wire.CollectRecords, engine.Console.CollectRecords)
	addConsole(to, e, wire.Examine, engine.Console.Examine)
	addConsole(to, e, wire.ReadResult, engine.Console.ReadResult)
	addConsole(to, e, wire.ListUnresolved, engine.Console.ListUnresolved)
	add(to, e, wire.Identify, e.Identify)
}

func addConsole[In, Out any](to worker.ActivityRegistry, e *engine.Engine, op wire.ConsoleOp[In, Out], serve func(engine.Console, context.Context, In) (Out, error)) {
	add(to, e, wire.Op[wire.Inquiry[In], wire.Response[Out]](op), func(ctx context.Context, task engine.Task, in wire.Inquiry[In]) (wire.Response[Out], error) {
		out, err := serve(engine.Console{Engine: e, Task: task, Caller: in.Caller}, ctx, in.Input)
		if elsewhere, ok := errors.AsType[*engine.Elsewhere](err); ok {
			return wire.Response[Out]{Elsewhere: elsewhere.Host}, nil
		}
		// A refusal is an answer, and no failure of the worker's to be logged.
		if refusal, ok := errors.AsType[*agent.Error](err); ok {
			return wire.Response[Out]{Refusal: agent.Errorf(refusal.Code, "%s", text.Ends(e.Redact(refusal.Reason), 4<<10))}, nil
		}
		paged, ok := any(out).(wire.Paged)
		return wire.Response[Out]{Output: out, More: ok && paged.More()}, err
	})
}

// readEvents cuts its long poll short when the worker stops, which would otherwise wait for it.
func readEvents(c engine.Console, ctx context.Context, in wire.WatchInput) (wire.Events, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-activity.GetWorkerStopChannel(ctx):
			cancel()
		case <-ctx.Done():
		}
	}()
	return c.ReadEvents(ctx, in)
}
