package instance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"
)

const watchInterval = 100 * time.Millisecond

// RunningError means that the data directory already has a server.
type RunningError struct{ Info }

func (e *RunningError) Error() string {
	return fmt.Sprintf("this data directory's server is already running at %s (pid %d); to stop it: reckon dev --stop", e.Address(), e.PID)
}

// Owner is the right to be a data directory's server.
type Owner struct {
	dataDir              string
	lock, leases, record *os.File
}

// Own makes this process the data directory's server. It waits for one that is starting or
// stopping, and returns a [*RunningError] if one is ready.
func Own(ctx context.Context, dataDir string) (*Owner, error) {
	o := &Owner{dataDir: dataDir}
	if err := o.take(ctx); err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

func (o *Owner) take(ctx context.Context) (err error) {
	o.lock, err = openLock(o.dataDir, ownerFile)
	if err != nil {
		return err
	}
	o.leases, err = openLock(o.dataDir, leaseFile)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout,
		fmt.Errorf("another server holds %s, and has neither started nor stopped in %v", o.lock.Name(), startTimeout))
	defer cancel()
	return poll(ctx, pollInterval, func() (bool, error) {
		if info, err := Find(o.dataDir); err == nil {
			return false, &RunningError{info}
		}
		return tryLock(o.lock, syscall.LOCK_EX)
	})
}

// Publish tells other processes that the server is ready.
func (o *Owner) Publish(info Info) (err error) {
	// The record is whole and locked before it has its name.
	name := path(o.dataDir, recordFile)
	o.record, err = os.OpenFile(name+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := syscall.Flock(int(o.record.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", name, err)
	}
	if err := json.NewEncoder(o.record).Encode(info); err != nil {
		return err
	}
	return os.Rename(o.record.Name(), name)
}

// Wait returns nil when a published server should stop: ctx is done, [Stop] was called, the data
// directory was deleted, or nobody has held a lease for idle. An idle of zero means never.
func (o *Owner) Wait(ctx context.Context, idle time.Duration) error {
	published, err := o.record.Stat()
	if err != nil {
		return err
	}
	used := time.Now()
	err = poll(ctx, watchInterval, func() (bool, error) {
		current, err := os.Stat(path(o.dataDir, recordFile))
		if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(current, published) {
			return true, nil
		}
		if err != nil || idle == 0 {
			return false, err
		}
		unleased, err := tryLock(o.leases, syscall.LOCK_EX)
		if !unleased {
			used = time.Now()
			return false, err
		}
		leases, err := o.leases.Stat()
		if err != nil {
			return false, err
		}
		if min(time.Since(used), time.Since(leases.ModTime()).Abs()) >= idle {
			// The lock is kept, so that a new lease waits for the end and starts the next server.
			return true, nil
		}
		return false, syscall.Flock(int(o.leases.Fd()), syscall.LOCK_UN)
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// Withdraw hides a server that is about to stop from those who look for one.
func (o *Owner) Withdraw() {
	published, err := o.record.Stat()
	if err != nil {
		return
	}
	name := path(o.dataDir, recordFile)
	if current, err := os.Stat(name); err == nil && os.SameFile(current, published) {
		os.Remove(name)
	}
}

// Close gives the data directory up. Call it once the server has stopped.
func (o *Owner) Close() {
	o.lock.Close()
	o.record.Close()
	o.leases.Close()
}
