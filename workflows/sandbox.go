package workflows

import (
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/wire/details"
)

// sandboxOwner looks after a session's sandbox for as long as there is one. It remembers
// nothing itself, so terminating or resetting it loses nothing.
func sandboxOwner(ctx workflow.Context, session wire.TendInput) error {
	var state wire.SandboxState
	var woken bool
	signals := newListener(ctx)
	receive(ctx, signals, wire.SignalWake, func(workflow.Context, converter.RawValue) { woken = true })
	err := signals.serve(ctx, wire.SignalReconcile, func(ctx workflow.Context, input wire.DecideInput) agent.Ack {
		if workflow.Await(ctx, func() bool { return state.Phase != "" }) != nil {
			return refusal(agent.CodeRunClosed, "the sandbox's owner was canceled").Ack
		}
		input.Ref = wire.Ref{Key: state.RunKey, Store: session.Store}
		for _, pending := range state.Pending {
			input.Waiting = append(input.Waiting, pending.ID)
		}
		decided := decide(ctx, new(position), input)
		woken = true
		if !decided.Ack.Accepted {
			state.Refusals = refused(ctx, state.Refusals, wire.SignalReconcile, decided)
		}
		return decided.Ack
	})
	if err != nil {
		return err
	}
	if err := workflow.SetQueryHandler(ctx, wire.QueryStatus, func() (wire.SandboxState, error) { return state, nil }); err != nil {
		return err
	}
	for {
		woken = false
		tended, err := execute(ctx, wire.TendSandbox, session, steady("look after the sandbox"))
		if err != nil {
			return err
		}
		tended.Refusals = state.Refusals
		state = tended
		status := agent.Status{State: agent.State(state.Phase), Pending: state.Pending, Refusals: state.Refusals}
		workflow.SetCurrentDetails(ctx, details.Page{Task: state.SandboxID, Status: status}.Markdown())
		if state.Next > 0 {
			if _, err := workflow.AwaitWithTimeout(ctx, state.Next, func() bool { return woken }); err != nil {
				return err
			}
		}
		if err := workflow.Await(ctx, func() bool { return signals.quiet(ctx, wire.SignalWake, wire.SignalReconcile) }); err != nil {
			return err
		}
		switch {
		case state.Next == 0 && !woken:
			return nil
		case historyIsLong(ctx):
			return workflow.NewContinueAsNewError(ctx, wire.WorkflowSandboxOwner, session)
		}
	}
}
