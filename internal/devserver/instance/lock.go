package instance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const pollInterval = 20 * time.Millisecond

var errNotYet = errors.New("not done yet")

// openLock opens one of the lock files. They are never removed, or two processes could each
// lock a file of that name.
func openLock(dataDir, name string) (*os.File, error) {
	if err := os.MkdirAll(Dir(dataDir), 0o700); err != nil {
		return nil, fmt.Errorf("create the server's directory: %w", err)
	}
	return os.OpenFile(path(dataDir, name), os.O_RDWR|os.O_CREATE, 0o600)
}

// hold opens and locks a lock file. Closing the file releases it.
func hold(ctx context.Context, dataDir, name string, mode int) (*os.File, error) {
	file, err := openLock(dataDir, name)
	if err != nil {
		return nil, err
	}
	if err := lock(ctx, file, mode); err != nil {
		file.Close()
		return nil, fmt.Errorf("wait for %s: %w", file.Name(), err)
	}
	return file, nil
}

func lock(ctx context.Context, file *os.File, mode int) error {
	return poll(ctx, pollInterval, func() (bool, error) { return tryLock(file, mode) })
}

func tryLock(file *os.File, mode int) (locked bool, err error) {
	switch err := syscall.Flock(int(file.Fd()), mode|syscall.LOCK_NB); {
	case err == nil:
		return true, nil
	case errors.Is(err, syscall.EWOULDBLOCK):
		return false, nil
	default:
		return false, &os.PathError{Op: "lock", Path: file.Name(), Err: err}
	}
}

// poll calls try until it is done or fails. A blocking flock could not be cancelled.
func poll(ctx context.Context, interval time.Duration, try func() (done bool, err error)) error {
	attempt := func() (bool, error) {
		done, err := try()
		if !done && err == nil {
			return false, errNotYet
		}
		return done, backoff.Permanent(err)
	}
	_, err := backoff.Retry(ctx, attempt, backoff.WithBackOff(backoff.NewConstantBackOff(interval)), backoff.WithMaxElapsedTime(0))
	return err
}
