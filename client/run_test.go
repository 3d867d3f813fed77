package client

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

var (
	request = agent.Request{Prompt: "Go."}
	inDoubt = agent.Pending{ID: "e", Kind: agent.PendingEffect, Tool: "deploy"}
)

func TestRepeatedStartAttachesAndAnotherRequestConflicts(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		c := New(s, WithTaskQueue("mine"))
		for range 2 {
			_, err := c.Start(t.Context(), "fix", request)
			wantCode(t, "the same request", err, "")
		}
		_, err := c.Start(t.Context(), "fix", agent.Request{Prompt: "Stop."})
		wantCode(t, "another request", err, agent.CodeIDConflict)
		equal(t, "changes", s.changes, []string{"start AgentRun on mine"})
	})
}

func TestStartKnowsARunThatHasContinuedAsNewByItsDigest(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.add("fix", open, nil).input = []any{nil, map[string]string{"request_digest": wire.RequestDigest(request)}}
		_, err := New(s).Start(t.Context(), "fix", request)
		wantCode(t, "the same request", err, "")
		_, err = New(s).Start(t.Context(), "fix", agent.Request{Prompt: "Stop."})
		wantCode(t, "another request", err, agent.CodeIDConflict)
	})
}

func TestWorkflowOfAnotherKindIsNoRun(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		other := s.add("billing", open, nil)
		other.kind = "Billing"
		other.input = []any{request}
		_, err := New(s).Start(t.Context(), "billing", request)
		wantCode(t, "start", err, agent.CodeIDConflict)
		wantCode(t, "cancel", New(s).Get("billing").Cancel(t.Context()), agent.CodeNotFound)
		equal(t, "changes", s.changes, nil)
	})
}

func TestBadStartsNeverReachTheServer(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		c := New(s, WithTenant("acme"))
		for _, id := range []string{"two\nlines", "\x1b[2J", " padded", strings.Repeat("a", 201)} {
			_, err := c.Start(t.Context(), id, request)
			wantCode(t, id, err, agent.CodeInvalidRequest)
		}
		_, err := c.Start(t.Context(), "", agent.Request{})
		wantCode(t, "no prompt", err, agent.CodeInvalidRequest)
		_, err = c.Start(t.Context(), "", agent.Request{Prompt: "Go.", Scope: agent.Scope{Tenant: "other"}})
		wantCode(t, "another tenant", err, agent.CodeUnauthorized)
		_, err = c.Send(t.Context(), request)
		wantCode(t, "a message to no session", err, agent.CodeInvalidRequest)
		equal(t, "changes", s.changes, nil)
	})
}

func TestOnlyItsTenantSeesARunThatNoWorkerHasTaken(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		ctx := t.Context()
		own, err := New(s, WithTenant("acme")).Start(ctx, "", request)
		wantCode(t, "start", err, "")
		for _, tenant := range []string{"other", ""} {
			run := New(s, WithTenant(tenant)).Get(own.ID())
			_, statusErr := run.Status(ctx)
			_, waitErr := run.Wait(ctx)
			for i, err := range []error{
				statusErr,
				waitErr,
				run.Cancel(ctx),
				run.Approve(ctx, agent.Approval{}),
				run.Answer(ctx, agent.Answer{}),
				run.Steer(ctx, agent.Steer{}),
				run.Reconcile(ctx, agent.Reconciliation{}),
			} {
				wantCode(t, fmt.Sprint("method ", i), err, agent.CodeNotFound)
			}
		}
		wantCode(t, "its own tenant", own.Cancel(ctx), "")
		equal(t, "changes", s.changes, []string{"start AgentRun on reckon", "cancel " + own.ID()})
	})
}

func TestWaitGivesEveryOutcomeAsAResult(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		for _, code := range []agent.Code{agent.CodeChecksFailed, agent.CodeCanceled, agent.CodeEffectUnknown} {
			want := policy.Judge(agent.Result{Text: "so far", Error: agent.Errorf(code, "why")})
			s.add(string(code), failed, nil).result = want
			got, err := New(s).Get(string(code)).Wait(t.Context())
			wantCode(t, "wait", err, "")
			equal(t, "result", got, want)
		}
	})
}

