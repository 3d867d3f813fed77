package effect

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/tools"
)

// Probe looks for evidence of one effect. It never acts, though it may stop.
type Probe func(context.Context) (tools.Finding, error)

// Fence bars a call's attempts up to the given one from claiming anything. It returns the
// call's effects, and the number of the next attempt.
func (j *Journal) Fence(ctx context.Context, key, callID string, attempt int) (effects []store.Effect, next int, err error) {
	err = j.Store.Write(ctx, func(tx *store.Tx) error {
		tx.LockSessionOf(key)
		effects = tx.CallEffects(callID)
		for _, e := range effects {
			key = e.RunKey // an inherited call is an earlier run's
			attempt = max(attempt, e.Attempt)
		}
		next = tx.FenceCall(key, callID, attempt) + 1
		return nil
	})
	return effects, next, err
}

// evidence is what can be seen of an open effect at one moment.
type evidence struct {
	tools.Finding
	// alive and dead are both false away from the claimant's host, where nothing proves either.
	alive bool
	dead  bool
	// lockLost is set on the claimant's host if the attempt's lock file is not there any more.
	lockLost bool
}

// verdict applies the protocol's table. It returns a receipt if the evidence settles the
// attempt, and otherwise why it does not.
func (v evidence) verdict(e store.Effect) (settled *receipt, doubt string) {
	switch {
	case v.Applied:
		return &receipt{ID: e.ID, Attempt: e.Attempt, Result: &v.Result, found: &v.Finding}, ""
	case e.Reads():
		return &receipt{ID: e.ID, Attempt: e.Attempt, found: &nothingRead}, ""
	case (v.NotApplied.Proven() || v.Resumable) && v.dead && !leftHalfDone(e):
		return &receipt{ID: e.ID, Attempt: e.Attempt, found: &v.Finding}, ""
	case v.alive || v.Running:
		doubt = "it is still under way and has not reported"
	case e.Handover != nil:
		doubt = neverReported
	case e.State == store.Claimed && e.Doubt != "" && v.lockLost:
		doubt = e.Doubt
	case v.lockLost:
		doubt = "the data directory has lost its lock, so nothing shows whether its worker has stopped"
	case !v.dead && e.Host != "":
		doubt = "its host, " + e.Host + ", does not answer"
	case e.State == store.Claimed && e.Doubt != "":
		doubt = e.Doubt
	default:
		doubt = "its worker stopped before recording a result"
	}
	if !strings.Contains(doubt, v.Note) {
		doubt += "; " + v.Note
	}
	return nil, doubt
}

// Inspect settles an open effect from evidence, or else marks it as in doubt, and returns its
// record. It waits for work that is provably under way, but not past until. An effect that turns out
// to have handed its work on is left waiting. probe may be nil.
func (j *Journal) Inspect(ctx context.Context, e store.Effect, probe Probe, until time.Time) (store.Effect, error) {
	pauses := backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, Multiplier: 2, MaxInterval: 500 * time.Millisecond}
	waited := e.State == store.Waiting
	for e.Open() && (waited || e.State != store.Waiting) {
		patient := time.Now().Before(until) && e.State != store.InDoubt
		seen, err := j.look(ctx, e, probe, patient)
		if err != nil {
			return e, err
		}
		settled, doubt := seen.verdict(e)
		switch {
		case settled != nil:
			if settled.Result != nil {
				*settled.Result = j.Clean(*settled.Result)
			}
			err = j.settle(ctx, *settled, nil, strings.TrimSuffix("inspection: "+j.brief(cmp.Or(seen.Note, seen.NotApplied.Because())), ": "))
			j.Recovered("evidence")
		case patient && (seen.alive || seen.Running):
			select {
			case <-time.After(pauses.NextBackOff()):
			case <-ctx.Done():
				return e, ctx.Err()
			}
		default:
			return j.markInDoubt(ctx, e, seen.Finding, doubt)
		}
		if err != nil {
			return e, err
		}
		if e, err = j.Reload(ctx, e.ID); err != nil {
			return e, err
		}
	}
	return e, nil
}

// look gathers evidence. With patience it leaves a living owner to report for itself.
func (j *Journal) look(ctx context.Context, e store.Effect, probe Probe, patient bool) (seen evidence, err error) {
	if e.Handover != nil {
		seen.dead = true // its action has returned
	} else if e.Host == j.Host {
		file, err := observe(j.lockPath(e.ID, e.Attempt))
		switch spooled := file.spooled; {
		case err != nil:
			return seen, err
		case spooled != nil && spooled.Result != nil:
			return evidence{Finding: tools.Finding{Applied: true, Result: *spooled.Result}, alive: file.held}, nil
		case spooled != nil:
			return evidence{Finding: tools.Finding{NotApplied: proof.NothingHappened(proof.Rejected)}, dead: true}, nil
		}
		seen.alive = file.held
		seen.dead = file.provesDead(e)
		seen.lockLost = !seen.alive && !seen.dead
	}
	if probe == nil || e.Unclaimed || seen.alive && patient {
		return seen, nil
	}
	probing, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	seen.Finding, err = Guard(probing, probe)
	if errors.Is(err, store.ErrUnavailable) || ctx.Err() != nil {
		return seen, errors.Join(err, ctx.Err())
	}
	if err != nil {
		seen.Finding = tools.Finding{Note: "the probe failed: " + err.Error()}
	}
	return seen, nil
}

// Alive reports whether an open effect's work is provably still under way.
func (j *Journal) Alive(ctx context.Context, e store.Effect, probe Probe) (bool, error) {
	seen, err := j.look(ctx, e, probe, true)
	return seen.alive || seen.Running, err
}

func (j *Journal) markInDoubt(ctx context.Context, seen store.Effect, found tools.Finding, doubt string) (store.Effect, error) {
	err := j.update(ctx, seen.ID, nil, func(tx *store.Tx, e *store.Effect, run store.Run) {
		handedOn := e.State == store.Waiting && seen.State != store.Waiting
		if !e.Open() || e.Attempt != seen.Attempt || handedOn {
			return
		}
		e.LastOutput = j.brief(found.LastOutput)
		e.Candidates = found.Candidates
		if e.State == store.InDoubt {
			tx.NoteEffect(*e)
			return
		}
		e.Doubt = j.brief(doubt)
		tx.MoveEffect(e, store.InDoubt, e.Doubt)
		tx.Emit(run, agent.EventPending, agent.EventData{Pending: new(e.Pending())})
	})
	if err != nil {
		return seen, err
	}
	return j.Reload(ctx, seen.ID)
}

// Reload reads an effect again. One that has gone since it was last read has been lost by the store.
func (j *Journal) Reload(ctx context.Context, id string) (store.Effect, error) {
	e, err := store.Get(ctx, j.Store, func(tx *store.Tx) store.Effect { return tx.Effect(id) })
	if errors.Is(err, store.ErrMissing) {
		return e, store.ErrBehind
	}
	return e, err
}
