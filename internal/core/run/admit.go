package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/media"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

// Admit takes the session and the workspace, from runs that were terminated if need be. It returns
// the calls that earlier runs left open.
func (r *Run) Admit(ctx context.Context) (inherited []string, err error) {
	record, begun, err := r.findRecord(ctx)
	if err == nil && begun {
		err = r.takeOver(ctx, record)
	}
	if err != nil {
		return nil, err
	}
	err = r.keeper.Unhindered(ctx, func() (err error) {
		inherited, err = r.tryAdmission(ctx)
		return err
	})
	if err != nil {
		return inherited, err
	}
	if err := r.keeper.journal.Trails.Begin(r.Plan.Session); err != nil {
		return inherited, err
	}
	return inherited, r.showFirstGuides(ctx)
}

// tryAdmission makes a new run inherit a gap if the store has lost earlier work of the session.
func (r *Run) tryAdmission(ctx context.Context) (inherited []string, err error) {
	found, err := r.keeper.journal.Compare(ctx, r.Plan.Session)
	if err != nil {
		return nil, err
	}
	err = r.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Lock(r.Plan.Session)
		if err := r.beginOrResume(tx, found); err != nil {
			return err
		}
		for _, e := range tx.OpenEffectsUnder(r.Plan.Session) {
			id := e.Call.ID(e.RunKey)
			if (e.RunKey != r.Key || e.Call.Kind == wire.KindGap) && !slices.Contains(inherited, id) {
				inherited = append(inherited, id)
			}
		}
		return nil
	})
	return inherited, err
}

func (r *Run) beginOrResume(tx *store.Tx, found effect.Discrepancy) error {
	if _, begun := tx.FindRun(r.Key); begun {
		record, _, err := tx.Own(r.Owner())
		if errors.Is(err, store.ErrEnded) && record.Live() {
			return fmt.Errorf("%w: another execution was admitted meanwhile", store.ErrUnavailable)
		}
		return err
	}
	if tx.HasReported(r.Key) {
		return store.ErrReported
	}
	s := &State{Tx: tx, Run: r.newRecord(tx)}
	if err := r.begin(s); err != nil {
		return err
	}
	if found.Any() {
		effect.RecordGap(tx, s.Run, found)
	}
	return nil
}

func (r *Run) newRecord(tx *store.Tx) store.Run {
	p := r.Plan
	record := store.Run{
		Key:        r.Key,
		ID:         r.Task.WorkflowID,
		Session:    p.Session,
		Scope:      p.Request.Scope,
		Parent:     p.Parent,
		Host:       p.Host,
		Started:    time.Now(),
		Executions: []string{r.Task.Execution},
		Planning:   p.Request.Tools.Plan,
	}
	if p.MayChangeWorkspace() {
		record.Lease = p.Root
	}
	if p.Parent != "" {
		record.Root = tx.Run(p.Parent).RootKey()
	}
	return record
}

// begin gives a new run its session, and stores its plan and its prompt.
func (r *Run) begin(s *State) error {
	p := r.Plan
	scope := p.Request.Scope
	session, known := s.Tx.FindSession(p.Session)
	if known && scope.Session != "" && session.Scope != scope {
		return agent.Errorf(agent.CodeSessionCorrupt, "the record of session %s has another identity", p.Session)
	}
	s.Session = session
	if err := r.refuseRepeat(s); err != nil {
		return err
	}
	if err := r.makeRoom(s); err != nil {
		return err
	}
	s.Session.ID = p.Session
	s.Session.Scope = scope
	s.Session.Owner = r.Key
	s.Session.Host = cmp.Or(p.Host, s.Session.Host)
	if p.Replay != nil {
		return r.beginReplay(s)
	}
	if err := r.joinConversation(s); err != nil {
		return err
	}
	if s.Session.Fresh {
		s.StartFresh(r.Recap(s, s.Session.Head))
	}
	s.Run.Began = s.Session.Head
	message, err := r.taskMessage(s)
	if err != nil {
		return err
	}
	s.Tx.PutPlan(r.Key, plainjson.Must(p))
	s.Tx.Tell(r.Key, "prompt", message)
	s.save()
	return s.Tx.Advance(r.Key, r.Task.Position)
}

// makeRoom takes the workspace, unless something stands in the new run's way.
func (r *Run) makeRoom(s *State) error {
	if owner, known := s.Tx.FindRun(s.Session.Owner); known && owner.Live() {
		return heldBy(owner, agent.CodeSessionBusy, "the session")
	}
	if holder, held := s.Tx.TakeLease(s.Run); held {
		return heldBy(holder, agent.CodeWorkspaceBusy, "the workspace "+holder.Lease)
	}
	if s.Run.Parent != "" {
		return nil // a tenant's limits have let its root in
	}
	tenant := s.Run.Scope.Tenant
	if limit := r.keeper.config.MaxRunsPerTenant; limit > 0 {
		s.Tx.Lock("tenant " + tenant)
		if s.Tx.CountLiveRunsOf(tenant, limit) >= limit {
			peers := s.Tx.LiveRunsOf(tenant)
			reason := agent.Errorf(agent.CodeTenantBusy, "tenant %q has %d live runs, the limit of max_runs_per_tenant", tenant, len(peers))
			return &Busy{Reason: reason, Holders: peers}
		}
	}
	if refusal := r.TenantMaySpend(s); refusal != nil {
		return refusal
	}
	return nil
}

func heldBy(holder store.Run, code agent.Code, what string) *Busy {
	reason := agent.Errorf(code, "run %s has %s; wait for it, or `reckon resume` or `reckon cancel` it", holder.ID, what)
	reason.Holder = holder.ID
	return &Busy{Reason: reason, Holders: []store.Run{holder}}
}

// taskMessage returns a request's prompt as a message, and keeps the files attached to it as artifacts.
func (r *Run) taskMessage(s *State) (chat.Message, error) {
	request := r.Plan.Request
	message := chat.Message{Role: chat.User, Text: r.Redact(request.Prompt), Images: request.Images, Keep: true}
	for _, attachment := range request.Attachments {
		file, content, err := media.Attached(text.Printable(attachment.Name), attachment.URL)
		if err != nil {
			return message, plan.Invalid("attachment %q: %v", attachment.Name, err)
		}
		if content != nil {
			file.Artifact = s.Tx.PutArtifact(s.Session.ID, content)
		}
		message.Media = append(message.Media, file)
	}
	return message, nil
}
