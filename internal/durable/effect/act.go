package effect

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/crashpoint"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
)

const (
	// Grace is how long past its deadline an action is given to report.
	Grace = 5 * time.Second
)

// Unclear is the failure of an idempotent action, which may be tried again with the same key.
type Unclear struct{ Reason string }

func (u *Unclear) Error() string { return u.Reason }
func (u *Unclear) Unwrap() error { return ErrLost }

// act runs a claimed action. One that ignores its deadline is left running with the lock, so
// that it is seen to be alive and its receipt is still recorded.
func (j *Journal) act(ctx context.Context, held lock, a Attempt, claimed claim) (tools.Result, error) {
	e := claimed.effect
	watching, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	wanted, unwatch := j.Stops.Watch(watching, claimed.run)
	defer unwatch()
	acting, stop := context.WithDeadline(wanted, e.Deadline)
	var result tools.Result
	done := make(chan error, 1)
	go func() {
		defer stop()
		reported, err := Guard(acting, a.Action.Do)
		crashpoint.At("after-act")
		if tools.WorkerLeft(acting) {
			j.keep(held) // as a worker that died would leave it
			done <- ErrLost
			return
		}
		result, err = definite(reported, err, e.Repeated)
		if err != nil {
			err = j.recordDoubt(ctx, e, a.Class, err)
			j.keep(held) // before anyone hears, since the next try needs the lock
			done <- err
			return
		}
		result = j.Clean(result)
		r := receipt{ID: e.ID, Attempt: e.Attempt, Claimed: e.Started, Result: &result}
		if a.InDataDir {
			r.Trail = claimed.mark
		}
		done <- j.deliver(ctx, held, r, a.Owner.Position)
	}()

	overdue := time.After(time.Until(e.Deadline) + Grace)
	var left <-chan struct{}
	if a.Action.Outlives {
		left = j.left
	}
	for {
		select {
		case <-left:
			leave(tools.ErrWorkerLeft)
			left = nil
		case err := <-done:
			if err != nil {
				return tools.Result{}, err
			}
			crashpoint.At("after-receipt")
			return result, nil
		case <-overdue:
			return tools.Result{}, ErrLost
		}
	}
}

// Guard turns a panic in an action into an error.
func Guard[T any](ctx context.Context, do func(context.Context) (T, error)) (result T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return do(ctx)
}

// definite returns the result that an action's return proves, or else an error. A failure
// says nothing of an earlier try whose outcome was unclear.
func definite(result tools.Result, err error, repeated bool) (tools.Result, error) {
	switch {
	case err == nil && result.Failed && repeated:
		return result, errors.New(result.Text)
	case err == nil:
		return result, nil
	case repeated:
	case errors.Is(err, agent.ErrFailed):
		return errorResult(err), nil
	case errors.Is(err, agent.ErrRejected):
		return Failure(err, proof.Rejected), nil
	}
	return result, err
}

// Failure is the result of a call that changed nothing. An [*agent.Error] ends the run.
func Failure(err error, ground proof.Ground) tools.Result {
	result := errorResult(err)
	result.Harmless = proof.NothingHappened(ground)
	return result
}

func errorResult(err error) tools.Result {
	fatal, _ := errors.AsType[*agent.Error](err)
	return tools.Result{Text: "Error: " + err.Error(), Failed: true, Fatal: fatal}
}

// Clean makes a result fit to be stored.
func (j *Journal) Clean(result tools.Result) tools.Result {
	result.Text = strings.ToValidUTF8(j.Redact(text.Ends(result.Text, store.MaxArtifactBytes)), "\uFFFD")
	if result.Fatal != nil {
		result.Fatal = &agent.Error{Code: result.Fatal.Code, Reason: j.brief(result.Fatal.Reason)}
	}
	if result.Question != nil {
		result.Question.Text = j.Redact(result.Question.Text)
	}
	return result
}

func (j *Journal) brief(s string) string {
	return text.Ends(strings.ToValidUTF8(j.Redact(s), "\uFFFD"), 2<<10)
}

// recordDoubt keeps an unclear error for the person who may have to decide.
func (j *Journal) recordDoubt(ctx context.Context, claimed store.Effect, class agent.Class, cause error) error {
	reason := "it ended without saying whether it took effect: " + j.brief(cause.Error())
	err := j.update(ctx, claimed.ID, nil, func(tx *store.Tx, e *store.Effect, _ store.Run) {
		if e.Open() && e.Attempt == claimed.Attempt {
			e.Doubt = reason
			tx.NoteEffect(*e)
		}
	})
	if err != nil {
		j.Log.Warn("why an outcome is unknown could not be recorded", zap.String("effect", claimed.ID), zap.String("reason", reason), zap.Error(err))
	}
	if class == agent.ClassIdempotent {
		return &Unclear{reason}
	}
	return ErrLost
}
