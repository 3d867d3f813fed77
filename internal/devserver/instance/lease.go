package instance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/reckon/reckon/internal/text"
)

const (
	startTimeout = 2 * time.Minute
	// Another process can take a free port between its choice and its use, which ends the server.
	startAttempts = 3
	keepInterval  = 500 * time.Millisecond
)

// ErrStopped means that a server was stopped while it was leased.
var ErrStopped = errors.New("the data directory's server has been stopped")

// Lease keeps a server from exiting as idle, until it is closed or its process dies. Keep a
// reference to it: the garbage collector closes a lease that has none.
type Lease struct {
	Info
	file    *os.File
	dataDir string
	args    []string
}

// Acquire leases the data directory's server. If none is running, it starts this executable with
// args, detached and without this process's secrets, and waits up to two minutes until that has
// published a server. Of several callers at once, one starts it.
func Acquire(ctx context.Context, dataDir string, args ...string) (*Lease, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout,
		fmt.Errorf("the server was not ready within %v; see %s", startTimeout, path(dataDir, logFile)))
	defer cancel()
	// The lease comes first, so that the server that is found cannot be one that is about to leave.
	file, err := hold(ctx, dataDir, leaseFile, syscall.LOCK_SH)
	if err != nil {
		return nil, err
	}
	info, err := findOrStart(ctx, dataDir, args)
	if err != nil {
		file.Close()
		return nil, err
	}
	return &Lease{Info: info, file: file, dataDir: dataDir, args: args}, nil
}

// Close gives the lease up. The server's idle time starts when the last one is closed.
func (l *Lease) Close() error {
	now := time.Now()
	return errors.Join(os.Chtimes(l.file.Name(), now, now), l.file.Close())
}

// Keep starts the server again whenever it has been killed, until ctx ends. It returns
// [ErrStopped] once the server has been stopped on purpose.
func (l *Lease) Keep(ctx context.Context) error {
	return poll(ctx, keepInterval, func() (bool, error) {
		info, err := Find(l.dataDir)
		if errors.Is(err, ErrNotRunning) {
			// Only a server that was killed leaves its record behind.
			if _, err := os.Stat(path(l.dataDir, recordFile)); err != nil {
				return false, ErrStopped
			}
			info, err = findOrStart(ctx, l.dataDir, l.args)
		}
		if err == nil && info.Port != l.Port {
			err = fmt.Errorf("the data directory's server has moved to %s", info.Address())
		}
		return false, err
	})
}

// Dismiss stops the data directory's background server, if it has one that nobody holds a lease on.
func Dismiss(ctx context.Context, dataDir string) error {
	if info, _ := Find(dataDir); !info.Background {
		return nil
	}
	// The server takes this lock too, for an instant, to see whether it is idle.
	trying, cancel := context.WithTimeout(ctx, 10*pollInterval)
	defer cancel()
	leases, err := hold(trying, dataDir, leaseFile, syscall.LOCK_EX)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil
	} else if err != nil {
		return err
	}
	defer leases.Close()
	if err := Stop(ctx, dataDir); !errors.Is(err, ErrNotRunning) {
		return err
	}
	return nil
}

func findOrStart(ctx context.Context, dataDir string, args []string) (Info, error) {
	starting, err := hold(ctx, dataDir, startFile, syscall.LOCK_EX)
	if err != nil {
		return Info{}, err
	}
	defer starting.Close()
	info, err := Find(dataDir)
	for attempt := 0; errors.Is(err, ErrNotRunning); attempt++ {
		if attempt == startAttempts {
			output, _ := os.ReadFile(path(dataDir, logFile))
			return Info{}, fmt.Errorf("the server did not start; %s ends:\n%s",
				path(dataDir, logFile), text.Printable(text.Tail(strings.TrimSpace(string(output)), 2000)))
		}
		info, err = start(ctx, dataDir, args)
	}
	return info, err
}

// start returns [ErrNotRunning] if the process exits and no server has been published.
func start(ctx context.Context, dataDir string, args []string) (info Info, err error) {
	exited, err := spawn(dataDir, args)
	if err != nil {
		return Info{}, fmt.Errorf("start the server: %w", err)
	}
	err = poll(ctx, pollInterval, func() (bool, error) {
		gone := len(exited) > 0
		info, err = Find(dataDir)
		if errors.Is(err, ErrNotRunning) && !gone {
			return false, nil
		}
		return true, err
	})
	return info, err
}

func spawn(dataDir string, args []string) (exited <-chan error, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	output, err := os.OpenFile(path(dataDir, logFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd := exec.Command(self, args...)
	cmd.Stdout = output
	cmd.Stderr = output
	// The server outlives this terminal and serves others: it gets neither its keys nor its Ctrl-C.
	cmd.Env = []string{"HOME=" + os.Getenv("HOME"), "TMPDIR=" + os.TempDir()}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	return done, nil
}
