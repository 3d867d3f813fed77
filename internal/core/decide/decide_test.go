package decide_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/decide"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/wire"
)

// paying starts a run whose model pays $1 and then $2, with the given outcome.
func paying(t *testing.T, request agent.Request, outcome func() error) (*coretest.Worker, *coretest.Run, *calltest.List[agent.Call]) {
	tools, calls := calltest.Payer(outcome)
	w := calltest.Scripted(t, engine.Options{Tools: tools}, calltest.Pay(1), calltest.Pay(2))
	return w, w.Start(request), calls
}

// deliver serves one try of the activity that has the given token, outside the run's workflow.
func deliver(t *testing.T, w *coretest.Worker, token string, in wire.DecideInput) wire.DecideOutput {
	t.Helper()
	out, err := w.Engine.Desk.Decide(t.Context(), task.Task{Token: token, Position: store.NewPosition(nil)}, in)
	calltest.Check(t, err)
	return out
}

// addressed names the run by its id, as a decision on one that has closed does.
func addressed[Payload any](r *coretest.Run, signal string, payload Payload) wire.DecideInput {
	return wire.DecideInput{RunID: r.ID, Signal: signal, Payload: plainjson.Must(payload)}
}

func wantDecided(t *testing.T, w *coretest.Worker, r *coretest.Run, want ...string) {
	t.Helper()
	var got []string
	for _, event := range calltest.Events(w, r, agent.EventDecided) {
		got = append(got, event.Data.Text)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the recorded decisions are %q, want %q", got, want)
	}
}

func TestMalformedApprovalChangesNothing(t *testing.T) {
	t.Parallel()
	w, r, calls := paying(t, calltest.Asking("pay"), calltest.Succeeds)
	before := r.Await(agent.PendingApproval)
	for _, payload := range []string{
		`{}`,
		`{"approved": null}`,
		`{"approved": "yes"}`,
		`{"approved": true, "grant": "for ever"}`,
		`{"approved": true, "aproved": true}`,
		`true`,
		`[]`,
	} {
		calltest.Refused(t, coretest.Decide(r, wire.SignalApprove, json.RawMessage(payload)), agent.CodeMalformed)
	}
	if after := r.Await(agent.PendingApproval); after.ID != before.ID {
		t.Errorf("the run now waits for %+v", after)
	}
	wantDecided(t, w, r)
	calls.Has(t, 0)
}

func TestDecisionWithoutAnIDNeedsExactlyOneThingPending(t *testing.T) {
	t.Parallel()
	tools, calls := calltest.Payer(calltest.Succeeds, agent.WithClass(agent.ClassRead))
	w := calltest.Scripted(t, engine.Options{Tools: tools}, calltest.Pay(1).And("pay", calltest.Payment{Dollars: 2}))
	r := w.Start(calltest.Asking("pay"))
	unnamed := agent.Approval{Approved: true}
	calltest.Refused(t, coretest.Decide(r, wire.SignalApprove, unnamed), agent.CodeNotPending)
	for _, call := range calltest.Calls(t, w, r) {
		_, err := calltest.Dispatch(w, r, call, 1)
		calltest.Check(t, err)
	}
	calltest.Contains(t, "the refusal", coretest.Decide(r, wire.SignalApprove, unnamed).Reason, "2 things are pending")
	calltest.Deny(t, r, "not the first")
	calltest.Accepted(t, coretest.Decide(r, wire.SignalApprove, unnamed))
	r.End(agent.Succeeded)
	calltest.Told(t, w, "not the first", "paid $2")
	calls.Has(t, 1)
}

