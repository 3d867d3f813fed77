package sandbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

const (
	// ownerGrace is how late an owner may be before a worker stands in for it.
	ownerGrace = 5 * time.Second

	defaultPauseAfter = 5 * time.Minute
	defaultIdle       = 10 * time.Minute
)

// Tend does what a session's sandbox needs now. All that it does can be repeated.
func (m *Manager) Tend(ctx context.Context, t task.Task, in wire.TendInput) (wire.SandboxState, error) {
	if err := m.Runs.CheckStore(in.Store); err != nil {
		return wire.SandboxState{}, err
	}
	box, err := m.latest(ctx, in.Session)
	if err != nil || box.Generation == 0 {
		return wire.SandboxState{Phase: wire.PhaseClosed}, err
	}
	var state wire.SandboxState
	switch box.Phase {
	case wire.PhaseCreating:
		state.Next = time.Second
		err = m.watchCreate(ctx, box)
	case wire.PhaseUnknown:
		state, err = m.offerCandidates(ctx, box)
	case wire.PhaseReady, wire.PhaseClosing:
		state.Next, err = m.upkeep(ctx, &box, t.Attempt > 1)
	case wire.PhaseClosed:
	}
	state.Phase = box.Phase
	state.Generation = box.Generation
	state.SandboxID = box.ID
	state.Paused = box.Paused
	state.RunKey = box.RunKey
	return state, err
}

// watchCreate inspects a create that no run is left to inspect.
func (m *Manager) watchCreate(ctx context.Context, box store.Sandbox) error {
	if used, err := m.inUse(ctx, box.Session); used || err != nil {
		return err
	}
	create, err := m.Journal.Reload(ctx, box.Effect)
	if err == nil {
		_, err = m.Journal.Inspect(ctx, create, nil, create.Deadline)
	}
	return err
}

// inUse reports whether a run has the session. One that was terminated is ended first.
func (m *Manager) inUse(ctx context.Context, session string) (bool, error) {
	var holder store.Run
	var held bool
	err := m.Store.Read(ctx, func(tx *store.Tx) error {
		holder, held = tx.FindHolder(session)
		return nil
	})
	if err != nil || !held || !holder.Live() {
		return false, err
	}
	freed, err := m.Runs.EvictClosed(ctx, holder)
	return !freed, err
}

// upkeep renews, pauses or closes a sandbox, and returns how long it can then be left alone.
// After a try that was cut short, it may have been left paused under a run.
func (m *Manager) upkeep(ctx context.Context, box *store.Sandbox, cutShort bool) (time.Duration, error) {
	service, err := m.keeperOf(ctx, *box)
	if err != nil {
		return 0, err
	}
	if _, err := m.inUse(ctx, box.Session); err != nil {
		return 0, err
	}
	m.killTwins(ctx, service, *box)
	next, err := m.decideUpkeep(ctx, box)
	switch {
	case err != nil || box.Phase == wire.PhaseClosed:
		return 0, err
	case box.Phase == wire.PhaseClosing:
		return 0, m.Kill(ctx, box)
	case box.Paused:
		err = m.pause(ctx, service, *box)
	case cutShort:
		err = service.Resume(ctx, box.ID, m.lease())
	default:
		err = service.Renew(ctx, box.ID, m.lease())
	}
	if errors.Is(err, agent.ErrSandboxNotFound) {
		return 0, m.markClosed(ctx, box, func() { box.Vanished = box.Vanished || box.Phase == wire.PhaseReady })
	}
	return next, err
}

// decideUpkeep commits what is to be done before it is done, in turn with any run that takes the session.
func (m *Manager) decideUpkeep(ctx context.Context, box *store.Sandbox) (next time.Duration, err error) {
	err = m.change(ctx, box, func(tx *store.Tx) {
		if box.Phase != wire.PhaseReady {
			return
		}
		tx.ChargeSandbox(box)
		var need policy.SandboxNeed
		need, next = policy.Upkeep(m.use(tx, box.Session), time.Now())
		box.Paused = box.Paused || need == policy.PauseSandbox
		box.Due = time.Now().Add(next)
		if need == policy.CloseSandbox {
			box.Phase = wire.PhaseClosing
		} else {
			m.noteLease(box)
		}
	})
	return next, err
}

