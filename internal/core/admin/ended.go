package admin

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// maxListedEffects bounds the open effects that a list shows of one run.
const maxListedEffects = 8

// ReadResult returns the result of a run whose workflow closed without one. It first ends the run
// in the store, since until then an activity that is under way could add to what is unresolved.
func (a *Admin) ReadResult(ctx context.Context, c Caller, in wire.ClosedRun) (agent.Result, error) {
	record, err := a.findRun(ctx, c, in.Run)
	if err == nil && record.Live() {
		_, err = a.Runs.EvictClosed(ctx, record)
	}
	if err != nil {
		return agent.Result{}, err
	}
	var result agent.Result
	err = a.Store.Read(ctx, func(tx *store.Tx) error {
		record = tx.Run(record.Key)
		result = record.Result
		result.Usage = spentSoFar(tx, record)
		return nil
	})
	switch {
	case err != nil:
		return result, err
	case record.Live():
		return result, agent.Errorf(agent.CodeConflict, "run %s is live again", record.ID)
	case !slices.Contains(record.Executions, in.Execution):
		// The result is an earlier execution's, and this one closed before it came to the store.
		result.Error = agent.Errorf(agent.CodeTerminated, "the run's workflow was terminated or timed out")
		result = policy.Judge(result)
	}
	for i, pending := range result.Unresolved {
		result.Unresolved[i].Arguments = a.Secrets.Redact(pending.Arguments)
	}
	return result, nil
}

// spentSoFar is a run's usage, with that of the descendants which have yet to report theirs. A
// terminated run does not wait for them.
func spentSoFar(tx *store.Tx, record store.Run) agent.Usage {
	usage := record.Usage
	for _, below := range tx.WithDescendants(record)[1:] {
		if !tx.HasReported(below.Key) {
			usage = policy.Sum(usage, below.Usage)
		}
	}
	return usage
}

// ListUnresolved returns a page of the ended runs that have open effects, their own or their
// descendants'. The terminated runs that the store takes for live are among them.
func (a *Admin) ListUnresolved(ctx context.Context, c Caller, after string) (wire.Page[agent.Status], error) {
	if after == "" {
		if err := a.evictWithOpenEffects(ctx, c); err != nil {
			return wire.Page[agent.Status]{}, err
		}
	}
	return store.Get(ctx, a.Store, func(tx *store.Tx) (page wire.Page[agent.Status]) {
		all := withOpenEffects(tx, c)
		var size int
		var last string
		for _, key := range slices.Sorted(maps.Keys(all)) {
			if key <= after || all[key].record.Live() {
				continue
			}
			status := a.statusOf(tx, all[key])
			status.Metadata = metadataOf(tx, key)
			size += len(plainjson.Must(status))
			if size > pageBytes && last != "" {
				page.Next = last
				break
			}
			page.Items = append(page.Items, status)
			last = key
		}
		return page
	})
}

func (a *Admin) evictWithOpenEffects(ctx context.Context, c Caller) error {
	live, err := store.Get(ctx, a.Store, func(tx *store.Tx) []store.Run {
		byKey := map[string]store.Run{}
		for _, acting := range tx.RunsWithOpenEffects() {
			for _, record := range tx.WithAncestors(acting) {
				if record.Live() && c.Sees(record.Scope.Tenant) {
					byKey[record.Key] = record
				}
			}
		}
		return slices.Collect(maps.Values(byKey))
	})
	if err == nil {
		_, err = a.Runs.EvictClosed(ctx, live...)
	}
	return err
}

// unresolvedRun is a run with the effects that are open in it and in its descendants.
type unresolvedRun struct {
	record store.Run
	open   []store.Effect
}

// withOpenEffects returns the runs that the caller may see, by key.
func withOpenEffects(tx *store.Tx, c Caller) map[string]unresolvedRun {
	all := map[string]unresolvedRun{}
	for _, open := range tx.OpenEffectsLeftBehind() {
		for _, record := range tx.WithAncestors(tx.Run(open.RunKey)) {
			if c.Sees(record.Scope.Tenant) {
				all[record.Key] = unresolvedRun{record: record, open: append(all[record.Key].open, open)}
			}
		}
	}
	return all
}

// statusOf presents an ended run, with only the outline of its result.
func (a *Admin) statusOf(tx *store.Tx, unresolved unresolvedRun) agent.Status {
	record := unresolved.record
	status := agent.Status{
		RunID:    record.ID,
		State:    agent.StateDone,
		Turn:     record.Step,
		Usage:    spentSoFar(tx, record),
		Refusals: []agent.Refusal{},
		Scope:    record.Scope,
		Host:     record.Host,
		Started:  record.Started,
		Result: &agent.Result{
			RunID:       record.ID,
			Outcome:     record.Result.Outcome,
			SideEffects: record.Result.SideEffects,
			Error:       record.Result.Error,
			Truncated:   true,
		},
	}
	for _, open := range unresolved.open[:min(len(unresolved.open), maxListedEffects)] {
		status.Pending = append(status.Pending, *a.Journal.Present(open))
	}
	return status
}

func metadataOf(tx *store.Tx, key string) map[string]string {
	var pinned plan.Plan
	encoded, _ := tx.FindPlan(key)
	_ = json.Unmarshal(encoded, &pinned) // a list does without what cannot be read
	return pinned.Request.Metadata
}
