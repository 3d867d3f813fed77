package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/chat"
	"github.com/reckon/reckon/internal/llm"
	"github.com/reckon/reckon/internal/prompt"
	"github.com/reckon/reckon/internal/store"
	"github.com/reckon/reckon/internal/telemetry"
	"github.com/reckon/reckon/policy"
)

// Later asks for an activity to be tried again after a pause.
type Later struct {
	Cause error
	Pause time.Duration
}

func (l *Later) Error() string { return l.Cause.Error() }

func (r *run) model(name string) (model, error) {
	m, known := r.models[name]
	if !known {
		return m, fmt.Errorf("%w: it has no model profile %q", ErrHandBack, name)
	}
	return m, nil
}

func (m model) window() prompt.Window {
	return prompt.Window{Size: m.ContextWindow, Reserve: m.MaxOutputTokens}
}

func (m model) usage(tokens agent.Tokens) agent.Usage {
	return agent.Usage{Tokens: tokens, ByModel: map[string]agent.Tokens{m.Model: tokens}}
}

// paidCall is a model call that the store knows is about to be sent.
type paidCall struct {
	model   model
	request chat.Request
	size    int
	number  int
	head    string
}

// beginCall records an attempt before it is sent, so that one lost in flight is still charged.
func (s *state) beginCall(m model, request chat.Request, size int) paidCall {
	estimate := m.usage(agent.Tokens{PromptTokens: size})
	estimate.UnknownCalls = 1
	s.run.InFlight = &estimate
	s.run.Sent++
	return paidCall{m, request, size, s.run.Sent, s.session.Head}
}

func (s *state) chargeLostCall() {
	if s.run.InFlight != nil {
		s.Charge(&s.run, *s.run.InFlight)
		s.run.InFlight = nil
	}
}

// buy makes a model call and charges it. keep stores the reply in the same transaction, or
// reports that the transcript has moved since the call was made.
func (r *run) buy(ctx context.Context, call paidCall, onText func(string), keep func(*state, llm.Reply) (stale bool)) error {
	reply, err := r.send(ctx, call, onText)
	if ctx.Err() != nil && err != nil {
		return ctx.Err()
	}
	var outcome error
	commit := func(s *state) error {
		failure, refused := errors.AsType[*llm.Error](err)
		if s.run.Sent == call.number && refused && failure.MaybeBilled {
			s.chargeLostCall()
		} else if s.run.Sent == call.number {
			s.run.InFlight = nil
		}
		if outcome = err; refused {
			s.run.Failures++
			outcome = r.judgeFailure(call.model, failure, s.run.Failures)
		} else if err == nil {
			s.run.Failures = 0
			s.Charge(&s.run, call.cost(reply))
			if keep(s, reply) {
				outcome = &Later{Cause: errors.New("the transcript moved while the model was answering")}
			}
		}
		return nil
	}
	// A reply has been paid for, so it waits for a store that is down.
	for ctx, patience := context.WithoutCancel(ctx), ctx; ; time.Sleep(500 * time.Millisecond) {
		if err := r.change(ctx, commit); err == nil {
			return outcome
		} else if !errors.Is(err, store.ErrUnavailable) || patience.Err() != nil {
			return err
		}
	}
}

func (r *run) send(ctx context.Context, call paidCall, onText func(string)) (llm.Reply, error) {
	key, err := r.modelKey(ctx, r.plan.Request.Scope, call.model)
	if err != nil {
		return llm.Reply{}, err
	}
	began := time.Now()
	ctx, end := telemetry.StartChat(ctx, call.model.Model, r.task.WorkflowID)
	reply, err := llm.Ask(ctx, call.model.Profile, key, call.request, onText)
	end(reply.Tokens, err)
	r.Metrics.ModelCall(call.model.Model, reply.Tokens, time.Since(began), err == nil)
	reply.Message.Text = r.Redact(reply.Message.Text)
	return reply, err
}

// cost is what the provider counted or, where it counts nothing, an estimate.
func (call paidCall) cost(reply llm.Reply) agent.Usage {
	tokens := reply.Tokens
	if !reply.Counted {
		written := prompt.Measure(chat.Request{Messages: []chat.Message{reply.Message}}, prompt.Anchor{})
		tokens = agent.Tokens{PromptTokens: call.size, CompletionTokens: written}
	}
	usage := call.model.usage(tokens)
	usage.ModelCalls = 1
	return usage
}

func (r *run) judgeFailure(m model, failure *llm.Error, failures int) error {
	code := agent.CodeModelUnavailable
	switch failure.Kind {
	case llm.Overflow:
		return failure
	case llm.Auth:
		code = agent.CodeModelAuth
	case llm.Quota:
		code = agent.CodeModelQuota
	case llm.Rejected:
		// A session starts afresh after model_rejected, which a mistyped model must not cause.
		if code = agent.CodeModelRejected; failure.Misdirected {
			code = agent.CodeInvalidRequest
		}
	case llm.RateLimited, llm.Unavailable:
		if pause, again := policy.ModelRetry(failures, failure.Kind == llm.RateLimited, failure.RetryAfter); again {
			r.Log.Warn("the model call failed, and will be tried again", zap.String("run", r.task.WorkflowID), zap.Duration("in", pause), zap.String("error", r.Redact(failure.Message)))
			return &Later{failure, pause}
		}
	}
	return agent.Errorf(code, "model %s: %s", m.Model, failure.Message)
}
