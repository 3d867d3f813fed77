package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/durable/trail"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/wire"
)

// errLostMeanwhile makes a task begin again, with a new audit.
var errLostMeanwhile = fmt.Errorf("%w: it lost records while a task was at work", store.ErrUnavailable)

// AuditAgain keeps a loss that comes after the audit from ending a run unrecorded.
func AuditAgain(err error) error {
	if errors.Is(err, store.ErrBehind) {
		return errLostMeanwhile
	}
	return err
}

// EnterToEnd is [Keeper.Enter] for a task that ends the run. Where the other refuses, this puts on
// record what the store may have lost, so that the run's result can say so. The run is nil only if
// the store has none; otherwise it comes with any error.
func (k *Keeper) EnterToEnd(ctx context.Context, t task.Task, ref wire.Ref, silent []wire.SilentCall) (*Run, error) {
	r, err := k.Load(ctx, t, ref)
	if err != nil {
		return nil, err
	}
	record, found, err := r.findRecord(ctx)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, k.whyMissing(ctx, ref.Key, t.Position)
	}
	if err := r.takeOver(ctx, record); err != nil {
		return r, err
	}
	r.endsWithGap, err = r.audit(ctx, wire.RunPosition{Marks: t.Position.Marks(), Silent: silent})
	return r, err
}

// audit holds the store against all else that is known of a live run, journals what is missing,
// and reports whether the run has a gap.
func (r *Run) audit(ctx context.Context, known wire.RunPosition) (gap bool, err error) {
	journal := r.keeper.journal
	for _, silent := range known.Silent {
		// Fenced first, the attempt cannot claim after it has been found not to have.
		if _, _, err := journal.Fence(ctx, r.Key, silent.Call.ID(r.Key), silent.Attempt); err != nil {
			return false, err
		}
	}
	found, err := journal.Compare(ctx, r.Plan.Session)
	if err != nil {
		return false, err
	}
	gap, err = store.Get(ctx, r.Store, func(tx *store.Tx) bool {
		record, kept := tx.FindRun(r.Key)
		return kept && record.Gap || found.Any() || tx.Lacks(r.Key, known.Marks...)
	})
	if err != nil {
		return false, err
	}
	if gap {
		return true, r.recordGap(ctx, found)
	}
	for _, silent := range known.Silent {
		if _, err := r.AccountFor(ctx, silent, true); err != nil {
			return false, err
		}
	}
	return false, nil
}

// auditClosed audits a run that is live in the store though its workflow has closed. It may have
// been terminated, or it may have gone on to its end after the store's backup was taken.
func (k *Keeper) auditClosed(ctx context.Context, record store.Run) error {
	if IsHold(record.ID) {
		return nil
	}
	r, err := k.Visit(ctx, record.Key)
	if err != nil {
		return err
	}
	known, err := k.cluster.Position(ctx, record)
	if errors.Is(err, task.ErrNoHistory) {
		known, err = store.Get(ctx, k.store, func(tx *store.Tx) wire.RunPosition { return worstCase(tx, record) })
	}
	if err != nil {
		return err
	}
	_, err = r.audit(ctx, known)
	return AuditAgain(err)
}

// worstCase stands in for the position of a workflow that cannot say: any call of the last step, or
// that was postponed, may have been sent.
func worstCase(tx *store.Tx, record store.Run) wire.RunPosition {
	var known wire.RunPosition
	for _, call := range slices.Concat(record.Postponed, tx.LastStep(record).Reply.Calls) {
		if call.MayAct() && record.Mark != "" {
			known.Silent = append(known.Silent, wire.SilentCall{Call: call, Marks: []string{record.Mark}})
		}
	}
	return known
}

func (r *Run) recordGap(ctx context.Context, found effect.Discrepancy) error {
	return r.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Lock(r.Plan.Session)
		record, known := tx.FindRun(r.Key)
		if !known {
			return errLostMeanwhile
		}
		unrecorded := func(entry trail.Entry) bool { return tx.Lacks(entry.RunKey, entry.Mark) }
		if !record.Gap || slices.ContainsFunc(found.Forgotten, unrecorded) {
			record.Gap = true
			tx.PutRun(record)
			effect.RecordGap(tx, record, found)
		}
		// Only this host may know of the gap, so Temporal must be able to tell if that is lost too.
		tx.MoveHere(r.Key, r.Task.Position)
		return nil
	})
}

