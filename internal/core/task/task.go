// Package task is all that the core knows of Temporal: the activity that is being served, the
// questions that can be put to the cluster, and the errors that ask for a task to be retried.
package task

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

// Task describes the activity that is being served.
type Task struct {
	WorkflowID string
	// Execution is the workflow's Temporal run id.
	Execution string
	// Token is the same for every retry of the activity, and for nothing else.
	Token   string
	Attempt int
	// Position starts at the marks that the workflow knows of, and follows the task's commits.
	Position *store.Position
}

var (
	// ErrHandBack means that this worker cannot serve a task that another might. It did nothing.
	ErrHandBack = errors.New("this worker cannot serve the run")
	// ErrOtherStore is the [ErrHandBack] of a worker whose store is not the run's.
	ErrOtherStore = fmt.Errorf("%w", ErrHandBack)
	// ErrNoHistory means that a workflow's history is gone, or cannot be replayed.
	ErrNoHistory = errors.New("the workflow's history cannot be read")
)

// Later asks for an activity to be tried again after a pause.
type Later struct {
	Cause error
	Pause time.Duration
}

func (l *Later) Error() string { return l.Cause.Error() }

// Cluster is what the core needs of Temporal.
type Cluster interface {
	// IsOpen reports whether a run's workflow has yet to close.
	IsOpen(ctx context.Context, run store.Run) (bool, error)
	// HasClosed reports whether a workflow has run and closed.
	HasClosed(ctx context.Context, workflowID string) (bool, error)
	// IsRunning reports whether an execution is the one that Temporal runs under a workflow's id.
	IsRunning(ctx context.Context, workflowID, execution string) (bool, error)
	// HasLost reports whether Temporal has lost a run that it should still have.
	HasLost(ctx context.Context, run store.Run) (bool, error)
	// Position returns what the workflow of a run knew when it closed, or [ErrNoHistory].
	Position(ctx context.Context, run store.Run) (wire.RunPosition, error)
	// CutShort returns the ids of the runs that were terminated, or timed out, after a time.
	CutShort(ctx context.Context, after time.Time) ([]string, error)
	// SignalSender returns the identity of the nth signal of a name that a task's execution has had, or "".
	SignalSender(ctx context.Context, t Task, name string, nth int) (string, error)
	// HostAnswers reports whether a worker answers on a host's queue.
	HostAnswers(ctx context.Context, host string) (bool, error)
	// IndexWarning is not empty if the namespace lacks reckon's search attributes.
	IndexWarning(ctx context.Context) string

	// Outcome says how far a workflow has come.
	Outcome(ctx context.Context, workflowID string) (wire.WorkOutcome, error)
	// Cancel asks a workflow to cancel.
	Cancel(ctx context.Context, workflowID string) error
	// Tend wakes a sandbox's owner, which it starts if need be.
	Tend(ctx context.Context, in wire.TendInput) error

	// Deliver has an event sent to the webhook by a workflow of its own, once.
	Deliver(ctx context.Context, in wire.NotifyInput) error

	// Running returns the ids of reckon's open workflows on the worker's task queue.
	Running(ctx context.Context) ([]string, error)
	// FailActivitiesOf fails the activities of a workflow that a worker has begun and not reported,
	// and says whether there were any.
	FailActivitiesOf(ctx context.Context, worker, workflowID string) (bool, error)

	// The rest send a signal in the background.

	// Wake tells a workflow to look at the store again.
	Wake(workflowID string)
	// Warn adds a warning to a workflow's status.
	Warn(workflowID, warning string)
	// ChildDone tells a workflow that one of its children has ended.
	ChildDone(parentID, childID string)
}
