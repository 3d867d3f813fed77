package supervisor

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/reckon/reckon/internal/text"
)

// Directory is a job's record on disk, and all that its supervisor and workers share.
type Directory string

const (
	// lockFile is locked from before the supervisor starts until it is gone.
	lockFile = "lock"
	// takenFile is the ticket that the supervisor took.
	takenFile = "taken"
	// unwrittenFile is takenFile renamed, to say that the disk refuses the exit record. Unlike a
	// new file, a new name needs no room.
	unwrittenFile = "unwritten"
	// claimFile is a symbolic link that says Running, made before the command starts. Release 1
	// knows no tickets, and fences a job by making it first. That bars the job, but proves nothing.
	claimFile = "claim"
	// outputFile holds a recent [Record], and exitFile the last.
	outputFile = "output"
	exitFile   = "exit"
	// stopFile asks the supervisor to stop.
	stopFile = "stop"
)

// State is where a job is in its life. Package job gives the values their meaning.
type State string

// The states of a job.
const (
	Running State = "running"
	Exited  State = "exited"
	Lost    State = "lost"
)

// Record is what a supervisor has to say.
type Record struct {
	Output Capture
	// Exit is nil until the whole process tree is gone.
	Exit *Exit
}

// Exit is how a command ended.
type Exit struct {
	Status            int
	TimedOut, Stopped bool
	Changed, Hints    []string
}

func (d Directory) path(name string) string { return path.Join(string(d), name) }

func (d Directory) has(name string) bool {
	_, err := os.Lstat(d.path(name))
	return err == nil
}

// Mark is an environment entry that the job's processes have and no others do.
func (d Directory) Mark() string { return "RECKON_JOB=" + text.Digest(string(d))[:32] }

// lock returns EWOULDBLOCK rather than wait.
func (d Directory) lock(flag, how int) (*os.File, error) {
	file, err := os.OpenFile(d.path(lockFile), flag, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// sync makes the directory and its entries safe from a power cut.
func (d Directory) sync() error {
	return errors.Join(syncDir(string(d)), syncDir(path.Dir(string(d))))
}

// State returns the job's state. It writes nothing, so it works on a full disk.
func (d Directory) State() (State, error) {
	// The lock is tried first: all that a dead supervisor wrote is there to be read after it.
	lock, err := d.lock(os.O_RDONLY, syscall.LOCK_SH)
	alive := errors.Is(err, syscall.EWOULDBLOCK)
	if err == nil {
		defer lock.Close()
	} else if !alive && !errors.Is(err, fs.ErrNotExist) {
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
	return Lost, nil
}

// Unwritten reports whether the command has ended and the disk has refused its exit record.
func (d Directory) Unwritten() bool { return d.has(unwrittenFile) }

// Read returns the job's latest record.
func (d Directory) Read() (Record, error) {
	var record Record
	if content, err := os.ReadFile(d.path(exitFile)); err == nil {
		err = json.Unmarshal(content, &record)
		return record, err
	} else if !errors.Is(err, fs.ErrNotExist) {
		return record, err
	}
	// This file is not synced, so a power cut can leave it torn. Then there is no output to show.
	if content, err := os.ReadFile(d.path(outputFile)); err == nil {
		_ = json.Unmarshal(content, &record)
	}
	return record, nil
}

// RequestStop asks the supervisor to end the job.
func (d Directory) RequestStop() error { return os.WriteFile(d.path(stopFile), nil, 0o600) }

// KillOrphans kills what it can find of a [Lost] job.
func (d Directory) KillOrphans() { killMarked(d.Mark()) }

// publish replaces a file in one step.
func publish(name string, record Record, durable bool) error {
	file, err := os.OpenFile(name+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	err = json.NewEncoder(file).Encode(record)
	if err == nil && durable {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), name); err != nil || !durable {
		return err
	}
	return syncDir(path.Dir(name))
}

func syncDir(name string) error {
	dir, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
