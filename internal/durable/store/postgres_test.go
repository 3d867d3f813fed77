//go:build interop

package store

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/reckon/reckon/internal/fake/expect"
)

// location makes an empty database on the server that .ci/with-postgres started.
func location(t *testing.T) string {
	t.Helper()
	server, err := url.Parse(os.Getenv("RECKON_TEST_POSTGRES"))
	if err != nil || server.Host == "" {
		t.Fatal("RECKON_TEST_POSTGRES is not a URL; run the tests under .ci/with-postgres")
	}
	admin, err := sql.Open("pgx", server.String())
	expect.NoError(t, err)
	defer admin.Close()
	server.Path = "test_" + strings.ToLower(rand.Text())
	_, err = admin.ExecContext(t.Context(), "CREATE DATABASE "+server.Path)
	expect.NoError(t, err)
	// The store must not depend on an operator leaving this alone.
	_, err = admin.ExecContext(t.Context(), "ALTER DATABASE "+server.Path+" SET default_transaction_isolation = 'repeatable read'")
	expect.NoError(t, err)
	return server.String()
}

func TestDeadlockFailsOneTransactionAsAnOutage(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	var holding sync.WaitGroup
	holding.Add(2)
	errs := together(2, func(i int) error {
		names := []string{"a", "b"}
		return s.Write(t.Context(), func(tx *Tx) error {
			tx.UpdateHost(names[i], func(*Host) {})
			holding.Done()
			holding.Wait()
			tx.UpdateHost(names[1-i], func(*Host) {})
			return nil
		})
	})
	if (errs[0] == nil) == (errs[1] == nil) || !errors.Is(errors.Join(errs...), ErrUnavailable) {
		t.Errorf("got %v, want one commit and one ErrUnavailable", errs)
	}
}

func TestFrozenWorkerLosesItsLocks(t *testing.T) {
	t.Parallel()
	at := location(t)
	frozen, other := open(t, at+"&idle_in_transaction_session_timeout=300ms"), open(t, at)
	owner := begin(t, other, Run{Key: "run"})
	err := frozen.Write(t.Context(), func(tx *Tx) error {
		run, _, _ := tx.Own(owner)
		write(t, other, func(tx *Tx) {
			run := tx.LockRun(owner.Key)
			run.End()
			tx.PutRun(run)
		})
		tx.PutRun(run)
		return nil
	})
	if !errors.Is(err, ErrUnavailable) || own(t, other, owner) == nil {
		t.Errorf("the frozen transaction ended with %v, and must not have revived the run", err)
	}
}

func TestPasswordStaysOutOfErrors(t *testing.T) {
	t.Parallel()
	at, _ := url.Parse(location(t))
	at.User = url.UserPassword("reckon", "not-the-password")
	for _, bad := range []string{at.String(), at.String() + "&connect_timeout=soon"} {
		if _, err := Open(t.Context(), bad); err == nil || strings.Contains(err.Error(), "not-the-password") {
			t.Errorf("got %v, want an error without the password", err)
		}
	}
}

func TestUrgentWritePassesAPoolThatIsInUse(t *testing.T) {
	t.Parallel()
	s := open(t, location(t)+"&pool_max_conns=1")
	write(t, s, func(*Tx) {
		expect.NoError(t, s.WriteUrgently(t.Context(), func(tx *Tx) error {
			tx.Beat("worker", "queue")
			return nil
		}))
	})
	expect.Equal(t, "workers", len(get(t, s, (*Tx).Workers)), 1)
}

func TestCopiesExpireWithoutADeadlockWhileAChildReports(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	begin(t, s, Run{Key: "root", Session: "top"})
	begin(t, s, Run{Key: "child", Parent: "root"})
	write(t, s, func(tx *Tx) {
		tx.PutChild(Child{Key: "child", Parent: "root"})
		tx.PutChild(Child{Key: "grandchild", Parent: "child", Copy: "copy"})
	})
	expired := make(chan error, 1)
	write(t, s, func(tx *Tx) {
		tx.LockRun("child")
		go func() {
			expired <- s.Write(t.Context(), func(tx *Tx) error {
				tx.LockWithDescendants("top")
				tx.ExpireCopies("top")
				return nil
			})
		}()
		const waiters = `SELECT pid::text FROM pg_locks WHERE locktype = 'advisory' AND NOT granted
			AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`
		for tx.Err() == nil && len(values[string](tx, waiters)) == 0 {
			runtime.Gosched()
		}
		tx.LockRun("root")
	})
	expect.NoError(t, <-expired)
	expect.Equal(t, "expired", get(t, s, func(tx *Tx) Child { return tx.Child("grandchild") }).Expired, true)
}
