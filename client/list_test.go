package client

import (
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

func listed(t *testing.T, c *Client, filter Filter) (ids []string, statuses []agent.Status) {
	t.Helper()
	statuses, err := drain(c.List(t.Context(), filter))
	wantCode(t, "list", err, "")
	for _, status := range statuses {
		ids = append(ids, status.RunID)
	}
	return ids, statuses
}

func endedAs(outcome agent.Outcome) *agent.Status {
	return &agent.Status{State: agent.StateDone, Result: &agent.Result{Outcome: outcome, Truncated: true}}
}

func TestListShowsEachRunOnceAndOnlyToItsTenant(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.add("a", open, nil).scope.Tenant = "acme"
		s.add("b", open, nil).scope.Tenant = "other"
		s.add("a", completed, endedAs(agent.Succeeded)).scope.Tenant = "acme"
		all, _ := listed(t, New(s), Filter{})
		equal(t, "for an operator", all, []string{"a", "b"})
		own, _ := listed(t, New(s, WithTenant("acme")), Filter{})
		equal(t, "for a tenant", own, []string{"a"})
		foreign, _ := listed(t, New(s, WithTenant("acme")), Filter{Tenant: "other"})
		equal(t, "for a tenant that names another", foreign, nil)
		done, _ := listed(t, New(s), Filter{State: agent.StateDone})
		equal(t, "by the state of an earlier execution", done, nil)
	})
}

func TestListFiltersWithoutSearchAttributes(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.unindexed = true
		s.add("a", open, nil).scope.Session = "one"
		s.add("b", open, nil).scope.Session = "two"
		ids, _ := listed(t, New(s), Filter{Session: "two"})
		equal(t, "runs", ids, []string{"b"})
	})
}

func TestNameWithAQuoteStaysOutOfTheQuery(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.add("a", open, nil).scope.Tenant = "o'brien"
		s.add("b", open, nil)
		ids, _ := listed(t, New(s), Filter{Tenant: "o'brien"})
		equal(t, "runs", ids, []string{"a"})
		equal(t, "in the query", strings.Contains(s.queries[0], "brien"), false)
	})
}

func TestWhatNeedsReconciliationIncludesEndedRuns(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.add("parked", open, &agent.Status{State: agent.StateNeedsReconciliation})
		s.add("busy", open, nil)
		ended := func(id string, age time.Duration) agent.Status {
			status := *endedAs(agent.Unknown)
			status.RunID = id
			status.Started = time.Now().Add(-age)
			status.Pending = []agent.Pending{inDoubt}
			return status
		}
		serveList(s, wire.ListUnresolved, ended("old", time.Hour), ended("parked", 0), ended("new", time.Minute))
		ids, statuses := listed(t, New(s), Filter{State: agent.StateNeedsReconciliation})
		equal(t, "runs", ids, []string{"parked", "new", "old"})
		equal(t, "unresolved", statuses[1].Result.Unresolved, []agent.Pending{inDoubt})
	})
}

func TestEffectThatHasBeenReconciledIsNoLongerListed(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.add("a", terminated, &agent.Status{Pending: []agent.Pending{inDoubt}})
		s.add("b", terminated, nil)
		serveList(s, wire.ListUnresolved)
		_, statuses := listed(t, New(s), Filter{})
		equal(t, "unresolved", statuses[0].Result.Unresolved, nil)
		equal(t, "questions to the store", len(s.consoles), 1)
	})
}

func TestWithoutTheStoreEveryRunInDoubtIsListedWithAWarning(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.unserved = true
		s.add("terminated", terminated, nil)
		s.add("succeeded", completed, endedAs(agent.Succeeded))
		s.add("clean", failed, endedAs(agent.Canceled)).result = agent.Result{Outcome: agent.Canceled}
		s.add("open", failed, endedAs(agent.Unknown)).result = agent.Result{Outcome: agent.Unknown, Unresolved: []agent.Pending{inDoubt}}
		ids, statuses := listed(t, New(s), Filter{State: agent.StateNeedsReconciliation})
		equal(t, "runs", ids, []string{"terminated", "open"})
		for _, status := range statuses {
			equal(t, "warnings of "+status.RunID, len(status.Result.Warnings), 1)
		}
	})
}
