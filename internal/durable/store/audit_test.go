package store

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/tools"
)

func TestAuditIsPagedAndFilteredAcrossDeletedRuns(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	began := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, tenant := range []string{"acme", "beta"} {
		begin(t, s, Run{Key: tenant, Scope: agent.Scope{Tenant: tenant}})
		write(t, s, func(tx *Tx) {
			for i, tool := range []string{"refund", "deploy", "refund"} {
				e := Effect{ID: fmt.Sprint(tenant, i), RunKey: tenant, Tool: tool, ApprovedBy: "ops", Started: began.Add(time.Duration(i/2) * time.Hour)}
				tx.MoveEffect(&e, Claimed, "")
				e.Receipt = new(tools.Result)
				tx.MoveEffect(&e, Settled, "")
			}
		})
	}
	write(t, s, func(tx *Tx) { tx.DeleteRun(tx.Run("acme")) })
	expect.NoError(t, s.Scrub(t.Context()))

	ids := func(tenant *string, filter agent.EffectFilter) (all []string) {
		for after := (Place{}); ; {
			page := get(t, s, func(tx *Tx) []Audited { return tx.Audit(tenant, filter, after, 2) })
			if len(page) == 0 {
				return all
			}
			for _, record := range page {
				expect.Equal(t, "who approved", record.Effect.ApprovedBy, "ops")
				expect.Equal(t, "deleted", record.Effect.Deleted, record.Effect.Tenant == "acme")
				all = append(all, record.ID)
				after = record.Place
			}
		}
	}
	expect.Equal(t, "all", ids(nil, agent.EffectFilter{}), []string{"acme0", "acme1", "beta0", "beta1", "acme2", "beta2"})
	expect.Equal(t, "a deleted tenant's refunds", ids(new("acme"), agent.EffectFilter{Tool: "refund"}), []string{"acme0", "acme2"})
	expect.Equal(t, "before a time", ids(new("beta"), agent.EffectFilter{To: began.Add(time.Hour)}), []string{"beta0", "beta1"})
	expect.Equal(t, "from a time", ids(nil, agent.EffectFilter{From: began.Add(time.Hour)}), []string{"acme2", "beta2"})
	expect.Equal(t, "sessions", get(t, s, func(tx *Tx) []string { return tx.TenantSessions("acme", "", 10) }), []string{"session of acme"})
}

func TestClaimWaitsForAPersonOnlyOnceItsRunHasEnded(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	owner := begin(t, s, Run{Key: "run", Scope: agent.Scope{Tenant: "acme"}})
	write(t, s, func(tx *Tx) {
		tx.PutQuestion(Question{RunKey: "run", Pending: agent.Pending{ID: "question", Since: time.Now()}})
	})
	expect.NoError(t, moveThrough(t, s, "doubt", Claimed, InDoubt))
	expect.NoError(t, moveThrough(t, s, "under way", Claimed))
	waiting := func(tenant string) (ids []string) {
		for _, item := range get(t, s, func(tx *Tx) []Awaiting { return tx.AwaitingPeople(&tenant, Place{}, 10) }) {
			ids = append(ids, item.ID)
		}
		return slices.Sorted(slices.Values(ids))
	}
	expect.Equal(t, "while it lives", waiting("acme"), []string{"doubt", "question"})
	expect.Equal(t, "another tenant's", waiting("beta"), nil)
	end(t, s, owner)
	expect.Equal(t, "after its end", waiting("acme"), []string{"doubt", "under way"})
}

func TestOutcomeIsNeverMoreThanIsKnown(t *testing.T) {
	harmless := &tools.Result{Failed: true, Harmless: proof.NothingHappened(proof.Rejected)}
	verdict := func(v agent.Verdict) *agent.Reconciliation { return &agent.Reconciliation{Verdict: v} }
	for want, effects := range map[agent.EffectOutcome][]Effect{
		agent.EffectUnknown:    {{State: Claimed}, {State: InDoubt}, {State: Void, Partial: true}, {State: Decided, Decision: verdict(agent.VerdictAbandon)}},
		agent.EffectNotApplied: {{State: Void}, {State: Settled, Receipt: harmless}, {State: Decided, Decision: verdict(agent.VerdictApplied), Receipt: harmless}},
		agent.EffectFailed:     {{State: Settled, Receipt: &tools.Result{Failed: true}}},
		agent.EffectApplied:    {{State: Decided, Decision: verdict(agent.VerdictApplied)}, {State: Decided, Decision: verdict(agent.VerdictNotApplied), Receipt: new(tools.Result)}},
	} {
		for i, e := range effects {
			expect.Equal(t, fmt.Sprint("outcome ", i), e.Outcome(), want)
		}
	}
}
