package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/durable/trail"
	"github.com/reckon/reckon/internal/wire"
)

// enterToEnd is [Engine.enter] for a task that ends the run. Where the other refuses, this puts on
// record what the store may have lost, so that the run's result can say so.
func (e *Engine) enterToEnd(ctx context.Context, task Task, ref wire.Ref, silent []wire.SilentCall) (*run, error) {
	r, err := e.resume(ctx, task, ref)
	if err != nil {
		return nil, err
	}
	record, _, err := r.record(ctx)
	if err != nil {
		return nil, err
	}
	if record.Key == "" {
		return nil, e.whyMissing(ctx, ref.Key, task.Position)
	}
	if err := r.takeOver(ctx, record); err != nil {
		return r, err
	}
	gap, err := r.audit(ctx, wire.RunPosition{Marks: task.Position.Marks(), Silent: silent})
	if gap {
		r.task.Position = nil
	}
	return r, err
}

// audit holds the store against all else that is known of a live run, journals what is missing,
// and reports whether the run has a gap.
func (r *run) audit(ctx context.Context, known wire.RunPosition) (gap bool, err error) {
	for _, silent := range known.Silent {
		// Fenced first, the attempt cannot claim after it has been found not to have.
		if _, _, err := r.journal.Fence(ctx, r.key, silent.Call.ID(r.key), silent.Attempt); err != nil {
			return false, err
		}
	}
	found, err := r.journal.Compare(ctx, r.plan.Session)
	if err != nil {
		return false, err
	}
	lost := func(tx *store.Tx) bool {
		record, _ := tx.Run(r.key)
		return record.Gap || found.Any() || tx.Lacks(r.key, known.Marks...)
	}
	if gap, err = store.Get(ctx, r.Store, lost); err != nil {
		return false, err
	}
	if gap {
		return true, r.recordGap(ctx, found)
	}
	for _, silent := range known.Silent {
		if _, err := r.accountFor(ctx, silent, true); err != nil {
			return false, err
		}
	}
	return false, nil
}

// auditClosed audits a run that is live in the store though its workflow has closed. It may have
// been terminated, or it may have gone on to its end after the store's backup was taken.
func (e *Engine) auditClosed(ctx context.Context, record store.Run) error {
	if isHold(record) {
		return nil
	}
	r, err := e.about(ctx, record.Key)
	if err != nil {
		return err
	}
	known, err := e.Cluster.Position(ctx, record)
	if errors.Is(err, ErrNoHistory) {
		// Any call of the last step may have been sent.
		known, err = store.Get(ctx, e.Store, func(tx *store.Tx) wire.RunPosition { return worstCase(tx, record) })
	}
	if err != nil {
		return err
	}
	_, err = r.audit(ctx, known)
	return auditAgain(err)
}

// worstCase stands in for the position of a workflow that cannot say.
func worstCase(tx *store.Tx, record store.Run) (known wire.RunPosition) {
	step, _ := tx.Step(record.Key, record.Step)
	for _, call := range step.Reply.Calls {
		if call.MayAct() && record.Mark != "" {
			known.Silent = append(known.Silent, wire.SilentCall{Call: call, Marks: []string{record.Mark}})
		}
	}
	return known
}

func (r *run) recordGap(ctx context.Context, found effect.Discrepancy) error {
	return r.Store.Write(ctx, func(tx *store.Tx) error {
		record, known := tx.LockRun(r.key)
		if !known {
			return errMovedMeanwhile
		}
		unrecorded := func(entry trail.Entry) bool { return tx.Lacks(entry.RunKey, entry.Mark) }
		if !record.Gap || slices.ContainsFunc(found.Forgotten, unrecorded) {
			record.Gap = true
			tx.PutRun(record)
			effect.RecordGap(tx, record, found)
		}
		return nil
	})
}

// errMovedMeanwhile makes a task that ends a run begin again, with a new audit.
var errMovedMeanwhile = fmt.Errorf("%w: it lost records while the run was ending", store.ErrUnavailable)

