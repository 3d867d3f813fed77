package effect

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/reckon/reckon/internal/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
)

// lock is an attempt's file. Its owner holds an OS lock on it from before the claim until the
// action is over, so a free lock proves that the owner can do no more. The file also carries
// the receipt until the store has it.
type lock struct{ file *os.File }

// receipt is what an attempt came to.
type receipt struct {
	ID      string `json:"id"`
	Attempt int    `json:"attempt"`
	// Result is nil if the action was never begun.
	Result *tools.Result `json:"result,omitempty"`
	// found is set if the word is an inspection's, and not the actor's own.
	found *tools.Finding
}

var errHeld = errors.New("the lock is held")

func (j *Journal) lockPath(id string, attempt int) string {
	return filepath.Join(j.Dir, fmt.Sprintf("%s-%d", text.Digest(id)[:32], attempt))
}

// Held reports whether a process on this host may still hold the lock of an effect's attempt.
func (j *Journal) Held(e store.Effect) bool {
	alive, _, err := observe(j.lockPath(e.ID, e.Attempt))
	return alive || err != nil
}

// acquire returns errHeld rather than wait.
func acquire(path string) (lock, error) {
	for {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return lock{}, err
		}
		if err := flock(file, syscall.LOCK_EX); err != nil {
			_ = file.Close()
			return lock{}, err
		}
		// The previous holder may have removed the file, and a lock on that would be invisible.
		opened, _ := file.Stat()
		if named, err := os.Stat(path); err == nil && os.SameFile(opened, named) {
			return lock{file}, nil
		}
		_ = file.Close()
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
func (l lock) spool(r receipt) {
	if encoded, err := json.Marshal(r); err == nil {
		_, _ = l.file.WriteAt(encoded, 0)
	}
}

// keep releases the lock and leaves the receipt, safe from a power cut.
func (l lock) keep() {
	_ = l.file.Sync()
	_ = l.file.Close()
}

// discard releases the lock once the store knows all that the file does.
func (l lock) discard() {
	_ = os.Remove(l.file.Name())
	_ = l.file.Close()
}

// observe reports whether an attempt's owner is alive, and returns its spooled receipt.
func observe(path string) (alive bool, spooled *receipt, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil, nil
	} else if err != nil {
		return false, nil, err
	}
	defer file.Close()
	// The lock comes first: once it is seen free, the content is final.
	if err := flock(file, syscall.LOCK_SH); errors.Is(err, errHeld) {
		alive = true
	} else if err != nil {
		return false, nil, err
	}
	if json.NewDecoder(file).Decode(&spooled) != nil {
		spooled = nil
	}
	return alive, spooled, nil
}
