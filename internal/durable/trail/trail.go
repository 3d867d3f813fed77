// Package trail is a data directory's own memory of what was claimed on its host.
//
// When a worker dies in the middle of a call, Temporal never hears whether it claimed. A store that
// was restored meanwhile shows no claim either way. But the worker wrote the claim's mark here
// before it acted, so a mark that the store lacks proves the loss, and a trail that is intact
// proves that there was none.
package trail

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	fastjson "github.com/segmentio/encoding/json"
	"golang.org/x/sys/unix"
)

const (
	// tailBytes holds the longest entry, with room to spare.
	tailBytes = 8 << 10
	// tailLines is few, since each task of a run decodes them.
	tailLines = 4
)

// Entry is a claim that was committed.
type Entry struct {
	Mark    string    `json:"mark"`
	RunKey  string    `json:"run_key"`
	RunID   string    `json:"run_id"`
	Summary string    `json:"summary"`
	Time    time.Time `json:"time"`
}

// Trails holds a file for each session of one store, with an entry on each line.
type Trails struct {
	dir, store string
	// stamping keeps an older stamp from replacing a newer one.
	stamping sync.Mutex
}

// New returns the trails of a store. A session's are in the directory of its name under dir.
func New(dir, store string) *Trails { return &Trails{dir: dir, store: store} }

func (t *Trails) path(session string) string { return filepath.Join(t.dir, session, t.store) }

// Begin makes a session's trail, or takes the one that is there, as intact from now on.
func (t *Trails) Begin(session string) error {
	file, err := t.open(session)
	if err != nil {
		return err
	}
	return errors.Join(t.stamp(session), file.Close())
}

// Append adds an entry, safe from a power cut.
func (t *Trails) Append(session string, entry Entry) error {
	line, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	file, err := t.open(session)
	if err != nil {
		return err
	}
	defer file.Close()
	// The line break comes first, so that a line which a full disk cut short spoils no other.
	if _, err := file.Write(append([]byte("\n"), line...)); err != nil {
		return err
	}
	_ = t.stamp(session) // a trail without its stamp only proves less
	return file.Sync()
}

func (t *Trails) open(session string) (*os.File, error) {
	path := t.path(session)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// stamp keeps beside a trail what no copy or restore can keep: its inode and its time of change.
func (t *Trails) stamp(session string) error {
	t.stamping.Lock()
	defer t.stamping.Unlock()
	identity, err := identify(t.path(session))
	if err != nil {
		return err
	}
	file, err := os.OpenFile(t.path(session)+".stamp", os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(identity, 0)
	return errors.Join(err, file.Close())
}

// identify returns text of a fixed length, so that a stamp is replaced by one write.
func identify(path string) ([]byte, error) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	return fmt.Appendf(nil, "%020d %020d %020d", stat.Ino, stat.Size, stat.Ctim.Nano()), err
}

// Intact reports whether a session's trail is just as a worker last left it.
func (t *Trails) Intact(session string) bool {
	t.stamping.Lock()
	defer t.stamping.Unlock()
	identity, err := identify(t.path(session))
	stamp, _ := os.ReadFile(t.path(session) + ".stamp")
	return err == nil && bytes.Equal(identity, stamp)
}

// Tail returns a session's latest entries, oldest first.
func (t *Trails) Tail(session string) ([]Entry, error) {
	file, err := os.Open(t.path(session))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	tail := make([]byte, min(info.Size(), tailBytes))
	if _, err := file.ReadAt(tail, info.Size()-int64(len(tail))); err != nil {
		return nil, err
	}
	lines := slices.Collect(bytes.Lines(tail))
	if latest := parse(bytes.Join(lines[max(len(lines)-tailLines, 0):], nil)); len(latest) > 0 {
		return latest, nil
	}
	return parse(tail), nil // a full disk has cut several short
}

// All returns a session's entries, oldest first.
func (t *Trails) All(session string) ([]Entry, error) {
	content, err := os.ReadFile(t.path(session))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return parse(content), err
}

// parse skips a line that was cut short. Nothing acted on that one.
func parse(content []byte) (entries []Entry) {
	for line := range bytes.Lines(content) {
		var entry Entry
		if fastjson.Unmarshal(line, &entry) == nil && entry.Mark != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}
