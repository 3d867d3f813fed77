package effect

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/internal/durable/crashpoint"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
)

// lock is an attempt's file. Its owner holds an OS lock on it from before the claim until the
// action is over, so a free lock proves that the owner can do no more. The file also carries
// the receipt until the store has it, and it stays for as long as the effect is open.
type lock struct {
	file  *os.File
	inode uint64
}

// receipt is what an attempt came to.
type receipt struct {
	ID      string `json:"id"`
	Attempt int    `json:"attempt"`
	// Claimed is when the attempt's claim was made. After a reset, another host may make a claim
	// with the same number. Release 1 left it out.
	Claimed time.Time `json:"claimed,omitzero"`
	// Result is nil if the action was never begun.
	Result *tools.Result `json:"result,omitempty"`
	// Trail is the claim's mark, if the store is to remember that the host's trail has it.
	Trail string `json:"trail,omitempty"`
	// found is set if the word is an inspection's, and not the actor's own.
	found *tools.Finding
}

var errHeld = errors.New("the lock is held")

func (j *Journal) lockPath(id string, attempt int) string {
	return filepath.Join(j.Dir, fmt.Sprintf("%s-%d", text.Digest(id)[:32], attempt))
}

// Held reports whether a process on this host may still hold the lock of an effect's attempt.
func (j *Journal) Held(e store.Effect) bool {
	seen, err := observe(j.lockPath(e.ID, e.Attempt))
	return seen.held || err != nil
}

// acquire returns errHeld rather than wait for an owner.
func acquire(path string) (lock, error) {
	// The data directory may have been restored under a running worker.
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return lock{}, err
	}
	for {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return lock{}, err
		}
		if err := lockAsOwner(file); err != nil {
			_ = file.Close()
			return lock{}, err
		}
		// The previous holder may have removed the file, and a lock on that would be invisible.
		opened, err := file.Stat()
		if err != nil {
			_ = file.Close()
			return lock{}, err
		}
		if named, err := os.Stat(path); err == nil && os.SameFile(opened, named) {
			return lock{file, inodeOf(opened)}, nil
		}
		_ = file.Close()
	}
}

// lockAsOwner waits out those who only look at a lock. A host's next worker looks at them all just as
// the dead one's calls are sent again, and a call that was turned away would then need a person.
func lockAsOwner(file *os.File) error {
	const looksLast = 2 * time.Second
	for until := time.Now().Add(looksLast); ; time.Sleep(time.Millisecond) {
		err := flock(file, syscall.LOCK_EX)
		if !errors.Is(err, errHeld) || time.Now().After(until) {
			return err
		}
		// Only an owner's lock keeps a look out.
		if err := flock(file, syscall.LOCK_SH); err != nil {
			return err
		}
		if err := flock(file, syscall.LOCK_UN); err != nil {
			return err
		}
	}
}

func flock(file *os.File, how int) error {
	err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return errHeld
	}
	return err
}

// spool leaves the receipt where an inspection or the sweeper will find it. If it cannot, the
// store still may take the receipt, and failing that a probe or a person decides.
func (j *Journal) spool(held lock, r receipt) {
	encoded, err := json.Marshal(r)
	if err == nil {
		_, err = held.file.WriteAt(encoded, 0)
	}
	if err != nil {
		j.Log.Warn("a receipt could not be spooled", zap.String("effect", r.ID), zap.Error(err))
	}
}

// keep releases the lock and leaves the file, safe from a power cut.
func (j *Journal) keep(held lock) {
	if err := errors.Join(held.file.Sync(), held.file.Close()); err != nil {
		j.Log.Warn("a lock file may not have reached the disk", zap.Error(err))
	}
}

// discard releases the lock once the store knows all that the file does.
func (j *Journal) discard(held lock) {
	if err := errors.Join(os.Remove(held.file.Name()), held.file.Close()); err != nil {
		j.Log.Warn("a lock file could not be removed", zap.Error(err))
	}
}

// observation is what a look at an attempt's file shows. It is zero if there is no file.
type observation struct {
	inode   uint64
	held    bool
	spooled *receipt
}

// provesDead reports whether an effect's owner can do no more. A file that is missing, or is a
// restored copy, says nothing of whoever may hold the original. And an inode cannot go to another
// file while anyone has it open. Release 1 recorded no inode.
func (o observation) provesDead(e store.Effect) bool {
	return o.inode != 0 && !o.held && (e.Lock == 0 || e.Lock == o.inode)
}

func observe(path string) (observation, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return observation{}, nil
	} else if err != nil {
		return observation{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return observation{}, err
	}
	seen := observation{inode: inodeOf(info)}
	// The lock comes first: once it is seen free, the content is final.
	if err := flock(file, syscall.LOCK_SH); errors.Is(err, errHeld) {
		seen.held = !crashpoint.Mutated("lock")
	} else if err != nil {
		return observation{}, err
	}
	seen.spooled = readReceipt(file)
	return seen, nil
}

func readReceipt(file *os.File) (spooled *receipt) {
	if json.NewDecoder(io.NewSectionReader(file, 0, math.MaxInt64)).Decode(&spooled) != nil {
		return nil
	}
	return spooled
}

func inodeOf(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }
