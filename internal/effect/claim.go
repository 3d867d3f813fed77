package effect

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/crashpoint"
	"github.com/reckon/reckon/internal/store"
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
	// Action must have a timeout.
	Action tools.Action
	// WithClaim, if set, commits with the claim, and can refuse it.
	WithClaim func(*store.Tx, store.Run) error
}

// claim records the intent to act. If it returns an error, the caller must not act.
func (j *Journal) claim(ctx context.Context, a Attempt) (e store.Effect, err error) {
	err = j.Store.Write(ctx, func(tx *store.Tx) error {
		run, _, err := tx.Own(a.Owner)
		if err != nil {
			return err
		}
		if run.Root != "" {
			tx.LockRun(run.Root) // or the root could end, unaware of this claim
		}
		if stopping(tx, run) {
			return store.ErrEnded
		}
		if host, _ := tx.Host(j.Host); host.Lost != nil && run.Host == j.Host {
			return agent.Errorf(agent.CodeHostLost, "host %s has been retired", j.Host)
		} else if host.Lost != nil {
			return ErrLost // another host may take the next attempt
		}
		var known bool
		e, known = tx.Effect(a.ID)
		again := a.Class == agent.ClassIdempotent && e.State == store.Claimed && e.Attempt == a.Number
		fenced := a.Number <= tx.Call(a.Call.ID(run.Key)).Fenced
		taken := known && !again && (e.State != store.Void || a.Number <= e.Attempt)
		if fenced || taken || tx.Err() != nil {
			e = store.Effect{} // it is not this attempt's to void
			return ErrLost
		}
		now := time.Now()
		e = store.Effect{
			ID: a.ID, RunKey: run.Key, RunID: run.ID, Session: run.Session, Call: a.Call, Tool: a.Tool,
			Arguments: a.Arguments, Intent: a.Action.Intent, State: e.State, History: e.History, Partial: e.Partial,
			Attempt: a.Number, Host: j.Host, Started: now, Deadline: now.Add(a.Action.Timeout), Repeated: again,
		}
		e.Move(store.Claimed, "")
		tx.PutEffect(e)
		if a.WithClaim == nil {
			return nil
		}
		return a.WithClaim(tx, run)
	})
	return e, err
}

// stopping reports whether the run, or one above it in its tree, wants nothing more done.
func stopping(tx *store.Tx, run store.Run) bool {
	return run.Stopping || !run.Live() || tx.Forsaken(run)
}

// stillWanted guards against a worker that was frozen between its claim and its act.
func (j *Journal) stillWanted(ctx context.Context, claimed store.Effect) bool {
	if time.Since(claimed.Started) < time.Second {
		return true
	}
	wanted, err := store.Get(ctx, j.Store, func(tx *store.Tx) bool {
		e, _ := tx.Effect(claimed.ID)
		run, _ := tx.Run(e.RunKey)
		return e.State == store.Claimed && !stopping(tx, run)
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
	held, err := acquireWithRoom(ctx, j.lockPath(a.ID, a.Number))
	if err != nil {
		return tools.Result{}, errors.Join(ErrLost, err)
	}
	// From here on nothing that Temporal does, a missed heartbeat included, may interrupt.
	ctx = context.WithoutCancel(ctx)
	a.Action = reserve(ctx, a.Action)
	if crashpoint.Mutated("claim") {
		a.Action = actUnclaimed(ctx, a.Action)
	}
	e, err := j.claim(ctx, a)
	unsure := errors.Is(err, store.ErrUnavailable) && e.State == store.Claimed && !e.Repeated
	if err != nil && !unsure {
		held.keep() // an earlier holder's receipt may be in it
		return tools.Result{}, err
	}
	crashpoint.At("after-claim")
	if unsure || !j.stillWanted(ctx, e) {
		if e.Repeated {
			held.discard()
			return tools.Result{}, ErrLost
		}
		return tools.Result{}, errors.Join(ErrLost, err, j.deliver(ctx, held, receipt{ID: e.ID, Attempt: e.Attempt}))
	}
	return j.act(ctx, held, e, a)
}

// actUnclaimed acts at once and leaves only the recording for later, as an engine without claims
// does. The crash tests use it to show that they would notice.
func actUnclaimed(ctx context.Context, action tools.Action) tools.Action {
	result, err := action.Do(ctx)
	action.Do = func(context.Context) (tools.Result, error) { return result, err }
	return action
}
