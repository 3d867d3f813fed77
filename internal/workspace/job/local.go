package job

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/system/disk"
	"github.com/reckon/reckon/internal/workspace/job/supervisor"
)

// stopPatience is how long Stop waits for proof.
const stopPatience = 10 * time.Second

// Local runs jobs on this host. It holds no state, so any number may serve one place.
type Local struct{ place Place }

var _ Runner = (*Local)(nil)

// NewLocal returns a runner for place. Only Start needs more of it than Dir.
func NewLocal(place Place) *Local { return &Local{place} }

// CheckName refuses an id or a ticket that could not be part of a file's name.
func CheckName(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"
	if name == "" || len(name) > 128 || strings.Trim(name, allowed) != "" {
		return fmt.Errorf("%.140q is not a job's id or ticket", name)
	}
	return nil
}

func (l *Local) directory(id string) (supervisor.Directory, error) {
	if err := CheckName(id); err != nil {
		return "", err
	}
	return supervisor.Directory(filepath.Join(l.place.Dir, id)), nil
}

// Reserve implements [Runner].
func (l *Local) Reserve(ctx context.Context, id string, spec Spec) error {
	dir, err := l.directory(id)
	if err := errors.Join(err, CheckName(spec.Ticket)); err != nil {
		return err
	}
	return disk.AwaitRoom(ctx, func() error { return dir.Reserve(spec.Ticket) })
}

// Start implements [Runner].
func (l *Local) Start(ctx context.Context, id string, spec Spec) error {
	dir, err := l.directory(id)
	if err := errors.Join(err, CheckName(spec.Ticket)); err != nil {
		return fmt.Errorf("%w: %w", agent.ErrRejected, err)
	}
	failure := l.spawn(ctx, dir, spec)
	neverStarted, err := dir.CallOff(spec.Ticket)
	if failure == nil && neverStarted {
		return fmt.Errorf("%w: the supervisor died before it started the command", agent.ErrRejected)
	}
	if failure == nil {
		return err
	}
	// This call has not started the command, but another may have.
	if state, _ := dir.State(); !neverStarted && (dir.Claimed() || state != supervisor.Lost) {
		return failure
	}
	return fmt.Errorf("%w: %w", agent.ErrRejected, failure)
}

func (l *Local) spawn(ctx context.Context, dir supervisor.Directory, spec Spec) error {
	var plan supervisor.Plan
	err := disk.AwaitRoom(ctx, func() (err error) {
		plan, err = l.place.plan(dir, spec)
		return err
	})
	if err := errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	return supervisor.Spawn(plan)
}

// CallOff implements [Runner].
func (l *Local) CallOff(ctx context.Context, id, ticket string) (Status, error) {
	if ticket == "" {
		return l.Settle(ctx, id)
	}
	dir, err := l.directory(id)
	if err := errors.Join(err, CheckName(ticket)); err != nil {
		return Status{}, err
	}
	neverStarted, err := dir.CallOff(ticket)
	if err != nil {
		return Status{}, err
	}
	if neverStarted {
		return Status{State: NeverStarted}, nil
	}
	status, err := l.Settle(ctx, id)
	if status.State != Lost {
		return status, err
	}
	// The supervisor may have given the ticket back just before it went.
	if neverStarted, _ := dir.CallOff(ticket); neverStarted {
		return Status{State: NeverStarted}, nil
	}
	if status.Trouble == RecordMissing && dir.Copied(ticket) {
		status.Trouble = RecordCopied
	}
	return status, nil
}

// Wait implements [Runner].
func (l *Local) Wait(ctx context.Context, id string) (Status, error) {
	dir, err := l.directory(id)
	if err != nil {
		return Status{}, err
	}
	// Looking is cheap. This pace adds a twentieth to a short command, and 25 ms to a long one.
	pauses := backoff.ExponentialBackOff{InitialInterval: time.Millisecond, Multiplier: 1.05, MaxInterval: 25 * time.Millisecond}
	for {
		state, err := dir.State()
		if err != nil {
			return Status{}, err
		}
		if state != supervisor.Running {
			return l.Settle(ctx, id)
		}
		select {
		case <-ctx.Done():
			return Status{}, ctx.Err()
		case <-time.After(pauses.NextBackOff()):
		}
	}
}

// Settle implements [Runner].
func (l *Local) Settle(_ context.Context, id string) (Status, error) {
	dir, err := l.directory(id)
	if err != nil {
		return Status{}, err
	}
	state, err := dir.State()
	if err != nil {
		return Status{}, err
	}
	record, err := dir.Read()
	if err != nil {
		return Status{}, err
	}
	status := Status{State: State(state)}
	switch exit := record.Exit; {
	case exit != nil:
		status = Status{
			State: Exited, ExitStatus: exit.Status, TimedOut: exit.TimedOut, Stopped: exit.Stopped,
			Changed: exit.Changed, Hints: exit.Hints,
		}
	case dir.Unwritten():
		status.Trouble = ResultUnwritten
	case state == supervisor.Exited, state == supervisor.Lost && !dir.Claimed():
		// An exit record that was there a moment ago has been deleted too.
		status = Status{State: Lost, Trouble: RecordMissing}
	}
	if status.Trouble != "" {
		status.Where = l.place.Dir
	}
	status.Output = Ends(record.Output.Head, record.Output.Tail, record.Output.Total)
	return status, nil
}

// Stop implements [Runner].
func (l *Local) Stop(ctx context.Context, id string) (Status, error) {
	dir, err := l.directory(id)
	if err != nil {
		return Status{}, err
	}
	if state, err := dir.State(); err != nil {
		return Status{}, err
	} else if state == supervisor.Running {
		patience, cancel := context.WithTimeout(ctx, stopPatience)
		defer cancel()
		// A command that has ended needs no request, only room for its result.
		if err := disk.AwaitRoom(patience, dir.RequestStop); err != nil && !dir.Unwritten() {
			return Status{}, err
		}
		_, _ = l.Wait(patience, id) // If it is still running, Settle says so.
	}
	status, err := l.Settle(ctx, id)
	if status.State == Lost {
		dir.KillOrphans()
	}
	return status, err
}

// Tail implements [Runner]. It reaches back 64 KiB at most.
func (l *Local) Tail(_ context.Context, id string, from int64, limit int) ([]byte, int64, error) {
	dir, err := l.directory(id)
	if err != nil {
		return nil, 0, err
	}
	record, err := dir.Read()
	if err != nil {
		return nil, 0, err
	}
	c := record.Output
	size := max(min(int64(len(c.Tail)), int64(limit), c.Total-from), 0)
	return c.Tail[int64(len(c.Tail))-size:], c.Total - size, nil
}
