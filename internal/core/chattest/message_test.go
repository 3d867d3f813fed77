package chattest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

var apis = []string{"chat", "responses", "anthropic", "gemini"}

func keyed(key, prompt string) agent.Request {
	request := inChat(prompt)
	request.IdempotencyKey = key
	request.Tools.Ask = []string{"refund"}
	return request
}

func (d *desk) route(key, prompt string) (wire.Route, error) {
	in := wire.RouteInput{Scope: inChat("").Scope, Key: key, PromptDigest: text.Digest(prompt)}
	return d.Engine.Admin.RouteMessage(d.t.Context(), d.Operator(), in)
}

func (d *desk) wantRoute(key, prompt string, want wire.Route) {
	d.t.Helper()
	got, err := d.route(key, prompt)
	d.Check(err)
	expect.Equal(d.t, "the route of "+key, got, want)
}

// steer does what the workflow does with a message.
func (d *desk) steer(r *coretest.Run, key, said string) wire.ReceiveOutput {
	message := agent.Steer{Text: said, Key: key, IdempotencyKey: key}
	out, err := coretest.Do(r, d.Engine.Runs.Receive, wire.ReceiveInput{Ref: r.Opened.Ref, Message: message})
	d.Check(err)
	if out.Refusal == nil && !out.Repeat && !slices.Contains(r.Inbox, message) {
		r.Inbox = append(r.Inbox, message)
	}
	return out
}

func approve(r *coretest.Run, pending agent.Pending) {
	coretest.Decide(r, wire.SignalApprove, agent.Approval{ID: pending.ID, Approved: true})
}

func TestSessionTakesAKeyOnceWhetherItCameAsAPromptOrAsAMessage(t *testing.T) {
	d := newDesk(t, refund)
	first := d.Start(keyed("1", "refund"))
	pending := first.Await(agent.PendingApproval)
	expect.Equal(t, "the prompt again is a repeat", d.steer(first, "1", "refund").Repeat, true)
	d.steer(first, "2", "hurry")
	approve(first, pending)
	first.End(agent.Succeeded)
	later := d.Start(keyed("3", "thanks"))
	expect.Equal(t, "an earlier run's message is a repeat", d.steer(later, "2", "hurry").Repeat, true)
	expect.Equal(t, "another text", d.steer(later, "2", "wait").Refusal.Code, agent.CodeIDConflict)
	later.End(agent.Succeeded)
	asked := len(d.Model.Requests())

	for key, prompt := range map[string]string{"1": "refund", "2": "hurry"} {
		d.wantRoute(key, prompt, wire.Route{Delivered: first.ID})
		again := d.Run(keyed(key, prompt), agent.Failed)
		expect.Equal(t, "code", again.Error.Code, agent.CodeDuplicate)
		expect.Equal(t, "holder", again.Error.Holder, first.ID)
		expect.Equal(t, "retryable", again.Retryable, false)
		expect.Equal(t, "another prompt", d.Run(keyed(key, "else"), agent.Failed).Error.Code, agent.CodeIDConflict)
	}
	expect.Equal(t, "requests", len(d.Model.Requests()), asked)
	expect.Equal(t, "refunds", d.refunds.Load(), 1)

	elsewhere := keyed("1", "refund")
	elsewhere.Scope.Tenant = "other"
	d.Start(elsewhere).Await(agent.PendingApproval)
	_, err := d.Engine.Admin.DeleteSession(t.Context(), d.Operator(), inChat("").Scope)
	d.Check(err)
	d.Start(keyed("1", "refund")).Await(agent.PendingApproval)
}

func TestKeyWithoutASessionIsRefused(t *testing.T) {
	d := newDesk(t)
	expect.Contains(t, d.Run(agent.Request{Prompt: "go", IdempotencyKey: "1"}, agent.Failed).Error.Reason, "needs scope.session")
}

func TestSendersShareTheNextIDAndATerminatedRunIsInNobodysWay(t *testing.T) {
	d := newDesk(t, refund)
	next, err := d.route("1", "a")
	d.Check(err)
	d.wantRoute("2", "b", next)
	live := d.Start(keyed("0", "refund"))
	live.Await(agent.PendingApproval)
	d.wantRoute("1", "a", wire.Route{Live: live.ID})
	d.steer(live, "1", "hello?")
	live.Terminate()
	d.wantRoute("2", "b", next)
	expect.Equal(t, "the transcript's end", d.transcript(live)[3:], []string{"user: hello?"})
}

