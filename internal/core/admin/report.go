package admin

import (
	"context"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

// ReadReport returns what the store knows of a run, besides its transcript.
func (a *Admin) ReadReport(ctx context.Context, c Caller, name wire.RunName) (agent.Report, error) {
	report := agent.Report{Decisions: []agent.Decided{}, Children: []agent.Status{}}
	record, err := a.findRun(ctx, c, name)
	if err != nil {
		return report, err
	}
	r, err := a.Runs.Visit(ctx, record.Key)
	if err != nil {
		return report, err
	}
	err = a.Store.Read(ctx, func(tx *store.Tx) error {
		tree := tx.WithDescendants(tx.Run(record.Key))
		report.Status = a.storedStatus(tx, tree[0])
		for _, member := range tree {
			report.Decisions = append(report.Decisions, tx.Decisions(member.Key)...)
			if member.Parent == record.Key && len(report.Children) < pageItems {
				report.Children = append(report.Children, outline(a.storedStatus(tx, member)))
			}
		}
		return nil
	})
	report.Status.Metadata = r.Plan.Request.Metadata
	report.Status.Warnings = r.Plan.Warnings
	report.Status.Guarantees = r.Plan.Guarantees
	slices.SortFunc(report.Decisions, func(a, b agent.Decided) int { return a.Time.Compare(b.Time) })
	report.Decisions = report.Decisions[max(len(report.Decisions)-pageItems, 0):]
	return report, err
}

func (a *Admin) storedStatus(tx *store.Tx, record store.Run) agent.Status {
	status := agent.Status{
		RunID:    record.ID,
		Turn:     record.Step,
		Usage:    spentSoFar(tx, record),
		Refusals: []agent.Refusal{},
		Pending:  a.waiting(tx, record),
		Scope:    record.Scope,
		Host:     record.Host,
		Started:  record.Started,
	}
	waitsFor := func(kinds ...agent.PendingKind) bool {
		return slices.ContainsFunc(status.Pending, func(p agent.Pending) bool { return slices.Contains(kinds, p.Kind) })
	}
	switch {
	case !record.Live():
		status.State = agent.StateDone
		status.Result = &record.Result
		status.Result.Unresolved = status.Pending
	case waitsFor(agent.PendingEffect, agent.PendingSandbox):
		status.State = agent.StateNeedsReconciliation
	case waitsFor(agent.PendingApproval, agent.PendingQuestion):
		status.State = agent.StateNeedsApproval
	case waitsFor(agent.PendingTool):
		status.State = agent.StateWaitingForTool
	default:
		status.State = agent.StateRunning
	}
	return status
}

// waiting returns what a live run waits for, with its descendants and from earlier runs of its
// session. Of one that has ended, it returns what that has left open.
func (a *Admin) waiting(tx *store.Tx, record store.Run) []agent.Pending {
	all := []agent.Pending{}
	members := map[string]bool{}
	for _, member := range tx.WithDescendants(record) {
		members[member.Key] = true
		if member.Live() {
			for _, q := range tx.Unanswered(member.Key) {
				all = append(all, q.Pending)
			}
		}
	}
	for _, open := range tx.OpenEffectsUnder(record.Session) {
		underWay := open.State == store.Claimed && tx.Run(open.RunKey).Live()
		if !underWay && (record.Live() || members[open.RunKey]) {
			all = append(all, *a.Journal.Present(open))
		}
	}
	return all
}

func outline(status agent.Status) agent.Status {
	status.Pending = []agent.Pending{}
	if result := status.Result; result != nil {
		status.Result = &agent.Result{RunID: result.RunID, Outcome: result.Outcome, SideEffects: result.SideEffects, Error: result.Error, Truncated: true}
	}
	return status
}
