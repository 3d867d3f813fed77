package turn

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/profile"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/wire"
)

// queuePatience is how long a turn waits for a slot before its workflow is told, and stops its clock.
const queuePatience = 30 * time.Second

// takeSlot returns the move to make instead if m, which is own or one of its fallbacks, cannot be called now.
func (t *turn) takeSlot(s *run.State, own, m profile.Model) *move {
	tenant := s.Run.Scope.Tenant
	now := s.Tx.Now()
	pause := t.asker.Models.Hold(tenant, m, s.Run.Key, now)
	if pause > 0 && s.Run.Outage.Hold(m.Name, pause, termsOf(s, own), now, rand.Float64()) {
		return &move{}
	}
	if t.slot != nil && t.slot.Name == m.Name {
		return nil
	}
	t.releaseSlot()
	if !m.Slots.TryTake(tenant) {
		return &move{queue: &m}
	}
	t.slot = &m
	return nil
}

func (t *turn) releaseSlot() {
	if t.slot != nil {
		t.slot.Slots.Release(t.run.Plan.Request.Scope.Tenant)
		t.slot = nil
	}
}

// awaitSlot holds nothing of the request meanwhile, so a long queue takes little memory.
func (t *turn) awaitSlot(ctx context.Context, m profile.Model) (move, error) {
	since := t.in.QueuedSince
	waiting := ctx
	if since.IsZero() {
		since = t.run.Store.Now()
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, queuePatience)
		defer cancel()
	}
	began := time.Now()
	taken := m.Slots.Take(waiting, t.run.Plan.Request.Scope.Tenant, since)
	t.queuedFor += time.Since(began)
	if taken {
		t.slot = &m
		return move{}, t.run.CheckWanted(ctx)
	}
	if ctx.Err() != nil || !t.in.CanPause {
		return move{}, ctx.Err()
	}
	record, err := t.run.Record(ctx)
	queued := agent.Outage{
		Reason:  fmt.Sprintf("the model call has had to queue, since the worker was at models.%s.max_concurrent", m.Name),
		Since:   since,
		NextTry: t.run.Store.Now(),
	}
	return move{reply: &wire.AskModelOutput{Pause: &wire.Pause{Outage: queued, Queued: true}, Usage: record.Usage}}, err
}