// AccountFor makes sure that the journal covers an attempt whose worker went silent. That the store
// shows no claim is proof only if the database has been up ever since, or if the one host that could
// have claimed has an intact trail with no such claim. Otherwise the attempt is in doubt.
//
// It returns the host that must be asked instead, unless that is away.
func (r *Run) AccountFor(ctx context.Context, silent wire.SilentCall, hostAway bool) (elsewhere string, err error) {
	var covered bool
	var witness string
	err = r.Store.Read(ctx, func(tx *store.Tx) error {
		covered = tx.UpSince(silent.Marks) || journalled(tx, r.Key, silent)
		witness = r.soleClaimant(tx, silent.Call)
		return nil
	})
	if err != nil || covered {
		return "", err
	}
	journal := r.keeper.journal
	if witness == r.keeper.host && journal.Trails.Intact(r.Plan.Session) {
		found, err := journal.Compare(ctx, r.Plan.Session)
		if found.Any() {
			return "", store.ErrBehind
		}
		return "", err
	}
	if witness != "" && witness != r.keeper.host && !hostAway {
		return witness, nil
	}
	return "", r.recordUnproven(ctx, silent)
}

func (r *Run) recordUnproven(ctx context.Context, silent wire.SilentCall) error {
	return r.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Lock(r.Plan.Session)
		record, known := tx.FindRun(r.Key)
		if !known {
			return store.ErrBehind
		}
		var arguments json.RawMessage
		step, replied := tx.FindStep(r.Key, silent.Call.Step)
		if replied && silent.Call.Kind == wire.KindTool && silent.Call.Index < len(step.Calls) {
			arguments = step.Calls[silent.Call.Index].ArgumentsAsJSON()
		}
		effect.RecordUnproven(tx, record, silent, arguments)
		return tx.Advance(r.Key, r.Task.Position)
	})
}

// journalled reports whether the store has an attempt's claim, or the call's result.
func journalled(tx *store.Tx, key string, silent wire.SilentCall) bool {
	id := silent.Call.ID(key)
	return tx.Call(id).Result != nil || slices.ContainsFunc(tx.CallEffects(id), func(e store.Effect) bool {
		asked := e.Receipt != nil && e.Receipt.Question != nil // and so has another claim to make
		return e.Tool == silent.Call.Tool && e.Attempt >= silent.Attempt && !asked
	})
}

// soleClaimant returns the only host that could have taken a call, or "".
func (r *Run) soleClaimant(tx *store.Tx, call wire.Call) string {
	if call.InWorkspace && r.Plan.Host != "" {
		return r.Plan.Host
	}
	hosts := tx.Hosts()
	if len(hosts) == 1 && hosts[0].ID == r.keeper.host {
		return r.keeper.host
	}
	return ""
}

// endLostRun records a run of which the store has nothing, as ended with a gap.
func (k *Keeper) endLostRun(ctx context.Context, t task.Task, key string, scope agent.Scope) (agent.Result, error) {
	p, err := k.FindPlan(ctx, key)
	if err != nil {
		return agent.Result{}, err
	}
	if p == nil {
		p = &plan.Plan{Request: agent.Request{Scope: scope}, Session: store.SessionID(scope, key)}
	}
	found, err := k.journal.Compare(ctx, p.Session)
	if err != nil {
		return agent.Result{}, err
	}
	record := store.Run{
		Key:        key,
		ID:         t.WorkflowID,
		Session:    p.Session,
		Scope:      p.Request.Scope,
		Started:    time.Now(),
		Executions: []string{t.Execution},
		Gap:        true,
	}
	err = k.store.Write(ctx, func(tx *store.Tx) error {
		tx.Lock(p.Session)
		if _, known := tx.FindRun(key); known {
			return errLostMeanwhile
		}
		if parent, known := tx.FindRun(p.Parent); known {
			record.Parent = parent.Key
			record.Root = parent.RootKey()
		}
		if _, kept := tx.FindSession(p.Session); !kept {
			tx.PutSession(store.Session{ID: p.Session, Scope: record.Scope, Owner: key})
		}
		tx.PutPlan(key, plainjson.Must(p))
		effect.RecordGap(tx, record, found)
		// The session may be another run's by now, so its transcript is left alone.
		s := &State{Tx: tx, Run: record, Session: tx.Session(p.Session)}
		s.Run.End()
		s.judge(store.ErrBehind, tx.RunEffects(key))
		tx.PutRun(s.Run)
		record = s.Run
		return nil
	})
	return record.Result, err
}