func (m *Manager) pause(ctx context.Context, service agent.SandboxProvider, box store.Sandbox) error {
	if err := service.Pause(ctx, box.ID); err != nil {
		return err
	}
	now, err := m.latest(ctx, box.Session)
	if err != nil || now.Paused {
		return err
	}
	return service.Resume(ctx, box.ID, m.lease()) // a run came back for it meanwhile
}

// use says how a session's sandbox is being used.
func (m *Manager) use(tx *store.Tx, session string) policy.SandboxUse {
	settings := m.Config.Sandboxes
	use := policy.SandboxUse{Lease: m.lease(), PauseAfter: cmp.Or(time.Duration(settings.PauseAfter), defaultPauseAfter)}
	holder, held := tx.FindHolder(session)
	if !held {
		use.Ended = time.Now() // the session has been deleted
		return use
	}
	use.Ended = holder.Ended
	if holder.Scope.Session != "" {
		use.Idle = cmp.Or(time.Duration(settings.Idle), defaultIdle)
	}
	use.WaitingSince = allWaitingSince(tx, holder)
	return use
}

// allWaitingSince returns since when a run and its live children, which share its sandbox, have all waited, or
// zero if one does not.
func allWaitingSince(tx *store.Tx, record store.Run) time.Time {
	open := tx.OpenEffects(record.Session)
	if slices.ContainsFunc(open, func(e store.Effect) bool { return e.State == store.Claimed }) {
		return time.Time{}
	}
	since := waitingSince(tx, record, open)
	if since.IsZero() && !waitsForChildren(tx, record) {
		return since
	}
	for key := range record.Reserved {
		child, began := tx.FindRun(key)
		if !began {
			return time.Time{}
		}
		if !child.Live() {
			continue
		}
		own := allWaitingSince(tx, child)
		if own.IsZero() {
			return own
		}
		if own.After(since) {
			since = own
		}
	}
	return since
}

// waitsForChildren reports whether a run with children has answered, or has a call that follows one.
func waitsForChildren(tx *store.Tx, record store.Run) bool {
	if len(record.Reserved) == 0 || record.InFlight != nil {
		return false
	}
	reply := tx.LastStep(record).Reply
	return reply.Final || slices.ContainsFunc(reply.Calls, func(call wire.Call) bool {
		result := tx.Call(call.ID(record.Key)).Result
		// A wait that has failed is over, though its result keeps the handle.
		return result != nil && result.Follow != nil && !result.Failed
	})
}

// waitingSince returns when a run began to wait for a person or a tool, or zero if it does not.
func waitingSince(tx *store.Tx, holder store.Run, open []store.Effect) time.Time {
	var began []time.Time
	for _, q := range tx.Unanswered(holder.Key) {
		began = append(began, q.Pending.Since)
	}
	for _, e := range open {
		if e.State == store.InDoubt || e.State == store.Waiting {
			began = append(began, e.Moved())
		}
	}
	if len(began) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(began, time.Time.Compare)
}

// Sweep looks after the sandboxes of some providers whose owner is late, because it was terminated
// or because nothing serves its task queue any more.
func (m *Manager) Sweep(ctx context.Context, providers []string) error {
	open, err := store.Get(ctx, m.Store, (*store.Tx).OpenSandboxes)
	for _, box := range open {
		exists := box.Phase == wire.PhaseReady || box.Phase == wire.PhaseClosing
		late := min(time.Since(box.Due), time.Since(box.Charged)) > ownerGrace
		if exists && late && slices.Contains(providers, box.Provider) {
			err = errors.Join(err, m.StandIn(ctx, box.Session))
		}
	}
	return err
}

// StandIn does an owner's work once, and leaves the rest to the owner.
func (m *Manager) StandIn(ctx context.Context, session string) error {
	brief, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if _, err := m.Tend(brief, task.Task{}, wire.TendInput{Session: session}); err != nil {
		m.Log.Info("a sandbox's upkeep is left to its owner", zap.String("session", session), m.Secrets.LogField(err))
	}
	return m.startOwner(ctx, session)
}
