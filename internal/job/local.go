package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/job/supervisor"
)

// stopPatience is how long Stop waits for proof.
const stopPatience = 10 * time.Second

// Local runs jobs on this host. It holds no state, so any number may serve one place.
type Local struct{ place Place }

var _ Runner = (*Local)(nil)

// NewLocal returns a runner for place. Only Start needs more of it than Dir.
func NewLocal(place Place) *Local { return &Local{place} }

func (l *Local) directory(id string) (supervisor.Directory, error) {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"
	if id == "" || len(id) > 128 || strings.Trim(id, allowed) != "" {
		return "", fmt.Errorf("%.140q is not a job id", id)
	}
	return supervisor.Directory(filepath.Join(l.place.Dir, id)), nil
}

// Start implements [Runner].
func (l *Local) Start(ctx context.Context, id string, spec Spec) error {
	dir, err := l.directory(id)
	if err != nil {
		return fmt.Errorf("%w: %w", agent.ErrRejected, err)
	}
	plan, err := l.place.plan(dir, spec)
	if err = errors.Join(err, ctx.Err()); err == nil {
		err = supervisor.Spawn(plan)
	}
	// The directory has the last word, whatever the supervisor did or did not say.
	state, stateErr := dir.State()
	if stateErr == nil && state == supervisor.NeverStarted {
		if err == nil {
			err = errors.New("the supervisor died before it started the command")
		}
		return fmt.Errorf("%w: %w", agent.ErrRejected, err)
	}
	return errors.Join(err, stateErr)
}

// Wait implements [Runner].
func (l *Local) Wait(ctx context.Context, id string) (Status, error) {
	dir, err := l.directory(id)
	if err != nil {
		return Status{}, err
	}
	for began := time.Now(); ; {
		if state, err := dir.State(); err != nil {
			return Status{}, err
		} else if state != supervisor.Running {
			return l.Settle(ctx, id)
		}
		// Looking is cheap. This pace adds a twentieth to a short command, and 25 ms to a long one.
		select {
		case <-ctx.Done():
			return Status{}, ctx.Err()
		case <-time.After(min(time.Millisecond+time.Since(began)/20, 25*time.Millisecond)):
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
	if exit := record.Exit; exit != nil {
		status = Status{
			State: Exited, ExitStatus: exit.Status, TimedOut: exit.TimedOut, Stopped: exit.Stopped,
			Changed: exit.Changed, Hints: exit.Hints,
		}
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
		if err := dir.RequestStop(); err != nil {
			return Status{}, err
		}
		patience, cancel := context.WithTimeout(ctx, stopPatience)
		defer cancel()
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

// Remove deletes the record of a job that is not running. The job then reads as never started,
// so call it only once nobody will ask again. A fence stays, since a Start may yet wake up.
func (l *Local) Remove(id string) error {
	dir, err := l.directory(id)
	if err != nil || !exists(string(dir)) {
		return err
	}
	switch state, err := dir.State(); {
	case err != nil || state == supervisor.NeverStarted:
		return err
	case state == supervisor.Running:
		return fmt.Errorf("job %s is still running", id)
	}
	return os.RemoveAll(string(dir))
}