func TestDecisionReachesOnlyTheRunThatItWasSentTo(t *testing.T) {
	t.Parallel()
	w, r, calls := paying(t, calltest.Asking("pay"), calltest.Unclear)
	other := w.Start(calltest.Asking("pay"))
	other.Await(agent.PendingApproval)
	asked := r.Await(agent.PendingApproval)
	calltest.Refused(t, coretest.Decide(other, wire.SignalApprove, agent.Approval{ID: asked.ID, Approved: true}), agent.CodeNotPending)
	calls.Has(t, 0)
	calltest.Approve(t, r, "")
	verdict := calltest.Verdict(r.Await(agent.PendingEffect), agent.VerdictApplied)
	calltest.Refused(t, coretest.Decide(other, wire.SignalReconcile, verdict), agent.CodeNotPending)
	r.Await(agent.PendingEffect)
}

func TestDecisionForARunThatTheStoreLacksIsRefused(t *testing.T) {
	t.Parallel()
	w := calltest.Scripted(t, engine.Options{})
	for _, id := range []string{"nobody", "", "with\x00nul"} {
		in := wire.DecideInput{RunID: id, Signal: wire.SignalApprove, Payload: []byte(`{"approved": true}`)}
		calltest.Refused(t, deliver(t, w, "token", in).Ack, agent.CodeNotPending)
	}
}

func TestDecisionForAnotherStoreIsHandedBack(t *testing.T) {
	t.Parallel()
	w, r, _ := paying(t, calltest.Asking("pay"), calltest.Succeeds)
	r.Await(agent.PendingApproval)
	in := addressed(r, wire.SignalApprove, agent.Approval{Approved: true})
	in.Ref = wire.Ref{Key: r.Key, Store: "another"}
	if _, err := coretest.Do(r, w.Engine.Desk.Decide, in); !errors.Is(err, task.ErrOtherStore) {
		t.Errorf("got %v", err)
	}
	wantDecided(t, w, r)
}

func TestRetryOfAnApprovalIsAcceptedAndASecondOneIsNot(t *testing.T) {
	t.Parallel()
	w, r, _ := paying(t, calltest.Asking("pay"), calltest.Succeeds)
	id := r.Await(agent.PendingApproval).ID
	approval := addressed(r, wire.SignalApprove, agent.Approval{ID: id, Approved: true, Grant: agent.GrantAll})
	calltest.Accepted(t, deliver(t, w, "first", approval).Ack)
	retried := deliver(t, w, "first", approval)
	calltest.Accepted(t, retried.Ack)
	second := deliver(t, w, "second", addressed(r, wire.SignalApprove, agent.Approval{ID: id}))
	calltest.Refused(t, second.Ack, agent.CodeNotPending)
	if !slices.Contains(retried.Wake, r.ID) || !slices.Contains(second.Wake, r.ID) {
		t.Errorf("the retry wakes %q, and the second decision %q", retried.Wake, second.Wake)
	}
	wantDecided(t, w, r, "approved, with * for the rest of the run")
}

func TestOneOfManyApproversWins(t *testing.T) {
	t.Parallel()
	w, r, calls := paying(t, calltest.Asking("pay(dollars=1)"), calltest.Succeeds)
	id := r.Await(agent.PendingApproval).ID
	var winners calltest.List[string]
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			name := fmt.Sprint("approver ", i)
			in := addressed(r, wire.SignalApprove, agent.Approval{ID: id, Approved: true, By: name})
			out, err := w.Engine.Desk.Decide(t.Context(), task.Task{Token: name, Position: store.NewPosition(nil)}, in)
			if err != nil {
				t.Error(err)
			} else if out.Ack.Accepted {
				winners.Add(name)
			}
		})
	}
	group.Wait()
	r.End(agent.Succeeded)
	if by := calls.Has(t, 2)[0].ApprovedBy; by != winners.Has(t, 1)[0] {
		t.Errorf("the tool was told that %q approved, and %q won", by, winners.All())
	}
}

func TestDenialGrantsNothing(t *testing.T) {
	t.Parallel()
	w, r, calls := paying(t, calltest.Asking("pay"), calltest.Succeeds)
	r.Await(agent.PendingApproval)
	calltest.Accepted(t, coretest.Decide(r, wire.SignalApprove, agent.Approval{Grant: agent.GrantAll}))
	calltest.Contains(t, "the next ask", r.Await(agent.PendingApproval).Arguments, `"dollars":2`)
	wantDecided(t, w, r, "denied")
	calls.Has(t, 0)
}

