package engine

import (
	"cmp"
	"context"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
)

func (d *decision) loseHost(ctx context.Context) error {
	var loss agent.HostLoss
	if err := read(d, &loss, &loss.Host); err != nil {
		return err
	}
	if loss.Host != d.addressee.Host {
		return agent.Errorf(agent.CodeNotPending, "the run's workspace is not on host %q", loss.Host)
	}
	if err := d.authorize(ctx, agent.Decision{HostLoss: &loss}); err != nil {
		return err
	}
	return d.retire(ctx, loss)
}

// retire fences a host for good.
func (e *Engine) retire(ctx context.Context, loss agent.HostLoss) error {
	if strings.TrimSpace(loss.Evidence) == "" {
		return agent.Errorf(agent.CodeMalformed, "evidence is empty; say how you know that the host is gone")
	}
	return e.Store.Write(ctx, func(tx *store.Tx) error {
		tx.UpdateHost(loss.Host, func(host *store.Host) { host.Lost = cmp.Or(host.Lost, &loss) })
		return nil
	})
}
