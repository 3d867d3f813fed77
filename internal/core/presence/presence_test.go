package presence_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/internal/core/presence"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
)

const silence = 6 * time.Second

// fleet is a store with one live run, and a Temporal that notes whose activities are failed.
type fleet struct {
	task.Cluster
	t     *testing.T
	store *store.Store

	mutex  sync.Mutex
	failed map[string][]string // the workflows, by worker
}

func withFleet(t *testing.T, test func(*fleet)) {
	synctest.Test(t, func(t *testing.T) {
		records, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "store.db"))
		f := &fleet{t: t, store: records, failed: map[string][]string{}}
		f.check(err)
		t.Cleanup(records.Close)
		f.check(records.Write(t.Context(), func(tx *store.Tx) error {
			tx.PutRun(store.Run{Key: "key", ID: "run"})
			return nil
		}))
		test(f)
	})
}

func (f *fleet) check(err error) {
	if err != nil {
		f.t.Fatal(err)
	}
}

func (*fleet) Running(context.Context) ([]string, error) { return []string{"run", "console"}, nil }

func (f *fleet) FailActivitiesOf(_ context.Context, worker, id string) (bool, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if !slices.Contains(f.failed[worker], id) {
		f.failed[worker] = append(f.failed[worker], id)
	}
	return true, nil
}

// start returns a worker, and the function that makes it fall silent.
func (f *fleet) start(dir, queue string) (_ *presence.Presence, freeze func()) {
	p, err := presence.Open(presence.Options{Store: f.store, Cluster: f, Queue: queue, Dir: dir, Silence: silence, Log: zap.NewNop()})
	f.check(err)
	f.check(p.Join(f.t.Context()))
	ctx, cancel := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	running.Go(func() { p.Run(ctx) })
	freeze = func() {
		cancel()
		running.Wait()
	}
	f.t.Cleanup(p.Close)
	f.t.Cleanup(freeze)
	return p, freeze
}

func (f *fleet) wantWoken(after time.Duration, worker *presence.Presence, want int) {
	f.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if len(f.failed[worker.ID]) != want {
		f.t.Errorf("after %v more, the workflows %v have been woken, want %d", after, f.failed[worker.ID], want)
	}
}

func TestNextWorkerOfAHostWakesTheLastOnesRunsAtOnce(t *testing.T) {
	withFleet(t, func(f *fleet) {
		dir := f.t.TempDir()
		dead, freeze := f.start(dir, "q")
		freeze()
		dead.Close()
		next, _ := f.start(dir, "q")
		f.wantWoken(0, dead, 2)

		time.Sleep(time.Minute)
		workers, err := store.Get(f.t.Context(), f.store, (*store.Tx).Workers)
		locks, _ := os.ReadDir(dir)
		if err != nil || len(workers) != 1 || len(locks) != 1 || !next.Alone() {
			f.t.Errorf("the store has %+v (%v), and the directory %v", workers, err, locks)
		}
	})
}

func TestWorkerOfAnotherHostIsGoneOnlyAfterItsSilence(t *testing.T) {
	withFleet(t, func(f *fleet) {
		remote, freeze := f.start(f.t.TempDir(), "q")
		other, freezeOther := f.start(f.t.TempDir(), "another queue")
		observer, _ := f.start(f.t.TempDir(), "q")
		f.wantWoken(time.Minute, remote, 0)
		if observer.Alone() {
			f.t.Error("the observer takes itself to be alone")
		}
		freeze()
		freezeOther()
		f.wantWoken(silence-time.Second, remote, 0)
		f.wantWoken(2*time.Second, remote, 2)
		f.wantWoken(0, other, 0)
	})
}

func TestRunIsWokenAgainWhileAFrozenWorkersPollsCanTakeItsTasks(t *testing.T) {
	withFleet(t, func(f *fleet) {
		frozen, freeze := f.start(f.t.TempDir(), "q")
		f.start(f.t.TempDir(), "q")
		time.Sleep(time.Minute)
		freeze()
		f.wantWoken(time.Minute, frozen, 2)
		f.mutex.Lock()
		clear(f.failed)
		f.mutex.Unlock()
		f.wantWoken(5*time.Second, frozen, 2)
	})
}

func TestWorkerWhoseStoreIsBackedUpIsNotTakenForGone(t *testing.T) {
	withFleet(t, func(f *fleet) {
		busy, _ := f.start(f.t.TempDir(), "q")
		var backlog sync.WaitGroup
		for range 100 {
			backlog.Go(func() {
				_ = f.store.Write(f.t.Context(), func(*store.Tx) error { // only its time at the writer matters
					time.Sleep(300 * time.Millisecond)
					return nil
				})
			})
		}
		watch := busy.NewWatch()
		for second := range 20 {
			time.Sleep(time.Second)
			workers, err := store.Get(f.t.Context(), f.store, (*store.Tx).Workers)
			f.check(err)
			if !watch.Alive(workers[0], time.Second) {
				f.t.Errorf("after %d s the worker looks gone", second)
				break
			}
		}
		backlog.Wait()
	})
}
