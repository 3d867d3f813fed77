package activities

import (
	"context"
	"encoding/json"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/wire"
)

// The console passes inputs and outputs on without reading them.
type (
	inquiry   = wire.Inquiry[json.RawMessage]
	response  = wire.Response[json.RawMessage]
	operation = func(context.Context, task.Task, inquiry) (response, error)
)

func registerConsole(to worker.ActivityRegistry, e *engine.Engine) {
	for _, op := range e.Admin.Ops() {
		if op.Waits {
			op.Serve = untilWorkerStops(op.Serve)
		}
		add(to, e, wire.Op[inquiry, response](op.Name), op.Serve)
	}
	add(to, e, wire.Identify, e.Identify)
}

// untilWorkerStops cuts a long poll short when the worker stops, which would otherwise wait for it.
func untilWorkerStops(poll operation) operation {
	return func(ctx context.Context, served task.Task, in inquiry) (response, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		go func() {
			select {
			case <-activity.GetWorkerStopChannel(ctx):
				cancel()
			case <-ctx.Done():
			}
		}()
		return poll(ctx, served, in)
	}
}
