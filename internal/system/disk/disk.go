// Package disk is what the worker does about a disk that is full. Supervisors use it, so its
// imports follow the rule in package reexec.
package disk

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Patience is how long work that has not begun waits for room.
	Patience = 20 * time.Second
	pause    = 100 * time.Millisecond
)

// Full reports whether err is for want of space, inodes or quota.
func Full(err error) bool {
	return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT)
}

// AwaitRoom repeats write while it finds the disk full, for [Patience] at most or until ctx
// ends. It returns write's last error.
func AwaitRoom(ctx context.Context, write func() error) error {
	deadline := time.Now().Add(Patience)
	for {
		err := write()
		if !Full(err) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// Space is what a file system has left for a user without privileges.
type Space struct {
	Bytes uint64
	// NoInodes means that no file can be made, however many bytes are free.
	NoInodes bool
}

// Free returns the space left on the file system that holds path.
func Free(path string) (Space, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return Space{}, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	// A file system that makes inodes as it needs them reports a total of none.
	return Space{Bytes: stat.Bavail * uint64(stat.Bsize), NoInodes: stat.Files > 0 && stat.Ffree == 0}, nil
}
