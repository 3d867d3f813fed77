package effect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/crashpoint"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/durable/trail"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// Attempt is one try at an effect.
type Attempt struct {
	Owner store.Owner
	// ID is the effect's. It is the call's, or begins with it.
	ID     string
	Call   wire.Call
	Number int
	// Tool is what acts. If it is the call's tool, the receipt answers the call.
	Tool      string
	Class     agent.Class
	Arguments json.RawMessage
	// ApprovedBy and Proposed are those of [store.Effect].
	ApprovedBy string
	Proposed   string
	// Action must have a timeout.
	Action tools.Action
	// InDataDir is set if the run's workspace is in this host's data directory.
	InDataDir bool
	// WithClaim, if set, commits with the claim, and can refuse it.
	WithClaim func(*store.Tx, store.Run) error
}

// claim is a commit that records the intent to act.
type claim struct {
	effect store.Effect
	run    store.Run
	mark   string
}

// claim makes one. If it returns an error, the caller must not act.
func (j *Journal) claim(ctx context.Context, a Attempt, held lock) (made claim, err error) {
	err = j.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Expect(store.HostOf(j.Host), store.EffectOf(a.ID), store.CallOf(a.Call.ID(a.Owner.Key)))
		run, _, err := tx.Own(a.Owner)
		if err != nil {
			return err
		}
		if run.Root != "" {
			tx.LockSessionOf(run.Root) // or the root could end, unaware of this claim
		}
		if err := j.mayClaim(tx, run, a); err != nil {
			return err
		}
		last, known := tx.FindEffect(a.ID)
		again := a.Class == agent.ClassIdempotent && last.State == store.Claimed && last.Attempt == a.Number
		fenced := a.Number <= tx.Call(a.Call.ID(run.Key)).Fenced && !crashpoint.Mutated("fence")
		taken := known && !again && (last.State != store.Void || a.Number <= last.Attempt)
		if fenced || taken || tx.Err() != nil {
			return ErrLost
		}
		e := store.Effect{
			ID:        a.ID,
			RunKey:    run.Key,
			RunID:     run.ID,
			Session:   run.Session,
			Call:      a.Call,
			Tool:      a.Tool,
			Arguments: a.Arguments,
			Intent:    a.Action.Intent,
			State:     last.State,
			History:   last.History,
			Partial:   last.Partial,
			Attempt:   a.Number,
			Host:      j.Host,
			Lock:      held.inode,
			Started:   tx.Now(),
			Deadline:  time.Now().Add(a.Action.Timeout),
			Repeated:  again,

			Completable: a.Action.Completable,
		}
		e.ApprovedBy = a.ApprovedBy
		e.Proposed = a.Proposed
		tx.MoveEffect(&e, store.Claimed, "")
		if a.Action.Wait != nil {
			handOver(tx, &e, run, *a.Action.Wait)
		}
		made = claim{effect: e, run: run, mark: tx.Mark(run.Key)}
		if a.WithClaim == nil {
			return nil
		}
		return a.WithClaim(tx, run)
	})
	return made, err
}

// mayClaim returns why this worker may start nothing for a run, or nil.
func (j *Journal) mayClaim(tx *store.Tx, run store.Run, a Attempt) error {
	host, known := tx.FindHost(j.Host)
	retired := known && host.Lost != nil
	switch {
	case tx.MustStop(run):
		return store.ErrEnded
	case retired && run.Host == j.Host:
		return agent.Errorf(agent.CodeHostLost, "host %s has been retired", j.Host)
	case retired, host.MovedFrom(j.Place):
		return ErrLost // another worker may take the next attempt
	case a.Class != agent.ClassIdempotent && !tx.UpSince(a.Owner.Position.Given()):
		return ErrStale
	}
	return nil
}

// stillWanted guards against a worker that was frozen between its claim and its act.
func (j *Journal) stillWanted(ctx context.Context, claimed store.Effect) bool {
	if j.Store.Now().Sub(claimed.Started) < time.Second {
		return true
	}
	wanted, err := store.Get(ctx, j.Store, func(tx *store.Tx) bool {
		e := tx.Effect(claimed.ID)
		run := tx.Run(e.RunKey)
		return e.State == store.Claimed && e.Attempt == claimed.Attempt && !tx.MustStop(run)
	})
	return err == nil && wanted && time.Now().Before(claimed.Deadline)
}

// Do claims an effect, acts, and records the receipt. It returns [ErrLost] if the effect was
// started or fenced before, or if the action's outcome is unclear; for an idempotent effect
// the latter is an [*Unclear].
func (j *Journal) Do(ctx context.Context, a Attempt) (tools.Result, error) {
	if j.draining.Load() {
		return tools.Result{}, ErrLost
	}
	crashpoint.At("before-claim")
	if a.Action.Wait != nil {
		return j.claimToWait(ctx, a)
	}
	held, err := acquireWithRoom(ctx, j.lockPath(a.ID, a.Number))
	if err != nil {
		return tools.Result{}, diskFailure(err)
	}
	// From here on nothing that Temporal does, a missed heartbeat included, may interrupt.
	ctx = context.WithoutCancel(ctx)
	if earlier := readReceipt(held.file); earlier != nil {
		return tools.Result{}, errors.Join(ErrLost, j.deliver(ctx, held, *earlier, a.Owner.Position))
	}
	a.Action = reserve(ctx, a.Action)
	if crashpoint.Mutated("claim") {
		a.Action = actUnclaimed(ctx, a.Action)
	}
	claimed, err := j.claim(ctx, a, held)
	e := claimed.effect
	unsure := errors.Is(err, store.ErrUnavailable) && e.State == store.Claimed && !e.Repeated
	if err != nil && !unsure {
		j.keep(held)
		return tools.Result{}, err
	}
	if err == nil {
		err = j.leaveTrail(claimed)
	}
	crashpoint.At("after-claim")
	if err == nil && j.stillWanted(ctx, e) {
		return j.act(ctx, held, a, claimed)
	}
	if e.Repeated {
		j.keep(held)
		return tools.Result{}, errors.Join(ErrLost, err)
	}
	return tools.Result{}, errors.Join(ErrLost, err, j.deliver(ctx, held, receipt{ID: e.ID, Attempt: e.Attempt, Claimed: e.Started}, nil))
}

func (j *Journal) leaveTrail(claimed claim) error {
	e := claimed.effect
	summary := text.Line(j.Redact(cmp.Or(e.Call.Summary, e.Tool)), 200)
	if e.ByHook() {
		summary = "a hook on " + summary
	}
	entry := trail.Entry{Mark: claimed.mark, RunKey: e.RunKey, RunID: e.RunID, Summary: summary, Time: e.Started}
	if err := j.Trails.Append(e.Session, entry); err != nil {
		return diskFailure(err)
	}
	return nil
}

// diskFailure makes a data directory that cannot be written an outage, which uses up no tries.
func diskFailure(err error) error {
	if errors.Is(err, errHeld) {
		return errors.Join(ErrLost, err)
	}
	return fmt.Errorf("%w: the data directory cannot be written: %w", store.ErrUnavailable, err)
}

// actUnclaimed acts at once and leaves only the recording for later, as an engine without claims
// does. The crash tests use it to show that they would notice.
func actUnclaimed(ctx context.Context, action tools.Action) tools.Action {
	result, err := action.Do(ctx)
	action.Do = func(context.Context) (tools.Result, error) { return result, err }
	return action
}
