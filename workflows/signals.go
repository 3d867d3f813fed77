package workflows

import (
	"encoding/json"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

const (
	maxRefusals  = 10
	maxDecisions = 50
)

// changeWakeIfEnded marks the histories in which a run looks again when the store says that it has ended.
const changeWakeIfEnded = "wake-if-ended"

var decisionSignals = []string{wire.SignalReconcile, wire.SignalApprove, wire.SignalAnswer, wire.SignalSteer, wire.SignalHostLost, wire.SignalComplete}

// listen serves the run's query, signals and updates until the workflow closes.
func (r *run) listen(ctx workflow.Context) error {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	r.listener = newListener(ctx)
	for _, name := range decisionSignals {
		err := r.listener.serve(ctx, name, func(ctx workflow.Context, sent wire.DecideInput) agent.Ack {
			decided := r.handle(ctx, sent)
			r.noteDecision(ctx, name, decided)
			return decided.Ack
		})
		if err != nil {
			return err
		}
	}
	receive(ctx, r.listener, wire.SignalWake, func(workflow.Context, converter.RawValue) { r.wakes++ })
	receive(ctx, r.listener, wire.SignalChild, r.noteChild)
	receive(ctx, r.listener, wire.SignalWarn, r.warn)
	if err := workflow.SetQueryHandler(ctx, wire.QueryPosition, func() (position, error) { return r.Position, nil }); err != nil {
		return err
	}
	return workflow.SetQueryHandler(ctx, wire.QueryStatus, func() (agent.Status, error) { return r.status(ctx), nil })
}

// noteDecision shows what became of a decision.
func (r *run) noteDecision(ctx workflow.Context, signal string, decided wire.DecideOutput) {
	r.JustRefused = !decided.Ack.Accepted
	if r.JustRefused {
		r.Refusals = refused(ctx, r.Refusals, signal, decided)
		r.publish(ctx)
		return
	}
	if decided.Decided != nil {
		r.Decisions = append(r.Decisions, *decided.Decided)
		r.Decisions = r.Decisions[max(len(r.Decisions)-maxDecisions, 0):]
	}
	r.showDetails(ctx)
}

// awaitQuiet waits until every signal and update that has arrived has been dealt with.
func (r *run) awaitQuiet(ctx workflow.Context) error {
	return workflow.Await(ctx, func() bool { return r.quiet(ctx) })
}

func (r *run) quiet(ctx workflow.Context) bool {
	return r.listener.quiet(ctx, append([]string{wire.SignalChild}, decisionSignals...)...)
}

func (r *run) handle(ctx workflow.Context, input wire.DecideInput) wire.DecideOutput {
	name := input.Signal
	if name == wire.SignalSteer {
		return r.steer(ctx, input.Payload)
	}
	var loss agent.HostLoss
	if name == wire.SignalHostLost && json.Unmarshal(input.Payload, &loss) == nil && loss.Host != r.Opened.Host {
		return refusal(agent.CodeNotPending, "the run's workspace is not on that host")
	}
	input.Ref = r.Opened.Ref
	for _, pending := range r.allPending() {
		input.Waiting = append(input.Waiting, pending.ID)
	}
	decided := decide(ctx, &r.Position, input)
	switch {
	case decided.Ack.Accepted && name == wire.SignalHostLost:
		r.loseHost()
	case decided.Ack.Accepted || decided.Ack.Code == agent.CodeNotPending:
		// After a reset, the store can hold a decision that this execution has not heard of.
		r.wakeFor(decided.ID)
	case decided.Ack.Code == agent.CodeRunClosed && !r.closing && hasChange(ctx, changeWakeIfEnded):
		r.wakes++ // Temporal has been restored to before the run's end
	}
	return decided
}

func refusal(code agent.Code, reason string) wire.DecideOutput {
	return wire.DecideOutput{Ack: agent.Ack{Code: code, Reason: reason}}
}

// refused adds to a list of the latest refusals.
func refused(ctx workflow.Context, list []agent.Refusal, signal string, decided wire.DecideOutput) []agent.Refusal {
	list = append(list, agent.Refusal{
		Signal: signal,
		ID:     decided.ID,
		Code:   decided.Ack.Code,
		Reason: decided.Ack.Reason,
		Time:   workflow.Now(ctx),
	})
	return list[max(len(list)-maxRefusals, 0):]
}