func TestResultOfATerminatedRunComesFromTheStore(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.add("fix", terminated, nil)
		want := agent.Result{Outcome: agent.Unknown, Unresolved: []agent.Pending{inDoubt}}
		serve(s, wire.ReadResult, func(in wire.ClosedRun) (agent.Result, error) {
			equal(t, "run", in.Run, wire.RunName{ID: "fix", First: "first"})
			return want, nil
		})
		got, err := New(s).Get("fix").Wait(t.Context())
		wantCode(t, "wait", err, "")
		equal(t, "result", got, want)
	})
}

func TestTerminatedRunWithNoWorkerIsUnknownAndSaysWhatItLacks(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.unserved = true
		s.add("fix", terminated, &agent.Status{Pending: []agent.Pending{{Kind: agent.PendingApproval}, inDoubt}})
		began := time.Now()
		got, err := New(s).Get("fix").Wait(t.Context())
		wantCode(t, "wait", err, "")
		equal(t, "outcome", got.Outcome, agent.Unknown)
		equal(t, "unresolved", got.Unresolved, []agent.Pending{inDoubt})
		equal(t, "warned", strings.Contains(fmt.Sprint(got.Warnings), "no worker serves"), true)
		equal(t, "waited about a second", time.Since(began).Round(time.Second), time.Second)
	})
}

func TestStatusFallsBackOnTheMemoWithAWarning(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.add("fix", open, &agent.Status{State: agent.StateNeedsApproval, Turn: 3})
		live, err := New(s).Get("fix").Status(t.Context())
		wantCode(t, "with a worker", err, "")
		equal(t, "turn from the worker", live.Turn, 99)

		s.unserved = true
		last, err := New(s).Get("fix").Status(t.Context())
		wantCode(t, "with none", err, "")
		equal(t, "turn from the memo", last.Turn, 3)
		equal(t, "warnings", len(last.Warnings), 1)
	})
}

func TestMemoOfAnEarlierTryIsNotTakenForTheResult(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		memo := &agent.Status{State: agent.StateDone, Result: &agent.Result{Outcome: agent.Failed, SideEffects: agent.EffectsNone}}
		retried := New(s).lastKnown(s.info(s.add("retried", open, memo)))
		equal(t, "state of the next try", retried.State, agent.StateRunning)
		equal(t, "its result", retried.Result, nil)
		stopped := New(s).lastKnown(s.info(s.add("stopped", terminated, memo)))
		equal(t, "side effects of a try that was terminated", stopped.Result.SideEffects, agent.EffectsPossible)
	})
}

func TestRefusedDecisionIsAnErrorWithItsCode(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.add("fix", open, nil)
		s.ack = agent.Ack{Code: agent.CodeStaleDigest}
		wantCode(t, "verdict", New(s).Get("fix").Reconcile(t.Context(), agent.Reconciliation{}), agent.CodeStaleDigest)
		equal(t, "changes", s.changes, []string{"reconcile fix"})
	})
}

func TestEndedRunTakesOnlyAVerdict(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.add("fix", failed, nil)
		run := New(s).Get("fix")
		wantCode(t, "approval", run.Approve(t.Context(), agent.Approval{}), agent.CodeRunClosed)
		wantCode(t, "cancel", run.Cancel(t.Context()), "")
		verdict := agent.Reconciliation{Verdict: agent.VerdictApplied}
		wantCode(t, "verdict", run.Reconcile(t.Context(), verdict), "")
		equal(t, "changes", s.changes, []string{"start ReconcileRun on reckon"})
		equal(t, "input", s.runs[1].input, []any{plainjson.Must(wire.LateReconciliation{RunID: "fix", Reconciliation: verdict})})
	})
}

func TestTerminatedRunIsNotGivenTheEffectsOfTheNextWithItsID(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		awaited := s.info(s.add("fix", open, &agent.Status{Usage: agent.Usage{ModelCalls: 3}}))
		next := s.info(s.add("fix", open, &agent.Status{Pending: []agent.Pending{inDoubt}}))
		next.FirstRunId = "second"
		got := New(s).outline(awaited, next)
		equal(t, "unresolved", got.Unresolved, nil)
		equal(t, "model calls", got.Usage.ModelCalls, 3)
	})
}
