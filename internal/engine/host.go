package engine

import (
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
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
)

// hostID reads the data directory's id, which it makes on first use.
func hostID(dataDir string) (string, error) {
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

// placeOf is equal for the workers that see each other's locks in a data directory, and differs
// for a copy. The boot id, which only Linux has, tells apart machines made from one image.
func placeOf(dataDir string) (string, error) {
	var stat unix.Stat_t
	if err := unix.Stat(dataDir, &stat); err != nil {
		return "", err
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return text.Digest(fmt.Sprint(string(boot), stat.Dev, stat.Ino))[:16], nil
}

// becomeHost makes this data directory the one that serves as its host. Two copies that both
// served would each take the other's locks and jobs for lost, so a copy is refused while a worker
// answers elsewhere. One that was frozen then is fenced, and stops when it wakes.
func (e *Engine) becomeHost(ctx context.Context) error {
	moved := func() (bool, error) {
		return store.Get(ctx, e.Store, func(tx *store.Tx) bool {
			host, _ := tx.Host(e.Host)
			return host.MovedFrom(e.place)
		})
	}
	twin, err := moved()
	if twin {
		twin, err = e.Cluster.Serves(ctx, e.Host)
	}
	if twin {
		twin, err = moved() // the worker that answered may have just started in this very directory
	}
	if err != nil {
		return err
	}
	if twin {
		return agent.Errorf(agent.CodeInvalidRequest, "the data directory %s is a copy of that of host %s, where a worker is running; stop that worker, or give this one an empty data directory", e.Config.DataDir, e.Host)
	}
	return e.announceHost(ctx, true)
}

// announceHost records that the host is alive. It fails with host_lost if the worker must stop.
func (e *Engine) announceHost(ctx context.Context, takeOver bool) error {
	name, _ := os.Hostname()
	return e.Store.Write(ctx, func(tx *store.Tx) (err error) {
		tx.UpdateHost(e.Host, func(host *store.Host) {
			if host.Lost != nil {
				err = agent.Errorf(agent.CodeHostLost, "host %s has been retired; start the worker with a new data directory", e.Host)
			} else if host.MovedFrom(e.place) && !takeOver {
				err = agent.Errorf(agent.CodeHostLost, "a worker on another copy of the data directory has taken over host %s", e.Host)
			}
			host.Name = name
			host.Seen = time.Now()
			host.Place = e.place
		})
		return err
	})
}
