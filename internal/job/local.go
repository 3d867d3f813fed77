package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/reexec"
)

// stopPatience is how long Stop waits for proof.
const stopPatience = 10 * time.Second

// Local runs jobs on this host. It holds no state, so any number may serve one place.
type Local struct{ place Place }

var _ Runner = (*Local)(nil)

// NewLocal returns a runner for place. Only Start needs more of it than Dir.
func NewLocal(place Place) *Local { return &Local{place} }

func (l *Local) directory(id string) (directory, error) {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"
	if id == "" || len(id) > 128 || strings.Trim(id, allowed) != "" {
		return "", fmt.Errorf("%.140q is not a job id", id)
	}
	return directory(filepath.Join(l.place.Dir, id)), nil
}

// Start implements [Runner].
func (l *Local) Start(ctx context.Context, id string, spec Spec) error {
	dir, err := l.directory(id)
	if err != nil {
		return fmt.Errorf("%w: %w", agent.ErrRejected, err)
	}
	if err = ctx.Err(); err == nil {
		err = l.spawn(dir, spec)
	}
	// The directory has the last word, whatever the supervisor did or did not say.
	state, stateErr := dir.state()
	if stateErr == nil && state == NeverStarted {
		if err == nil {
			err = errors.New("the supervisor died before it started the command")
		}
		return fmt.Errorf("%w: %w", agent.ErrRejected, err)
	}
	return errors.Join(err, stateErr)
}

func (l *Local) spawn(dir directory, spec Spec) error {
	plan, err := l.place.plan(dir, spec)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return err
	}
	if exists(dir.path(claimFile)) {
		return errClaimed
	}
	lock, err := dir.lock(syscall.LOCK_EX)
	if err != nil {
		return fmt.Errorf("lock the job: %w", err)
	}
	defer lock.Close()
	supervisor, err := reexec.Start(supervisorHelper, plan, lock, &syscall.SysProcAttr{Setsid: true})
	if err != nil {
		return err
	}
	go func() { _, _ = supervisor.Wait() }()
	return nil
}

// Wait implements [Runner].
func (l *Local) Wait(ctx context.Context, id string) (Status, error) {
	dir, err := l.directory(id)
	if err != nil {
		return Status{}, err
	}
	for began := time.Now(); ; {
		if state, err := dir.state(); err != nil {
			return Status{}, err
		} else if state != Running {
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
	state, err := dir.state()
	if err != nil {
		return Status{}, err
	}
	end, err := dir.read()
	if err != nil {
		return Status{}, err
	}
	status := end.Status
	if status.State != Exited {
		status.State = state
	}
	status.Output = end.Capture.String()
	return status, nil
}

// Stop implements [Runner].
func (l *Local) Stop(ctx context.Context, id string) (Status, error) {
	dir, err := l.directory(id)
	if err != nil {
		return Status{}, err
	}
	if state, err := dir.state(); err != nil {
		return Status{}, err
	} else if state == Running {
		if err := os.WriteFile(dir.path(stopFile), nil, 0o600); err != nil {
			return Status{}, err
		}
		patience, cancel := context.WithTimeout(ctx, stopPatience)
		defer cancel()
		_, _ = l.Wait(patience, id) // If it is still running, Settle says so.
	}
	status, err := l.Settle(ctx, id)
	if status.State == Lost {
		killMarked(dir.mark())
	}
	return status, err
}

// Tail implements [Runner]. It reaches back 64 KiB at most.
func (l *Local) Tail(_ context.Context, id string, from int64, limit int) ([]byte, int64, error) {
	dir, err := l.directory(id)
	if err != nil {
		return nil, 0, err
	}
	end, err := dir.read()
	if err != nil {
		return nil, 0, err
	}
	c := end.Capture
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
	switch state, err := dir.state(); {
	case err != nil || state == NeverStarted:
		return err
	case state == Running:
		return fmt.Errorf("job %s is still running", id)
	}
	return os.RemoveAll(string(dir))
}