func TestMessageDuringAWaitShowsAtOnceAndOnlyOnce(t *testing.T) {
	d := newDesk(t, refund)
	r := d.Start(keyed("1", "refund"))
	pending := r.Await(agent.PendingApproval)
	for range 2 {
		expect.Equal(t, "no reply is owed", d.steer(r, "2", "hurry").Repeat, false)
	}
	expect.Equal(t, "transcript", d.transcript(r), []string{"user: refund", "assistant: ", "user: hurry"})
	shown := []agent.EventData{{Turn: 1, Role: "user", Text: "refund"}, {Turn: 2, Role: "user", Text: "hurry"}}
	expect.Equal(t, "events", d.events(r, agent.EventMessage), shown)
	d.Restart()
	approve(r, pending)
	expect.Equal(t, "warnings", r.End(agent.Succeeded).Warnings, nil)
	expect.Equal(t, "transcript", d.transcript(r), []string{"user: refund", "assistant: ", "tool: refunded", "user: hurry", "assistant: done"})
	expect.Equal(t, "events", d.events(r, agent.EventMessage), append(shown, agent.EventData{Turn: 2, Role: "assistant", Text: "done"}))
}

func TestRunThatEndsBeforeItReadsAMessageSaysSoAndTheNextReadsIt(t *testing.T) {
	d := newDesk(t, refund)
	r := d.Start(keyed("1", "refund"))
	r.Await(agent.PendingApproval)
	d.steer(r, "2", "hurry")
	r.Stop(agent.Errorf(agent.CodeCanceled, "canceled"))
	expect.Contains(t, strings.Join(r.Result.Warnings, " "), "before its model had answered")
	d.Run(inChat("well?"), agent.Succeeded)
	expect.Equal(t, "times seen", strings.Count(string(d.LastRequest().Body), "hurry"), 1)
}

func TestImportedHistorySuitsEveryAPIAndOnlyANewSession(t *testing.T) {
	d := newDesk(t)
	for _, api := range apis {
		d.useAPI("default", api)
		request := agent.Request{Prompt: "now", Scope: agent.Scope{Session: api}}
		for i, role := range []string{"assistant", "assistant", "user", "user", "assistant", "user"} {
			request.Messages = append(request.Messages, agent.PastMessage{Role: role, Text: fmt.Sprint("past ", i, "\x00")})
		}
		r := d.Start(request)
		r.End(agent.Succeeded)
		expect.Equal(t, "API", d.LastRequest().API, api)
		expect.Contains(t, string(d.LastRequest().Body), "past 0", "past 1", "past 2", "past 3", "past 4", "past 5", "now")
		expect.Equal(t, "the transcript's length", len(d.transcript(r)), 8)
		expect.Equal(t, "a second import", d.Run(request, agent.Failed).Error.Code, agent.CodeConflict)
	}
}

func TestBadHistoriesAreRefusedByName(t *testing.T) {
	d := newDesk(t)
	for cause, message := range map[string]agent.PastMessage{"messages[0].role": {Role: "system", Text: "x"}, "no text": {Role: "user", Text: " "}} {
		expect.Contains(t, d.Run(agent.Request{Prompt: "go", Messages: []agent.PastMessage{message}}, agent.Failed).Error.Reason, cause)
	}
}

func TestEventsCarryArgumentsWhereACallIsFirstShown(t *testing.T) {
	d := newDesk(t, refund.And("missing", `{"a": 1}`))
	r := d.Start(keyed("1", "refund"))
	approve(r, r.Await(agent.PendingApproval))
	r.End(agent.Succeeded)
	expect.Equal(t, "pending", string(d.events(r, agent.EventPending)[0].Arguments), `{"id":"7"}`)
	expect.Equal(t, "started", string(d.events(r, agent.EventToolStarted)[0].Arguments), `{"id":"7"}`)
	expect.Equal(t, "refused", string(d.events(r, agent.EventToolFinished)[1].Arguments), `{"a":1}`)
}

func TestSystemPromptFitsAChatWithNoWorkspace(t *testing.T) {
	d := newDesk(t, testsuite.Say("hello"))
	d.Run(inChat("hi"), agent.Succeeded)
	for _, word := range []string{"nobody", "file", "workspace", "command", "code"} {
		if system := d.LastRequest().System; strings.Contains(system, word) {
			t.Errorf("%q is in:\n%s", word, system)
		}
	}
}
