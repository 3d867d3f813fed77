package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/reckon/reckon/internal/text"
)

// That a job has left no trace does not show that it never started: its directory may have been
// deleted, or replaced by an older copy. So the proof is a ticket, an empty file that is made
// before the job's effect is claimed. The supervisor must take it to start the command, and a
// fence must take it to say that the command never will start. Both take it by renaming it, so
// only one can.
//
// Each name is followed by the ticket's own, which no other claim shares. A ticket that a late
// worker makes in a deleted directory thus says nothing of the claim that came before.
const (
	ticketPrefix = "ticket."
	// stampPrefix names a link to the ticket's [identity].
	stampPrefix = "stamp."
	// fencedPrefix names a ticket that a fence took, or that the supervisor gave back unused.
	fencedPrefix = "fenced."
	// copiedPrefix names a ticket that a fence found not to be the original.
	copiedPrefix = "copied."
)

// Reserve makes the directory and a ticket. Nothing is synced, since a ticket proves nothing
// after a reboot anyway.
func (d Directory) Reserve(ticket string) error {
	if d.has(stampPrefix + ticket) {
		return nil
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(d.path(ticketPrefix+ticket), nil, 0o600); err != nil {
		return err
	}
	stamp, err := identity(d.path(ticketPrefix + ticket))
	if err != nil {
		return err
	}
	return os.Symlink(stamp, d.path(stampPrefix+ticket))
}

// identity is what no copy of a file shares. A copied file has another inode or a later time of
// change. A disk image keeps both, but the machine that it is restored to boots again.
func identity(name string) (string, error) {
	var stat unix.Stat_t
	if err := unix.Lstat(name, &stat); err != nil {
		return "", &fs.PathError{Op: "lstat", Path: name, Err: err}
	}
	return text.Digest(fmt.Sprint(stat.Ino, stat.Ctim.Nano(), " ", bootID()))[:32], nil
}

// CallOff bars a ticket from starting the job. It reports whether that, or an earlier fence,
// proves that the job never started.
func (d Directory) CallOff(ticket string) (neverStarted bool, err error) {
	name := d.path(ticketPrefix + ticket)
	found, err := identity(name)
	if err == nil {
		prefix := copiedPrefix
		if stamp, _ := os.Readlink(d.path(stampPrefix + ticket)); stamp == found {
			prefix = fencedPrefix
		}
		err = os.Rename(name, d.path(prefix+ticket))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	// A store that was restored can claim a job again that has started on another ticket.
	return d.has(fencedPrefix+ticket) && !d.Claimed(), nil
}

// Copied reports whether a fence found a copy in place of the ticket.
func (d Directory) Copied(ticket string) bool { return d.has(copiedPrefix + ticket) }

// Claimed reports whether a supervisor has recorded that it starts the command.
func (d Directory) Claimed() bool {
	target, _ := os.Readlink(d.path(claimFile))
	return State(target) == Running
}

// take wins the right to start the command, durably. After an error the command must not start.
func (d Directory) take(ticket string) error {
	err := os.Rename(d.path(ticketPrefix+ticket), d.path(takenFile))
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("the job was called off, or its directory was deleted, before it started")
	} else if err != nil {
		return err
	}
	if err := awaitRoom(func() error { return os.Symlink(string(Running), d.path(claimFile)) }); err != nil {
		return errors.Join(err, os.Rename(d.path(takenFile), d.path(fencedPrefix+ticket)))
	}
	if err := d.sync(); err != nil {
		return errors.Join(err, d.giveBack(ticket))
	}
	return nil
}

// giveBack undoes take, when the command could not be started.
func (d Directory) giveBack(ticket string) error {
	if err := os.Remove(d.path(claimFile)); err != nil {
		return err
	}
	return os.Rename(d.path(takenFile), d.path(fencedPrefix+ticket))
}
