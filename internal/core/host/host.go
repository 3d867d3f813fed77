// Package host is the identity of a data directory, which its workers share and no copy of it may.
package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
)

// Host is the data directory of this worker.
type Host struct {
	ID string
	// Place is equal for the workers that see each other's locks, and differs for a copy.
	Place string

	dir   string
	store *store.Store
}

// Open reads a data directory's id, which it makes on first use.
func Open(dataDir string, records *store.Store) (*Host, error) {
	id, err := readID(dataDir)
	if err != nil {
		return nil, fmt.Errorf("data directory: %w", err)
	}
	place, err := placeOf(dataDir)
	if err != nil {
		return nil, fmt.Errorf("data directory: %w", err)
	}
	return &Host{ID: id, Place: place, dir: dataDir, store: records}, nil
}

// readID reads the data directory's id, which it makes on first use.
func readID(dataDir string) (string, error) {
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return "", err
	}
	path := filepath.Join(dataDir, "host")
	making := flock.New(path + ".lock")
	if err := making.Lock(); err != nil {
		return "", err
	}
	defer making.Close()
	id, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(id) == 0 {
		id = []byte(strings.ToLower(rand.Text()[:12]))
		err = os.WriteFile(path, id, 0o600)
	}
	return strings.TrimSpace(string(id)), err
}

// placeOf includes the boot id, which only Linux has, to tell apart machines made from one image.
func placeOf(dataDir string) (string, error) {
	var stat unix.Stat_t
	if err := unix.Stat(dataDir, &stat); err != nil {
		return "", err
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return text.Digest(fmt.Sprint(string(boot), stat.Dev, stat.Ino))[:16], nil
}

// TakeOver makes this data directory the one that serves as its host. Two copies that both served
// would each take the other's locks and jobs for lost, so a copy is refused while a worker answers
// elsewhere. One that was frozen then is fenced, and stops when it wakes.
func (h *Host) TakeOver(ctx context.Context, cluster task.Cluster) error {
	twin, err := h.hasLiveTwin(ctx, cluster)
	if err != nil {
		return err
	}
	if twin {
		return agent.Errorf(agent.CodeInvalidRequest,
			"the data directory %s is a copy of that of host %s, where a worker is running; stop that worker, or give this one an empty data directory", h.dir, h.ID)
	}
	return h.announce(ctx, true)
}

func (h *Host) hasLiveTwin(ctx context.Context, cluster task.Cluster) (bool, error) {
	moved := func(tx *store.Tx) bool { return tx.HostMoved(h.ID, h.Place) }
	if isCopy, err := store.Get(ctx, h.store, moved); err != nil || !isCopy {
		return false, err
	}
	if answers, err := cluster.HostAnswers(ctx, h.ID); err != nil || !answers {
		return false, err
	}
	// The worker that answered may have just started in this very directory.
	return store.Get(ctx, h.store, moved)
}

// Announce records that the host is alive. It fails with host_lost if the worker must stop.
func (h *Host) Announce(ctx context.Context) error { return h.announce(ctx, false) }

func (h *Host) announce(ctx context.Context, takeOver bool) error {
	name, err := os.Hostname()
	if err != nil {
		return err
	}
	return h.store.Write(ctx, func(tx *store.Tx) error {
		var refusal error
		tx.UpdateHost(h.ID, func(record *store.Host) {
			switch {
			case record.Lost != nil:
				refusal = agent.Errorf(agent.CodeHostLost, "host %s has been retired; start the worker with a new data directory", h.ID)
			case record.MovedFrom(h.Place) && !takeOver:
				refusal = agent.Errorf(agent.CodeHostLost, "a worker on another copy of the data directory has taken over host %s", h.ID)
			}
			record.Name = name
			record.Seen = time.Now()
			record.Place = h.Place
		})
		return refusal
	})
}

// Retire fences a host for good.
func Retire(ctx context.Context, records *store.Store, loss agent.HostLoss) error {
	if strings.TrimSpace(loss.Evidence) == "" {
		return agent.Errorf(agent.CodeMalformed, "evidence is empty; say how you know that the host is gone")
	}
	return records.Write(ctx, func(tx *store.Tx) error {
		tx.UpdateHost(loss.Host, func(record *store.Host) { record.Lost = cmp.Or(record.Lost, &loss) })
		return nil
	})
}
