package turn

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/core/profile"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/stops"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/models/media"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/observe/telemetry"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// storePause is how often a reply that has been paid for is offered to a store that is down.
const storePause = 500 * time.Millisecond

// paidCall is a model call that the store knows is about to be sent.
type paidCall struct {
	model   profile.Model
	request chat.Request
	// size is the request's, in tokens, by estimate.
	size int
	// number counts the run's model calls.
	number int
	// head is the session's when the request was made.
	head string
	// trial is set if the request has a recap in place of the conversation.
	trial bool
	// record is the run's then.
	record store.Run
}

// bought is what came of a paid call: a reply, or a failure.
type bought struct {
	reply llm.Reply
	// calls are the reply's as they will be run.
	calls   []chat.Call
	usage   agent.Usage
	failure *provider.Error
}

// refusal is the failure, or a reply that the provider's policy has stopped as the refusal that it is.
func (got bought) refusal() *provider.Error {
	if got.failure != nil || got.reply.Finish != provider.Filtered {
		return got.failure
	}
	message := "the provider's content filter stopped the reply"
	if why := text.Line(got.reply.Message.Text, 1000); why != "" {
		message += ": " + why
	}
	return &provider.Error{Kind: provider.BadContent, Message: message}
}

// mayPay is asked before each call, since the configuration may have changed since preflight.
func (t *turn) mayPay(s *run.State, m profile.Model) *agent.Error {
	return cmp.Or(t.asker.Models.RequirePrice(t.run.Plan, m), t.run.TenantMaySpend(s))
}

// beginCall records an attempt before it is sent, so that one lost in flight is still charged.
func (t *turn) beginCall(s *run.State, m profile.Model, request chat.Request, size int) *paidCall {
	estimate := m.Usage(agent.Tokens{PromptTokens: size}, false)
	estimate.UnknownCalls = 1
	s.Run.InFlight = &estimate
	s.Run.Buyer = store.Buyer{Worker: t.asker.Presence.ID, Execution: t.run.Task.Execution}
	s.Run.Sent++
	return &paidCall{
		model:   m,
		request: withFiles(s, request),
		size:    size,
		number:  s.Run.Sent,
		head:    s.Session.Head,
		trial:   s.Run.Trial,
		record:  s.Run,
	}
}

// withFiles returns a request in which each stored file is a data: URL.
func withFiles(s *run.State, request chat.Request) chat.Request {
	hasFiles := func(m chat.Message) bool { return len(m.Media) > 0 }
	if !slices.ContainsFunc(request.Messages, hasFiles) {
		return request
	}
	request.Messages = slices.Clone(request.Messages)
	for i := range request.Messages {
		shown := slices.Clone(request.Messages[i].Media)
		for j, file := range shown {
			if file.Artifact == "" {
				continue
			}
			if content, kept := s.Tx.FindArtifact(s.Session.ID, file.Artifact); kept {
				shown[j].URL = media.DataURL(file.Type, content)
			}
		}
		request.Messages[i].Media = shown
	}
	return request
}

// cost is what the provider counted or, where it counts nothing, an estimate.
func (call paidCall) cost(reply llm.Reply) agent.Usage {
	tokens := reply.Tokens
	if tokens.PromptTokens == 0 {
		written := prompt.Measure(chat.Request{Messages: []chat.Message{reply.Message}}, prompt.Anchor{})
		if reply.Message.Opaque == nil {
			written += prompt.Measure(chat.Request{System: reply.Message.Reasoning}, prompt.Anchor{})
		}
		tokens.PromptTokens = call.size
		tokens.CompletionTokens = cmp.Or(tokens.CompletionTokens, written)
	}
	usage := call.model.Usage(tokens, reply.Priced)
	usage.ModelCalls = 1
	return usage
}

// loss estimates a call that failed after it was sent. A gateway's timeouts in one outage count as
// one unknown call: they can come fast enough to reach that limit long before retry_for.
func (call paidCall) loss(got bought, outage policy.Outage) agent.Usage {
	usage := call.model.Usage(agent.Tokens{PromptTokens: call.size, CompletionTokens: got.reply.Tokens.CompletionTokens}, false)
	if !got.failure.AtGateway || !outage.Troubles[call.model.Name].AtGateway {
		usage.UnknownCalls = 1
	}
	return usage
}

