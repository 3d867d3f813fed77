package engine

import (
	"context"
	"errors"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/observe/telemetry"
	"github.com/reckon/reckon/policy"
)

// paidCall is a model call that the store knows is about to be sent.
type paidCall struct {
	model   model
	request chat.Request
	size    int
	number  int
	head    string
}

// bought is what came of a paid call: a reply, or a failure.
type bought struct {
	reply llm.Reply
	// calls are the reply's as they will be run.
	calls   []chat.Call
	usage   agent.Usage
	failure *provider.Error
}

// beginCall records an attempt before it is sent, so that one lost in flight is still charged.
func (s *state) beginCall(m model, request chat.Request, size int) *paidCall {
	estimate := m.usage(agent.Tokens{PromptTokens: size}, false)
	estimate.UnknownCalls = 1
	s.run.InFlight = &estimate
	s.run.Sent++
	return &paidCall{m, s.withFiles(request), size, s.run.Sent, s.session.Head}
}

// loss estimates a call that failed after it was sent. A gateway's timeouts in one outage count as
// one unknown call: they can come fast enough to reach that limit long before retry_for.
func (call paidCall) loss(got bought, outage policy.Outage) agent.Usage {
	usage := call.model.usage(agent.Tokens{PromptTokens: call.size, CompletionTokens: got.reply.Tokens.CompletionTokens}, false)
	if !got.failure.AtGateway || !outage.Troubles[call.model.name].AtGateway {
		usage.UnknownCalls = 1
	}
	return usage
}

func (s *state) chargeLostCall() {
	if s.run.InFlight != nil {
		s.Charge(&s.run, *s.run.InFlight)
		s.run.InFlight = nil
	}
}

// buy makes a model call and charges it. keep stores what came of it, in the same transaction.
func (r *run) buy(ctx context.Context, call paidCall, onText func(string), keep func(*state, bought)) error {
	got, err := r.send(ctx, call, onText)
	if err != nil {
		return err
	}
	commit := func(s *state) error {
		if s.run.Sent == call.number { // Otherwise a later attempt has charged this one as lost.
			if got.failure != nil && got.failure.MaybeBilled {
				s.Charge(&s.run, call.loss(got, s.run.Outage))
			}
			s.run.InFlight = nil
		}
		if got.failure == nil {
			s.Charge(&s.run, got.usage)
		}
		keep(s, got)
		return nil
	}
	// A reply has been paid for, so it waits for a store that is down.
	for {
		err := r.change(context.WithoutCancel(ctx), commit)
		if !errors.Is(err, store.ErrUnavailable) || ctx.Err() != nil {
			return err
		}
		time.Sleep(500 * time.Millisecond)
	}
}

// send fails only if ctx has ended.
func (r *run) send(ctx context.Context, call paidCall, onText func(string)) (bought, error) {
	m := call.model
	key, err := r.modelKey(ctx, r.plan.Request.Scope, m)
	if err != nil {
		return bought{failure: &provider.Error{Kind: provider.Auth, Message: r.Redact(err.Error())}}, ctx.Err()
	}

	began := time.Now()
	traced, end := telemetry.StartChat(ctx, m.API, m.Model, r.task.WorkflowID)
	reply, err := m.Ask(traced, key, call.request, onText)
	reply.Message.Text = r.Redact(reply.Message.Text)
	reply.Message.Reasoning = r.Redact(reply.Message.Reasoning)
	got := bought{reply: reply}
	if err == nil {
		got.usage = call.cost(reply)
		got.calls = r.plan.mendCalls(reply.Message.Calls)
	}
	end(reply.Tokens, err)
	r.Metrics.ModelCall(m.Model, got.usage.Tokens, time.Since(began), err == nil)

	if failure, refused := errors.AsType[*provider.Error](err); refused {
		failure.Message = r.Redact(failure.Message)
		return bought{reply: reply, failure: failure}, nil
	}
	return got, err
}
