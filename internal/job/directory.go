package job

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/reckon/reckon/internal/text"
)

// directory is a job's record on disk, and all that its supervisor and workers share.
type directory string

const (
	// lockFile is locked from before the supervisor starts until it is gone.
	lockFile = "lock"
	// claimFile is a symbolic link, which only one of those who race for it can make. It says
	// Running if the supervisor won, and NeverStarted if a fence did.
	claimFile = "claim"
	// outputFile holds a recent [capture], and exitFile the [ending].
	outputFile = "output"
	exitFile   = "exit"
	// stopFile asks the supervisor to stop.
	stopFile = "stop"
)

// ending is a supervisor's last word.
type ending struct {
	// Status lacks Output, which is made from the capture.
	Status  Status
	Capture capture
}

func (d directory) path(name string) string { return filepath.Join(string(d), name) }

// mark is an environment entry that the job's processes have and no others do.
func (d directory) mark() string { return "RECKON_JOB=" + text.Digest(string(d))[:32] }

// lock returns EWOULDBLOCK rather than wait.
func (d directory) lock(how int) (*os.File, error) {
	file, err := os.OpenFile(d.path(lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// claim tries to decide whether the job starts, and returns the decision that stands. It is
// durable: a command that ran must not read as never started after a power cut.
func (d directory) claim(want State) (stands State, won bool, err error) {
	err = os.Symlink(string(want), d.path(claimFile))
	if errors.Is(err, fs.ErrExist) {
		target, err := os.Readlink(d.path(claimFile))
		return State(target), false, err
	} else if err != nil {
		return "", false, err
	}
	return want, true, errors.Join(syncDir(string(d)), syncDir(filepath.Dir(string(d))))
}

// retract turns the supervisor's claim into a fence, when the command could not be started.
func (d directory) retract() error {
	staged := d.path(claimFile + ".new")
	if err := os.Symlink(string(NeverStarted), staged); err != nil {
		return err
	}
	return os.Rename(staged, d.path(claimFile))
}

// state fences a job that has not started.
func (d directory) state() (State, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return "", err
	}
	if claimed, _, err := d.claim(NeverStarted); err != nil || claimed == NeverStarted {
		return claimed, err
	}
	// The lock is tried first: all that a dead supervisor wrote is there to be read after it.
	lock, err := d.lock(syscall.LOCK_SH)
	alive := errors.Is(err, syscall.EWOULDBLOCK)
	if err == nil {
		defer lock.Close()
	} else if !alive {
		return "", err
	}
	switch _, err := os.Lstat(d.path(exitFile)); {
	case err == nil:
		return Exited, nil
	case !errors.Is(err, fs.ErrNotExist):
		return "", err
	case alive:
		return Running, nil
	}
	if claimed, err := os.Readlink(d.path(claimFile)); err != nil || State(claimed) == NeverStarted {
		return State(claimed), err
	}
	return Lost, nil
}

// read returns the job's ending, or only its output so far if it has none yet.
func (d directory) read() (ending, error) {
	var end ending
	if content, err := os.ReadFile(d.path(exitFile)); err == nil {
		err = json.Unmarshal(content, &end)
		return end, err
	} else if !errors.Is(err, fs.ErrNotExist) {
		return end, err
	}
	// This file is not synced, so a power cut can leave it torn. Then there is no output to show.
	if content, err := os.ReadFile(d.path(outputFile)); err == nil {
		_ = json.Unmarshal(content, &end.Capture)
	}
	return end, nil
}

// publish replaces a file in one step.
func publish[T capture | ending](path string, value T, durable bool) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	err = json.NewEncoder(file).Encode(value)
	if err == nil && durable {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil || !durable {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
