package exchange

import (
	"cmp"
	"context"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/core/admin"
	"github.com/reckon/reckon/internal/wire"
)

// Decide sends a run a decision, whose payload is that of the signal. The caller's name takes the place
// of any that it gives. about, unless it is zero, says what is decided.
func (x *Exchange) Decide(ctx context.Context, run *client.Run, signal string, payload []byte, about agent.Pending) error {
	if refusal := wire.CheckDecision(payload); refusal != nil {
		return refusal
	}
	sign := func(id, by *string) {
		*id = cmp.Or(about.ID, *id)
		*by = cmp.Or(x.Caller.Name, *by)
	}
	switch signal {
	case wire.SignalApprove:
		return decodeAndSend(payload, func(sent approval) error {
			if sent.Approved == nil {
				return agent.Errorf(agent.CodeMalformed, "approved must be true or false")
			}
			sent.Approval.Approved = *sent.Approved
			sign(&sent.ID, &sent.By)
			return run.Approve(ctx, sent.Approval)
		})
	case wire.SignalAnswer:
		return decodeAndSend(payload, func(sent agent.Answer) error {
			sign(&sent.ID, &sent.By)
			return run.Answer(ctx, sent)
		})
	case wire.SignalReconcile:
		return decodeAndSend(payload, func(sent agent.Reconciliation) error {
			sign(&sent.ID, &sent.By)
			sent.Digest = cmp.Or(sent.Digest, about.Digest)
			return run.Reconcile(ctx, sent)
		})
	case wire.SignalComplete:
		return decodeAndSend(payload, func(sent wire.Completion) error {
			if sent.Result == nil {
				return agent.Errorf(agent.CodeMalformed, "a completion needs a result")
			}
			sign(&sent.ID, &sent.By)
			return run.Complete(ctx, agent.Completion{ID: sent.ID, Result: wire.JSONText(sent.Result), Failed: sent.Failed, By: sent.By})
		})
	}
	return decodeAndSend(payload, func(sent agent.Steer) error { return run.Steer(ctx, sent) })
}

// approval tells a denial from a payload that says neither.
type approval struct {
	agent.Approval
	Approved *bool `json:"approved"`
}

func decodeAndSend[T any](payload []byte, send func(T) error) error {
	var sent T
	if err := wire.Decode(payload, &sent); err != nil {
		return agent.Errorf(agent.CodeMalformed, "%v", err)
	}
	return send(sent)
}

// admissionTakes is how long a run that has just been started usually takes to reach the store.
const admissionTakes = 500 * time.Millisecond

// View waits for a run to reach the store. One that ends before that, as when preflight refuses it, has
// only a result. Only such a wait asks Temporal.
func (x *Exchange) View(ctx context.Context, name wire.RunName) (admin.View, *agent.Result, error) {
	began := time.Now()
	var closed *agent.Result
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		view, err := x.Admin.View(ctx, x.Asker(), name)
		if err == nil || Refusal(err).Code != agent.CodeNotFound {
			return view, nil, err
		}
		if closed != nil && closed.Usage.ModelCalls == 0 {
			return view, closed, nil
		}
		if closed != nil { // it has been deleted, or is in another store
			return view, nil, err
		}
		if time.Since(began) > admissionTakes {
			status, failure := x.Runs.Get(name.ID).Status(ctx)
			if failure != nil {
				return view, nil, failure
			}
			if status.Turn > 0 && status.Result == nil {
				view, err = x.Admin.View(ctx, x.Asker(), name)
				return view, nil, err
			}
			closed = status.Result
			if closed != nil {
				continue
			}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return view, nil, ctx.Err()
		}
	}
}

// Status returns a run's. Its watchers hear of its end from the store, a moment before its workflow closes.
func (x *Exchange) Status(ctx context.Context, id string) (agent.Status, error) {
	run := x.Runs.Get(id)
	if view, err := x.Admin.View(ctx, x.Asker(), wire.RunName{ID: id}); err == nil && time.Since(view.Record.Ended) < time.Minute {
		closing, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		_, _ = run.Wait(closing) // the status tells how that went
	}
	return run.Status(ctx)
}
