package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/dispatch"
	"github.com/reckon/reckon/internal/core/jobs"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

const (
	sweepEvery = time.Second
	// thoroughEvery counts the sweeps from one that asks Temporal to the next.
	thoroughEvery = 10
	// dutyTerm outlasts the time between two of those.
	dutyTerm = 15 * time.Second

	runsDuty = "runs"
)

// Sweeper looks after what no activity is waiting for: receipts that were left in the spool,
// background jobs, effects whose owner has died, and runs that were terminated.
//
// Each worker sweeps what is on its own host. What is on none is a duty, which one host at a time
// has: the trees of runs, and the sandboxes of each provider. Only one goroutine may use a Sweeper.
type Sweeper struct {
	engine    *Engine
	revisiter *dispatch.Revisiter

	hasRunsDuty bool
	// providers are those whose sandboxes are this host's duty.
	providers []string
	// audited is the last uptime of the store in which the live runs were checked.
	audited string
	// listed is when Temporal was last asked for the runs that were terminated.
	listed time.Time
}

// NewSweeper returns one that has no duties yet.
func (e *Engine) NewSweeper() *Sweeper {
	return &Sweeper{engine: e, revisiter: e.Dispatcher.NewRevisiter()}
}

// Run sweeps until ctx ends. It returns an error only if the host has been retired or taken over,
// and the worker must then stop.
func (s *Sweeper) Run(ctx context.Context) error {
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	for tick := 0; ; tick++ {
		thorough := tick%thoroughEvery == 0
		var unannounced error
		if thorough {
			unannounced = s.engine.Host.Announce(ctx)
		}
		if reason, refused := errors.AsType[*agent.Error](unannounced); refused && reason.Code == agent.CodeHostLost {
			return reason
		}
		if err := errors.Join(unannounced, s.Sweep(ctx, thorough)); err != nil && ctx.Err() == nil {
			level := zap.DebugLevel // what lasts is met again by the next thorough one
			if thorough {
				level = zap.WarnLevel
			}
			s.engine.options.Log.Log(level, "the sweep failed, and will be tried again", s.engine.Secrets.LogField(err))
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
	}
}

// Sweep sweeps once. A thorough sweep also sees to the duties, and asks Temporal which runs have closed.
func (s *Sweeper) Sweep(ctx context.Context, thorough bool) error {
	e := s.engine
	var problems []error
	if thorough {
		problems = append(problems, s.takeDuties(ctx), s.evictWithWorkLeft(ctx), s.doDuties(ctx), e.team.ExpireCopies(ctx))
	}
	problems = append(problems, e.journal.Sweep(ctx), s.sweepJobs(ctx), s.revisiter.Revisit(ctx, s.openEffects))
	return errors.Join(problems...)
}

func (s *Sweeper) takeDuties(ctx context.Context) error {
	e := s.engine
	var hasRunsDuty bool
	var providers []string
	err := e.Store.Write(ctx, func(tx *store.Tx) error {
		hasRunsDuty = tx.TakeDuty(runsDuty, e.Host.ID, dutyTerm)
		for _, name := range e.Sandboxes.Providers.Usable() {
			if tx.TakeDuty(e.Sandboxes.Providers.Duty(name), e.Host.ID, dutyTerm) {
				providers = append(providers, name)
			}
		}
		return nil
	})
	if err == nil {
		s.hasRunsDuty = hasRunsDuty
		s.providers = providers
	}
	return err
}

func (s *Sweeper) doDuties(ctx context.Context) error {
	var problems []error
	if s.hasRunsDuty {
		problems = append(problems, s.engine.team.Sweep(ctx), s.auditOnceAnUptime(ctx), s.sweepTerminated(ctx))
	}
	if len(s.providers) > 0 {
		problems = append(problems, s.engine.Sandboxes.Sweep(ctx, s.providers))
	}
	return errors.Join(problems...)
}

func (s *Sweeper) auditOnceAnUptime(ctx context.Context) error {
	uptime, err := store.Get(ctx, s.engine.Store, (*store.Tx).Uptime)
	if err != nil || uptime == s.audited {
		return err
	}
	if err := s.engine.Runs.EvictRestored(ctx); err != nil {
		return err
	}
	s.audited = uptime
	return nil
}

// evictWithWorkLeft notices the terminated runs that have left work running here. The rest cost
// nothing until a new run wants their session or workspace.
func (s *Sweeper) evictWithWorkLeft(ctx context.Context) error {
	e := s.engine
	runs, err := store.Get(ctx, e.Store, func(tx *store.Tx) []store.Run {
		keys := s.keysWithJobs(tx)
		for _, open := range tx.OpenEffectsOn(e.Host.ID) {
			if open.State == store.Claimed {
				keys = append(keys, open.RunKey)
			}
		}
		return slices.DeleteFunc(loadRuns(tx, keys), func(record store.Run) bool { return !record.Live() })
	})
	if err == nil {
		_, err = e.Runs.EvictClosed(ctx, runs...)
	}
	return err
}

func (s *Sweeper) sweepJobs(ctx context.Context) error {
	runs, err := store.Get(ctx, s.engine.Store, func(tx *store.Tx) []store.Run { return loadRuns(tx, s.keysWithJobs(tx)) })
	for _, record := range runs {
		err = errors.Join(err, jobs.Sweep(ctx, s.engine.Runs, record))
	}
	return err
}

// keysWithJobs returns the runs with background jobs that this worker is to look at.
func (s *Sweeper) keysWithJobs(tx *store.Tx) []string {
	var keys []string
	for _, running := range tx.RunningJobsOn(s.engine.Host.ID) {
		keys = append(keys, running.RunKey)
	}
	if len(s.providers) == 0 {
		return keys
	}
	for _, running := range tx.RunningJobsOn("") {
		if box, ours := s.sandboxOf(tx, running.Session); ours && box.Phase == wire.PhaseReady && !box.Paused {
			keys = append(keys, running.RunKey)
		}
	}
	return keys
}

// openEffects returns those that this worker is to look at.
func (s *Sweeper) openEffects(tx *store.Tx) []store.Effect {
	open := tx.OpenEffectsOn(s.engine.Host.ID)
	if len(s.providers) == 0 {
		return open
	}
	for _, hostless := range tx.OpenEffectsOn("") {
		if _, ours := s.sandboxOf(tx, hostless.Session); ours {
			open = append(open, hostless)
		}
	}
	return open
}

// sandboxOf returns a session's sandbox, and whether it is this host's duty.
func (s *Sweeper) sandboxOf(tx *store.Tx, session string) (store.Sandbox, bool) {
	box, made := tx.FindSandbox(session)
	return box, made && slices.Contains(s.providers, box.Provider)
}

// loadRuns loads each run once.
func loadRuns(tx *store.Tx, keys []string) []store.Run {
	slices.Sort(keys)
	var runs []store.Run
	for _, key := range slices.Compact(keys) {
		runs = append(runs, tx.Run(key))
	}
	return runs
}
