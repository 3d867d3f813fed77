package workflows

import (
	"encoding/json"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// decide commits a person's decision, and wakes the other workflows that wait on it.
func decide(ctx workflow.Context, at *position, input wire.DecideInput) wire.DecideOutput {
	reason := checked(ctx,
		func() *agent.Error { return wire.CheckDecision(input.Payload) },
		func() *agent.Error { return release1CheckDecision(input.Payload) })
	if reason != nil {
		return refusal(reason.Code, reason.Reason)
	}
	options := steady(decisionSummary(input))
	options.Priority.PriorityKey = wire.UrgentPriority
	decided, err := track(ctx, at, wire.Decide, input, options)
	if err == nil && decided.Elsewhere != "" {
		there := onHost(ctx, decided.Elsewhere, options)
		there.ScheduleToStartTimeout = 3 * time.Second
		decided, err = track(ctx, at, wire.Decide, input, there)
		if unstarted(err) {
			input.HostAway = true
			decided, err = track(ctx, at, wire.Decide, input, options)
		}
	}
	if err != nil {
		reason := reasonFor(err)
		return refusal(reason.Code, reason.Reason)
	}
	for _, id := range decided.Wake {
		if id != runID(ctx) {
			// A workflow that has closed has nothing to wake up for.
			_ = workflow.SignalExternalWorkflow(ctx, id, "", wire.SignalWake, wire.None{}).Get(ctx, nil)
		}
	}
	return decided
}

// decisionSummary keeps a denial from reading as an approval on the timeline.
func decisionSummary(input wire.DecideInput) string {
	if said := readChecked[struct{ Approved *bool }](input.Payload); said.Approved != nil && !*said.Approved {
		return "deny"
	}
	return input.Signal
}

// reconcileRun decides an effect that a closed run left open.
func reconcileRun(ctx workflow.Context, raw converter.RawValue) (agent.Ack, error) {
	data := raw.Payload().GetData()
	reason := checked(ctx,
		func() *agent.Error { return wire.CheckLateReconciliation(data) },
		func() *agent.Error { return release1CheckLateReconciliation(data) })
	if reason != nil {
		return refusal(reason.Code, reason.Reason).Ack, nil
	}
	late := readChecked[wire.LateReconciliation](data)
	payload, err := json.Marshal(late.Reconciliation)
	if err != nil {
		return agent.Ack{}, err
	}
	return decide(ctx, new(position), wire.DecideInput{
		RunID:   late.RunID,
		Signal:  wire.SignalReconcile,
		Payload: payload,
	}).Ack, nil
}

// completeCall gives its result to a call that a closed run left open.
func completeCall(ctx workflow.Context, raw converter.RawValue) (agent.Ack, error) {
	data := raw.Payload().GetData()
	check := func() *agent.Error { return wire.CheckLateCompletion(data) }
	if reason := checked(ctx, check, check); reason != nil {
		return refusal(reason.Code, reason.Reason).Ack, nil
	}
	late := readChecked[wire.LateCompletion](data)
	payload, err := json.Marshal(late.Completion)
	if err != nil {
		return agent.Ack{}, err
	}
	return decide(ctx, new(position), wire.DecideInput{RunID: late.RunID, Signal: wire.SignalComplete, Payload: payload}).Ack, nil
}
