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
)

// Lease keeps a server from exiting as idle, until it is closed or its process dies. Keep a
// reference to it: the garbage collector closes a lease that has none.
type Lease struct {
	Info
	file *os.File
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
	return &Lease{Info: info, file: file}, nil
}

// Close gives the lease up. The server's idle time starts when the last one is closed.
func (l *Lease) Close() error {
	now := time.Now()
	return errors.Join(os.Chtimes(l.file.Name(), now, now), l.file.Close())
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
		if info, err = Find(dataDir); errors.Is(err, ErrNotRunning) && !gone {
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
	cmd.Stdout, cmd.Stderr = output, output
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
