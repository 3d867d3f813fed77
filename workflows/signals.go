package workflows

import (
	"encoding/json"
	"slices"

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
	for _, name := range decisionSignals {
		err := serve(ctx, name, &r.handling, func(ctx workflow.Context, sent wire.DecideInput) agent.Ack {
			decided := r.handle(ctx, sent)
			r.noteDecision(ctx, name, decided)
			return decided.Ack
		})
		if err != nil {
			return err
		}
	}
	receive(ctx, wire.SignalWake, func(workflow.Context, converter.RawValue) { r.wakes++ })
	receive(ctx, wire.SignalChild, r.noteChild)
	receive(ctx, wire.SignalWarn, r.warn)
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

// serve takes a decision as a signal and as an update. The payload is raw because the SDK
// drops a signal that does not decode.
func serve(ctx workflow.Context, name string, busy *int, handle func(workflow.Context, wire.DecideInput) agent.Ack) error {
	var signals int
	receive(ctx, name, func(ctx workflow.Context, raw converter.RawValue) {
		signals++
		sent := wire.DecideInput{Signal: name, Payload: raw.Payload().GetData(), SignalNumber: signals}
		*busy++
		workflow.Go(ctx, func(ctx workflow.Context) {
			handle(ctx, sent)
			*busy--
		})
	})
	return workflow.SetUpdateHandler(ctx, name, func(ctx workflow.Context, raw converter.RawValue) (agent.Ack, error) {
		ctx, _ = workflow.NewDisconnectedContext(ctx)
		return handle(ctx, wire.DecideInput{Signal: name, Payload: raw.Payload().GetData()}), nil
	})
}

func receive[T any](ctx workflow.Context, name string, handle func(workflow.Context, T)) {
	channel := workflow.GetSignalChannel(ctx, name)
	workflow.Go(ctx, func(ctx workflow.Context) {
		for {
			var payload T
			channel.Receive(ctx, &payload)
			handle(ctx, payload)
		}
	})
}

// awaitQuiet waits until every signal and update that has arrived has been dealt with.
func (r *run) awaitQuiet(ctx workflow.Context) error {
	return workflow.Await(ctx, func() bool { return r.quiet(ctx) })
}

func (r *run) quiet(ctx workflow.Context) bool {
	return quiet(ctx, r.handling, append([]string{wire.SignalChild}, decisionSignals...))
}

func awaitQuiet(ctx workflow.Context, busy *int, signals ...string) error {
	return workflow.Await(ctx, func() bool { return quiet(ctx, *busy, signals) })
}

func quiet(ctx workflow.Context, busy int, signals []string) bool {
	queued := slices.ContainsFunc(signals, func(name string) bool { return workflow.GetSignalChannel(ctx, name).Len() > 0 })
	return busy == 0 && !queued && workflow.AllHandlersFinished(ctx)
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
