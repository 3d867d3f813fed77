// Package chat serves presets over AG-UI, the AI SDK's stream and A2A. A thread is a session, and each
// request follows its run until that ends or needs its user. The worker keeps nothing between requests.
package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/admin"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/web/exchange"
	"github.com/reckon/reckon/internal/wire"
)

// thread is one request's part in a conversation.
type thread struct {
	x *exchange.Exchange
	// request lacks only a message.
	request agent.Request
	// ownTools are those that the caller runs.
	ownTools []agent.ExternalTool
}

func presetOf(x *exchange.Exchange) (name string, preset agent.Request, err error) {
	name = x.R.PathValue("agent")
	preset, known := x.Admin.Config.Agents[name]
	if !known {
		return name, preset, agent.Errorf(agent.CodeNotFound, "there is no agent %.100q", name)
	}
	return name, preset, nil
}

// newThread keeps each preset's sessions in a project of their own, unless the preset names one.
func newThread(x *exchange.Exchange, id string, tools []agent.ExternalTool) (*thread, error) {
	name, preset, err := presetOf(x)
	if err != nil {
		return nil, err
	}
	if id == "" {
		return nil, agent.Errorf(agent.CodeMalformed, "the request names no thread")
	}
	scope := agent.Scope{Tenant: preset.Scope.Tenant, Project: cmp.Or(preset.Scope.Project, name), Session: id}
	if x.Caller.Tenant != nil {
		scope.Tenant = *x.Caller.Tenant
	}
	t := &thread{x: x, request: agent.Request{Agent: name, Scope: scope, Stream: true}, ownTools: slices.Concat(preset.Tools.External, tools)}
	if len(tools) > 0 {
		t.request.Tools.External = t.ownTools
	}
	return t, nil
}

func (t *thread) isOwn(tool string) bool {
	return slices.ContainsFunc(t.ownTools, func(own agent.ExternalTool) bool { return own.Name == tool })
}

// forCaller leaves out the waits for tools that are not the caller's.
func (t *thread) forCaller(all []agent.Pending) []agent.Pending {
	return slices.DeleteFunc(slices.Clone(all), func(p agent.Pending) bool { return p.Kind == agent.PendingTool && !t.isOwn(p.Tool) })
}

// message is a user's. A repeat has the same id.
type message struct {
	id    string
	text  string
	files []agent.Attachment
}

func (m *message) addText(more string) { m.text = strings.TrimPrefix(m.text+"\n\n"+more, "\n\n") }

// reply is the caller's word on something pending.
type reply struct {
	id string
	// digest is that of an unknown outcome as the caller was shown it.
	digest string
	// inferred is set for a result in the caller's history, which may be the worker's own refusal of the call.
	inferred bool
	// payload returns that of the signal, or nil to leave the thing pending.
	payload func(agent.Pending) ([]byte, error)
}

var signals = map[agent.PendingKind]string{
	agent.PendingApproval: wire.SignalApprove,
	agent.PendingQuestion: wire.SignalAnswer,
	agent.PendingEffect:   wire.SignalReconcile,
	agent.PendingSandbox:  wire.SignalReconcile,
	agent.PendingTool:     wire.SignalComplete,
}

// place is where in a run a request begins to follow it.
type place struct {
	runID string
	view  admin.View
	after int
	// refused is the result of a run that never reached the store.
	refused *agent.Result
}

// begin delivers a request's replies, and then its message unless that is nil.
func (t *thread) begin(ctx context.Context, replies []reply, said *message) (at place, err error) {
	if len(replies) == 0 && said == nil {
		return at, agent.Errorf(agent.CodeMalformed, "the request ends with no message of the user's, and answers nothing")
	}
	if len(replies) > 0 {
		if at, err = t.answer(ctx, replies); err != nil || said == nil {
			return at, err
		}
	}
	next, err := t.say(ctx, *said)
	if err == nil && next.runID == at.runID {
		return at, nil
	}
	return next, err
}