func TestApprovalThatComesTooLateIsRefused(t *testing.T) {
	t.Parallel()
	tools, calls := calltest.Payer(calltest.Succeeds)
	w := calltest.Scripted(t, engine.Options{Tools: tools, Config: config.Config{ApprovalTimeout: 1}}, calltest.Pay(1))
	r := w.Start(calltest.Asking("pay"))
	late := agent.Approval{ID: r.Await(agent.PendingApproval).ID, Approved: true}
	calltest.Contains(t, "the refusal", coretest.Decide(r, wire.SignalApprove, late).Reason, "the time to approve")
	r.End(agent.Succeeded)
	wantDecided(t, w, r, "denied: nobody approved it in time")
	calls.Has(t, 0)
}

func TestApprovalIsRefusedOnceTheRunIsStopping(t *testing.T) {
	t.Parallel()
	w, r, _ := paying(t, calltest.Asking("pay"), calltest.Succeeds)
	approval := agent.Approval{ID: r.Await(agent.PendingApproval).ID, Approved: true}
	_, err := coretest.Do(r, w.Engine.Dispatcher.Halt, wire.HaltInput{Ref: r.Opened.Ref})
	calltest.Check(t, err)
	calltest.Refused(t, coretest.Decide(r, wire.SignalApprove, approval), agent.CodeRunClosed)
	wantDecided(t, w, r)
}

func TestSecretsInDecisionsAreNeitherRecordedNorPassedOn(t *testing.T) {
	t.Parallel()
	tools, _ := calltest.Payer(calltest.Unclear)
	options := engine.Options{Tools: tools}
	options.Config.Models = map[string]llm.Profile{"default": {APIKeyEnv: secretEnv}}
	w := calltest.Scripted(t, options, calltest.Question, calltest.Pay(1), calltest.Pay(2))
	r := w.Start(calltest.Asking("pay(dollars=1)"))
	calltest.Answer(t, r, "use "+secret)
	calltest.Deny(t, r, "not with "+secret)
	verdict := calltest.Verdict(r.Await(agent.PendingEffect), agent.VerdictApplied)
	verdict.Evidence = "logged in with " + secret
	verdict.Result = "paid with " + secret
	calltest.Accepted(t, coretest.Decide(r, wire.SignalReconcile, verdict))
	r.End(agent.Succeeded)
	calltest.Told(t, w, "use [redacted]", "not with [redacted]", "paid with [redacted]")
	wantDecided(t, w, r, "answered: use [redacted]", "denied: not with [redacted]", "applied: logged in with [redacted]")
}

func TestRefusalDoesNotEchoALongID(t *testing.T) {
	t.Parallel()
	w, r, _ := paying(t, calltest.Asking("pay"), calltest.Succeeds)
	r.Await(agent.PendingApproval)
	out := deliver(t, w, "token", addressed(r, wire.SignalApprove, agent.Approval{ID: strings.Repeat("x", 50_000), Approved: true}))
	calltest.Refused(t, out.Ack, agent.CodeNotPending)
	if size := len(plainjson.Must(out)); size > 2000 {
		t.Errorf("the refusal adds %d bytes to the history", size)
	}
}

