package workflows

import (
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// changeStoreMessages marks the histories in which a message is stored before it is accepted.
const changeStoreMessages = "store-messages"

// arrivals lets messages into the store one at a time, so that none overtakes another.
type arrivals struct {
	came   int
	served int
	// storing is set while the store is being given one.
	storing bool
}

// steer puts a message in the inbox, which the next turn empties into the transcript.
func (r *run) steer(ctx workflow.Context, payload []byte) wire.DecideOutput {
	place := r.arrivals.came
	r.arrivals.came++
	defer func() { r.arrivals.served++ }()
	// A run that fails preflight has nowhere to put a message, so it must not accept one before.
	ready := func() bool { return r.arrivals.served == place && (r.Opened.Ref.Key != "" || r.closing) }
	_ = workflow.Await(ctx, ready) // ctx cannot be canceled
	reason := checked(ctx,
		func() *agent.Error { return wire.CheckSteer(payload, r.Inbox) },
		func() *agent.Error { return release1CheckSteer(payload, r.Inbox) })
	switch {
	case r.closing && (reason == nil || reason.Code != agent.CodeMalformed):
		return runIsEnding()
	case reason != nil:
		return refusal(reason.Code, reason.Reason)
	}
	message := readChecked[agent.Steer](payload)
	r.Steers++
	switch {
	case message.IdempotencyKey != "":
		message.Key = "#key " + message.IdempotencyKey
	case message.Key == "":
		// A reset delivers the same signals in the same order, and so makes the same keys.
		message.Key = fmt.Sprintf("#%d.%d.%s", workflow.GetInfo(ctx).Attempt, r.Steers, wire.RequestDigest(agent.Request{Prompt: message.Text}))
	}
	if message.IdempotencyKey != "" || hasChange(ctx, changeStoreMessages) {
		return r.storeMessage(ctx, message)
	}
	r.Inbox = append(r.Inbox, message)
	return wire.DecideOutput{Ack: agent.Ack{Accepted: true}}
}

// storeMessage accepts a message once the store has it, and watchers can see it.
func (r *run) storeMessage(ctx workflow.Context, message agent.Steer) wire.DecideOutput {
	queued := slices.ContainsFunc(r.Inbox, func(other agent.Steer) bool { return other.Key == message.Key })
	r.arrivals.storing = true
	stored, err := track(ctx, &r.Position, wire.Receive, wire.ReceiveInput{Ref: r.Opened.Ref, Message: message}, steady("take a message"))
	r.arrivals.storing = false
	switch {
	case err != nil:
		r.wakes++ // only a run that cannot go on fails here, and a parked one has yet to find that out
		return runIsEnding()
	case stored.Refusal != nil:
		return refusal(stored.Refusal.Code, stored.Refusal.Reason)
	case !stored.Repeat && !queued:
		r.Inbox = append(r.Inbox, message)
	}
	return wire.DecideOutput{Ack: agent.Ack{Accepted: true}}
}

// awaitMessages waits until the messages that are on their way to the store are in the inbox.
// Those that come meanwhile must wait for the next turn, or they could hold this one up for ever.
func (r *run) awaitMessages(ctx workflow.Context) error {
	if !r.arrivals.storing {
		return nil
	}
	came := r.arrivals.came
	return workflow.Await(ctx, func() bool { return r.arrivals.served >= came })
}

// hasMessage reports whether the model has a message to read. If it says no, none is on its way.
func (r *run) hasMessage(ctx workflow.Context) (bool, error) {
	err := workflow.Await(ctx, func() bool { return len(r.Inbox) > 0 || !r.arrivals.storing && !r.listener.isBehind() })
	return len(r.Inbox) > 0, err
}

func runIsEnding() wire.DecideOutput {
	return refusal(agent.CodeRunClosed, "the run is ending; start another in its session")
}
