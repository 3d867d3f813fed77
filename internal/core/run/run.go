package run

import (
	"context"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/policy"
)

// Run is one task's handle on one run.
type Run struct {
	// Key names the run in the store. It is the same through resets, retries and continue-as-new.
	Key   string
	Plan  *plan.Plan
	Task  task.Task
	Store *store.Store

	keeper *Keeper
	// endsWithGap is set once the task has found records missing, and is only there to end the run.
	endsWithGap bool
}

// State is a run's records inside a transaction that may change them.
type State struct {
	Tx      *store.Tx
	Run     store.Run
	Session store.Session
}

// Owner identifies the task's execution to the store.
func (r *Run) Owner() store.Owner {
	owner := store.Owner{Key: r.Key, Execution: r.Task.Execution, Session: r.Plan.Session, Position: r.Task.Position}
	if r.endsWithGap {
		owner.Position = nil
	}
	return owner
}

// Change runs do on the run and its session, if the task may still work on them, and stores both.
func (r *Run) Change(ctx context.Context, do func(*State) error, expected ...store.Lookup) error {
	return r.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Expect(expected...)
		record, session, err := tx.Own(r.Owner())
		if err != nil {
			return err
		}
		if r.endsWithGap && !record.Gap {
			return store.ErrBehind // it has lost the record of the gap, too
		}
		s := &State{Tx: tx, Run: record, Session: session}
		if err := do(s); err != nil {
			return err
		}
		s.Run.Mark = tx.Mark(r.Key)
		s.save()
		return nil
	})
}

// Update is [Run.Change] for a change that cannot be refused.
func (r *Run) Update(ctx context.Context, do func(*State), expected ...store.Lookup) error {
	return r.Change(ctx, func(s *State) error {
		do(s)
		return nil
	}, expected...)
}

// LeaveMark gives the task a mark to return, though it has nothing else to commit.
func (r *Run) LeaveMark(ctx context.Context) error { return r.Update(ctx, func(*State) {}) }

// Tell queues a message from reckon itself for the run's model, unless one of this name was queued before.
func (r *Run) Tell(ctx context.Context, name, message string) error {
	return r.Update(ctx, func(s *State) { s.Tell(name, message) })
}

func (s *State) save() {
	s.Tx.PutRun(s.Run)
	s.Tx.PutSession(s.Session)
}

// Record reads the run's record.
func (r *Run) Record(ctx context.Context) (store.Run, error) {
	return store.GetOne(ctx, r.Store, func(tx *store.Tx) store.Run { return tx.Run(r.Key) })
}

// Peek has read look at the run's record, and at others in the same trip if they are expected.
func (r *Run) Peek(ctx context.Context, read func(*store.Tx, store.Run), expected ...store.Lookup) error {
	return r.Store.Peek(ctx, func(tx *store.Tx) {
		tx.Expect(expected...)
		read(tx, tx.Run(r.Key))
	})
}

// Session reads the record of the run's session.
func (r *Run) Session(ctx context.Context) (store.Session, error) {
	return store.GetOne(ctx, r.Store, func(tx *store.Tx) store.Session { return tx.Session(r.Plan.Session) })
}

func (r *Run) findRecord(ctx context.Context) (record store.Run, found bool, err error) {
	err = r.Store.Read(ctx, func(tx *store.Tx) error {
		record, found = tx.FindRun(r.Key)
		return nil
	})
	return record, found, err
}

// WillTryAgain reports whether another attempt at a call is going to follow the given one.
func (r *Run) WillTryAgain(ctx context.Context, attempt int) (bool, error) {
	record, err := r.Record(ctx)
	return err == nil && record.Live() && !record.Stopping && attempt < policy.MaxAttempts, err
}

// Redact takes the worker's secrets out of text.
func (r *Run) Redact(s string) string { return r.keeper.secrets.Redact(s) }

// Clean makes a tool's result fit to be stored.
func (r *Run) Clean(result tools.Result) tools.Result { return r.keeper.journal.Clean(result) }

// Rules are the permission rules that bind the run now.
func (r *Run) Rules() policy.Rules { return r.Plan.Rules(r.keeper.config.Permissions) }

// Context returns the messages that the run's model is shown.
func (r *Run) Context(s *State) []chat.Message {
	known, _ := r.keeper.contexts.Get(s.Session.ID) // with none, all is read
	current := s.Tx.Context(s.Session, known)
	if s.Tx.Err() == nil {
		r.keeper.contexts.Add(s.Session.ID, current, current.Size())
	}
	return current.Messages
}

// TenantMaySpend returns why the run's tenant may pay for nothing more this month, or nil.
func (r *Run) TenantMaySpend(s *State) *agent.Error {
	tenant := s.Run.Scope.Tenant
	limit, limited := policy.MonthlyCost(r.keeper.config.Tenants, tenant)
	if !limited {
		return nil
	}
	return policy.MaySpend(tenant, s.Tx.Spending(tenant, s.Tx.Now()), limit)
}

// Warn adds to the result's warnings.
func (s *State) Warn(warning string) {
	const most = 10
	if warnings := s.Run.Result.Warnings; len(warnings) < most && !slices.Contains(warnings, warning) {
		s.Run.Result.Warnings = append(warnings, warning)
	}
}

// ChargeLostCall charges, by its estimate, a model call that was sent and never answered.
func (s *State) ChargeLostCall() {
	if s.Run.InFlight != nil {
		s.Tx.Charge(&s.Run, *s.Run.InFlight)
		s.Run.InFlight = nil
	}
}

// ForgetCount voids the provider's last count of the context.
func (s *State) ForgetCount() {
	s.Run.Counted = 0
	s.Run.CountedMessages = 0
}