func TestAuthorizerIsShownEachDecisionWithWhatItIsAbout(t *testing.T) {
	t.Parallel()
	var seen calltest.List[agent.Decision]
	tools, _ := calltest.Payer(calltest.Unclear)
	authorize := func(_ context.Context, d agent.Decision) error {
		if d.Metadata["owner"] != "ann" {
			return errors.New("the metadata has been changed")
		}
		d.Metadata["owner"] = "bob"
		seen.Add(d)
		return nil
	}
	w := calltest.Scripted(t, engine.Options{Tools: tools, Authorize: authorize}, calltest.Question, calltest.Pay(1))
	request := calltest.Asking("pay")
	request.Scope.Tenant = "acme"
	request.Metadata = map[string]string{"owner": "ann"}
	r := w.Start(request)
	shown := []agent.Pending{calltest.Answer(t, r, "yes"), calltest.Approve(t, r, ""), calltest.Reconcile(t, r, agent.VerdictApplied)}
	decisions := seen.Has(t, 3)
	for i, d := range decisions {
		if d.RunID != r.ID || d.Scope.Tenant != "acme" || d.Pending.ID != shown[i].ID || d.Pending.Arguments != shown[i].Arguments {
			t.Errorf("the authorizer saw %+v, and the person %+v", d, shown[i])
		}
	}
	if decisions[0].Answer == nil || decisions[1].Approval == nil || decisions[2].Reconciliation == nil {
		t.Errorf("the authorizer saw %+v", decisions)
	}
}

func TestRunThatEndsWhileTheAuthorizerThinksTakesNoApproval(t *testing.T) {
	t.Parallel()
	tools, _ := calltest.Payer(calltest.Succeeds)
	var r *coretest.Run
	cancels := func(context.Context, agent.Decision) error {
		calltest.Cancel(r)
		return nil
	}
	w := calltest.Scripted(t, engine.Options{Tools: tools, Authorize: cancels}, calltest.Pay(1))
	r = w.Start(calltest.Asking("pay"))
	approval := agent.Approval{ID: r.Await(agent.PendingApproval).ID, Approved: true}
	calltest.Refused(t, deliver(t, w, "token", addressed(r, wire.SignalApprove, approval)).Ack, agent.CodeRunClosed)
	wantDecided(t, w, r)
}

func TestAuthorizerThatFailsInAnyWayRefuses(t *testing.T) {
	t.Parallel()
	for want, authorizer := range map[string]decide.Authorizer{
		"not on call":  func(context.Context, agent.Decision) error { return errors.New("not on call") },
		"no rota":      func(context.Context, agent.Decision) error { panic("no rota") },
		"its own code": func(context.Context, agent.Decision) error { return agent.Errorf(agent.CodeNotFound, "its own code") },
		"deadline": func(ctx context.Context, _ agent.Decision) error {
			<-ctx.Done()
			return ctx.Err()
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			err := authorizer.Check(t.Context(), agent.Decision{})
			refusal, refused := errors.AsType[*agent.Error](err)
			if !refused || refusal.Code != agent.CodeUnauthorized || !strings.Contains(refusal.Reason, want) {
				t.Errorf("%s: got %v", want, err)
			}
		})
	}
}

func TestHostIsRetiredOnlyByASoundDecision(t *testing.T) {
	t.Parallel()
	onlyAnn := func(_ context.Context, d agent.Decision) error {
		if d.HostLoss.By != "ann" {
			return errors.New("only ann retires hosts")
		}
		return nil
	}
	w := calltest.Scripted(t, engine.Options{Authorize: onlyAnn})
	r := w.Start(w.InWorkspace("work"))
	host := w.Engine.Host.ID
	for _, c := range []struct {
		loss agent.HostLoss
		want agent.Code
	}{
		{agent.HostLoss{Host: "another", Evidence: "burnt", By: "ann"}, agent.CodeNotPending},
		{agent.HostLoss{Host: host, Evidence: "burnt", By: "bob"}, agent.CodeUnauthorized},
		{agent.HostLoss{Host: host, Evidence: " ", By: "ann"}, agent.CodeMalformed},
		{agent.HostLoss{Host: host, Evidence: "burnt", By: "ann"}, ""},
	} {
		if ack := coretest.Decide(r, wire.SignalHostLost, c.loss); ack.Code != c.want {
			t.Errorf("%+v got %+v", c.loss, ack)
		}
		w.Read(func(tx *store.Tx) {
			if retired := tx.HostRetired(host); retired != (c.want == "") {
				t.Errorf("after %+v, retired is %t", c.loss, retired)
			}
		})
	}
}
