package store

import (
	"database/sql/driver"
	"errors"
	"strings"
	"testing"

	"github.com/reckon/reckon/internal/fake/expect"
)

func TestWorkersMigrateAtOnceAndAgreeOnTheID(t *testing.T) {
	t.Parallel()
	at := location(t)
	ids := make([]string, 5)
	expect.NoError(t, errors.Join(together(len(ids), func(i int) error {
		s, err := Open(t.Context(), at)
		if err == nil {
			ids[i] = s.ID
			s.Close()
		}
		return err
	})...))
	other := open(t, location(t)).ID
	for _, id := range ids {
		if id != ids[0] || id == other {
			t.Fatalf("one store has the ids %q, and another %q", ids, other)
		}
	}
}

func TestOnlyAStoreThatNeedsANewerReleaseIsRefused(t *testing.T) {
	t.Parallel()
	at := location(t)
	newer := open(t, at)
	write(t, newer, func(tx *Tx) {
		tx.exec(`CREATE TABLE novelties (id TEXT)`)
		tx.exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)`)
		tx.exec(`INSERT INTO hosts VALUES ('h', '{"id": "h", "novelty": 1}')`)
	})
	if hosts := get(t, open(t, at), (*Tx).Hosts); len(hosts) != 1 {
		t.Errorf("after an additive migration the hosts are %v", hosts)
	}

	write(t, newer, func(tx *Tx) { tx.exec(`UPDATE meta SET value = '99' WHERE name = 'needs_format'`) })
	if _, err := Open(t.Context(), at); err == nil || !strings.Contains(err.Error(), "needs format 99") {
		t.Errorf("got %v, want a refusal that names the format", err)
	}
}

func TestOtherDatabasesAreRefusedByName(t *testing.T) {
	_, err := Open(t.Context(), "mysql://user:secret@127.0.0.1/reckon")
	if err == nil || !strings.Contains(err.Error(), "mysql://") || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v, want a refusal that names only the scheme", err)
	}
}

func TestFailedTransactionLeavesNothing(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	refusal := errors.New("refused")
	for want, fail := range map[error]func(*Tx) error{
		refusal: func(*Tx) error { return refusal },
		ErrUnavailable: func(tx *Tx) error {
			tx.check(driver.ErrBadConn)
			return nil
		},
	} {
		err := s.Write(t.Context(), func(tx *Tx) error {
			tx.UpdateHost("before", func(*Host) {})
			defer tx.UpdateHost("after", func(*Host) {})
			return fail(tx)
		})
		if hosts := get(t, s, (*Tx).Hosts); !errors.Is(err, want) || len(hosts) > 0 {
			t.Errorf("got %v and the hosts %v, want %v and none", err, hosts, want)
		}
	}
}

func TestReadSeesOneMoment(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	seen := get(t, s, func(tx *Tx) []Host {
		tx.Hosts()
		write(t, s, func(tx *Tx) { tx.UpdateHost("late", func(*Host) {}) })
		return tx.Hosts()
	})
	if len(seen) > 0 {
		t.Errorf("a read saw %v, which was written after it began", seen)
	}
}

func TestLookupSeesTheTransactionsWritesAndWhatCameBeforeItsLock(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	write(t, s, func(tx *Tx) {
		tx.Expect(StepOf("run", 1))
		tx.Lock("run")
		if _, found := tx.FindStep("run", 1); found {
			t.Error("there is a step already")
		}
		tx.PutStep("run", 1, Step{Before: "first"})
		if got := tx.Step("run", 1).Before; got != "first" {
			t.Errorf("after its own write the transaction reads %q", got)
		}
	})
	if !s.postgres {
		return // SQLite's writers take turns from the start
	}
	write(t, s, func(tx *Tx) {
		tx.Step("run", 1)
		write(t, s, func(other *Tx) { other.PutStep("run", 1, Step{Before: "second"}) })
		tx.Lock("run")
		if got := tx.Step("run", 1).Before; got != "second" {
			t.Errorf("with the lock the transaction reads %q", got)
		}
	})
}
