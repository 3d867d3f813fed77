package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

// busy is a refusal that stands only while one of the holders' workflows is open.
type busy struct {
	reason  *agent.Error
	holders []store.Run
}

func (b *busy) Error() string { return b.reason.Error() }

// admit takes the session and the workspace, from runs that were terminated if need be. It
// returns the calls that earlier runs left open.
func (r *run) admit(ctx context.Context) (inherited []string, err error) {
	record, _, err := r.record(ctx)
	if err == nil && record.Key != "" {
		err = r.takeOver(ctx, record)
	}
	if err != nil {
		return nil, err
	}
	for {
		inherited, err = r.tryAdmission(ctx)
		held, blocked := errors.AsType[*busy](err)
		if !blocked {
			break
		}
		if freed, err := r.evictClosed(ctx, held.holders); err != nil {
			return nil, err
		} else if !freed {
			return nil, held.reason
		}
	}
	if err == nil {
		err = r.journal.Trails.Begin(r.plan.Session)
	}
	if err == nil && r.plan.Root != "" {
		err = r.showLocalGuides(ctx)
	}
	return inherited, err
}

// tryAdmission makes a new run inherit a gap if the store has lost earlier work of the session.
func (r *run) tryAdmission(ctx context.Context) (inherited []string, err error) {
	found, err := r.journal.Compare(ctx, r.plan.Session)
	if err != nil {
		return nil, err
	}
	err = r.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Lock(r.plan.Session)
		_, begun := tx.Run(r.key)
		if err := r.take(tx); err != nil {
			return err
		}
		if record, _ := tx.Run(r.key); found.Any() && !begun {
			effect.RecordGap(tx, record, found)
		}
		for _, e := range tx.OpenEffectsUnder(r.plan.Session) {
			id := e.Call.ID(e.RunKey)
			if (e.RunKey != r.key || e.Call.Kind == wire.KindGap) && !slices.Contains(inherited, id) {
				inherited = append(inherited, id)
			}
		}
		return nil
	})
	return inherited, err
}

func (r *run) take(tx *store.Tx) error {
	if _, begun := tx.Run(r.key); begun {
		record, _, err := tx.Own(r.owner())
		if errors.Is(err, store.ErrEnded) && record.Live() {
			return fmt.Errorf("%w: another execution was admitted meanwhile", store.ErrUnavailable)
		}
		return err
	}
	if link, _ := tx.Child(r.key); link.Result != nil {
		return store.ErrReported
	}
	p, scope := r.plan, r.plan.Request.Scope
	s := &state{Tx: tx, run: store.Run{
		Key: r.key, ID: r.task.WorkflowID, Session: p.Session, Scope: scope, Parent: p.Parent, Host: p.Host,
		Started: time.Now(), Executions: []string{r.task.Execution}, Planning: p.Request.Tools.Plan,
	}}
	if p.mutates() {
		s.run.Lease = p.Root
	}
	if parent, child := tx.Run(p.Parent); child {
		if s.run.Root = parent.Root; parent.Root == "" {
			s.run.Root = parent.Key
		}
	}
	var known bool
	if s.session, known = tx.Session(p.Session); known && scope.Session != "" && s.session.Scope != scope {
		return agent.Errorf(agent.CodeSessionCorrupt, "the record of session %s has another identity", p.Session)
	}
	if err := r.vacant(s); err != nil {
		return err
	}
	if refusal := r.tenantMaySpend(s); refusal != nil && p.Parent == "" {
		return refusal
	}
	s.session.ID, s.session.Scope, s.session.Owner = p.Session, scope, r.key
	if p.Host != "" {
		s.session.Host = p.Host
	}
	if s.session.Fresh {
		s.startFresh(r.recap(s, s.session.Head))
	}
	s.run.Began = s.session.Head
	tx.PutPlan(r.key, mustJSON(p))
	tx.Tell(r.key, "prompt", r.taskMessage(s))
	s.save()
	return tx.Advance(r.key, r.task.Position)
}

// vacant returns what stands in a new run's way, or nil.
func (r *run) vacant(s *state) error {
	refuse := func(code agent.Code, what string, holder store.Run) error {
		reason := agent.Errorf(code, "run %s has %s; wait for it, or `reckon resume` or `reckon cancel` it", holder.ID, what)
		reason.Holder = holder.ID
		return &busy{reason, []store.Run{holder}}
	}
	if owner, known := s.Run(s.session.Owner); known && owner.Live() {
		return refuse(agent.CodeSessionBusy, "the session", owner)
	}
	if holder, held := s.LeaseHolder(s.run); held {
		return refuse(agent.CodeWorkspaceBusy, "the workspace "+holder.Lease, holder)
	}
	limit, tenant := r.Config.MaxRunsPerTenant, s.run.Scope.Tenant
	if limit == 0 || s.run.Parent != "" {
		return nil
	}
	s.Lock("tenant " + tenant)
	peers := slices.DeleteFunc(s.LiveRuns(), func(other store.Run) bool { return other.Scope.Tenant != tenant || other.Parent != "" })
	if len(peers) >= limit {
		return &busy{agent.Errorf(agent.CodeTenantBusy, "tenant %q has %d live runs, the limit of max_runs_per_tenant", tenant, len(peers)), peers}
	}
	return nil
}

// evictClosed ends the runs whose workflows closed without doing so, and reports whether any had.
func (e *Engine) evictClosed(ctx context.Context, runs []store.Run) (freed bool, err error) {
	for _, record := range runs {
		if open, err := e.Cluster.Open(ctx, record); err != nil {
			return freed, err
		} else if open {
			continue
		}
		if err := e.auditClosed(ctx, record); err != nil {
			return freed, err
		}
		var result agent.Result
		err := e.Store.Write(ctx, func(tx *store.Tx) error {
			s := &state{Tx: tx}
			s.run, _ = tx.LockRun(record.Key)
			s.session, _ = tx.Session(record.Session)
			if s.run.Live() && slices.Equal(s.run.Executions, record.Executions) {
				s.end(agent.Errorf(agent.CodeTerminated, "the run's workflow was terminated or timed out"))
				s.save()
			}
			result = s.run.Result
			return nil
		})
		if err == nil && record.Parent != "" && result.Outcome != "" {
			err = e.reportOrphan(ctx, record, result)
		}
		if err != nil {
			return freed, err
		}
		freed = true
	}
	return freed, nil
}