// say returns the place after the message, in the run that has it.
func (t *thread) say(ctx context.Context, said message) (place, error) {
	if said.id == "" {
		return place{}, agent.Errorf(agent.CodeMalformed, "the message has no id, by which a repeat would be known")
	}
	request := t.request
	request.Prompt = said.text
	if strings.TrimSpace(said.text) == "" && len(said.files) > 0 {
		request.Prompt = "See the attachment."
	}
	request.Attachments = said.files
	request.IdempotencyKey = said.id
	sent, err := t.x.Runs.Send(ctx, request)
	if err != nil {
		return place{}, err
	}
	at := place{runID: sent.ID()}
	if at.view, at.refused, err = t.x.View(ctx, wire.RunName{ID: sent.ID()}); err != nil || at.refused != nil {
		return at, err
	}
	shown := text.Ends(t.x.Admin.Secrets.Redact(request.Prompt), run.MaxEventText)
	return at.afterLast(ctx, func(e agent.Event) bool {
		return e.Type == agent.EventMessage && e.Data.Role == "user" && e.Data.Text == shown
	})
}

// answer returns the place after the last of the things that the replies are about.
func (t *thread) answer(ctx context.Context, replies []reply) (place, error) {
	view, err := t.x.Admin.ViewSession(ctx, t.x.Asker(), t.request.Scope)
	if err != nil {
		return place{}, err
	}
	if view, err = view.AsOf(ctx, replies[len(replies)-1].id); err != nil {
		return place{}, err
	}
	for _, given := range replies {
		if err := t.decide(ctx, view, given); err != nil {
			return place{}, err
		}
	}
	return place{runID: view.Record.ID, view: view}.afterLast(ctx, func(e agent.Event) bool {
		return e.Type == agent.EventPending && slices.ContainsFunc(replies, func(given reply) bool { return given.id == e.Data.Pending.ID })
	})
}

// decide passes over a reply that comes too late, or again. The run's events then show what was decided.
func (t *thread) decide(ctx context.Context, view admin.View, given reply) error {
	pending, _, err := view.FindPending(ctx, given.id)
	if given.inferred && err != nil && exchange.Refusal(err).Code == agent.CodeNotPending {
		return nil
	}
	if err != nil {
		return err
	}
	if t.isOwn(pending.Tool) && pending.Kind == agent.PendingEffect && given.digest == "" {
		pending.Kind = agent.PendingTool // its result comes late, or again
	}
	pending.Digest = given.digest
	payload, err := given.payload(pending)
	if err != nil || payload == nil {
		return err
	}
	err = t.x.Decide(ctx, t.x.Runs.Get(view.Record.ID), signals[pending.Kind], payload, pending)
	if refusal, refused := errors.AsType[*agent.Error](err); refused && (refusal.Code == agent.CodeNotPending || refusal.Code == agent.CodeRunClosed) {
		return nil
	}
	return err
}

// afterLast moves to just after the last stored event that matches, or stays at the start.
func (at place) afterLast(ctx context.Context, matches func(agent.Event) bool) (place, error) {
	events, err := at.view.Events(ctx)
	for i, event := range events {
		if matches(event) {
			at.after = i + 1
		}
	}
	return at, err
}

// readBody decodes that of a protocol, which may have more fields than are used here.
func readBody[T any](x *exchange.Exchange) (body T, err error) {
	encoded, err := x.Body(exchange.MaxChatBody)
	if err != nil {
		return body, err
	}
	if err := json.Unmarshal(encoded, &body); err != nil {
		return body, agent.Errorf(agent.CodeMalformed, "the body cannot be read: %s", text.Line(err.Error(), 300))
	}
	return body, nil
}

// completion returns the payload that gives one of the caller's own tools its result.
func completion(result json.RawMessage, failure string) func(agent.Pending) ([]byte, error) {
	return func(agent.Pending) ([]byte, error) {
		if failure != "" {
			return json.Marshal(wire.Completion{Result: plainjson.Must(failure), Failed: true})
		}
		if len(result) == 0 {
			result = plainjson.Must("")
		}
		return json.Marshal(wire.Completion{Result: result})
	}
}