// buy makes a model call and charges it. keep stores what came of it, in the same transaction, and
// chooses the next move.
func (t *turn) buy(ctx context.Context, call paidCall, shown bool, keep func(*run.State, bought) move) (move, error) {
	ctx, done := t.outlive(ctx, call.record)
	defer done()
	var onText func(string)
	if shown {
		onText = t.run.LiveText(ctx, wire.Live{Turn: t.in.Step, Attempt: call.number})
	}
	if t.ahead != nil {
		t.ahead.Asking()
	}
	got, err := t.send(ctx, call, onText)
	if errors.Is(context.Cause(ctx), stops.ErrStopped) && err != nil {
		return move{}, run.ErrStopping
	}
	if err != nil {
		return move{}, err
	}
	return t.persist(ctx, func(s *run.State) move { return call.settle(s, got, keep) })
}

// settle charges a call, and has keep store what came of it.
func (call paidCall) settle(s *run.State, got bought, keep func(*run.State, bought) move) move {
	if s.Run.Sent == call.number { // Otherwise a later attempt has charged this one as lost.
		if got.failure != nil && got.failure.MaybeBilled {
			s.Tx.Charge(&s.Run, call.loss(got, s.Run.Outage))
		}
		s.Run.InFlight = nil
	}
	if got.failure != nil {
		return keep(s, got)
	}
	// The reply and its calls share a row of the ledger.
	charge := got.usage
	before := s.Run.Usage.ToolCalls
	s.Run.Usage = policy.Sum(s.Run.Usage, charge)
	next := keep(s, got)
	charge.ToolCalls = s.Run.Usage.ToolCalls - before
	s.Tx.Book(&s.Run, charge)
	return next
}

// persist commits a change once, and waits for a store that is down, since the reply has been paid for.
// A try that seems to have failed may have committed, so the next one first looks for its mark.
func (t *turn) persist(ctx context.Context, change func(*run.State) move) (move, error) {
	var next move
	var mark string
	once := func(s *run.State) {
		isDue := mark == "" || s.Tx.Lacks(t.run.Key, mark)
		if isDue && s.Tx.Err() == nil { // a look that has failed says nothing
			next = change(s)
			mark = s.Tx.Mark(t.run.Key)
		}
	}
	for {
		err := t.run.Update(context.WithoutCancel(ctx), once, store.StepOf(t.run.Key, t.in.Step), store.UntoldOf(t.run.Key))
		if !errors.Is(err, store.ErrUnavailable) || ctx.Err() != nil {
			return next, err
		}
		nap(ctx, storePause)
	}
}

// send fails only if ctx has ended.
func (t *turn) send(ctx context.Context, call paidCall, onText func(string)) (bought, error) {
	r := t.run
	m := call.model
	key, err := t.asker.Models.Key(ctx, r.Plan.Request.Scope, m)
	if err != nil {
		return bought{failure: &provider.Error{Kind: provider.Auth, Message: r.Redact(err.Error())}}, ctx.Err()
	}
	tenant := r.Plan.Request.Scope.Tenant
	t.asker.Models.NoteKey(tenant, m, key)
	began := time.Now()
	traced, endTrace := telemetry.StartChat(ctx, m.API, m.Model, r.Task.WorkflowID)
	reply, err := m.Ask(traced, key, call.request, onText)
	reply.Message.Text = r.Redact(reply.Message.Text)
	reply.Message.Reasoning = r.Redact(reply.Message.Reasoning)
	got := bought{reply: reply}
	if err == nil {
		got.usage = call.cost(reply)
		got.calls = r.Plan.MendCalls(reply.Message.Calls)
	}
	endTrace(reply.Tokens, err)
	t.asker.Metrics.ModelCall(m.Model, got.usage.Tokens, time.Since(began), err == nil)
	if failure, refused := errors.AsType[*provider.Error](err); refused {
		failure.Message = r.Redact(failure.Message)
		if failure.Kind == provider.RateLimited {
			t.asker.Models.NoteLimited(tenant, m, r.Key, failure.RetryAfter, r.Store.Now())
		}
		return bought{reply: reply, failure: failure}, nil
	}
	return got, err
}