// auditAgain keeps a loss that comes after the audit from ending a run unrecorded.
func auditAgain(err error) error {
	if errors.Is(err, store.ErrBehind) {
		return errMovedMeanwhile
	}
	return err
}

// accountFor makes sure that the journal covers a fenced attempt whose worker went silent. That the
// store shows no claim is proof only if the database has been up ever since, or if the one host
// that could have claimed has an intact trail with no such claim. Otherwise the attempt is in doubt.
//
// It returns the host that must be asked instead, unless that is away.
func (r *run) accountFor(ctx context.Context, silent wire.SilentCall, hostAway bool) (elsewhere string, err error) {
	var covered bool
	var witness string
	err = r.Store.Read(ctx, func(tx *store.Tx) error {
		covered = tx.UpSince(silent.Marks) || journalled(tx, r.key, silent)
		witness = r.soleClaimant(tx, silent.Call)
		return nil
	})
	if err != nil || covered {
		return "", err
	}
	if witness == r.Host && r.journal.Trails.Intact(r.plan.Session) {
		found, err := r.journal.Compare(ctx, r.plan.Session)
		if found.Any() {
			return "", store.ErrBehind
		}
		return "", err
	}
	if witness != "" && witness != r.Host && !hostAway {
		return witness, nil
	}
	return "", r.Store.Write(ctx, func(tx *store.Tx) error {
		record, _ := tx.LockRun(r.key)
		step, _ := tx.Step(r.key, silent.Call.Step)
		var arguments []byte
		if silent.Call.Kind == wire.KindTool && silent.Call.Index < len(step.Calls) {
			arguments = asJSON(step.Calls[silent.Call.Index].Arguments)
		}
		effect.RecordUnproven(tx, record, silent, arguments)
		return tx.Advance(r.key, r.task.Position)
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
func (r *run) soleClaimant(tx *store.Tx, call wire.Call) string {
	if call.InWorkspace && r.plan.Host != "" {
		return r.plan.Host
	}
	hosts := tx.Hosts()
	if len(hosts) == 1 && hosts[0].ID == r.Host {
		return r.Host
	}
	return ""
}

// endLostRun records a run of which the store has nothing, as ended with a gap.
func (e *Engine) endLostRun(ctx context.Context, task Task, in wire.FinishInput) (result agent.Result, err error) {
	p := &plan{Request: agent.Request{Scope: in.Scope}, Session: store.SessionID(in.Scope, in.Ref.Key)}
	if pinned, err := e.loadPlan(ctx, in.Ref.Key); err != nil {
		return result, err
	} else if pinned != nil {
		p = pinned
	}
	found, err := e.journal.Compare(ctx, p.Session)
	if err != nil {
		return result, err
	}
	err = e.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Lock(p.Session)
		if _, known := tx.Run(in.Ref.Key); known {
			return errMovedMeanwhile
		}
		record := store.Run{
			Key: in.Ref.Key, ID: task.WorkflowID, Session: p.Session, Scope: p.Request.Scope,
			Started: time.Now(), Executions: []string{task.Execution}, Gap: true,
		}
		if parent, child := tx.Run(p.Parent); child {
			record.Parent = parent.Key
			record.Root = cmp.Or(parent.Root, parent.Key)
		}
		if _, kept := tx.Session(p.Session); !kept {
			tx.PutSession(store.Session{ID: p.Session, Scope: record.Scope, Owner: record.Key})
		}
		tx.PutPlan(record.Key, mustJSON(p))
		effect.RecordGap(tx, record, found)
		// The session may be another run's by now, so its transcript is left alone.
		s := &state{Tx: tx, run: record}
		s.session, _ = tx.Session(p.Session)
		s.run.End()
		s.judge(store.ErrBehind, tx.RunEffects(record.Key))
		tx.PutRun(s.run)
		result = s.run.Result
		return nil
	})
	return result, err
}
